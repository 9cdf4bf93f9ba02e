// SPDX-License-Identifier: GPL-2.0
/* Automatic path migration, from both cards' first ports to their second. */
#include "subnet.h"

static void load_path(struct end *end, uint8_t port, uint8_t peer_port)
{
	struct ibv_port_attr far;

	OK(ibv_query_port(end->peer->context, peer_port, &far));
	end->attr.alt_ah_attr = (struct ibv_ah_attr){ .dlid = far.lid, .port_num = port };
	end->attr.alt_port_num = port;
	end->attr.alt_timeout = end->attr.timeout;
	end->attr.path_mig_state = IBV_MIG_REARM;
	OK(try_move(end, IBV_QPS_RTS, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE));
}

static void check_path(struct end *end, uint8_t port, enum ibv_mig_state state)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	OK(ibv_query_qp(end->qp, &attr, IBV_QP_AV | IBV_QP_PORT | IBV_QP_PATH_MIG_STATE, &init));
	if (attr.port_num != port || attr.path_mig_state != state)
		fail("%s has port %u in migration state %d, and not port %u in %d", end->name,
		     attr.port_num, attr.path_mig_state, port, state);
}

static void arm(struct end *a, uint8_t port)
{
	load_path(a, port, port);
	load_path(a->peer, port, port);
	transfer(a, WRITE, 0, PAGE);
	check_path(a, 3 - port, IBV_MIG_ARMED);
	check_path(a->peer, 3 - port, IBV_MIG_ARMED);
}

static void check_migrated(struct end *a, uint8_t port)
{
	await_event(a, IBV_EVENT_PATH_MIG, a->qp);
	await_event(a->peer, IBV_EVENT_PATH_MIG, a->peer->qp);
	check_path(a, port, IBV_MIG_MIGRATED);
	check_path(a->peer, port, IBV_MIG_MIGRATED);
}

static void command_migration(struct end *a)
{
	a->attr.path_mig_state = IBV_MIG_MIGRATED;
	OK(try_move(a, IBV_QPS_RTS, IBV_QP_PATH_MIG_STATE));
}

static void set_port(struct end *end, const char *cable, bool up)
{
	set_cable(cable, up ? "up" : "down");
	await_event(end, up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR, NULL);
}

static void write_across(struct end *a)
{
	refill(a, 0, PAGE);
	post(a, WRITE, 0, PAGE);
	await_send(a, 0, IBV_WC_SUCCESS);
	check_copy(a->peer, 0, a, 0, PAGE);
}

CASE(migration, after_a_pulled_cable_and_back)
{
	struct end *a = impatient_pair();

	AT(arm(a, 2));
	AT(set_port(a->peer, "b[1]", false));
	AT(write_across(a));
	AT(check_migrated(a, 2));
	transfer(a, READ, 0, PAGE);
	transfer(a->peer, SEND, 0, PAGE);

	AT(set_port(a->peer, "b[1]", true));
	AT(arm(a, 1));
	AT(set_port(a, "a[2]", false));
	AT(write_across(a));
	AT(check_migrated(a, 1));
	AT(set_port(a, "a[2]", true));
}

CASE(migration, on_command)
{
	struct end *a = impatient_pair();

	AT(arm(a, 2));
	command_migration(a);
	AT(write_across(a));
	AT(check_migrated(a, 2));
}

CASE(migration, needs_both_ends_armed)
{
	struct end *a = impatient_pair();

	load_path(a, 2, 2);
	transfer(a, WRITE, 0, PAGE);
	AT(check_path(a, 1, IBV_MIG_REARM));
	AT(set_port(a->peer, "b[1]", false));
	expect_lost(a, "the peer's port is down", "leaf2[1]");
	AT(set_port(a->peer, "b[1]", true));
}

CASE(migration, to_a_path_that_the_peer_does_not_expect)
{
	struct end *a = impatient_pair();

	load_path(a, 2, 1);
	load_path(a->peer, 2, 2);
	transfer(a, WRITE, 0, PAGE);
	command_migration(a);
	expect_event(a, IBV_EVENT_PATH_MIG, a->qp);
	expect_lost(a, "armed for another path", "from LID 3 to its port 2");
	expect_event(a->peer, IBV_EVENT_PATH_MIG_ERR, a->peer->qp);
}
