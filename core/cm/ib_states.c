// SPDX-License-Identifier: GPL-2.0
/*
 * Every transition of the InfiniBand CM (IBTA volume 1, chapter 12).
 *
 * Where the CM sends a message by itself, and the last one it sent was of the
 * same kind, it repeats that one: this is all there is to retries and to the
 * answering of duplicates. Nearly every ending leads through TIMEWAIT, where
 * the last word can still be repeated to a peer that missed it.
 */
#include <kunit/visibility.h>

#include "ib_states.h"

#define IN		CM_IN
#define SEND(message)	CM_SEND(CM_##message)
#define RECV(message)	CM_RECV(CM_##message)
#define TO(state)	IB_CM_##state
#define STAY		CM_STAY
#define TELL(event)	IB_CM_##event
#define QUIET		CM_NO_EVENT
#define NO_MESSAGE	CM_NO_MESSAGE
#define BECAUSE(reason)	IB_CM_REJ_##reason

static const struct cm_rule rules[] = {
	/* in these states, this input leads to this state, message and event */

	/* The active side connects. */
	{ IN(IDLE),	 SEND(REQ),  TO(REQ_SENT),     CM_REQ,	   QUIET },
	{ CM_REQ_OUT,	 CM_RETRY,   STAY,	       CM_REQ,	   QUIET },
	{ IN(REQ_SENT),	 RECV(MRA),  TO(MRA_REQ_RCVD), NO_MESSAGE, TELL(MRA_RECEIVED) },
	{ CM_REQ_OUT,	 RECV(REP),  TO(REP_RCVD),     NO_MESSAGE, TELL(REP_RECEIVED) },
	{ CM_REP_IN,	 RECV(REP),  TO(MRA_REP_SENT), CM_MRA,	   QUIET },
	{ CM_REP_IN,	 SEND(RTU),  TO(ESTABLISHED),  CM_RTU,	   QUIET },
	{ IN(ESTABLISHED), RECV(REP), STAY,	       CM_RTU,	   QUIET },

	/* The passive side accepts. Each request makes a new connection. */
	{ IN(IDLE),	 CM_LISTEN,  TO(LISTEN),       NO_MESSAGE, QUIET },
	{ IN(IDLE),	 RECV(REQ),  TO(REQ_RCVD),     NO_MESSAGE, TELL(REQ_RECEIVED) },
	{ CM_REQ_IN,	 RECV(REQ),  TO(MRA_REQ_SENT), CM_MRA,	   QUIET },
	{ CM_REQ_IN,	 SEND(REP),  TO(REP_SENT),     CM_REP,	   QUIET },
	{ CM_REP_OUT,	 RECV(REQ),  STAY,	       CM_REP,	   QUIET },
	{ CM_REP_OUT,	 CM_RETRY,   STAY,	       CM_REP,	   QUIET },
	{ IN(REP_SENT),	 RECV(MRA),  TO(MRA_REP_RCVD), NO_MESSAGE, TELL(MRA_RECEIVED) },
	{ CM_REP_OUT,	 RECV(RTU),  TO(ESTABLISHED),  NO_MESSAGE, TELL(RTU_RECEIVED) },
	{ CM_REP_OUT,	 CM_COMM_EST, TO(ESTABLISHED), NO_MESSAGE, TELL(USER_ESTABLISHED) },

	/* One side refuses, or gives up. */
	{ CM_REQ_OUT | CM_REQ_IN | CM_REP_OUT | CM_REP_IN,
			 SEND(REJ),  TO(TIMEWAIT), CM_REJ,     QUIET },
	{ CM_REQ_OUT | CM_PAIRED | IN(DREQ_SENT),
			 RECV(REJ),  TO(TIMEWAIT), NO_MESSAGE, TELL(REJ_RECEIVED) },
	{ CM_REQ_OUT,	 CM_TIMEOUT, TO(TIMEWAIT), CM_REJ,     TELL(REQ_ERROR), BECAUSE(TIMEOUT) },
	{ CM_REP_OUT,	 CM_TIMEOUT, TO(TIMEWAIT), CM_REJ,     TELL(REP_ERROR), BECAUSE(TIMEOUT) },
	{ CM_REQ_OUT,	 CM_DESTROY, TO(TIMEWAIT), CM_REJ,     QUIET,		BECAUSE(TIMEOUT) },
	{ CM_REQ_IN | CM_REP_OUT | CM_REP_IN,
			 CM_DESTROY, TO(TIMEWAIT), CM_REJ,     QUIET, BECAUSE(CONSUMER_DEFINED) },

	/* One side disconnects, or both at once. */
	{ IN(ESTABLISHED), SEND(DREQ),	      TO(DREQ_SENT), CM_DREQ,	 QUIET },
	{ IN(ESTABLISHED), CM_DESTROY,	      TO(DREQ_SENT), CM_DREQ,	 QUIET },
	{ IN(ESTABLISHED), CM_PEER_QP_REUSED, TO(DREQ_SENT), CM_DREQ,	 QUIET },
	{ IN(DREQ_SENT),   CM_RETRY,	      STAY,	     CM_DREQ,	 QUIET },
	{ IN(DREQ_SENT) | IN(DREQ_RCVD),
			   RECV(DREP),	      TO(TIMEWAIT),  NO_MESSAGE, TELL(DREP_RECEIVED) },
	{ IN(DREQ_SENT),   CM_TIMEOUT,	      TO(TIMEWAIT),  NO_MESSAGE, TELL(DREQ_ERROR) },
	{ IN(ESTABLISHED) | CM_REP_OUT | IN(DREQ_SENT),
			   RECV(DREQ),	      TO(DREQ_RCVD), NO_MESSAGE, TELL(DREQ_RECEIVED) },
	{ IN(DREQ_RCVD),   SEND(DREP),	      TO(TIMEWAIT),  CM_DREP,	 QUIET },
	{ IN(DREQ_RCVD),   CM_DESTROY,	      TO(TIMEWAIT),  CM_DREP,	 QUIET },

	/* No card has a second path to fail over to, and the APR says so. */
	{ IN(ESTABLISHED), RECV(LAP), STAY, CM_APR, QUIET },

	/* A datagram service is looked up. */
	{ IN(IDLE),	     SEND(SIDR_REQ), TO(SIDR_REQ_SENT), CM_SIDR_REQ, QUIET },
	{ IN(SIDR_REQ_SENT), CM_RETRY,	     STAY,		CM_SIDR_REQ, QUIET },
	{ IN(SIDR_REQ_SENT), RECV(SIDR_REP), TO(IDLE),	    NO_MESSAGE,	 TELL(SIDR_REP_RECEIVED) },
	{ IN(SIDR_REQ_SENT), CM_TIMEOUT,     TO(IDLE),	    NO_MESSAGE,	 TELL(SIDR_REQ_ERROR) },
	{ IN(SIDR_REQ_SENT), CM_DESTROY,     TO(IDLE),	    NO_MESSAGE,	 QUIET },
	{ IN(IDLE),	     RECV(SIDR_REQ), TO(SIDR_REQ_RCVD), NO_MESSAGE,
	  TELL(SIDR_REQ_RECEIVED) },
	{ IN(SIDR_REQ_RCVD), SEND(SIDR_REP), TO(TIMEWAIT),  CM_SIDR_REP, QUIET },
	{ IN(SIDR_REQ_RCVD), CM_DESTROY,     TO(TIMEWAIT),  CM_SIDR_REP, QUIET },

	/* It is over. */
	{ IN(TIMEWAIT), RECV(REQ),	STAY,	  CM_REJ,      QUIET, BECAUSE(STALE_CONN) },
	{ IN(TIMEWAIT), RECV(REP),	STAY,	  CM_REJ,      QUIET, BECAUSE(STALE_CONN) },
	{ IN(TIMEWAIT), RECV(DREQ),	STAY,	  CM_DREP,     QUIET },
	{ IN(TIMEWAIT), RECV(SIDR_REQ),	STAY,	  CM_SIDR_REP, QUIET },
	{ IN(TIMEWAIT), CM_TIMEOUT,	TO(IDLE), NO_MESSAGE,  TELL(TIMEWAIT_EXIT) },
	{ IN(LISTEN),	CM_DESTROY,	TO(IDLE), NO_MESSAGE,  QUIET },
};

const struct cm_rule *cm_find_rule(enum ib_cm_state state, unsigned int input)
{
	for (const struct cm_rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++)
		if (rule->input == input && (rule->states & BIT(state)))
			return rule;
	return NULL;
}
EXPORT_SYMBOL_IF_KUNIT(cm_find_rule);
