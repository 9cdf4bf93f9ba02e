// SPDX-License-Identifier: GPL-2.0
/* UD: what a receiver learns of the sender, Q_Keys, and multicast. */
#include "fixture.h"

#include <netinet/in.h>
#include <netinet/ip.h>

#define LENGTH		100
#define SERVICE_LEVEL	5
#define TRAFFIC_CLASS	0x68
#define FLOW_LABEL	0x54321
#define NEXT_HEADER_IBA	0x1b
#define OWN_QKEY	0x80000000
#define GROUP_QPN	0xffffff

static struct ibv_wc take_datagram(struct end *to, const struct end *from)
{
	struct ibv_wc wc = await_receive(to, 0, IBV_WC_SUCCESS);

	EQUAL(wc.byte_len, GRH_SIZE + LENGTH);
	EQUAL(wc.src_qp, from->qp->qp_num);
	if (wc.wc_flags & IBV_WC_GRH)
		accept_memory(to, 0, GRH_SIZE);
	check_copy(to, GRH_SIZE, from, PAGE, LENGTH);
	return wc;
}

static void send_datagram(struct end *from)
{
	refill(from, PAGE, LENGTH);
	post(from, SEND, PAGE, LENGTH);
	await_send(from, PAGE, IBV_WC_SUCCESS);
}

static struct ibv_wc exchange(struct end *from, struct end *to)
{
	receive(to, 0, GRH_SIZE + LENGTH);
	send_datagram(from);
	return take_datagram(to, from);
}

/* Without a GRH, the room for one is left as it was. */
CASE(ud, local_route)
{
	struct end *a = pair_in_reset(SHAPE(.type = UD));
	struct ibv_wc wc;

	need(!is_ethernet(a), "InfiniBand");
	a->attr.ah_attr.sl = SERVICE_LEVEL;
	connect_pair(a);
	wc = AT(exchange(a, a->peer));
	EQUAL(wc.wc_flags, 0);
	EQUAL(wc.slid, a->port.lid);
	EQUAL(wc.sl, SERVICE_LEVEL);
	EQUAL(wc.dlid_path_bits, 0);
}

static bool is_ipv4(const union ibv_gid *gid)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid);
}

/* RoCE v2 puts an IPv4 header in the second half of the room. */
static void check_ipv4_header(const struct end *b, const union ibv_gid *to)
{
	const struct iphdr *ip = (const void *)b->buffer + GRH_SIZE - sizeof(*ip);
	uint32_t sum = 0;

	EQUAL(ip->version, 4);
	EQUAL(ip->ihl, 5);
	EQUAL(ip->tos & ~IPTOS_ECN_MASK, TRAFFIC_CLASS);
	EQUAL(ip->protocol, IPPROTO_UDP);
	OK(memcmp(&ip->saddr, b->peer->gid.raw + 12, 4));
	OK(memcmp(&ip->daddr, to->raw + 12, 4));
	for (size_t i = 0; i < sizeof(*ip) / 2; i++)
		sum += ((const uint16_t *)ip)[i];
	EQUAL(sum % 0xffff, 0);
}

static void check_route_header(const struct end *b, const union ibv_gid *to)
{
	const struct ibv_grh *grh = (const void *)b->buffer;

	if (is_ipv4(&b->peer->gid)) {
		check_ipv4_header(b, to);
		return;
	}
	EQUAL(be32toh(grh->version_tclass_flow), 6 << 28 | TRAFFIC_CLASS << 20 | FLOW_LABEL);
	EQUAL(grh->next_hdr, is_ethernet(b) ? IPPROTO_UDP : NEXT_HEADER_IBA);
	CHECK(be16toh(grh->paylen) > LENGTH);
	OK(memcmp(&grh->sgid, &b->peer->gid, sizeof(grh->sgid)));
	OK(memcmp(&grh->dgid, to, sizeof(grh->dgid)));
}

static struct end *routed_pair(void)
{
	struct end *a = pair_in_reset(SHAPE(.type = UD, .global = true));

	a->attr.ah_attr.grh.traffic_class = TRAFFIC_CLASS;
	a->attr.ah_attr.grh.flow_label = FLOW_LABEL;
	connect_pair(a);
	return a;
}

