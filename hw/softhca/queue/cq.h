/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SOFTHCA_CQ_H
#define SOFTHCA_CQ_H

#include <softhca/engine.h>

#if IS_ENABLED(CONFIG_KUNIT)
void softhca_cq_switch_ring(struct softhca_cq *cq, struct softhca_mem **ring, u32 cqe);
#endif

#endif /* SOFTHCA_CQ_H */
