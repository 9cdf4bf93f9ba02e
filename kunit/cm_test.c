// SPDX-License-Identifier: GPL-2.0
/*
 * The MAD layer, the CM and the CMA at work, on the first InfiniBand port. The CM
 * talks to itself through a network that mistreats one kind of message at a time.
 */
#include <kunit/test.h>
#include <linux/module.h>
#include <rdma/ib.h>
#include <rdma/ib_cache.h>

#include "core/cm/cma.h"
#include "core/cm/ib_conn.h"

#define PATIENCE	(100 * HZ)
#define SERVICE		cpu_to_be64(0x1000cafe)
#define RESPONSE_WAIT	16	/* 268 ms, 16 times over */
#define VENDOR_CLASS	0x0f
#define EVENT(name)	BIT(IB_CM_##name)

static struct ib_device *device;
static struct sa_path_rec loop_path;
static DECLARE_WAIT_QUEUE_HEAD(progress);

#define AWAIT(test, condition) \
	KUNIT_ASSERT_TRUE_MSG(test, wait_event_timeout(progress, condition, PATIENCE), #condition)

enum fault { LOSE_ONE, DUPLICATE, DELAY, LOSE_ALL, FAULTS };
enum story { CONNECT, SLOW_ACCEPT, REJECT, LOOK_UP };

static const struct mishap {
	const char *name;
	enum story story;
	enum cm_message message;
	/* What the owners have been told in the end, if none of these messages arrives. */
	unsigned long active, passive;
} mishaps[] = {
	{ "REQ", CONNECT, CM_REQ, EVENT(REQ_ERROR), 0 },
	{ "REP", CONNECT, CM_REP, EVENT(REQ_ERROR) | EVENT(REJ_RECEIVED),
	  EVENT(REP_ERROR) | EVENT(REJ_RECEIVED) },
	{ "RTU", CONNECT, CM_RTU, EVENT(REJ_RECEIVED), EVENT(REP_ERROR) },
	{ "DREQ", CONNECT, CM_DREQ, EVENT(DREQ_ERROR), EVENT(RTU_RECEIVED) },
	{ "DREP", CONNECT, CM_DREP, EVENT(DREQ_ERROR), EVENT(DREQ_RECEIVED) },
	{ "MRA", SLOW_ACCEPT, CM_MRA, EVENT(REQ_ERROR), EVENT(REJ_RECEIVED) },
	{ "REJ", REJECT, CM_REJ, EVENT(REQ_ERROR), EVENT(REQ_RECEIVED) },
	{ "SIDR_REQ", LOOK_UP, CM_SIDR_REQ, EVENT(SIDR_REQ_ERROR), 0 },
	{ "SIDR_REP", LOOK_UP, CM_SIDR_REP, EVENT(SIDR_REQ_ERROR), EVENT(SIDR_REQ_RECEIVED) },
};

/* The same, for each story, if the network lets it run to its end. */
static const unsigned long endings[][2] = {
	[CONNECT] = { EVENT(REP_RECEIVED) | EVENT(DREP_RECEIVED),
		      EVENT(REQ_RECEIVED) | EVENT(RTU_RECEIVED) | EVENT(DREQ_RECEIVED) },
	[SLOW_ACCEPT] = { EVENT(MRA_RECEIVED) | EVENT(REP_RECEIVED) | EVENT(DREP_RECEIVED),
			  EVENT(REQ_RECEIVED) | EVENT(RTU_RECEIVED) | EVENT(DREQ_RECEIVED) },
	[REJECT] = { EVENT(REJ_RECEIVED), EVENT(REQ_RECEIVED) },
	[LOOK_UP] = { EVENT(SIDR_REP_RECEIVED), EVENT(SIDR_REQ_RECEIVED) },
};

struct side {
	struct ib_cm_id *id;
	unsigned long told;
};

static struct play {
	const struct mishap *mishap;
	enum fault fault;
	unsigned int hits;
	struct ib_mad_agent *agent;
	struct ib_mad_recv_wc *delayed;
	struct ib_cm_id *listener;
	struct side active, passive;
	bool told_twice;
	bool wrong_data;
} play;

/* Once the outcome is certain, there is no need to wait for it in real time. */
static void hurry(struct ib_cm_id *id)
{
	if (id)
		WRITE_ONCE(to_cm_conn(id)->response_ms, 10);
}

static void bad_network(struct ib_mad_agent *agent, struct ib_mad_recv_wc *received)
{
	bool hit = cm_message_of((union cm_mad *)received->recv_buf.mad) == play.mishap->message;
	bool first = hit && !play.hits++;

	if (first && play.fault == DELAY) {
		play.agent = agent;
		play.delayed = received;
		return;
	}

	if (hit && play.fault == LOSE_ALL) {
		hurry(play.mishap->message == CM_RTU ? play.passive.id : play.active.id);
	} else if (!first || play.fault != LOSE_ONE) {
		cm_receive(agent, received);
		if (hit && play.fault == DUPLICATE)
			cm_receive(agent, received);
	}
	ib_free_recv_mad(received);
}

static const char greeting[] = "private";

static void send_rep(struct ib_cm_id *id)
{
	struct ib_cm_rep_param rep = {
		.qp_num = be32_to_cpu(id->local_id) & 0xffffff,
		.private_data = greeting,
		.private_data_len = sizeof(greeting),
	};

	ib_send_cm_rep(id, &rep);
}

static void answer(struct ib_cm_id *id, enum ib_cm_event_type event)
{
	struct ib_cm_sidr_rep_param sidr = {
		.private_data = greeting,
		.private_data_len = sizeof(greeting),
	};

	if (event == IB_CM_REQ_RECEIVED && play.mishap->story == REJECT)
		ib_send_cm_rej(id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, greeting, sizeof(greeting));
	else if (event == IB_CM_REQ_RECEIVED && play.mishap->story == CONNECT)
		send_rep(id);
	else if (event == IB_CM_MRA_RECEIVED && id == play.active.id &&
		 play.mishap->story == SLOW_ACCEPT)
		send_rep(play.passive.id);
	else if (event == IB_CM_REP_RECEIVED)
		ib_send_cm_rtu(id, greeting, sizeof(greeting));
	else if (event == IB_CM_RTU_RECEIVED)
		ib_send_cm_dreq(play.active.id, greeting, sizeof(greeting));
	else if (event == IB_CM_DREQ_RECEIVED)
		ib_send_cm_drep(id, greeting, sizeof(greeting));
	else if (event == IB_CM_SIDR_REQ_RECEIVED)
		ib_send_cm_sidr_rep(id, &sidr);
}

static int on_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct side *side = id->context;

	if (side->id && side->id != id) {
		play.told_twice = true;
		return -EBUSY;
	}
	side->id = id;
	/* Without a timewait that outlasts the test, a late request would rightly be a new one. */
	to_cm_conn(id)->qp.ack_timeout = CM_LONGEST_WAIT;
	if (event->private_data && event->event != IB_CM_MRA_RECEIVED && play.fault != LOSE_ALL)
		play.wrong_data |= !!strcmp(event->private_data, greeting);

	answer(id, event->event);
	play.told_twice |= test_and_set_bit(event->event, &side->told);
	wake_up(&progress);
	return 0;
}

