// SPDX-License-Identifier: GPL-2.0
/* Memory protection: what a key grants, and the work requests that change it. */
#include <kunit/visibility.h>
#include <linux/random.h>

#include "../internal.h"

const char *const softhca_no_such_key = "the key is not valid";
EXPORT_SYMBOL_IF_KUNIT(softhca_no_such_key);

/* The key starts out invalid. */
struct softhca_key *softhca_key_create(struct softhca_dev *dev, const char *call,
				       enum softhca_key_kind kind, const struct ib_pd *pd)
{
	struct softhca_key *key __free(kfree) = kzalloc(sizeof(*key), GFP_KERNEL_ACCOUNT);
	int err;

	if (!key)
		return ERR_PTR(-ENOMEM);
	key->kind = kind;
	key->pd = pd;
	spin_lock_init(&key->lock);

	err = ib_pool_charge(dev->mpt_pool, 1, call);
	if (err)
		return ERR_PTR(err);
	err = softhca_table_add(&dev->keys, &key->index);
	if (err) {
		ib_pool_uncharge(dev->mpt_pool, 1);
		return ERR_PTR(err);
	}
	key->key = key->index << 8 | get_random_u8();
	return_ptr(key);
}

void softhca_key_destroy(struct softhca_dev *dev, struct softhca_key *key)
{
	softhca_table_erase(&dev->keys, &key->index);
	scoped_guard(spinlock_bh, &key->lock) {
		softhca_key_revoke(key);
		/* A work request that has already found the key fails its domain check. */
		key->pd = NULL;
	}
	kfree_rcu(key, rcu);
	ib_pool_uncharge(dev->mpt_pool, 1);
}

int softhca_null_key_init(struct softhca_dev *dev)
{
	struct softhca_key *key;

	if (!dev->profile.null_key)
		return 0;
	key = kmalloc(sizeof(*key), GFP_KERNEL);
	if (!key)
		return -ENOMEM;
	*key = (struct softhca_key){
		.users = ATOMIC_INIT(1),
		.kind = SOFTHCA_KEY_NULL,
		.index = SOFTHCA_KEY_INDEX(dev->profile.null_key),
		.key = dev->profile.null_key,
		.access = IB_ACCESS_LOCAL_WRITE,
		.length = U64_MAX,
	};
	spin_lock_init(&key->lock);
	dev->null_key = key;
	return xa_insert(&dev->keys.entries, key->index, &key->index, GFP_KERNEL);
}

/* Also after a failed init. No QP is left. */
void softhca_null_key_exit(struct softhca_dev *dev)
{
	if (dev->null_key)
		xa_erase(&dev->keys.entries, dev->null_key->index);
	kfree(dev->null_key);
}

void softhca_key_validate(struct softhca_key *key)
{
	lockdep_assert_held(&key->lock);
	/* Publishes what the key grants to softhca_key_get(). */
	atomic_set_release(&key->users, 1);
}

/* No copy uses the key when this returns. */
void softhca_key_revoke(struct softhca_key *key)
{
	lockdep_assert_held(&key->lock);
	if (!atomic_read(&key->users))
		return;
	/* The sign bit turns new users away while the old ones drain. */
	atomic_add(INT_MIN - 1U, &key->users);
	atomic_cond_read_acquire(&key->users, VAL == INT_MIN);
	atomic_set(&key->users, 0);
	if (key->region)
		atomic_dec(&key->region->windows);
	key->region = NULL;
}

static bool key_hold(struct softhca_key *key)
{
	int users = atomic_read(&key->users);

	do {
		if (users <= 0)
			return false;
	} while (!atomic_try_cmpxchg_acquire(&key->users, &users, users + 1));
	return true;
}

/* Needs bottom halves off, until softhca_key_put(). */
const char *softhca_key_get(const struct softhca_cursor *user, const struct ib_sge *sge,
			    struct softhca_key **found)
{
	struct softhca_key *key = softhca_key_find(user->pd->device, sge->lkey);
	const char *why;

	if (!key || !key_hold(key))
		return softhca_no_such_key;
	why = softhca_key_check(key, user, sge);
	if (why)
		softhca_key_put(key);
	else
		*found = key;
	return why;
}

/* Finds a fault before any byte moves. Holds nothing, so each copy checks again. */
const char *softhca_cursor_check(const struct softhca_cursor *cursor)
{
	const char *why = NULL;

	guard(rcu)();
	for (u32 i = 0; i < cursor->num_sge && !why; i++) {
		const struct ib_sge *sge = &cursor->sge[i];
		const struct softhca_key *key = softhca_key_find(cursor->pd->device, sge->lkey);

		if (!key || atomic_read_acquire(&key->users) <= 0)
			return softhca_no_such_key;
		why = softhca_key_check(key, cursor, sge);
	}
	return why;
}

bool softhca_key_is_valid(struct ib_device *device, u32 value)
{
	const struct softhca_key *key;

	guard(rcu)();
	key = softhca_key_find(device, value);
	return key && atomic_read(&key->users) > 0;
}

