// SPDX-License-Identifier: GPL-2.0
/* The refusal of a size that is out of range, in the same words on every card. */
#include "../internal.h"

int softhca_check_limit(struct softhca_dev *dev, const char *call, const char *name, u32 value,
			const char *limit_name, u32 limit)
{
	if (value <= limit)
		return 0;
	return ib_refuse(&dev->ib, -EINVAL, call, "%s %u exceeds %s %u", name, value, limit_name,
			 limit);
}
EXPORT_SYMBOL_GPL(softhca_check_limit);

int softhca_check_limits(struct softhca_dev *dev, const char *call,
			 const struct softhca_limit *limits, unsigned int count)
{
	for (const struct softhca_limit *at = limits; at < limits + count; at++) {
		int err = softhca_check_limit(dev, call, at->name, at->value, at->limit_name,
					      at->limit);

		if (err)
			return err;
	}
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_check_limits);

int softhca_check_cqe(struct softhca_dev *dev, const char *call, u32 cqe)
{
	if (!cqe)
		return ib_refuse(&dev->ib, -EINVAL, call, "cqe is 0, and a CQ needs an entry");
	return softhca_check_limit(dev, call, "cqe", cqe, "max_cqe", dev->profile.attrs.max_cqe);
}
EXPORT_SYMBOL_GPL(softhca_check_cqe);