static int send_request(void)
{
	struct ib_cm_sidr_req_param sidr = {
		.path = &loop_path,
		.service_id = SERVICE,
		.timeout_ms = cm_time_to_ms(RESPONSE_WAIT),
		.max_cm_retries = 15,
		.private_data = greeting,
		.private_data_len = sizeof(greeting),
	};
	struct ib_cm_req_param req = {
		.primary_path = &loop_path,
		.service_id = SERVICE,
		.qp_type = IB_QPT_RC,
		.qp_num = be32_to_cpu(play.active.id->local_id) & 0xffffff,
		.remote_cm_response_timeout = RESPONSE_WAIT,
		.local_cm_response_timeout = RESPONSE_WAIT,
		.max_cm_retries = 15,
		.private_data = greeting,
		.private_data_len = sizeof(greeting),
	};

	return play.mishap->story == LOOK_UP ? ib_send_cm_sidr_req(play.active.id, &sidr) :
					       ib_send_cm_req(play.active.id, &req);
}

static void end_play(void *unused)
{
	WRITE_ONCE(cm_intercept, NULL);
	/* Registering an agent waits for the port's handler, and so for the interceptor. */
	ib_unregister_mad_agent(ib_register_mad_agent(device, 1, IB_QPT_GSI, NULL, 0, NULL, NULL,
						      NULL, 0));
	ib_destroy_cm_id(play.listener);
	if (play.passive.id)
		ib_destroy_cm_id(play.passive.id);
	ib_destroy_cm_id(play.active.id);
	if (play.delayed)
		ib_free_recv_mad(play.delayed);
}

