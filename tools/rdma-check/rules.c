// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "rules.h"

const struct rule rules[] = {
	{
		"buffer-changed", RULE_BUG,
		"leave a buffer alone until its completion is polled: use one for each outstanding request, or IBV_SEND_INLINE",
	}, {
		"buffer-in-use", RULE_BUG,
		"poll the request's completion before touching its buffer",
	}, {
		"buffer-freed", RULE_BUG,
		"poll the request's completion first, or move the QP to ERR or destroy it",
	}, {
		"stale-registration", RULE_BUG,
		"deregister memory before it is unmapped, and register what is mapped there next; the card still uses the old pages",
	}, {
		"region-in-use", RULE_BUG,
		"poll the request's completion first, or move the QP to ERR or destroy it",
	},

	{
		"sq-unsignalled", RULE_BUG,
		"set IBV_SEND_SIGNALED on at least one request in every max_send_wr, and poll its completion",
	}, {
		"sq-full", RULE_BUG,
		"count a slot as free only when a send completion is polled, or raise max_send_wr",
	}, {
		"rq-full", RULE_BUG,
		"post a receive only for one whose completion is polled, or create the queue deeper",
	}, {
		"inline-size", RULE_BUG,
		"ask for a larger max_inline_data, or send from a region without IBV_SEND_INLINE",
	}, {
		"too-many-sges", RULE_BUG,
		"create the queue with more SGEs, or split the request",
	}, {
		"post-state", RULE_BUG,
		"post receives from INIT on, and sends from RTS on; with the RDMA CM, after ESTABLISHED",
	}, {
		"post-refused", RULE_BUG,
		"ibv_post_send(3) lists what each type of QP can do",
	}, {
		"cq-overrun", RULE_BUG,
		"give the CQ an entry for each request that all its queues can have outstanding, or poll it sooner",
	}, {
		"no-receive", RULE_BUG,
		"post the receive before the peer can send",
	}, {
		"unacked-events", RULE_BUG,
		"acknowledge each event exactly once before the destroy",
	},

	{
		"local-access", RULE_BUG,
		"each SGE must lie within a region of the QP's PD, have its lkey, and for the card to fill it have LOCAL_WRITE",
	}, {
		"remote-access", RULE_BUG,
		"the remote range must lie within a region of the peer's PD, with its rkey and the right REMOTE_ flag",
	}, {
		"message-length", RULE_BUG,
		"a receive must hold the whole message, on UD after 40 bytes for a GRH; a datagram must fit the MTU",
	}, {
		"invalid-request", RULE_BUG,
		"compare the two ends: receive sizes, qp_access_flags, path_mtu and read depths",
	}, {
		"retry-exceeded", RULE_BUG,
		"the peer must be in RTR or RTS, with this end's address, QP number, P_Key and sq_psn as its rq_psn",
	}, {
		"no-answer", RULE_BUG,
		"the peer must be in RTR or RTS, with this end's address, QP number, P_Key and sq_psn as its rq_psn",
	}, {
		"undeliverable", RULE_BUG,
		"make the two values agree; the sender's completion cannot tell",
	}, {
		"completion-error", RULE_BUG,
		"mend its cause; the QP has stopped, and flushes all that follows",
	}, {
		"qp-error", RULE_BUG,
		"if the cause is a request from the peer, check that program too",
	}, {
		"async-event", RULE_BUG,
		"the kernel's log may say why; the objects concerned have stopped",
	},

	{
		"missing-fence", RULE_BUG,
		"set IBV_SEND_FENCE on the later request, or poll the earlier one's completion first",
	}, {
		"read-depth", RULE_BUG,
		"max_rd_atomic (initiator_depth) must not exceed the peer's max_dest_rd_atomic (responder_resources)",
	}, {
		"fork", RULE_BUG,
		"open the device and make the objects in the process that uses them; a child leaves its parent's alone",
	},

	{
		"call-failed", RULE_BUG,
		"mend its cause, or suppress it if the program expects it to fail",
	}, {
		"cm-event", RULE_BUG,
		"check the address, and that the peer listens there",
	}, {
		"cm-rejected", RULE_BUG,
		"raise the backlog of rdma_listen(), or read its events sooner",
	},

	{
		"leak", RULE_LEAK,
		"destroy it; a long-lived process runs out of them",
	},

	{
		"xrc-target", RULE_PORTABILITY,
		"give IBV_QP_TIMEOUT and IBV_QP_SQ_PSN",
	}, {
		"cut-attribute", RULE_PORTABILITY,
		"give a value that fits; other drivers refuse this one",
	}, {
		"ignored-flag", RULE_PORTABILITY,
		"leave the flag out; other devices honour or refuse it",
	}, {
		"memlock", RULE_PORTABILITY,
		"register less, or tell users to raise ulimit -l",
	}, {
		"dropped", RULE_PORTABILITY,
		"if the message matters, have the peer ready, with a receive posted, before it is sent",
	}, {
		"cq-full", RULE_PORTABILITY,
		"make the CQ larger; a faster card overruns it",
	}, {
		"early-post", RULE_BUG,
		"post sends from RTS on",
	},

	{
		"shaken-loss", RULE_NOTE,
		"a program that now hangs or fails counts on UD being reliable; --no-loss turns this off",
	}, {
		"not-shaken", RULE_NOTE,
		"the other checks go on",
	},
	{}
};

const struct rule *rule_named(const char *name)
{
	const struct rule *rule = rules;

	while (rule->name && strcmp(rule->name, name))
		rule++;
	return rule;
}