CASE(ud, route_header)
{
	struct end *a = routed_pair(), *b = a->peer;

	EQUAL(AT(exchange(a, b)).wc_flags & IBV_WC_GRH, IBV_WC_GRH);
	check_route_header(b, &b->gid);
}

CASE(ud, reply_to_the_sender)
{
	struct end *a = routed_pair(), *b = a->peer;
	struct ibv_wc wc = AT(exchange(a, b));

	b->ah = OWN(AH, ibv_create_ah_from_wc(b->pd, &wc, (void *)b->buffer, b->site->port));
	AT(exchange(b, a));
}

CASE(ud, one_sender_many_receivers)
{
	struct end *a = pair_open(SHAPE(.type = UD));
	struct end *receivers[] = { a->peer, pair_beside(a)->peer, pair_beside(a)->peer };

	for (int i = 0; i < 9; i++) {
		struct end *to = receivers[random_below(ARRAY_SIZE(receivers))];

		a->attr.dest_qp_num = to->qp->qp_num;
		AT(exchange(a, to));
	}
}

CASE(ud, whole_mtu)
{
	struct end *a = pair_open(SHAPE(.type = UD));

	transfer(a, SEND, 0, mtu_bytes(a));
}

static void send_with_qkey(struct end *a, uint32_t qkey)
{
	struct request request;

	prepare(&request, a, SEND, PAGE, LENGTH);
	request.wr.wr.ud.remote_qkey = qkey;
	submit(a, &request, 1);
	expect_send(a, PAGE, IBV_WC_SUCCESS);
}

CASE(ud, high_bit_selects_own_qkey)
{
	struct end *a = pair_in_reset(SHAPE(.type = UD)), *b = a->peer;

	a->attr.qkey = QKEY + 1;
	connect_pair(a);
	receive(b, 0, GRH_SIZE + LENGTH);
	send_with_qkey(a, OWN_QKEY | QKEY);
	expect_nothing(b);

	b->attr.qkey = QKEY + 1;
	OK(ibv_modify_qp(b->qp, &b->attr, IBV_QP_QKEY));
	send_with_qkey(a, OWN_QKEY);
	AT(take_datagram(b, a));
}

static uint16_t group_lid = 0xc123;

/* Aims @a's datagrams at a group, whose GID it returns. On InfiniBand, @member's port joins. */
static union ibv_gid aim_for(struct end *a, uint8_t number, const struct end *member)
{
	const union ibv_gid ipv4 = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, number } };
	const union ibv_gid other = { .raw = { 0xff, 0x12, 0x40, 0x1b, [15] = number } };

	need(a->device.max_mcast_grp && a->peer->device.max_mcast_grp, "multicast");
	a->attr.ah_attr.grh.dgid = is_ipv4(&a->gid) ? ipv4 : other;
	if (!is_ethernet(a))
		group_lid = join_group(member, &other);
	a->attr.ah_attr.dlid = group_lid;
	a->attr.dest_qp_num = GROUP_QPN;
	a->ah = OWN(AH, ibv_create_ah(a->pd, &a->attr.ah_attr));
	return a->attr.ah_attr.grh.dgid;
}

static union ibv_gid aim_at_group(struct end *a, uint8_t number)
{
	return aim_for(a, number, a->peer);
}

/* A QP on @b's port, with its own buffer and CQ. */
static struct end *listener_beside(const struct end *b)
{
	struct end *listener = end_view(b);

	listener->recv_cq = new_cq(listener, 4);
	add_qp(listener);
	bring_up(listener, IBV_QPS_RTR);
	return listener;
}

CASE(multicast, reaches_each_member_once)
{
	struct end *a = routed_pair(), *b = a->peer;
	struct end *second = listener_beside(b), *outsider = listener_beside(b);
	struct end *everyone[] = { a, b, second, outsider };
	union ibv_gid elsewhere = aim_at_group(a, 1), group = aim_at_group(a, 2);

	for (size_t i = 0; i < ARRAY_SIZE(everyone); i++) {
		struct end *end = everyone[i];

		OK(ibv_attach_mcast(end->qp, end == outsider ? &elsewhere : &group, group_lid));
		receive(end, 0, GRH_SIZE + LENGTH);
		receive(end, 0, GRH_SIZE + LENGTH);
	}
	OK(ibv_attach_mcast(b->qp, &group, group_lid));
	AT(send_datagram(a));
	AT(take_datagram(a, a));
	AT(take_datagram(b, a));
	AT(take_datagram(second, a));
	check_route_header(b, &group);

	OK(ibv_detach_mcast(a->qp, &group, group_lid));
	OK(ibv_detach_mcast(b->qp, &group, group_lid));
	AT(send_datagram(a));
	AT(take_datagram(second, a));
	OK(ibv_detach_mcast(second->qp, &group, group_lid));
	AT(send_datagram(a));
	OK(ibv_detach_mcast(outsider->qp, &elsewhere, group_lid));
}

