// SPDX-License-Identifier: GPL-2.0
/* A card's devlink device, by which inventory tools list it and read its firmware's version. */
#include <net/devlink.h>
#include <softhca/devlink.h>

#include "../internal.h"

/* A copy, since "rdma link delete" frees the RDMA device before its driver is unbound. */
struct versions {
	const char *board_id;
	char firmware[IB_FW_VERSION_NAME_MAX];
};

static int get_versions(struct devlink *devlink, struct devlink_info_req *request,
			struct netlink_ext_ack *extack)
{
	static const char *const names[] = { "fw.version", DEVLINK_INFO_VERSION_GENERIC_FW };
	const struct versions *versions = devlink_priv(devlink);
	int err;

	err = devlink_info_version_fixed_put(request, DEVLINK_INFO_VERSION_GENERIC_FW_PSID,
					     versions->board_id);
	for (unsigned int i = 0; !err && i < ARRAY_SIZE(names); i++)
		err = devlink_info_version_running_put(request, names[i], versions->firmware);
	/* Nothing can be flashed, so the stored firmware is the one that runs. */
	for (unsigned int i = 0; !err && i < ARRAY_SIZE(names); i++)
		err = devlink_info_version_stored_put(request, names[i], versions->firmware);
	return err;
}

static void remove_devlink(struct device *function, void *resource)
{
	struct devlink **devlink = resource;

	devlink_unregister(*devlink);
	devlink_free(*devlink);
}

static int add_devlink(struct ib_device *device, const struct devlink_ops *ops)
{
	const struct softhca_profile *profile = &to_softhca_dev(device)->profile;
	struct device *function = device->dev.parent;
	struct versions *versions;
	struct devlink **devlink;

	/* The kernel's own core enables a device again in each namespace that it moves to. */
	if (devres_find(function, remove_devlink, NULL, NULL))
		return 0;
	devlink = devres_alloc(remove_devlink, sizeof(*devlink), GFP_KERNEL);
	if (!devlink)
		return -ENOMEM;
	*devlink = devlink_alloc(ops, sizeof(*versions), function);
	if (!*devlink) {
		devres_free(devlink);
		return -ENOMEM;
	}

	versions = devlink_priv(*devlink);
	versions->board_id = profile->board_id;
	strscpy(versions->firmware, profile->fw_version);
	devlink_register(*devlink);
	devres_add(function, devlink);
	return 0;
}

int softhca_devlink_add(struct ib_device *device)
{
	static const struct devlink_ops ops;

	return add_devlink(device, &ops);
}
EXPORT_SYMBOL_GPL(softhca_devlink_add);

int softhca_devlink_add_with_versions(struct ib_device *device)
{
	static const struct devlink_ops ops = { .info_get = get_versions };

	return add_devlink(device, &ops);
}
EXPORT_SYMBOL_GPL(softhca_devlink_add_with_versions);
