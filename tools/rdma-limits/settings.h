/* SPDX-License-Identifier: GPL-2.0 */
/* The environment through which "rdma-limits run" instructs the library that it preloads. */
#ifndef SETTINGS_H
#define SETTINGS_H

#define SETTING_JSON		"RDMA_LIMITS_JSON"
#define SETTING_NO_PROBE	"RDMA_LIMITS_NO_PROBE"
#define SETTING_OUTPUT		"RDMA_LIMITS_OUTPUT"

#endif
