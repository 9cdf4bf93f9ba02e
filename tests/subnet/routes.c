// SPDX-License-Identifier: GPL-2.0
/* Data follows the cables and the switches' tables, and a loss is reported with its hop. */
#include "subnet.h"

/* Bytes of PortInfo */
#define M_KEY_PROTECTION	34
#define PORT_STATE		32
#define PHYSICAL_STATE		33
#define PKEY_CHECKS		43
#define CHECKS_OUTBOUND		0x04
#define STATUS_INVALID		0x1c

/* The built-in manager writes all tables anew when a link between switches changes. */
static void restore_routes(void)
{
	set_cable("leaf1[5]", "down");
	set_cable("leaf1[5]", "up");
}

/* So that a Set of it asks for no change of state. */
static struct attribute port_info(const struct end *asker, uint16_t lid, uint8_t port)
{
	struct attribute info = attribute_of(asker, lid, ATTR_PORT_INFO, port);

	info.data[PORT_STATE] = 0;
	info.data[PHYSICAL_STATE] = 0;
	return info;
}

CASE(route, either_spine_will_do)
{
	struct end *a = pair_open(STREAM_SHAPE);

	set_cable("leaf1[5]", "down");
	stream(a, 20);
	set_cable("\"spine1\"[1]", "up");
	set_cable("spine2[2]", "down");
	stream(a, 20);
	set_cable("leaf2[6]", "up");
}

CASE(route, neither_spine)
{
	struct end *a = impatient_pair();

	set_cable("leaf1[5]", "down");
	set_cable("leaf1[6]", "down");
	expect_lost(a, "tables do not lead", "leaf1 has no route to LID 4");
	set_cable("leaf1[5]", "up");
	set_cable("leaf1[6]", "up");
}

CASE(route, into_a_dead_cable)
{
	struct end *a = impatient_pair();

	set_cable("spine1[2]", "down");
	set_route(a, LEAF1_LID, a->peer->port.lid, TO_SPINE1);
	set_route(a, SPINE1_LID, a->peer->port.lid, 2);
	expect_lost(a, "a link on the way is down", "spine1[2], whose link is down");
	set_cable("spine1[2]", "up");
}

CASE(route, to_another_card)
{
	struct end *a = impatient_pair();

	set_route(a, LEAF1_LID, a->peer->port.lid, 3);
	expect_lost(a, "tables do not lead", "mlx5_2[1], which has LID 6");
	restore_routes();
}

CASE(route, none_back)
{
	struct end *a = impatient_pair();

	set_route(a->peer, LEAF2_LID, a->port.lid, NO_ROUTE);
	expect_lost(a, "no way back", "leaf2 has no route to LID 2");
	restore_routes();
}

CASE(route, a_loop_drops_the_packet)
{
	struct end *a = impatient_pair();
	struct attribute info = { .asker = a, .lid = a->peer->port.lid, .id = ATTR_PORT_INFO };

	set_route(a, LEAF1_LID, info.lid, TO_SPINE1);
	set_route(a, SPINE1_LID, info.lid, 1);
	expect_lost(a, "form a loop", "comes back in at leaf1[5]");
	EQUAL(smp_get(&info), -ETIMEDOUT);
	restore_routes();
	OK(smp_get(&info));
}

CASE(route, a_switch_port_outside_the_partition)
{
	struct end *a = impatient_pair();
	struct attribute pkeys = attribute_of(a, LEAF2_LID, ATTR_PKEYS, 1 << 16), none = pkeys;
	struct attribute info = port_info(a, LEAF2_LID, 1), checking = info;

	memset(none.data, 0, sizeof(none.data));
	OK(smp_set(&none));
	transfer(a, WRITE, 0, PAGE);
	checking.data[PKEY_CHECKS] |= CHECKS_OUTBOUND;
	OK(smp_set(&checking));
	expect_lost(a, "not in the partition", "leaf2[1] does not pass P_Key 0xffff");
	OK(smp_set(&pkeys));
	OK(smp_set(&info));
}

CASE(smp, m_key)
{
	struct end *a = end_open("a", &options.near, SHAPE());
	struct attribute open = port_info(a, SPINE2_LID, 0), locked = open, stranger = open;

	locked.data[7] = 42;
	locked.data[M_KEY_PROTECTION] = 1 << 6;
	OK(smp_set(&locked));
	EQUAL(smp_set(&stranger), -ETIMEDOUT);
	OK(smp_get(&stranger));
	EQUAL(stranger.data[7], 0);
	open.m_key = 42;
	OK(smp_set(&open));
	OK(smp_get(&stranger));
}

CASE(smp, bad_values_change_nothing)
{
	struct end *a = pair_open(SHAPE());
	struct attribute info = port_info(a, LEAF1_LID, 1), past = info;

	info.data[PORT_STATE] = IBV_PORT_ARMED;
	EQUAL(smp_set(&info), STATUS_INVALID);
	past.modifier = 9;
	EQUAL(smp_set(&past), STATUS_INVALID);
	transfer(a, WRITE, 0, PAGE);
}

/* Needs a manager that has given each port several LIDs. */
CASE(lmc, each_lid_is_a_path)
{
	struct end *a = pair_open(SHAPE(.type = UD)), *b = a->peer;

	CHECK(b->port.lmc);
	for (unsigned int bits = 0; bits < BIT(b->port.lmc); bits++) {
		struct ibv_ah_attr route = { .dlid = b->port.lid + bits, .src_path_bits = bits ^ 1,
					     .port_num = a->site->port };
		struct ibv_wc wc;

		a->ah = OWN(AH, ibv_create_ah(a->pd, &route));
		receive(b, 0, PAGE);
		post(a, SEND, 0, 100);
		expect_send(a, 0, IBV_WC_SUCCESS);
		wc = expect_receive(b, 0, IBV_WC_SUCCESS);
		EQUAL(wc.dlid_path_bits, bits);
		EQUAL(wc.slid, a->port.lid + (bits ^ 1));
		accept_memory(b, 0, GRH_SIZE);
		expect_copy(b, GRH_SIZE, a, 0, 100);
	}
}

static void forget_events(struct end *end)
{
	struct ibv_async_event event;

	while (is_readable(end->context->async_fd)) {
		OK(ibv_get_async_event(end->context, &event));
		CHECK(event.event_type == IBV_EVENT_CLIENT_REREGISTER ||
		      event.event_type == IBV_EVENT_SM_CHANGE);
		ibv_ack_async_event(&event);
	}
}

/* Verified traffic while a suite disturbs the subnet. It removes "flowing" to see that go on. */
CASE(hold, traffic)
{
	struct end *a = pair_open(STREAM_SHAPE);

	while (!file_exists("stop")) {
		stream(a, 10);
		fclose(MADE(fopen("flowing", "w")));
		usleep(20 * MSEC);
	}
	forget_events(a);
	forget_events(a->peer);
}