CASE(multicast, an_unready_member_hinders_nobody)
{
	struct end *a = routed_pair(), *b = a->peer;
	struct end *members[] = { listener_beside(b), b, listener_beside(b) };
	union ibv_gid group = aim_at_group(a, 1);

	members[2]->attr.qkey = QKEY + 1;
	move(members[2], IBV_QPS_RESET);
	bring_up(members[2], IBV_QPS_RTR);
	receive(members[2], 0, GRH_SIZE + LENGTH);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		OK(ibv_attach_mcast(members[i]->qp, &group, group_lid));
	AT(exchange(a, b));
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		OK(ibv_detach_mcast(members[i]->qp, &group, group_lid));
}

CASE(multicast, needs_the_groups_lid)
{
	struct end *a = routed_pair(), *b = a->peer;
	union ibv_gid group;

	need(!is_ethernet(a), "InfiniBand");
	group = aim_at_group(a, 1);
	OK(ibv_attach_mcast(b->qp, &group, group_lid + 1));
	receive(b, 0, GRH_SIZE + LENGTH);
	AT(send_datagram(a));
	expect_nothing(b);

	OK(ibv_attach_mcast(b->qp, &group, group_lid));
	AT(send_datagram(a));
	AT(take_datagram(b, a));
	OK(ibv_detach_mcast(b->qp, &group, group_lid));
	OK(ibv_detach_mcast(b->qp, &group, group_lid + 1));
}

/* Within one port, the card loops it back. */
CASE(multicast, needs_a_join_at_the_administrator)
{
	struct end *a = routed_pair(), *b = a->peer;
	union ibv_gid group;

	need(!is_ethernet(a), "InfiniBand");
	/* A port stays in a group, so each has one of its own here. */
	group = aim_for(a, 0x80 | a->port.lid, a);
	OK(ibv_attach_mcast(b->qp, &group, group_lid));
	receive(b, 0, GRH_SIZE + LENGTH);
	AT(send_datagram(a));
	if (a->port.lid == b->port.lid)
		AT(take_datagram(b, a));
	else
		expect_nothing(b);
	OK(ibv_detach_mcast(b->qp, &group, group_lid));
}

CASE(multicast, refusals)
{
	struct end *a = routed_pair(), *b = a->peer, *connected = end_sibling(b);
	union ibv_gid group = aim_at_group(a, 1);

	connected->shape.type = RC;
	add_qp(connected);
	EQUAL(ibv_attach_mcast(connected->qp, &group, group_lid), EINVAL);
	EQUAL(ibv_attach_mcast(b->qp, &b->gid, group_lid), EINVAL);
	if (!is_ethernet(b))
		EQUAL(ibv_attach_mcast(b->qp, &group, b->port.lid), EINVAL);
	EQUAL(ibv_detach_mcast(b->qp, &group, group_lid), EINVAL);

	OK(ibv_attach_mcast(b->qp, &group, group_lid));
	EQUAL(ibv_destroy_qp(b->qp), EBUSY);
	AT(exchange(a, b));
	OK(ibv_detach_mcast(b->qp, &group, group_lid));
}

static void die_as_a_member(void *group)
{
	struct end *b = routed_pair()->peer;

	OK(ibv_attach_mcast(b->qp, group, group_lid));
	_exit(EXIT_SUCCESS);
}

CASE(multicast, exit_leaves_the_group)
{
	struct end *a = routed_pair(), *b = a->peer;
	union ibv_gid group = aim_at_group(a, 1);

	OK(ibv_attach_mcast(b->qp, &group, group_lid));
	join(spawn(die_as_a_member, &group));
	AT(exchange(a, b));
	OK(ibv_detach_mcast(b->qp, &group, group_lid));
}
