/* SPDX-License-Identifier: GPL-2.0 */
/* For the cards whose real drivers have a devlink device. */
#ifndef SOFTHCA_DEVLINK_H
#define SOFTHCA_DEVLINK_H

#include <rdma/ib_verbs.h>

/* Either serves as a card's enable_driver. The devlink device goes when the driver is unbound. */
#ifdef CONFIG_NET_DEVLINK
int softhca_devlink_add(struct ib_device *device);
/* "devlink dev info" then also shows the board and its firmware. */
int softhca_devlink_add_with_versions(struct ib_device *device);
#else
#define softhca_devlink_add			NULL
#define softhca_devlink_add_with_versions	NULL
#endif

#endif /* SOFTHCA_DEVLINK_H */
