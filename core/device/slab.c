// SPDX-License-Identifier: GPL-2.0
/*
 * Caches of exact sizes, for the objects that come in tens of thousands. kmalloc() rounds up to a
 * power of two, which would add half to the memory of a QP. kfree() frees from either.
 */
#include "core.h"

/* By size. A cache lasts as long as the module, since making and ending one is slow. */
static DEFINE_XARRAY(caches);
static DEFINE_MUTEX(caches_lock);

/* If there is no memory for the cache, such objects come from kmalloc(). */
void ib_slab_add(size_t size)
{
	struct kmem_cache *cache;
	char name[32];

	guard(mutex)(&caches_lock);
	if (!size || xa_load(&caches, size))
		return;
	snprintf(name, sizeof(name), "ib_object-%zu", size);
	cache = kmem_cache_create(name, size, 0, SLAB_ACCOUNT, NULL);
	if (cache && xa_insert(&caches, size, cache, GFP_KERNEL))
		kmem_cache_destroy(cache);
}

/* Charges the caller's memory cgroup. */
void *ib_slab_zalloc(size_t size, gfp_t gfp)
{
	struct kmem_cache *cache = xa_load(&caches, size);

	return cache ? kmem_cache_zalloc(cache, gfp) : kzalloc(size, gfp | __GFP_ACCOUNT);
}

void ib_slabs_exit(void)
{
	struct kmem_cache *cache;
	unsigned long size;

	xa_for_each(&caches, size, cache)
		kmem_cache_destroy(cache);
	xa_destroy(&caches);
}
