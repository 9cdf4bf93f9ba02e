/* SPDX-License-Identifier: GPL-2.0 */
/* The vocabulary of the InfiniBand CM's state table. */
#ifndef CORE_CM_IB_STATES_H
#define CORE_CM_IB_STATES_H

#include <rdma/ib_cm.h>

#define CM_STATES (IB_CM_SIDR_REQ_RCVD + 1)

/* In the order of their attribute IDs, which start at CM_REQ_ATTR_ID. */
enum cm_message {
	CM_REQ,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
	CM_LAP,
	CM_APR,
	CM_MESSAGES,
	CM_NO_MESSAGE = CM_MESSAGES,
};

/* What can happen to a connection. */
#define CM_SEND(message)	(message)			/* its owner asks to send one */
#define CM_RECV(message)	(CM_MESSAGES + (message))	/* its peer has sent one */
enum {
	CM_LISTEN = 2 * CM_MESSAGES,
	CM_COMM_EST,	/* the QP has received data, so the peer has our REP */
	CM_PEER_QP_REUSED,
	CM_RETRY,	/* the timer has run out, and there are retries left */
	CM_TIMEOUT,	/* the timer has run out for the last time */
	CM_DESTROY,
	CM_INPUTS,
};

#define CM_NO_EVENT	(-1)
#define CM_STAY		(-1)

struct cm_rule {
	u32 states;		/* a bit for each state in which it applies */
	u8 input;
	s8 next;		/* an enum ib_cm_state, or CM_STAY */
	u8 send;		/* an enum cm_message */
	s8 event;		/* an enum ib_cm_event_type for the owner, or CM_NO_EVENT */
	u8 reason;		/* for a REJ that the CM sends by itself */
};

#define CM_IN(state)	BIT(IB_CM_##state)

/* The REQ or the REP is out, or it is in and the owner has yet to answer. */
#define CM_REQ_OUT	(CM_IN(REQ_SENT) | CM_IN(MRA_REQ_RCVD))
#define CM_REQ_IN	(CM_IN(REQ_RCVD) | CM_IN(MRA_REQ_SENT))
#define CM_REP_OUT	(CM_IN(REP_SENT) | CM_IN(MRA_REP_RCVD))
#define CM_REP_IN	(CM_IN(REP_RCVD) | CM_IN(MRA_REP_SENT))
/* The peer's QP is known, and belongs to this connection alone. */
#define CM_PAIRED	(CM_REQ_IN | CM_REP_OUT | CM_REP_IN | CM_IN(ESTABLISHED))
/* The last message is sent again until it is answered. */
#define CM_RETRYING	(CM_REQ_OUT | CM_REP_OUT | CM_IN(DREQ_SENT) | CM_IN(SIDR_REQ_SENT))

/* With no rule, a call is refused and anything else is ignored. */
const struct cm_rule *cm_find_rule(enum ib_cm_state state, unsigned int input);

#endif /* CORE_CM_IB_STATES_H */