/* Each mishap with each fault. Only a play's place in here matters. */
static const u8 plays[ARRAY_SIZE(mishaps) * FAULTS];

static void name_play(const u8 *place, char *name)
{
	static const char *const faults[] = { "lost", "duplicated", "overtaken",
					      "never delivered" };
	unsigned long n = place - plays;

	snprintf(name, KUNIT_PARAM_DESC_SIZE, "%s %s", mishaps[n / FAULTS].name,
		 faults[n % FAULTS]);
}

KUNIT_ARRAY_PARAM(play, plays, name_play);

static bool has_all(const struct side *side, unsigned long events)
{
	return (READ_ONCE(side->told) & events) == events;
}

static bool has_any(const struct side *side, unsigned long events)
{
	return !events || (READ_ONCE(side->told) & events);
}

static void survives(struct kunit *test)
{
	unsigned long n = (const u8 *)test->param_value - plays;
	unsigned long optional = EVENT(TIMEWAIT_EXIT) | EVENT(MRA_RECEIVED);
	const struct mishap *mishap = &mishaps[n / FAULTS];
	const unsigned long *ending = endings[mishap->story];

	play = (struct play) { .mishap = mishap, .fault = n % FAULTS };
	play.listener = ib_create_cm_id(device, on_event, &play.passive);
	play.active.id = ib_create_cm_id(device, on_event, &play.active);
	KUNIT_ASSERT_FALSE(test, IS_ERR(play.listener) || IS_ERR(play.active.id));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, end_play, NULL), 0);
	KUNIT_ASSERT_EQ(test, ib_cm_listen(play.listener, SERVICE), 0);
	WRITE_ONCE(cm_intercept, bad_network);
	KUNIT_ASSERT_EQ(test, send_request(), 0);

	if (play.fault == LOSE_ALL) {
		AWAIT(test, has_any(&play.active, mishap->active));
		AWAIT(test, has_any(&play.passive, mishap->passive));
		KUNIT_EXPECT_EQ(test,
				play.active.told & ending[0] & ~EVENT(REP_RECEIVED) & ~optional, 0);
	} else {
		AWAIT(test, has_all(&play.active, ending[0]) && has_all(&play.passive, ending[1]));
		/* All that came after it has overtaken it, and it must change nothing. */
		if (play.delayed)
			cm_receive(play.agent, play.delayed);
		flush_work(&to_cm_conn(play.listener)->deliver);
		flush_work(&to_cm_conn(play.active.id)->deliver);
		flush_work(&to_cm_conn(play.passive.id)->deliver);
		KUNIT_EXPECT_EQ(test, play.active.told | optional, ending[0] | optional);
		KUNIT_EXPECT_EQ(test, play.passive.told | optional, ending[1] | optional);
	}
	KUNIT_EXPECT_GT(test, play.hits, 0);
	KUNIT_EXPECT_FALSE(test, play.told_twice);
	KUNIT_EXPECT_FALSE(test, play.wrong_data);
	KUNIT_EXPECT_TRUE(test,
			  cm_is_in(to_cm_conn(play.active.id), CM_IN(TIMEWAIT) | CM_IN(IDLE)));
}

