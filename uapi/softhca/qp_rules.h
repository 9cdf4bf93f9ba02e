/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Which attributes each QP state transition needs and takes. The core enforces these
 * rules and rdma-limits explains them; the numbers are the same on both sides.
 */
#ifndef SOFTHCA_UAPI_QP_RULES_H
#define SOFTHCA_UAPI_QP_RULES_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_verbs.h>

#ifdef __KERNEL__
#include <rdma/ib_verbs.h>
#define ATTR(name)	IB_QP_##name
#define STATE(name)	(1U << IB_QPS_##name)
#else
#include <infiniband/verbs.h>
#include <stdbool.h>
#define ATTR(name)	IBV_QP_##name
#define STATE(name)	(1U << IBV_QPS_##name)
#endif

struct softhca_qp_verdict {
	bool possible;		/* the transition exists; if not, the masks are 0 */
	__u32 required;
	__u32 optional;
	__u32 missing;		/* required, and not given */
	__u32 forbidden;	/* given, and neither required nor optional */
};

#define TYPE(name)	(1U << IB_UVERBS_QPT_##name)
#define MANAGEMENT	0x3U	/* SMI and GSI, which have no name in userspace */
#define DATAGRAM	(TYPE(UD) | MANAGEMENT)
#define REQUESTER	(TYPE(RC) | TYPE(XRC_INI))	/* the two halves of a reliable QP */
#define RESPONDER	(TYPE(RC) | TYPE(XRC_TGT))
#define RELIABLE	(REQUESTER | RESPONDER)
#define CONNECTED	(RELIABLE | TYPE(UC))
#define EVERY		(CONNECTED | DATAGRAM)

#define PORT_PKEY	(ATTR(PORT) | ATTR(PKEY_INDEX))
#define KEYS		(ATTR(PKEY_INDEX) | ATTR(QKEY))
#define PEER		(ATTR(AV) | ATTR(PATH_MTU) | ATTR(DEST_QPN) | ATTR(RQ_PSN))
#define RECEIVING	(ATTR(MAX_DEST_RD_ATOMIC) | ATTR(MIN_RNR_TIMER))
#define SENDING		(ATTR(RETRY_CNT) | ATTR(RNR_RETRY) | ATTR(MAX_QP_RD_ATOMIC))
#define MIGRATION	(ATTR(ALT_PATH) | ATTR(PATH_MIG_STATE))
#define READY		(STATE(RTR) | STATE(RTS) | STATE(SQD))
#define LIVE		(STATE(INIT) | READY | STATE(SQE) | STATE(ERR))

/**
 * softhca_qp_judge() - apply the state table to one modify call
 * @type: an IB_QPT_* or IBV_QPT_* value
 * @from: the QP's state
 * @to: the state asked for, or @from if the mask has no STATE
 * @mask: the attributes given
 * @xrc_tgt_strict: demand a timeout and a send PSN of an XRC target, as stock Linux does
 *
 * Return: the verdict. The call passes if it is possible, with nothing missing or forbidden.
 */
