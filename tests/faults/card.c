// SPDX-License-Identifier: GPL-2.0
/* Faults of a port or a whole card. Every open context hears of them, so each case runs apart. */
#include "controls.h"

#define NEW_LID		0x1234
#define TIMEOUT_1MS	8

static struct end *impatient_pair(void)
{
	struct end *a = (disarm(), pair_in_reset(SHAPE()));

	a->attr.timeout = TIMEOUT_1MS;
	a->peer->attr.timeout = TIMEOUT_1MS;
	a->attr.retry_cnt = 0;
	a->peer->attr.retry_cnt = 0;
	connect_pair(a);
	transfer(a, SEND, 0, LENGTH);
	return a;
}

static enum ibv_port_state requery_port(struct end *end)
{
	OK(ibv_query_port(end->context, end->site->port, &end->port));
	return end->port.state;
}

static void expect_no_answer(struct end *end)
{
	post(end, WRITE, PAGE, LENGTH);
	expect_send(end, PAGE, IBV_WC_RETRY_EXC_ERR);
}

CASE_APART(port, goes_down_and_comes_back)
{
	struct end *a = impatient_pair();

	control(a, "port1/link", "down");
	expect_event(a, IBV_EVENT_PORT_ERR, NULL);
	EQUAL(requery_port(a), IBV_PORT_DOWN);
	CHECK(shows(a, "port1/link", "down*"));
	expect_no_answer(a);
	expect_no_answer(a->peer);

	control(a, "port1/link", "up");
	expect_event(a, IBV_EVENT_PORT_ACTIVE, NULL);
	EQUAL(requery_port(a), IBV_PORT_ACTIVE);
	reconnect(a);
	transfer(a, SEND, 0, LENGTH);
}

CASE_APART(port, a_connection_survives_a_short_outage)
{
	struct end *a = fresh_pair();

	control(a, "port1/link", "down");
	expect_event(a, IBV_EVENT_PORT_ERR, NULL);
	post(a, WRITE, 0, LENGTH);
	expect_shown(a, "qps", "qpn=%#x * waiting: the port is down", a->qp->qp_num);
	control(a, "port1/link", "up");
	expect_event(a, IBV_EVENT_PORT_ACTIVE, NULL);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(a->peer, 0, a, 0, LENGTH);
}

static void change_lid(struct end *a, uint16_t lid)
{
	control(a, "port1/lid", "%u", lid);
	expect_event(a, IBV_EVENT_LID_CHANGE, NULL);
	EQUAL(requery_port(a), IBV_PORT_ACTIVE);
	EQUAL(a->port.lid, lid);
}

CASE_APART(port, gets_another_lid)
{
	struct end *a = impatient_pair();
	uint16_t first = a->port.lid;

	need(first, "InfiniBand");
	change_lid(a, NEW_LID);
	expect_no_answer(a->peer);
	reconnect(a);
	transfer(a->peer, READ, 0, LENGTH);
	change_lid(a, first);
}

CASE_APART(fatal, stops_one_card)
{
	struct end *a = impatient_pair(), *b = a->peer;

	receive(a, 0, LENGTH);
	control(a, "delay_send", "us=" FOR_EVER);
	post(a, WRITE, 0, LENGTH);
	control(a, "fatal", "1");
	expect_event(a, IBV_EVENT_DEVICE_FATAL, NULL);
	for (int port = 0; port < a->device.phys_port_cnt; port++)
		expect_event(a, IBV_EVENT_PORT_ERR, NULL);
	expect_send(a, 0, IBV_WC_WR_FLUSH_ERR);
	expect_receive(a, 0, IBV_WC_WR_FLUSH_ERR);
	expect_state(a, IBV_QPS_ERR);
	CHECK(!ibv_alloc_pd(a->context) && errno == EIO);
	CHECK(!ibv_open_device(a->context->device));

	expect_no_answer(b);
	OWN(PD, ibv_alloc_pd(b->context));
}
