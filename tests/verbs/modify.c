// SPDX-License-Identifier: GPL-2.0
/* The rules of ibv_modify_qp(): what it demands, what it refuses, and what it says about it. */
#include "fixture.h"

#define WORDS(...)	((const char *const []){ __VA_ARGS__, NULL })

static void check_refused(struct end *end, enum ibv_qp_state to, int mask)
{
	struct ibv_qp_attr before = query(end), after;
	int error = try_move(end, to, mask);

	if (error != EINVAL)
		fail("%s went from state %d to %d with mask %#x: %s", end->name, before.qp_state,
		     to, mask, strerror(error));
	after = query(end);
	if (memcmp(&before, &after, sizeof(before)))
		fail("a refused change with mask %#x altered %s", mask, end->name);
}

static void check_logged(int log, const char *const *words)
{
	char start[32];

	snprintf(start, sizeof(start), "[%d]", getpid());
	if (!log_find(log, start, words))
		fail("the kernel log has no line with '%s'", *words);
}

/* The log allows each process only so many lines, so these cases have one of their own. */
static void check_explained(struct end *end, enum ibv_qp_state to, int mask,
			    const char *const *words)
{
	int log = log_open();

	need(has_softhca_core(), "softhca-core");
	check_refused(end, to, mask);
	check_logged(log, words);
}

CASE_APART(explain, wrong_attributes)
{
	struct end *a = pair_in_reset(SHAPE());
	int mask = required_mask(RC, IBV_QPS_RTS) ^ IBV_QP_MAX_QP_RD_ATOMIC ^ IBV_QP_PORT;

	bring_up(a, IBV_QPS_RTR);
	AT(check_explained(a, IBV_QPS_RTS, mask, WORDS("PORT", "MAX_QP_RD_ATOMIC")));
}

CASE_APART(explain, ethernet_needs_a_grh)
{
	struct end *a = pair_in_reset(SHAPE());

	need(is_ethernet(a), "Ethernet");
	bring_up(a, IBV_QPS_INIT);
	a->attr.ah_attr.is_global = 0;
	AT(check_explained(a, IBV_QPS_RTR, required_mask(RC, IBV_QPS_RTR), WORDS("GRH")));
}

CASE_APART(explain, retry_count)
{
	struct end *a = pair_in_reset(SHAPE());
	int log = log_open();

	need(has_softhca_core(), "softhca-core");
	a->attr.retry_cnt = 20;
	bring_up(a, IBV_QPS_RTS);
	AT(check_logged(log, WORDS("retry_cnt 20", "cut to 4")));
}

CASE_APART(explain, read_depth)
{
	struct end *a = pair_in_reset(SHAPE());
	char limit[16];

	bring_up(a, IBV_QPS_RTR);
	a->attr.max_rd_atomic = 200;
	snprintf(limit, sizeof(limit), " %d", a->device.max_qp_init_rd_atom);
	AT(check_explained(a, IBV_QPS_RTS, required_mask(RC, IBV_QPS_RTS),
			   WORDS("max_rd_atomic", " 200", limit)));
}

struct bad_value {
	enum ibv_qp_state to;
	void *field;
	size_t size;
	uint32_t value;
};

#define PLACE(object)		.field = &(object), .size = sizeof(typeof(object))
#define BAD(to_, name, bad)	{ IBV_QPS_##to_, PLACE(a->attr.name), .value = bad }

CASE(modify, values_out_of_range)
{
	struct end *a = pair_in_reset(SHAPE(.global = true));
	const struct ibv_qp_attr good = a->attr;
	const struct bad_value values[] = {
		BAD(INIT, port_num, 0),
		BAD(INIT, port_num, a->device.phys_port_cnt + 1),
		BAD(INIT, pkey_index, a->port.pkey_tbl_len),
		BAD(RTR, path_mtu, 0),
		BAD(RTR, path_mtu, IBV_MTU_4096 + 1),
		BAD(RTR, max_dest_rd_atomic, a->device.max_qp_rd_atom + 1),
		BAD(RTR, ah_attr.port_num, a->device.phys_port_cnt + 1),
		BAD(RTS, max_rd_atomic, a->device.max_qp_init_rd_atom + 1),
		BAD(RTR, ah_attr.grh.sgid_index, MIN(a->port.gid_tbl_len, UINT8_MAX)),
	};
	/* No index is past a table of 256 GIDs. */
	size_t rows = ARRAY_SIZE(values) - (a->port.gid_tbl_len > UINT8_MAX);

	need(has_softhca_core(), "softhca-core");
	for (const struct bad_value *bad = values; bad < values + rows; bad++) {
		printf("row %td\n", bad - values);
		bring_up(a, bad->to - 1);
		memcpy(bad->field, &bad->value, bad->size);
		AT(check_refused(a, bad->to, required_mask(RC, bad->to)));
		a->attr = good;
	}
	connect_pair(a);
	transfer(a, SEND, 0, PAGE);
}