/* A key that is already invalid stays so. */
static const char *invalidate(struct softhca_qp *qp, const struct ib_pd *pd, u32 value, bool remote)
{
	struct softhca_key *key;

	guard(rcu)();
	key = softhca_key_find(pd->device, value);
	if (!key)
		return softhca_no_such_key;

	guard(spinlock_bh)(&key->lock);
	if (key->pd != pd)
		return "the key belongs to another protection domain";
	if (key->kind == SOFTHCA_KEY_INDIRECT) {
		if (remote ? !key->remote_invalidate : !key->changeable)
			return "the indirect key was not made to be invalidated so";
	} else if (key->kind != SOFTHCA_KEY_FAST && key->kind != SOFTHCA_KEY_WINDOW_2) {
		return "only type 2 windows and fast-registered regions can be invalidated";
	}
	if (!atomic_read(&key->users))
		return NULL;
	if (key->key != value)
		return softhca_no_such_key;
	if (key->kind == SOFTHCA_KEY_WINDOW_2 && key->qpn != qp->ib.qp_num)
		return "the window is bound to another QP";
	softhca_key_revoke(key);
	return NULL;
}

const char *softhca_key_invalidate(struct softhca_qp *qp, const struct ib_pd *pd, u32 value)
{
	return invalidate(qp, pd, value, false);
}

const char *softhca_key_invalidate_remotely(struct softhca_qp *qp, const struct ib_pd *pd,
					    u32 value)
{
	return invalidate(qp, pd, value, true);
}

/* Finds the region that @bind names, and counts one more window on it. */
static const char *mr_claim(struct softhca_qp *qp, const struct softhca_binding *bind,
			    struct softhca_key **region)
{
	struct softhca_cursor user = { .pd = qp->ib.pd, .access = IB_ACCESS_MW_BIND };
	struct ib_sge sge = { bind->mr_addr, bind->length, bind->mr_lkey };
	const char *why;

	if (bind->length > U32_MAX)
		return "the window is 4 GiB or larger";
	if (bind->access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		user.access |= IB_ACCESS_LOCAL_WRITE;
	why = softhca_key_get(&user, &sge, region);
	if (why)
		return why;
	if (((*region)->kind != SOFTHCA_KEY_USER && (*region)->kind != SOFTHCA_KEY_FIXED) ||
	    !atomic_inc_unless_negative(&(*region)->windows))
		why = softhca_no_such_key;
	softhca_key_put(*region);
	return why;
}

static const char *mw_bind(struct softhca_qp *qp, struct softhca_key *window,
			   const struct softhca_binding *bind)
{
	enum softhca_key_kind kind = bind->type == IB_MW_TYPE_1 ? SOFTHCA_KEY_WINDOW_1 :
								  SOFTHCA_KEY_WINDOW_2;
	struct softhca_key *region = NULL;
	const char *why;

	lockdep_assert_held(&window->lock);
	if (window->pd != qp->ib.pd || window->kind != kind)
		return "the key is not a window of this type in the QP's protection domain";
	if (bind->extents > 1 || bind->rounds > 1)
		return "a window has one entry";
	if (kind == SOFTHCA_KEY_WINDOW_2 && atomic_read(&window->users))
		return "a type 2 window must be invalidated before it is bound again";
	if (kind == SOFTHCA_KEY_WINDOW_2 && !bind->length)
		return "a type 2 window cannot be empty";
	why = bind->length ? mr_claim(qp, bind, &region) : NULL;
	if (why)
		return why;

	softhca_key_revoke(window);
	window->key = bind->key;
	if (!region)
		return NULL;
	window->region = region;
	window->mem = region->mem;
	window->odp = region->odp;
	window->mem_offset = bind->mr_addr - region->iova + region->mem_offset;
	window->iova = bind->iova;
	window->length = bind->length;
	window->access = bind->access & SOFTHCA_REMOTE_ACCESS;
	window->qpn = qp->ib.qp_num;
	softhca_key_validate(window);
	return NULL;
}

/* Executes IB_WR_BIND_MW. Only the key tells whether it is a window. */
const char *softhca_key_bind(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_key *key;

	guard(rcu)();
	key = softhca_key_find(qp->ib.device, wr->bind.key);
	if (!key)
		return softhca_no_such_key;

	guard(spinlock_bh)(&key->lock);
	if (key->kind == SOFTHCA_KEY_INDIRECT && key->pd == qp->ib.pd)
		return softhca_indirect_bind(key, wr);
	return mw_bind(qp, key, &wr->bind);
}

struct softhca_mem *softhca_ring_of_key(struct softhca_context *context, const char *call,
					u32 lkey, u64 length, u32 align, bool writable)
{
	struct softhca_mem *mem = NULL;
	struct softhca_key *key;

	rcu_read_lock();
	key = softhca_key_find(context->ib.device, lkey);
	if (key) {
		guard(spinlock_bh)(&key->lock);
		if (atomic_read(&key->users) && key->kind == SOFTHCA_KEY_USER && key->mem &&
		    key->key == lkey &&
		    container_of_const(key->pd, struct softhca_pd, ib)->context == context) {
			mem = key->mem;
			kref_get(&mem->ref);
		}
	}
	rcu_read_unlock();

	if (mem && mem->length >= length && IS_ALIGNED(mem->offset, align) &&
	    (mem->writable || !writable))
		return mem;
	softhca_mem_put(mem);
	return ERR_PTR(ib_refuse(context->ib.device, -EINVAL, call,
				 "key %#x is not a%s region of this context with %llu bytes aligned to %u",
				 lkey, writable ? " writable" : "", length, align));
}
EXPORT_SYMBOL_GPL(softhca_ring_of_key);