static inline struct softhca_qp_verdict softhca_qp_judge(__u32 type, __u32 from, __u32 to,
							 __u32 mask, bool xrc_tgt_strict)
{
	/* All the rows that match add up. */
	static const struct {
		__u8 from, to;
		__u16 types;
		__u32 required, optional;
	} rules[] = {
		{ STATE(RESET) | LIVE, STATE(RESET), EVERY, 0, 0 },
		{ LIVE, STATE(ERR), EVERY, 0, 0 },

		{ STATE(RESET), STATE(INIT), CONNECTED, PORT_PKEY | ATTR(ACCESS_FLAGS), 0 },
		{ STATE(RESET), STATE(INIT), DATAGRAM, KEYS, 0 },
		{ STATE(RESET), STATE(INIT), TYPE(UD), ATTR(PORT), 0 },

		{ STATE(INIT), STATE(INIT), CONNECTED, 0, PORT_PKEY | ATTR(ACCESS_FLAGS) },
		{ STATE(INIT), STATE(INIT) | STATE(RTR), DATAGRAM, 0, KEYS },
		{ STATE(INIT), STATE(INIT), TYPE(UD), 0, ATTR(PORT) },

		{ STATE(INIT), STATE(RTR), CONNECTED, PEER,
		  ATTR(ALT_PATH) | ATTR(ACCESS_FLAGS) | ATTR(PKEY_INDEX) },
		{ STATE(INIT), STATE(RTR), RESPONDER, RECEIVING, 0 },

		{ STATE(RTR), STATE(RTS), EVERY & ~TYPE(XRC_TGT), ATTR(SQ_PSN), 0 },
		{ STATE(RTR), STATE(RTS), REQUESTER, SENDING | ATTR(TIMEOUT), 0 },
		/* A target sends no requests, so it has no use for these. */
		{ STATE(RTR), STATE(RTS), TYPE(XRC_TGT), 0, ATTR(SQ_PSN) | ATTR(TIMEOUT) },

		{ READY, STATE(RTS), CONNECTED, 0,
		  ATTR(CUR_STATE) | ATTR(ACCESS_FLAGS) | MIGRATION },
		{ READY, STATE(RTS), RESPONDER, 0, ATTR(MIN_RNR_TIMER) },
		{ READY | STATE(SQE), STATE(RTS), DATAGRAM, 0, ATTR(CUR_STATE) | ATTR(QKEY) },
		{ STATE(SQE), STATE(RTS), TYPE(UC), 0, ATTR(CUR_STATE) | ATTR(ACCESS_FLAGS) },
		{ STATE(SQE), STATE(RTS), RELIABLE, 0, 0 },

		{ STATE(RTS), STATE(SQD), EVERY, 0, ATTR(EN_SQD_ASYNC_NOTIFY) },

		{ STATE(SQD), STATE(SQD), DATAGRAM, 0, KEYS },
		{ STATE(SQD), STATE(SQD), CONNECTED, 0,
		  ATTR(AV) | ATTR(ACCESS_FLAGS) | ATTR(PKEY_INDEX) | MIGRATION },
		{ STATE(SQD), STATE(SQD), RELIABLE, 0, ATTR(PORT) | ATTR(TIMEOUT) },
		{ STATE(SQD), STATE(SQD), REQUESTER, 0, SENDING },
		{ STATE(SQD), STATE(SQD), RESPONDER, 0, RECEIVING },
	};
	struct softhca_qp_verdict verdict = { false, 0, 0, 0, 0 };

	if (type >= 16 || from >= 8 || to >= 8)
		return verdict;
	for (unsigned int i = 0; i < sizeof(rules) / sizeof(*rules); i++) {
		if (!((rules[i].from >> from) & (rules[i].to >> to) & (rules[i].types >> type) & 1))
			continue;
		verdict.possible = true;
		verdict.required |= rules[i].required;
		verdict.optional |= rules[i].optional;
	}
	if (!verdict.possible)
		return verdict;

	if (xrc_tgt_strict && type == IB_UVERBS_QPT_XRC_TGT && 1U << from == STATE(RTR))
		verdict.required |= verdict.optional & (ATTR(SQ_PSN) | ATTR(TIMEOUT));
	verdict.optional = (verdict.optional | ATTR(STATE)) & ~verdict.required;
	verdict.missing = verdict.required & ~mask;
	verdict.forbidden = mask & ~(verdict.required | verdict.optional);
	return verdict;
}

/* Programs give both ends of XRC an RC QP's attributes, so the kernel drops these from a user. */
static inline __u32 softhca_qp_ignored_attrs(__u32 type)
{
	if (type == IB_UVERBS_QPT_XRC_INI)
		return RECEIVING;
	return type == IB_UVERBS_QPT_XRC_TGT ? SENDING : 0;
}

/* The name of bit number @bit of an attribute mask, without its IB_QP_ prefix, or NULL. */
static inline const char *softhca_qp_attr_name(unsigned int bit)
{
	static const char *const names[] = {
		"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT",
		"QKEY", "AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN",
		"MAX_QP_RD_ATOMIC", "ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE", "CAP", "DEST_QPN", [25] = "RATE_LIMIT",
	};

	return bit < sizeof(names) / sizeof(*names) ? names[bit] : NULL;
}

static inline const char *softhca_qp_state_name(__u32 state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < sizeof(names) / sizeof(*names) ? names[state] : "unknown";
}

static inline const char *softhca_qp_type_name(__u32 type)
{
	static const char *const names[] = {
		"SMI", "GSI",
		[IB_UVERBS_QPT_RC] = "RC",
		[IB_UVERBS_QPT_UC] = "UC",
		[IB_UVERBS_QPT_UD] = "UD",
		[IB_UVERBS_QPT_RAW_PACKET] = "raw packet",
		[IB_UVERBS_QPT_XRC_INI] = "XRC initiator",
		[IB_UVERBS_QPT_XRC_TGT] = "XRC target",
	};

	return type < sizeof(names) / sizeof(*names) && names[type] ? names[type] : "unknown";
}

#undef ATTR
#undef STATE
#undef TYPE
#undef MANAGEMENT
#undef DATAGRAM
#undef REQUESTER
#undef RESPONDER
#undef RELIABLE
#undef CONNECTED
#undef EVERY
#undef PORT_PKEY
#undef KEYS
#undef PEER
#undef RECEIVING
#undef SENDING
#undef MIGRATION
#undef READY
#undef LIVE

#endif /* SOFTHCA_UAPI_QP_RULES_H */