CASE(modify, wide_values_are_cut_to_their_fields)
{
	struct end *a = pair_in_reset(SHAPE());
	const struct ibv_qp_attr good = a->attr;
	struct ibv_qp_attr got;

	a->attr.dest_qp_num += PSN_MASK + 1;
	a->attr.min_rnr_timer += 32;
	a->attr.timeout += 32;
	a->attr.retry_cnt = 13;
	a->attr.rnr_retry = UINT8_MAX;
	a->attr.ah_attr.sl = 16;
	connect_pair(a);

	got = query(a);
	EQUAL(got.dest_qp_num, good.dest_qp_num);
	EQUAL(got.min_rnr_timer, good.min_rnr_timer);
	EQUAL(got.timeout, good.timeout);
	EQUAL(got.retry_cnt, 5);
	EQUAL(got.rnr_retry, 7);
	EQUAL(got.ah_attr.sl, 0);
	transfer(a, SEND, 0, PAGE);
}

CASE(modify, ethernet_needs_a_grh)
{
	struct end *a = pair_in_reset(SHAPE());

	need(is_ethernet(a), "Ethernet");
	bring_up(a, IBV_QPS_INIT);
	a->attr.ah_attr.is_global = 0;
	AT(check_refused(a, IBV_QPS_RTR, required_mask(RC, IBV_QPS_RTR)));
	CHECK(!ibv_create_ah(a->pd, &a->attr.ah_attr));
}

struct ladder {
	const char *name;
	enum ibv_qp_type type;
	int foreign;		/* an attribute that this transport lacks */
};

static void climb(const struct ladder *ladder)
{
	struct end *a = pair_in_reset(SHAPE(.type = ladder->type));

	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		int mask = required_mask(ladder->type, to);

		for (int rest = mask; rest; rest &= rest - 1)
			AT(check_refused(a, to, mask & ~(rest & -rest)));
		AT(check_refused(a, to, mask | ladder->foreign));
		for (enum ibv_qp_state beyond = to + 1; beyond <= IBV_QPS_RTS; beyond++)
			AT(check_refused(a, beyond, required_mask(ladder->type, beyond)));
		AT(check_refused(a, IBV_QPS_SQD, 0));
		bring_up(a, to);
	}
	AT(check_refused(a, IBV_QPS_SQE, 0));
	AT(check_refused(a, IBV_QPS_RTR, required_mask(ladder->type, IBV_QPS_RTR)));
	bring_up(a->peer, IBV_QPS_RTS);
	transfer(a, SEND, 0, 100);
	move(a, IBV_QPS_ERR);
	AT(check_refused(a, IBV_QPS_RTS, 0));
}

static const struct ladder ladders[] = {
	{ "rc-required-attributes", RC, IBV_QP_QKEY },
	{ "uc-required-attributes", UC, IBV_QP_RETRY_CNT },
	{ "ud-required-attributes", UD, IBV_QP_DEST_QPN },
	{ "xrc-required-attributes", XRC, IBV_QP_QKEY },
};

CASES(modify, ladders, climb)

