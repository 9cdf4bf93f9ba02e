// SPDX-License-Identifier: GPL-2.0
/* The verbs of on-demand paging: prefetch, and a region's counters. */
#include <net/netlink.h>

#include "mr.h"
#include "odp.h"

/* Returns the key's paging, held, and in *@offset where @sge starts there. */
static struct softhca_odp *odp_of_sge(struct ib_pd *pd, const struct ib_sge *sge, bool write,
				      u64 *offset)
{
	struct softhca_key *key;

	guard(rcu)();
	key = softhca_key_find(pd->device, sge->lkey);
	if (!key)
		return ERR_PTR(-ENOENT);
	guard(spinlock_bh)(&key->lock);
	if (!key->pd || key->key != sge->lkey)
		return ERR_PTR(-ENOENT);
	if (key->kind != SOFTHCA_KEY_USER || !key->odp)
		return ERR_PTR(key->layout ? -EINVAL : -ENOENT);
	if (key->pd != pd || (write && !ib_access_writable(key->access)))
		return ERR_PTR(-EPERM);
	*offset = sge->addr < key->iova ? U64_MAX : sge->addr - key->iova;
	kref_get(&key->odp->ref);
	return key->odp;
}

static int prefetch_sge(struct ib_pd *pd, const struct ib_sge *sge, unsigned int gup_flags,
			bool flush)
{
	struct softhca_odp *odp;
	u64 offset;
	int err;

	odp = odp_of_sge(pd, sge, gup_flags & FOLL_WRITE, &offset);
	if (IS_ERR(odp))
		return ib_refuse(pd->device, PTR_ERR(odp), "advise_mr",
				 "lkey %#x is no%s on-demand region of this PD", sge->lkey,
				 gup_flags & FOLL_WRITE ? " writable" : "");
	if (offset > odp->length || sge->length > odp->length - offset)
		err = -EFAULT;
	else if (sge->length)
		err = softhca_odp_fetch(odp, offset, sge->length, gup_flags, &odp->prefetches);
	else
		err = 0;
	softhca_odp_put(odp);
	/* The real card's caller has gone on by then, unless it asked to wait. */
	if (!err || (!flush && err != -EINTR))
		return 0;
	return ib_refuse(pd->device, err, "advise_mr",
			 "%u bytes at %#llx are not all in the region and mapped for this access",
			 sge->length, sge->addr);
}

static int advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		     struct ib_sge *list, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const unsigned int gup_flags[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = 0,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = FOLL_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = FOLL_NOFAULT,
	};
	int err = 0;

	if (advice >= ARRAY_SIZE(gup_flags))
		return ib_refuse(pd->device, -EOPNOTSUPP, "advise_mr", "the card has no advice %u",
				 advice);
	for (u32 i = 0; i < count && !err; i++)
		err = prefetch_sge(pd, &list[i], gup_flags[advice],
				   flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH);
	return err;
}

static int fill_counters(struct sk_buff *msg, struct ib_mr *ibmr)
{
	struct softhca_key *key = to_mr(ibmr)->key;
	struct nlattr *table;
	struct softhca_odp *odp;

	guard(spinlock_bh)(&key->lock);
	odp = key->odp;
	if (!odp)
		return 0;
	table = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_faults", atomic64_read(&odp->faults)) ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_invalidations",
					 atomic64_read(&odp->invalidations)) ||
	    rdma_nl_stat_hwcounter_entry(msg, "page_prefetch", atomic64_read(&odp->prefetches)))
		return -EMSGSIZE;
	nla_nest_end(msg, table);
	return 0;
}

const struct ib_device_ops softhca_odp_ops = {
	.advise_mr = advise_mr,
	.fill_stat_mr_entry = fill_counters,
};