/* A request and its response, of a vendor's class. The responder answers only the given try. */
static struct exchange {
	struct ib_ah *ah;
	unsigned int tries, answered_try, responses;
	int status;
} exchange;

static struct ib_mad_send_buf *new_mad(struct ib_mad_agent *agent, u8 method, __be64 tid)
{
	struct ib_mad_send_buf *send =
		ib_create_send_mad(agent, 1, 0, false, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
				   GFP_KERNEL | __GFP_NOFAIL, IB_MGMT_BASE_VERSION);

	*(struct ib_mad_hdr *)send->mad = (struct ib_mad_hdr) {
		IB_MGMT_BASE_VERSION, VENDOR_CLASS, 1, method, .tid = tid,
	};
	send->ah = exchange.ah;
	return send;
}

static void mad_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	if (wc->send_buf->timeout_ms)
		WRITE_ONCE(exchange.status, wc->status);
	ib_free_send_mad(wc->send_buf);
	wake_up(&progress);
}

static void mad_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			 struct ib_mad_recv_wc *received)
{
	__be64 tid = received->recv_buf.mad->mad_hdr.tid;

	if (request)
		exchange.responses++;
	else if (++exchange.tries == exchange.answered_try)
		ib_post_send_mad(new_mad(agent, IB_MGMT_METHOD_GET_RESP, tid), NULL);
	ib_free_recv_mad(received);
	wake_up(&progress);
}

static struct ib_mad_send_buf *post_request(struct kunit *test, struct ib_mad_agent *agent,
					    int timeout_ms, int retries, int answered_try)
{
	struct ib_mad_send_buf *request;

	exchange = (struct exchange) { exchange.ah, .answered_try = answered_try, .status = -1 };
	request =
		new_mad(agent, IB_MGMT_METHOD_GET, cpu_to_be64((u64)agent->hi_tid << 32 | retries));
	request->timeout_ms = timeout_ms;
	request->retries = retries;
	KUNIT_ASSERT_EQ(test, ib_post_send_mad(request, NULL), 0);
	return request;
}

static void ask(struct kunit *test, struct ib_mad_agent *agent, int retries, int answered_try)
{
	post_request(test, agent, 20, retries, answered_try);
	AWAIT(test, READ_ONCE(exchange.status) >= 0 && READ_ONCE(exchange.tries) >= 3);
}

/* Returns the status of a request that would have waited for an hour. */
static int ask_and_modify(struct kunit *test, struct ib_mad_agent *agent, u32 timeout_ms)
{
	struct ib_mad_send_buf *request = post_request(test, agent, 3600 * MSEC_PER_SEC, 0, 0);

	AWAIT(test, READ_ONCE(exchange.tries));
	KUNIT_ASSERT_EQ(test, ib_modify_mad(request, timeout_ms), 0);
	AWAIT(test, READ_ONCE(exchange.status) >= 0);
	return exchange.status;
}

static void end_exchange(void *agent)
{
	ib_unregister_mad_agent(agent);
	rdma_destroy_ah(exchange.ah, RDMA_DESTROY_AH_SLEEPABLE);
}