CASE(modify, query_returns_what_was_set)
{
	struct end *a = pair_in_reset(SHAPE(.global = true));
	struct ibv_qp_attr got;

	a->attr.path_mtu = IBV_MTU_512;
	a->attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	a->attr.max_rd_atomic = 2;
	a->attr.max_dest_rd_atomic = 4;
	a->attr.retry_cnt = 3;
	a->attr.rnr_retry = 5;
	a->attr.ah_attr.sl = 6;
	a->attr.ah_attr.grh.traffic_class = 0x28;
	a->attr.ah_attr.grh.flow_label = 0xfff12345;
	bring_up(a, IBV_QPS_RTS);

	got = query(a);
	EQUAL(got.qp_state, a->attr.qp_state);
	EQUAL(got.port_num, a->attr.port_num);
	EQUAL(got.pkey_index, a->attr.pkey_index);
	EQUAL(got.qp_access_flags, a->attr.qp_access_flags);
	EQUAL(got.path_mtu, a->attr.path_mtu);
	EQUAL(got.dest_qp_num, a->attr.dest_qp_num);
	EQUAL(got.sq_psn, a->attr.sq_psn);
	EQUAL(got.rq_psn, a->attr.rq_psn);
	EQUAL(got.max_rd_atomic, a->attr.max_rd_atomic);
	EQUAL(got.max_dest_rd_atomic, a->attr.max_dest_rd_atomic);
	EQUAL(got.min_rnr_timer, a->attr.min_rnr_timer);
	EQUAL(got.timeout, a->attr.timeout);
	EQUAL(got.retry_cnt, a->attr.retry_cnt);
	EQUAL(got.rnr_retry, a->attr.rnr_retry);
	EQUAL(got.ah_attr.dlid, a->attr.ah_attr.dlid);
	EQUAL(got.ah_attr.sl, a->attr.ah_attr.sl);
	EQUAL(got.ah_attr.is_global, a->attr.ah_attr.is_global);
	EQUAL(got.ah_attr.grh.sgid_index, a->attr.ah_attr.grh.sgid_index);
	EQUAL(got.ah_attr.grh.traffic_class, a->attr.ah_attr.grh.traffic_class);
	EQUAL(got.ah_attr.grh.flow_label, 0x12345);
	EQUAL(got.ah_attr.grh.dgid.global.interface_id,
	      a->attr.ah_attr.grh.dgid.global.interface_id);
}

CASE(modify, psns_advance_by_packet)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	uint32_t mtu = mtu_bytes(a), psn = (a->attr.sq_psn + 1 + 1 + 2 + 3) & PSN_MASK;

	transfer(a, SEND, 0, 0);
	transfer(a, WRITE, 0, mtu);
	transfer(a, SEND, 0, mtu + 1);
	transfer(a, READ, 0, 3 * mtu);
	EQUAL(query(a).sq_psn, psn);
	EQUAL(query(b).rq_psn, psn);
}

/* An XRC target has no send queue, so it has no use for a timeout or a send PSN. */
static struct end *target_in_rtr(bool strict)
{
	struct end *a = pair_in_reset(SHAPE(.type = XRC));

	need(has_softhca_core(), "softhca-core");
	set_strict_xrc_targets(strict);
	bring_up(a, IBV_QPS_RTS);
	bring_up(a->peer, IBV_QPS_RTR);
	return a->peer;
}

CASE(modify, xrc_target_needs_no_send_attributes)
{
	static const int masks[] = { 0, IBV_QP_TIMEOUT, IBV_QP_SQ_PSN,
				     IBV_QP_TIMEOUT | IBV_QP_SQ_PSN };
	struct end *b = target_in_rtr(false);

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		AT(check_refused(b, IBV_QPS_RTS, masks[i] | IBV_QP_QKEY));
		OK(try_move(b, IBV_QPS_RTS, masks[i]));
		transfer(b->peer, SEND, 0, 100);

		move(b->peer, IBV_QPS_RESET);
		move(b, IBV_QPS_RESET);
		bring_up(b->peer, IBV_QPS_RTS);
		bring_up(b, IBV_QPS_RTR);
	}
}

CASE(modify, strict_xrc_target_demands_them)
{
	struct end *b = target_in_rtr(true);

	AT(check_refused(b, IBV_QPS_RTS, 0));
	AT(check_refused(b, IBV_QPS_RTS, IBV_QP_TIMEOUT));
	AT(check_refused(b, IBV_QPS_RTS, IBV_QP_SQ_PSN));
	OK(try_move(b, IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_SQ_PSN));
	transfer(b->peer, SEND, 0, 100);
}
