// SPDX-License-Identifier: GPL-2.0
/* dma-bufs. The card has no DMA, so it takes those that their exporter can map into the kernel. */
#include <linux/dma-buf.h>
#include <linux/module.h>

#include "../internal.h"

MODULE_IMPORT_NS(DMA_BUF);

static void unmap(struct softhca_mem *mem)
{
	struct iosys_map map = IOSYS_MAP_INIT_VADDR(mem->pages[0]);

	dma_buf_vunmap_unlocked(mem->source, &map);
	dma_buf_put(mem->source);
}

static struct softhca_mem *map_range(struct softhca_dev *dev, const char *call,
				     struct dma_buf *buffer, u64 offset, u64 length)
{
	struct softhca_mem *mem;
	struct iosys_map map;
	int err;

	if (!length || offset > buffer->size || length > buffer->size - offset)
		return ERR_PTR(ib_refuse(&dev->ib, -EINVAL, call,
					 "%llu bytes at offset %llu, and the dma-buf has %zu",
					 length, offset, buffer->size));
	err = buffer->ops->vmap ? dma_buf_vmap_unlocked(buffer, &map) : -EOPNOTSUPP;
	if (!err && map.is_iomem) {
		dma_buf_vunmap_unlocked(buffer, &map);
		err = -EOPNOTSUPP;
	}
	if (err)
		return ERR_PTR(ib_refuse(&dev->ib, err, call,
					 "%s cannot map this dma-buf as system memory",
					 buffer->exp_name));

	mem = softhca_mem_contiguous(dev, map.vaddr, length);
	if (IS_ERR(mem)) {
		dma_buf_vunmap_unlocked(buffer, &map);
		return mem;
	}
	mem->offset = offset;
	mem->release = unmap;
	mem->source = buffer;
	return mem;
}

struct softhca_mem *softhca_dmabuf_map(struct softhca_dev *dev, const char *call, int fd,
				       u64 offset, u64 length)
{
	struct softhca_mem *mem;
	struct dma_buf *buffer;

	/* Not logged: this is how libraries ask whether the card has dma-bufs. */
	if (fd < 0)
		return ERR_PTR(-EBADF);
	buffer = dma_buf_get(fd);
	if (IS_ERR(buffer))
		return ERR_PTR(ib_refuse(&dev->ib, PTR_ERR(buffer), call,
					 "descriptor %d is no dma-buf", fd));
	mem = map_range(dev, call, buffer, offset, length);
	if (IS_ERR(mem))
		dma_buf_put(buffer);
	return mem;
}