static void mads_are_retried_and_time_out(struct kunit *test)
{
	struct rdma_ah_attr self = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1 };
	struct ib_mad_reg_req requests = { .mgmt_class = VENDOR_CLASS, .mgmt_class_version = 1 };
	struct ib_mad_agent *agent;

	__set_bit(IB_MGMT_METHOD_GET, requests.method_mask);
	agent = ib_register_mad_agent(device, 1, IB_QPT_GSI, &requests, 0, mad_sent, mad_received,
				      NULL, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, agent);
	rdma_ah_set_dlid(&self, be16_to_cpu(loop_path.ib.dlid));
	exchange.ah = rdma_create_ah(agent->qp->pd, &self, RDMA_CREATE_AH_SLEEPABLE);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, exchange.ah);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, end_exchange, agent), 0);
	KUNIT_EXPECT_EQ(test,
			PTR_ERR(ib_register_mad_agent(device, 1, IB_QPT_GSI, &requests, 0, mad_sent,
						      mad_received, NULL, 0)),
			-EINVAL);

	KUNIT_EXPECT_EQ(test, ask_and_modify(test, agent, 1), IB_WC_RESP_TIMEOUT_ERR);
	KUNIT_EXPECT_EQ(test, ask_and_modify(test, agent, 0), IB_WC_WR_FLUSH_ERR);
	ask(test, agent, 2, 0);
	KUNIT_EXPECT_EQ(test, exchange.status, IB_WC_RESP_TIMEOUT_ERR);
	KUNIT_EXPECT_EQ(test, exchange.tries, 3);
	ask(test, agent, 1000, 3);
	KUNIT_EXPECT_EQ(test, exchange.status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, exchange.responses, 1);
}

static void address_handles_can_be_read_back(struct kunit *test)
{
	struct rdma_ah_attr given = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1, .sl = 3 }, read;
	struct ib_pd *pd = ib_alloc_pd(device, 0);
	struct ib_ah *ah;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pd);
	rdma_ah_set_dlid(&given, 9);
	ah = rdma_create_ah(pd, &given, RDMA_CREATE_AH_SLEEPABLE);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, ah);
	KUNIT_EXPECT_EQ(test, rdma_query_ah(ah, &read), 0);
	KUNIT_EXPECT_EQ(test, rdma_ah_get_dlid(&read), 9);
	KUNIT_EXPECT_EQ(test, rdma_ah_get_sl(&read), 3);
	KUNIT_EXPECT_EQ(test, rdma_ah_get_port_num(&read), 1);
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_dealloc_pd(pd);
}

static void timers_suit_the_qp_type(struct kunit *test)
{
	static const struct {
		enum ib_qp_type type;
		int min_rnr_timer, ack_timeout;
	} rows[] = {
		{ IB_QPT_RC, 0, 0 },
		{ IB_QPT_XRC_TGT, 0, -EINVAL },
		{ IB_QPT_XRC_INI, -EINVAL, 0 },
		{ IB_QPT_UC, -EINVAL, -EINVAL },
		{ IB_QPT_UD, -EINVAL, -EINVAL },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct rdma_cm_id *id =
			rdma_create_id(&init_net, NULL, NULL, RDMA_PS_IB, rows[i].type);

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
		KUNIT_EXPECT_EQ(test, rdma_set_min_rnr_timer(id, 31), rows[i].min_rnr_timer);
		KUNIT_EXPECT_EQ(test, rdma_set_ack_timeout(id, 31), rows[i].ack_timeout);
		KUNIT_EXPECT_EQ(test, rdma_set_min_rnr_timer(id, 32), -EINVAL);
		KUNIT_EXPECT_EQ(test, rdma_set_ack_timeout(id, 32), rows[i].ack_timeout);
		rdma_destroy_id(id);
	}
}

/* Two kernel owners that do everything from their handlers, as storage clients do. */
static struct owners {
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct rdma_cm_id *listener, *ids[2];
	atomic_t established;
	int error;
} owners;

static int set_up_qp(struct rdma_cm_id *id)
{
	struct ib_qp_init_attr init = {
		.send_cq = owners.cq,
		.recv_cq = owners.cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IB_QPT_RC,
	};

	return rdma_set_min_rnr_timer(id, 7) ?: rdma_set_ack_timeout(id, 9) ?:
	       rdma_create_qp(id, owners.pd, &init);
}

