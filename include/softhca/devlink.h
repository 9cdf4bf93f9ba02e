/* SPDX-License-Identifier: GPL-2.0 */
/* For the cards whose real drivers have a devlink device. */
#ifndef SOFTHCA_DEVLINK_H
#define SOFTHCA_DEVLINK_H

#include <rdma/ib_verbs.h>

/*
 * With CONFIG_NET_DEVLINK, either serves as a card's enable_driver. The devlink device goes when
 * the driver is unbound.
 */
int softhca_devlink_add(struct ib_device *device);
/* "devlink dev info" then also shows the board and its firmware. */
int softhca_devlink_add_with_versions(struct ib_device *device);

#endif /* SOFTHCA_DEVLINK_H */
