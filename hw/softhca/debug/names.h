/* SPDX-License-Identifier: GPL-2.0 */
/* What the controls, the queue view and the tracepoints call things. Each list takes a macro. */
#ifndef SOFTHCA_NAMES_H
#define SOFTHCA_NAMES_H

#define SOFTHCA_QP_STATES(x) \
	x(IB_QPS_, RESET) x(IB_QPS_, INIT) x(IB_QPS_, RTR) x(IB_QPS_, RTS) x(IB_QPS_, SQD) \
	x(IB_QPS_, SQE) x(IB_QPS_, ERR)

#define SOFTHCA_QP_TYPES(x) \
	x(IB_QPT_, RC) x(IB_QPT_, UC) x(IB_QPT_, UD) x(IB_QPT_, GSI) x(IB_QPT_, XRC_INI) \
	x(IB_QPT_, XRC_TGT) x(SOFTHCA_QPT_, DCI) x(SOFTHCA_QPT_, DCT)

#define SOFTHCA_OPCODES(x) \
	x(IB_WR_, SEND) x(IB_WR_, SEND_WITH_IMM) x(IB_WR_, SEND_WITH_INV) x(IB_WR_, RDMA_WRITE) \
	x(IB_WR_, RDMA_WRITE_WITH_IMM) x(IB_WR_, RDMA_READ) x(IB_WR_, RDMA_READ_WITH_INV) \
	x(IB_WR_, ATOMIC_CMP_AND_SWP) x(IB_WR_, ATOMIC_FETCH_AND_ADD) x(IB_WR_, LOCAL_INV) \
	x(IB_WR_, BIND_MW) x(IB_WR_, REG_MR) x(IB_WR_, MASKED_ATOMIC_CMP_AND_SWP) \
	x(IB_WR_, MASKED_ATOMIC_FETCH_AND_ADD)

/* Those that every card can report. */
#define SOFTHCA_ERRORS(x) \
	x(IB_WC_, LOC_LEN_ERR) x(IB_WC_, LOC_QP_OP_ERR) x(IB_WC_, LOC_PROT_ERR) \
	x(IB_WC_, MW_BIND_ERR) x(IB_WC_, BAD_RESP_ERR) x(IB_WC_, LOC_ACCESS_ERR) \
	x(IB_WC_, REM_INV_REQ_ERR) x(IB_WC_, REM_ACCESS_ERR) x(IB_WC_, REM_OP_ERR) \
	x(IB_WC_, RETRY_EXC_ERR) x(IB_WC_, RNR_RETRY_EXC_ERR) x(IB_WC_, REM_ABORT_ERR) \
	x(IB_WC_, GENERAL_ERR)

#define SOFTHCA_STATUSES(x) x(IB_WC_, SUCCESS) x(IB_WC_, WR_FLUSH_ERR) SOFTHCA_ERRORS(x)

#define SOFTHCA_NAMED(prefix, name)	{ prefix##name, #name },

/* A table of these ends with an empty one. */
struct softhca_name {
	u32 value;
	const char *text;
};

/* NULL if it has none. */
static inline const char *softhca_name_of(const struct softhca_name *names, u32 value)
{
	while (names->text && names->value != value)
		names++;
	return names->text;
}

#endif /* SOFTHCA_NAMES_H */