static int on_cma_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdma_conn_param param = { .initiator_depth = 2, .responder_resources = 2 };
	int err = event->status;

	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		err = rdma_resolve_route(id, 100 * MSEC_PER_SEC);
	} else if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		err = set_up_qp(id) ?: rdma_connect_locked(id, &param);
	} else if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		owners.ids[1] = id;
		err = set_up_qp(id) ?: rdma_accept(id, &param);
	} else if (event->event == RDMA_CM_EVENT_ESTABLISHED) {
		atomic_inc(&owners.established);
	}
	if (err)
		WRITE_ONCE(owners.error, err);
	wake_up(&progress);
	return 0;
}

static void dismiss_owners(void *unused)
{
	rdma_destroy_id(owners.listener);
	for (int i = 0; i < 2 && owners.ids[i]; i++) {
		if (owners.ids[i]->qp)
			rdma_destroy_qp(owners.ids[i]);
		rdma_destroy_id(owners.ids[i]);
	}
	ib_free_cq(owners.cq);
	ib_dealloc_pd(owners.pd);
}

static void kernel_qps_are_connected(struct kunit *test)
{
	struct sockaddr_ib addr = { .sib_family = AF_IB };
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	owners = (struct owners) {
		.pd = ib_alloc_pd(device, 0),
		.cq = ib_alloc_cq(device, NULL, 8, 0, IB_POLL_DIRECT),
		.listener = rdma_create_id(&init_net, on_cma_event, NULL, RDMA_PS_TCP, IB_QPT_RC),
		.ids[0] = rdma_create_id(&init_net, on_cma_event, NULL, RDMA_PS_TCP, IB_QPT_RC),
	};
	KUNIT_ASSERT_FALSE(test, IS_ERR(owners.pd) || IS_ERR(owners.cq));
	KUNIT_ASSERT_FALSE(test, IS_ERR(owners.listener) || IS_ERR(owners.ids[0]));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, dismiss_owners, NULL), 0);

	memcpy(&addr.sib_addr, &loop_path.sgid, sizeof(addr.sib_addr));
	KUNIT_ASSERT_EQ(test, rdma_bind_addr(owners.listener, (struct sockaddr *)&addr), 0);
	KUNIT_ASSERT_EQ(test, rdma_listen(owners.listener, 1), 0);
	KUNIT_ASSERT_EQ(test,
			rdma_resolve_addr(owners.ids[0], NULL,
					  (struct sockaddr *)&owners.listener->route.addr.src_addr,
					  MSEC_PER_SEC),
			0);
	AWAIT(test, atomic_read(&owners.established) == 2 || READ_ONCE(owners.error));
	KUNIT_ASSERT_EQ(test, owners.error, 0);

	for (int i = 0; i < 2; i++) {
		KUNIT_ASSERT_EQ(test, ib_query_qp(owners.ids[i]->qp, &attr, IB_QP_STATE, &init), 0);
		KUNIT_EXPECT_EQ(test, attr.qp_state, IB_QPS_RTS);
		KUNIT_EXPECT_EQ(test, attr.dest_qp_num, owners.ids[!i]->qp->qp_num);
		KUNIT_EXPECT_EQ(test, attr.min_rnr_timer, 7);
		KUNIT_EXPECT_EQ(test, attr.timeout, 9);
		KUNIT_EXPECT_EQ(test, attr.max_rd_atomic, 2);
	}
}

static void rejections_are_explained(struct kunit *test)
{
	struct rdma_cm_event event = {
		.status = IB_CM_REJ_CONSUMER_DEFINED,
		.param.conn = { .private_data = greeting, .private_data_len = sizeof(greeting) },
	};
	u8 length;

	KUNIT_EXPECT_PTR_EQ(test, rdma_consumer_reject_data(NULL, &event, &length),
			    &greeting[0]);
	KUNIT_EXPECT_EQ(test, length, sizeof(greeting));
	event.status = IB_CM_REJ_INVALID_SERVICE_ID;
	KUNIT_EXPECT_NULL(test, rdma_consumer_reject_data(NULL, &event, &length));
	KUNIT_EXPECT_EQ(test, length, 0);
	KUNIT_EXPECT_STREQ(test, rdma_reject_msg(NULL, event.status), "nobody listens there");
	KUNIT_EXPECT_STREQ(test, rdma_reject_msg(NULL, -ECONNRESET), "reset by the peer");
	KUNIT_EXPECT_STREQ(test, rdma_reject_msg(NULL, 1000), "unknown reason");
}

