/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SOFTHCA_COUNTER_FILES_H
#define SOFTHCA_COUNTER_FILES_H

#include <softhca/counters.h>

u64 softhca_counter_read(const struct softhca_port *port, enum softhca_counter counter);

extern const struct ib_device_ops softhca_counter_ops;

#endif /* SOFTHCA_COUNTER_FILES_H */
