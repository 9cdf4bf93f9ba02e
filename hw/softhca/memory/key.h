/* SPDX-License-Identifier: GPL-2.0 */
/* Memory keys: a 24-bit index into the protection table (MPT) over an 8-bit tag. */
#ifndef SOFTHCA_KEY_H
#define SOFTHCA_KEY_H

#include <softhca/link.h>
#include <softhca/memory.h>

#include "../device/table.h"

#define SOFTHCA_KEY_INDEX(key)	((key) >> 8)
#define SOFTHCA_REMOTE_ACCESS \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

enum softhca_key_kind {
	SOFTHCA_KEY_USER,
	SOFTHCA_KEY_FIXED,	/* over a dma-buf, or other memory that is an object of its own */
	SOFTHCA_KEY_INDIRECT,
	SOFTHCA_KEY_NULL,
	SOFTHCA_KEY_DMA,	/* all of kernel memory, by virtual address */
	SOFTHCA_KEY_FAST,
	SOFTHCA_KEY_WINDOW_1,
	SOFTHCA_KEY_WINDOW_2,
};

struct softhca_layout;

/*
 * @users is 0 while the key is invalid, and otherwise 1 plus the copies in progress.
 * What the key grants changes only at 0, so a user reads it without a lock. Users
 * run with bottom halves off and wait for nothing, so whoever invalidates can spin
 * until they are gone, even inside a responder.
 */
struct softhca_key {
	atomic_t users;
	enum softhca_key_kind kind;
	u32 index;

	u32 key;
	u32 access;
	u32 qpn;			/* that a type 2 window is bound to */
	const struct ib_pd *pd;
	u64 iova;
	u64 length;
	/* At most one of these is behind it, from @mem_offset on. A window borrows its region's. */
	struct softhca_mem *mem;
	struct softhca_odp *odp;
	struct softhca_layout *layout;
	u64 mem_offset;

	/* Of an indirect key: whether a WR may change it, and a peer invalidate it. */
	bool changeable;
	bool remote_invalidate;

	spinlock_t lock;		/* serialises validation and invalidation */
	struct softhca_key *region;	/* of a bound window */
	atomic_t windows;		/* bound to this region; -1 keeps new ones off */
	struct rcu_head rcu;
};

struct softhca_key *softhca_key_create(struct softhca_dev *dev, const char *call,
				       enum softhca_key_kind kind, const struct ib_pd *pd);
void softhca_key_destroy(struct softhca_dev *dev, struct softhca_key *key);
void softhca_key_validate(struct softhca_key *key);
void softhca_key_revoke(struct softhca_key *key);
bool softhca_key_is_valid(struct ib_device *device, u32 value);
int softhca_null_key_init(struct softhca_dev *dev);
void softhca_null_key_exit(struct softhca_dev *dev);

/* The one reason that cards tell from the rest. */
extern const char *const softhca_no_such_key;

static inline bool softhca_key_is_window(const struct softhca_key *key)
{
	return key->kind == SOFTHCA_KEY_WINDOW_1 || key->kind == SOFTHCA_KEY_WINDOW_2;
}

/* This and the next three return NULL, or why not. */
static __always_inline const char *softhca_key_check(const struct softhca_key *key,
						     const struct softhca_cursor *user,
						     const struct ib_sge *sge)
{
	u64 offset = sge->addr - key->iova;

	if (unlikely(key->key != sge->lkey))
		return softhca_no_such_key;
	if (unlikely(key->pd != user->pd) && key->kind != SOFTHCA_KEY_NULL)
		return "the key belongs to another protection domain";
	if (unlikely(softhca_key_is_window(key))) {
		if (!(user->access & SOFTHCA_REMOTE_ACCESS))
			return "a window's key was used as a local key";
		if (key->kind == SOFTHCA_KEY_WINDOW_2 && key->qpn != user->qpn)
			return "the window is bound to another QP";
	}
	if (unlikely(user->access & ~key->access))
		return "the key does not grant this access";
	if (unlikely(sge->addr < key->iova || offset > key->length ||
		     sge->length > key->length - offset))
		return "the range lies outside the key's memory";
	return NULL;
}

const char *softhca_key_get(const struct softhca_cursor *user, const struct ib_sge *sge,
			    struct softhca_key **found);
const char *softhca_key_bind(struct softhca_qp *qp, struct softhca_wr *wr);
const char *softhca_key_invalidate_remotely(struct softhca_qp *qp, const struct ib_pd *pd,
					    u32 value);

static inline void softhca_key_put(struct softhca_key *key)
{
	atomic_dec_return_release(&key->users);
}

/* Under RCU, or with bottom halves off. The key may be invalid, and have another tag. */
static inline struct softhca_key *softhca_key_find(struct ib_device *device, u32 value)
{
	u32 *index = softhca_table_find(&to_softhca_dev(device)->keys, SOFTHCA_KEY_INDEX(value));

	return index ? container_of(index, struct softhca_key, index) : NULL;
}

/* indirect.c. A layout is freed with kvfree(). */
struct softhca_layout *softhca_layout_alloc(u32 capacity);
void softhca_layout_clear(struct softhca_layout *layout, u32 rounds);
bool softhca_layout_add(struct softhca_layout *layout, const struct softhca_extent *extent);
void softhca_layout_copy(struct softhca_layout *to, const struct softhca_layout *from);
u64 softhca_layout_length(const struct softhca_layout *layout);
bool softhca_layout_find(const struct softhca_layout *layout, u64 offset, struct ib_sge *range);
const char *softhca_indirect_bind(struct softhca_key *key, struct softhca_wr *wr);

/* copy.c. These return NULL, or the cursor's fault. */
const char *softhca_atomic(struct softhca_cursor *cursor, const struct softhca_request *request,
			   u64 *original);
const char *softhca_cursor_probe(const struct softhca_cursor *cursor, u32 length);

#endif /* SOFTHCA_KEY_H */