static int count_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	atomic_t *counts = id->context;

	atomic_inc(&counts[event->event]);
	wake_up(&progress);
	return 0;
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_id, rdma_destroy_id, struct rdma_cm_id *);

/* It has the first port in the partition of a GID that no card here has. */
static struct rdma_cm_id *id_towards_stranger(struct kunit *test)
{
	atomic_t *counts = kunit_kcalloc(test, 32, sizeof(*counts), GFP_KERNEL);
	struct sockaddr_ib addr = { .sib_family = AF_IB, .sib_pkey = loop_path.pkey };
	struct rdma_cm_id *id;

	KUNIT_ASSERT_NOT_NULL(test, counts);
	id = rdma_create_id(&init_net, count_event, counts, RDMA_PS_UDP, IB_QPT_UD);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_id, id), 0);
	addr.sib_addr.sib_subnet_prefix = loop_path.sgid.global.subnet_prefix;
	addr.sib_addr.sib_interface_id = cpu_to_be64(1);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(id, NULL, (struct sockaddr *)&addr, MSEC_PER_SEC),
			0);
	AWAIT(test, atomic_read(&counts[RDMA_CM_EVENT_ADDR_RESOLVED]));
	return id;
}

static void only_an_id_on_ipoib_can_join(struct kunit *test)
{
	struct sockaddr_in group = { AF_INET, 0, { htonl(0xe0000109) } };
	struct rdma_cm_id *id = id_towards_stranger(test);

	KUNIT_EXPECT_EQ(test, rdma_join_multicast(id, (struct sockaddr *)&group,
						  BIT(FULLMEMBER_JOIN), NULL), -EADDRNOTAVAIL);
}

#define NO_ANSWER 1

struct answer {
	int status;
	unsigned int calls;
	struct sa_path_rec path;
};

static int note_answer(struct answer *answer, int status)
{
	answer->calls++;
	/* Pairs with the load in await_answer(). */
	smp_store_release(&answer->status, status);
	wake_up(&progress);
	return status;
}

static int await_answer(struct answer *answer)
{
	/* Pairs with the store in note_answer(). */
	wait_event_timeout(progress, smp_load_acquire(&answer->status) != NO_ANSWER, PATIENCE);
	return xchg(&answer->status, NO_ANSWER);
}

static void path_found(int status, struct sa_path_rec *path, unsigned int count, void *context)
{
	struct answer *answer = context;

	if (count)
		answer->path = *path;
	note_answer(answer, status);
}

/* IPoIB asks and cancels with interrupts off. */
static void paths_are_asked_for_and_cancelled(struct kunit *test)
{
	struct answer answer = { NO_ANSWER };
	struct ib_sa_client client;
	struct ib_sa_query *query;
	int id, status;

	ib_sa_register_client(&client);
	for (int cancel = 0; cancel < 2; cancel++) {
		local_irq_disable();
		id = ib_sa_path_rec_get(&client, device, 1, &loop_path,
					IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_DGID,
					10 * MSEC_PER_SEC, GFP_ATOMIC, path_found, &answer, &query);
		if (cancel)
			ib_sa_cancel_query(id, query);
		local_irq_enable();
		KUNIT_EXPECT_GE(test, id, 0);
		status = await_answer(&answer);
		/* On another CPU, the answer may win. */
		if (status || num_online_cpus() == 1)
			KUNIT_EXPECT_EQ(test, status, cancel ? -EINTR : 0);
		ib_sa_cancel_query(id, query);
	}
	ib_sa_unregister_client(&client);
	KUNIT_EXPECT_EQ(test, answer.calls, 2);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(answer.path.ib.dlid), be16_to_cpu(loop_path.ib.dlid));
}

