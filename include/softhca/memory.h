/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For a card with calls of its own: memory that is an object apart from any key, and the MRs
 * that can be made over it. All of these may sleep, and return an ERR_PTR() after logging why.
 */
#ifndef SOFTHCA_MEMORY_H
#define SOFTHCA_MEMORY_H

#include <softhca/engine.h>

/* The most keys that lie beneath an indirect one, and the most entries that it has. */
#define SOFTHCA_MAX_INDIRECTION	4
#define SOFTHCA_MAX_EXTENTS	65536U

#define SOFTHCA_NO_DMABUF	(-1)

/* Pins the caller's memory, or maps a dma-buf, into which @addr is then an offset. */
struct softhca_mem *softhca_mem_register(struct softhca_dev *dev, const char *call, int dmabuf_fd,
					 u64 addr, u64 length, int access);
/* A part of @mem that holds the whole. @what names it in a refusal, as in "ring". */
struct softhca_mem *softhca_mem_slice(struct softhca_mem *mem, const char *call, const char *what,
				      u64 offset, u64 length, u32 align, bool writable);

/* Whether a slice or an MR holds it too. Only its first holder may ask. */
static inline bool softhca_mem_is_used(const struct softhca_mem *mem)
{
	return kref_read(&mem->ref) > 1;
}

/* Zeroed device memory, which starts on a page. A mapping may outlive it. */
struct softhca_mem *softhca_dm_alloc(struct softhca_dev *dev, u64 length);
int softhca_dm_map(struct softhca_mem *mem, struct vm_area_struct *vma);

struct softhca_mr_attr {
	u64 iova;
	u64 length;
	u32 access;
	u8 tag;
	bool has_tag;		/* otherwise the engine draws one */
	bool invalid;		/* at first */
	/* Indirect keys only: a WR may change it, and a peer may invalidate it. */
	bool changeable;
	bool remote_invalidate;
};

/* The caller gives these to the core, whose dereg_mr ends them. */
struct ib_mr *softhca_mr_of_mem(struct ib_pd *pd, const char *call, struct softhca_mem *mem,
				u64 offset, const struct softhca_mr_attr *attr);
/* An indirect key, with room for @capacity extents. Their keys are looked up at each use. */
struct ib_mr *softhca_mr_of_keys(struct ib_pd *pd, const char *call, u32 capacity,
				 const struct softhca_extent *extents, u32 count,
				 const struct softhca_mr_attr *attr);

#endif /* SOFTHCA_MEMORY_H */
