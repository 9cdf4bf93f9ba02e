// SPDX-License-Identifier: GPL-2.0
/* Accounting: what a device has to give (its pools), and what a cgroup may take. */
#include "core.h"

struct ib_pool *ib_pool_add(struct ib_device *device, const char *name, u64 limit,
			    const char *parameter)
{
	struct ib_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);

	if (!pool)
		return ERR_PTR(-ENOMEM);
	pool->device = device;
	pool->name = name;
	pool->parameter = parameter;
	pool->size = limit;
	pool->limit = limit;
	spin_lock_init(&pool->lock);
	list_add_tail(&pool->node, &ib_core_of(device)->pools);
	return pool;
}
EXPORT_SYMBOL_GPL(ib_pool_add);

void ib_pool_count_refusal(struct ib_pool *pool)
{
	if (!pool || ib_caller_is_probing(pool->device))
		return;
	guard(spinlock_irqsave)(&pool->lock);
	pool->refused++;
}
EXPORT_SYMBOL_GPL(ib_pool_count_refusal);

int ib_pool_charge(struct ib_pool *pool, u64 units, const char *call)
{
	u64 used, limit;

	if (!pool)
		return 0;
	scoped_guard(spinlock_irqsave, &pool->lock) {
		used = pool->used;
		limit = pool->limit;
		if (used <= limit && units <= limit - used) {
			pool->used += units;
			pool->peak = max(pool->peak, pool->used);
			return 0;
		}
	}
	ib_pool_count_refusal(pool);
	if (limit < pool->size)
		return ib_refuse(pool->device, -ENOMEM, call,
				 "pool %s was shrunk to %llu through debugfs: %llu in use, %llu more asked for",
				 pool->name, limit, used, units);
	return ib_refuse(pool->device, -ENOMEM, call,
			 "pool %s is exhausted: %llu of %llu in use, %llu more asked for%s%s",
			 pool->name, used, limit, units, pool->parameter ? "; raise " : "",
			 pool->parameter ?: "");
}
EXPORT_SYMBOL_GPL(ib_pool_charge);

void ib_pool_uncharge(struct ib_pool *pool, u64 units)
{
	if (!pool)
		return;
	guard(spinlock_irqsave)(&pool->lock);
	WARN_ON_ONCE(units > pool->used);
	pool->used -= units;
}
EXPORT_SYMBOL_GPL(ib_pool_uncharge);

static struct ib_pool *find(struct ib_device *device, const char *name)
{
	struct ib_pool *pool;

	list_for_each_entry(pool, &ib_core_of(device)->pools, node)
		if (!strcmp(pool->name, name))
			return pool;
	return NULL;
}

int ib_pool_shrink(struct ib_device *device, const char *name, u64 limit)
{
	struct ib_pool *pool = find(device, name);

	if (!pool)
		return ib_refuse_setting(device, -EINVAL, "shrink_pool",
					 "the card has no pool '%*pE'", (int)strlen(name), name);
	if (limit > pool->size && limit != U64_MAX)
		return ib_refuse_setting(device, -EINVAL, "shrink_pool",
					 "%llu exceeds the size of pool %s, %llu", limit,
					 pool->name, pool->size);
	guard(spinlock_irqsave)(&pool->lock);
	pool->limit = min(limit, pool->size);
	return 0;
}
EXPORT_SYMBOL_GPL(ib_pool_shrink);

static struct ib_pool *find_or_add(struct ib_device *device, const char *name, u64 limit)
{
	struct ib_pool *pool = find(device, name);

	if (pool || !limit)
		return pool;
	return ib_pool_add(device, name, limit, NULL);
}

int ib_pools_setup(struct ib_device *device)
{
	const struct {
		const char *name;
		int limit;
	} pools[IB_CORE_POOLS] = {
		[IB_POOL_QP] = { "qp", device->attrs.max_qp },
		[IB_POOL_CQ] = { "cq", device->attrs.max_cq },
		[IB_POOL_SRQ] = { "srq", device->attrs.max_srq },
		[IB_POOL_PD] = { "pd", device->attrs.max_pd },
		[IB_POOL_AH] = { "ah", device->attrs.max_ah },
	};

	for (unsigned int i = 0; i < IB_CORE_POOLS; i++) {
		struct ib_pool *pool = find_or_add(device, pools[i].name, pools[i].limit);

		if (IS_ERR(pool))
			return PTR_ERR(pool);
		ib_core_of(device)->core_pools[i] = pool;
	}
	return 0;
}

/* The driver's module may be gone, and with it the pools' names. */
void ib_pools_free(struct ib_device *device)
{
	struct ib_pool *pool, *next;

	list_for_each_entry_safe(pool, next, &ib_core_of(device)->pools, node) {
		WARN(pool->used, "%s left %llu units of a pool in use\n", device->name, pool->used);
		kfree(pool);
	}
}

/* Zeroed memory for one unit of @pool, or of none if that is IB_CORE_POOLS; or an ERR_PTR(). */
void *ib_object_alloc(struct ib_device *device, enum ib_core_pool pool, size_t size, gfp_t gfp,
		      const char *call)
{
	void *object = ib_slab_zalloc(size, gfp);
	int err = object ? 0 : -ENOMEM;

	if (object && pool != IB_CORE_POOLS)
		err = ib_pool_charge(ib_core_of(device)->core_pools[pool], 1, call);
	if (!err)
		return object;
	kfree(object);
	return ERR_PTR(err);
}

void ib_object_free(struct ib_device *device, enum ib_core_pool pool, void *object)
{
	kfree(object);
	if (pool != IB_CORE_POOLS)
		ib_pool_uncharge(ib_core_of(device)->core_pools[pool], 1);
}

void ib_cgroup_register(struct ib_device *device)
{
#ifdef CONFIG_CGROUP_RDMA
	device->cg_device.name = device->name;
	rdmacg_register_device(&device->cg_device);
#endif
}

void ib_cgroup_unregister(struct ib_device *device)
{
#ifdef CONFIG_CGROUP_RDMA
	rdmacg_unregister_device(&device->cg_device);
#endif
}

int ib_cgroup_charge(struct ib_device *device, struct ib_rdmacg_object *owner,
		     enum rdmacg_resource_type type, const char *call)
{
	int err = 0;

#ifdef CONFIG_CGROUP_RDMA
	err = rdmacg_try_charge(&owner->cg, &device->cg_device, type);
#endif
	if (err != -EAGAIN)
		return err;
	return ib_refuse(device, err, call, "the cgroup has reached its %s limit in rdma.max",
			 type == RDMACG_RESOURCE_HCA_HANDLE ? "hca_handle" : "hca_object");
}

void ib_cgroup_uncharge(struct ib_device *device, struct ib_rdmacg_object *owner,
			enum rdmacg_resource_type type)
{
#ifdef CONFIG_CGROUP_RDMA
	rdmacg_uncharge(owner->cg, &device->cg_device, type);
#endif
}