static int joined(int status, struct ib_sa_multicast *membership)
{
	return note_answer(membership->context, status);
}

static void a_port_stays_in_a_group_for_its_last_user(struct kunit *test)
{
	const ib_sa_comp_mask mask = IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID |
				     IB_SA_MCMEMBER_REC_JOIN_STATE;
	struct ib_sa_mcmember_rec broadcast = {
		.mgid.raw = { 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12 ... 15] = 0xff },
		.port_gid = loop_path.sgid,
		.join_state = BIT(FULLMEMBER_JOIN),
	}, found;
	struct answer answer = { NO_ANSWER };
	struct ib_sa_multicast *users[2];
	struct ib_sa_client client;

	ib_sa_register_client(&client);
	for (int i = 0; i < 2; i++) {
		users[i] = ib_sa_join_multicast(&client, device, 1, &broadcast, mask, GFP_KERNEL,
						joined, &answer);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, users[i]);
		KUNIT_ASSERT_EQ(test, await_answer(&answer), 0);
		KUNIT_EXPECT_EQ(test, be32_to_cpu(users[i]->rec.qkey), 0x0b1b);
	}
	for (int i = 0; i < 2; i++) {
		ib_sa_free_multicast(users[i]);
		KUNIT_EXPECT_EQ(test, ib_sa_get_mcmember_rec(device, 1, &broadcast.mgid, &found),
				i ? -EADDRNOTAVAIL : 0);
	}

	/* Any other group must be described by its first join. The callback's error frees it. */
	broadcast.mgid.raw[15] = 1;
	users[0] = ib_sa_join_multicast(&client, device, 1, &broadcast, mask, GFP_KERNEL, joined,
					&answer);
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, users[0]);
	KUNIT_EXPECT_EQ(test, await_answer(&answer), -EINVAL);
	ib_sa_unregister_client(&client);
}

static int take_device(struct ib_device *candidate)
{
	struct ib_port_attr port;

	if (device || !rdma_protocol_ib(candidate, 1) || ib_query_port(candidate, 1, &port) ||
	    rdma_query_gid(candidate, 1, 0, &loop_path.sgid))
		return -EOPNOTSUPP;
	device = candidate;
	loop_path.rec_type = SA_PATH_REC_TYPE_IB;
	loop_path.dgid = loop_path.sgid;
	loop_path.ib.slid = cpu_to_be16(port.lid);
	loop_path.ib.dlid = loop_path.ib.slid;
	loop_path.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	loop_path.mtu = IB_MTU_1024;
	return 0;
}

static struct ib_client client = { .name = "cm_test", .add = take_device };

static int find_device(struct kunit_suite *suite)
{
	int err = ib_register_client(&client);

	if (err)
		return err;
	ib_unregister_client(&client);
	return device ? 0 : -ENODEV;
}

static struct kunit_case cases[] = {
	KUNIT_CASE(mads_are_retried_and_time_out),
	KUNIT_CASE_PARAM(survives, play_gen_params),
	KUNIT_CASE(address_handles_can_be_read_back),
	KUNIT_CASE(timers_suit_the_qp_type),
	KUNIT_CASE(kernel_qps_are_connected),
	KUNIT_CASE(rejections_are_explained),
	KUNIT_CASE(only_an_id_on_ipoib_can_join),
	KUNIT_CASE(paths_are_asked_for_and_cancelled),
	KUNIT_CASE(a_port_stays_in_a_group_for_its_last_user),
	{}
};

static struct kunit_suite suite = { .name = "cm", .suite_init = find_device, .test_cases = cases };
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of MADs, the CM and the CMA on a card");
MODULE_LICENSE("GPL");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
