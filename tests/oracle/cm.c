// SPDX-License-Identifier: GPL-2.0
/*
 * The RDMA CM, through its device file, so that the line holds all that the kernel writes back.
 * Each request has a channel of its own, and waits for every event that a call leads to.
 */
#include "oracle.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <rdma/rdma_user_cm.h>

#define WAIT_MS		3000
#define SERVER_PORT	7000
#define CLIENT_PORT	7001

/* Of enum rdma_cm_event_type, whose header excludes the kernel's. */
enum { ADDR_RESOLVED, ROUTE_RESOLVED = 2, CONNECT_REQUEST = 4, CONNECT_RESPONSE };

static int channel;

static union {
	uint32_t word;
	struct rdma_ucm_event_resp event;
	struct rdma_ucm_query_route_resp route;
	struct rdma_ucm_query_addr_resp addr;
	struct ib_uverbs_qp_attr qp;
} answer;

#define ANSWER ((uintptr_t)&answer)

static int command(uint32_t number, const void *in, uint16_t size)
{
	struct {
		struct rdma_ucm_cmd_hdr hdr;
		uint8_t body[512];
	} message = { .hdr = { number, size, sizeof(answer) } };

	memcpy(message.body, in, size);
	memset(&answer, 0, sizeof(answer));
	return write(channel, &message, sizeof(message.hdr) + size) < 0 ? errno : 0;
}

#define QUIETLY(name, type, ...) ({					\
	struct rdma_ucm_##type in_ = { __VA_ARGS__ };			\
									\
	command(RDMA_USER_CM_CMD_##name, &in_, sizeof(in_));		\
})
#define CALL(name, type, ...) (say(#name), outcome(QUIETLY(name, type, __VA_ARGS__)))

static uint32_t create_id(uint16_t space)
{
	OK(QUIETLY(CREATE_ID, create_id, .uid = 1, .response = ANSWER, .ps = space,
		   .qp_type = IBV_QPT_RC));
	return answer.word;
}

static bool bind_to(uint32_t id, struct sockaddr_in6 addr)
{
	return CALL(BIND_IP, bind_ip, .id = id, .addr = addr);
}

static bool query(uint32_t id, uint32_t option)
{
	return CALL(QUERY, query, .response = ANSWER, .id = id, .option = option);
}

static void say_address_vector(const struct ib_uverbs_ah_attr *ah)
{
	say_bytes(ah->grh.dgid, sizeof(ah->grh.dgid));
	say("gid %u hops %u class %u flow %u sl %u rate %u global %u port %u", ah->grh.sgid_index,
	    ah->grh.hop_limit, ah->grh.traffic_class, ah->grh.flow_label, ah->sl, ah->static_rate,
	    ah->is_global, ah->port_num);
}

/* Returns the event's type, or -1. */
static int next_event(bool datagram)
{
	const struct rdma_ucm_conn_param *conn = &answer.event.param.conn;
	const struct rdma_ucm_ud_param *ud = &answer.event.param.ud;
	struct pollfd readable = { .fd = channel, .events = POLLIN };

	if (poll(&readable, 1, WAIT_MS) != 1) {
		say("[no event]");
		return -1;
	}
	OK(QUIETLY(GET_EVENT, get_event, .response = ANSWER));
	say("[event %u status %d", answer.event.event, answer.event.status);
	if (datagram) {
		say("data %u %02x qp %#x qkey %#x", ud->private_data_len, ud->private_data[0],
		    ud->qp_num, ud->qkey);
		say_address_vector(&ud->ah_attr);
	} else {
		say("data %u %02x qp %#x terms %u %u %u %u %u %u", conn->private_data_len,
		    conn->private_data[0], conn->qp_num, conn->responder_resources,
		    conn->initiator_depth, conn->flow_control, conn->retry_count,
		    conn->rnr_retry_count, conn->srq);
	}
	say("ece %#x %#x]", answer.event.ece.vendor_id, answer.event.ece.attr_mod);
	return answer.event.event;
}

static struct sockaddr_in6 address_of(const union ibv_gid *gid, uint16_t port, uint32_t ifindex)
{
	struct sockaddr_in6 addr = { .sin6_family = AF_INET6, .sin6_port = htons(port) };

	if (IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid)) {
		addr.sin6_family = AF_INET;
		memcpy(&((struct sockaddr_in *)&addr)->sin_addr, gid->raw + 12, 4);
		return addr;
	}
	memcpy(&addr.sin6_addr, gid, sizeof(*gid));
	if (IN6_IS_ADDR_LINKLOCAL(&addr.sin6_addr))
		addr.sin6_scope_id = ifindex;
	return addr;
}

static struct sockaddr_in6 parsed(const char *text, uint16_t port)
{
	union ibv_gid gid;

	EQUAL(inet_pton(AF_INET6, text, &gid), 1);
	return address_of(&gid, port, 0);
}

static unsigned int netdevs_with(const union ibv_gid *gid)
{
	struct sockaddr_in6 wanted = address_of(gid, 0, 0);
	size_t size = wanted.sin6_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(wanted);
	unsigned int count = 0;
	struct ifaddrs *all;

	OK(getifaddrs(&all));
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		count += one->ifa_addr && one->ifa_addr->sa_family == wanted.sin6_family &&
			 !memcmp(one->ifa_addr, &wanted, size);
	freeifaddrs(all);
	return count;
}

/* The cards' completions name no VLAN, so the kernel's CM drops what comes in on one. */
static bool may_be_tagged(uint32_t ifindex)
{
	return ifindex == if_nametoindex("vlan") || ifindex == if_nametoindex("bridge");
}

/* One of the RoCE card's. If a second netdev has it too, which may be no card's, the default. */
static struct sockaddr_in6 own_address(uint16_t port, bool untagged)
{
	struct ibv_gid_entry entries[128], *entry;
	size_t count = read_roce_gids(entries, ARRAY_SIZE(entries));

	entry = &entries[random_below(count)];
	if (netdevs_with(&entry->gid) > 1 || (untagged && may_be_tagged(entry->ndev_ifindex)))
		entry = entries;
	say_bytes(&entry->gid, sizeof(entry->gid));
	return address_of(&entry->gid, port, entry->ndev_ifindex);
}

static struct sockaddr_in6 any_local_address(uint16_t port)
{
	const char *text = ANY_TEXT("::ffff:0.0.0.0", "::", "::ffff:127.0.0.1", "::1", "fe80::77",
				    "::ffff:203.0.113.9", "2001:db8:77::9");

	if (one_in(2))
		return own_address(port, false);
	say("%s", text);
	return parsed(text, port);
}

static void set_any_option(uint32_t id)
{
	uint32_t name = MOSTLY(random_below(4), 4, 77), value = ANY(0, 1, 1, 14, 0x68);
	bool is_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;

	say("option %u=%u", name, value);
	CALL(SET_OPTION, set_option, .optval = (uintptr_t)&value, .id = id,
	     .level = MOSTLY(RDMA_OPTION_ID, RDMA_OPTION_IB, 7), .optname = name,
	     .optlen = MOSTLY(is_byte ? 1 : 4, 0, 1, 2, 4));
}

static void query_route(uint32_t id)
{
	CALL(QUERY_ROUTE, query, .response = ANSWER, .id = id);
	say("paths %u port %u", answer.route.num_paths, answer.route.port_num);
	say_bytes(&answer.route.src_addr, sizeof(answer.route.src_addr));
	say_bytes(&answer.route.dst_addr, sizeof(answer.route.dst_addr));
	say_bytes(answer.route.ib_route, sizeof(*answer.route.ib_route));
}

static void query_addresses(uint32_t id)
{
	if (!query(id, MOSTLY(ANY(RDMA_USER_CM_QUERY_ADDR, RDMA_USER_CM_QUERY_GID), 7)))
		return;
	say("port %u pkey %#x", answer.addr.port_num, answer.addr.pkey);
	say_bytes(&answer.addr.src_addr, answer.addr.src_size);
	say_bytes(&answer.addr.dst_addr, answer.addr.dst_size);
}

/* The PSNs are random. */
static void ask_qp_attributes(uint32_t id)
{
	const struct ib_uverbs_qp_attr *qp = &answer.qp;
	uint32_t state = MOSTLY(IBV_QPS_INIT + random_below(3), 0, 4, 6, 7);
	bool done;

	say("state %u", state);
	done = CALL(INIT_QP_ATTR, init_qp_attr, .response = ANSWER, .id = id, .qp_state = state);
	if (!done)
		return;
	say("mask %#x mtu %u qkey %#x peer %#x access %#x pkey %u port %u", qp->qp_attr_mask,
	    qp->path_mtu, qp->qkey, qp->dest_qp_num, qp->qp_access_flags, qp->pkey_index,
	    qp->port_num);
	say("reads %u %u timers %u %u retries %u %u", qp->max_rd_atomic, qp->max_dest_rd_atomic,
	    qp->min_rnr_timer, qp->timeout, qp->retry_cnt, qp->rnr_retry);
	say_address_vector(&qp->ah_attr);
}

/* A few calls that lead to no event in any state. */
static void ask_about(uint32_t id)
{
	static void (*const calls[])(uint32_t id) = {
		set_any_option, query_route, query_addresses, ask_qp_attributes, ask_qp_attributes,
	};

	for (int left = random_below(3); left; left--)
		calls[random_below(ARRAY_SIZE(calls))](id);
}

static struct rdma_ucm_conn_param any_parameters(uint8_t room)
{
	return (struct rdma_ucm_conn_param){
		.qp_num = 0x800000 + random_below(0x7fffff),
		.private_data = { 0x5a },
		.private_data_len = MOSTLY(ANY(0, 1, room), room + 1, UINT8_MAX),
		.srq = random_below(3),
		.responder_resources = ANY(0, 1, 16, UINT8_MAX),
		.initiator_depth = ANY(0, 1, 16, UINT8_MAX),
		.flow_control = random_below(3),
		.retry_count = random_below(10),
		.rnr_retry_count = random_below(10),
		.valid = 1,
	};
}

static void open_channel(void)
{
	damage_next = false;
	channel = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);
	CHECK(channel >= 0);
}

static void join_any_group(uint32_t id)
{
	const char *text = ANY_TEXT("::ffff:239.1.1.1", "::ffff:239.1.1.1", "ff05::1",
				    "::ffff:0.0.0.0", "::ffff:192.0.2.9");
	uint32_t group;
	bool done;

	say("%s", text);
	done = CALL(JOIN_IP_MCAST, join_ip_mcast, .response = ANSWER, .uid = 1, .id = id,
		    .addr = parsed(text, 0));
	if (!done)
		return;
	group = answer.word;
	next_event(true);
	CALL(LEAVE_MCAST, destroy_id, .response = ANSWER, .id = group);
	say("%u", answer.word);
}

/* An ID whose bind has failed keeps that netdev on Linux, so each is tried once. */
REQUEST(cm_bind, 4)
{
	open_channel();
	for (int i = 0; i < 3; i++) {
		uint16_t space = MOSTLY(ANY(RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP), RDMA_PS_IB,
					RDMA_PS_IPOIB);
		uint32_t id = create_id(space);

		say("| space %#x", space);
		if (one_in(2))
			set_any_option(id);
		if (!bind_to(id, any_local_address(SERVER_PORT)))
			continue;
		ask_about(id);
		if (one_in(2))
			join_any_group(id);
		if (one_in(2))
			CALL(LISTEN, listen, .id = id, .backlog = random_below(3));
		ask_about(id);
		if (one_in(2))
			continue;
		CALL(RESOLVE_ROUTE, resolve_route, .id = id, .timeout_ms = WAIT_MS);
		CALL(CONNECT, connect, .id = id, .conn_param = any_parameters(56));
		CALL(ACCEPT, accept, .id = id, .conn_param = any_parameters(196));
		CALL(REJECT, reject, .id = id);
		CALL(DISCONNECT, disconnect, .id = id);
		CALL(NOTIFY, notify, .id = id, .event = IBV_EVENT_COMM_EST);
	}
	close(channel);
}

/* The port is always named, since one that the kernel picks is random. */
static bool find_route(uint32_t id, struct sockaddr_in6 source, struct sockaddr_in6 destination,
		       bool datagram)
{
	bool done;

	source.sin6_port = htons(CLIENT_PORT);
	done = CALL(RESOLVE_IP, resolve_ip, .id = id, .src_addr = source, .dst_addr = destination,
		    .timeout_ms = 100);
	if (!done || next_event(datagram) != ADDR_RESOLVED)
		return false;
	ask_about(id);
	return CALL(RESOLVE_ROUTE, resolve_route, .id = id, .timeout_ms = MOSTLY(WAIT_MS, 0)) &&
	       next_event(datagram) == ROUTE_RESOLVED;
}

REQUEST(cm_resolve, 4)
{
	const char *text = ANY_TEXT("::ffff:192.0.2.9", "::ffff:198.51.100.9", "::ffff:203.0.113.9",
				    "2001:db8::9", "2001:db8:77::9", "::ffff:239.1.1.1");
	struct sockaddr_in6 destination = parsed(text, SERVER_PORT);
	struct sockaddr_in6 source = { .sin6_family = destination.sin6_family };
	uint32_t id;

	open_channel();
	id = create_id(RDMA_PS_TCP);
	say("%s", text);
	/* An unbound ID that is routed to a group by another netdev would take InfiniBand. */
	if (one_in(2) || strstr(text, "239"))
		source = own_address(0, false);
	if (one_in(2))
		set_any_option(id);
	if (find_route(id, source, destination, false))
		query_route(id);
	close(channel);
}

static void hang_up(uint32_t first, uint32_t second)
{
	if (one_in(3)) {
		CALL(DESTROY_ID, destroy_id, .response = ANSWER, .id = first);
		next_event(false);
		ask_about(second);
		return;
	}
	CALL(DISCONNECT, disconnect, .id = first);
	next_event(false);
	ask_about(second);
	CALL(DISCONNECT, disconnect, .id = second);
	next_event(false);
}

/* Each choice sends the peer one message. Returns whether that was the one that agrees. */
static bool answer_peer(uint32_t id, bool passive, uint8_t room)
{
	struct rdma_ucm_conn_param param = any_parameters(room);
	bool done;

	ask_about(id);
	switch (random_below(8)) {
	case 0:
		CALL(DESTROY_ID, destroy_id, .response = ANSWER, .id = id);
		return false;
	case 1:
		done = CALL(REJECT, reject, .id = id, .private_data = { 0xa5 },
			    .private_data_len = ANY(0, 1, 136, 148, 149),
			    .reason = MOSTLY(0, 35, 8));
		if (!done)
			CALL(REJECT, reject, .id = id);
		return false;
	default:
		param.valid = MOSTLY(passive, !passive);
		return CALL(ACCEPT, accept, .uid = 1, .id = id, .conn_param = param,
			    .ece = { 0x15b3, random_below(3) });
	}
}

REQUEST(cm_connect, 6)
{
	bool datagram = one_in(4), sent, agreed;
	uint16_t space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
	struct sockaddr_in6 address = own_address(SERVER_PORT, true);
	uint32_t listener, client, server;

	open_channel();
	listener = create_id(space);
	client = create_id(space);
	if (bind_to(listener, one_in(2) ? address : any_local_address(SERVER_PORT)))
		CALL(LISTEN, listen, .id = listener);
	if (one_in(2))
		set_any_option(client);
	/* A netdev's default GID need not be one of its addresses, and then nothing answers. */
	if (address.sin6_scope_id || !find_route(client, address, address, datagram))
		goto out;
	sent = CALL(CONNECT, connect, .id = client, .ece = { 0x15b3, random_below(3) },
		    .conn_param = any_parameters(datagram ? 180 : 56));
	if (!sent || next_event(datagram) != CONNECT_REQUEST)
		goto out;

	server = answer.event.id;
	agreed = answer_peer(server, true, datagram ? 136 : 196);
	if (next_event(datagram) != CONNECT_RESPONSE || !agreed)
		goto out;
	agreed = answer_peer(client, false, 0);
	next_event(false);
	ask_about(server);
	if (agreed && one_in(2))
		hang_up(client, server);
	else if (agreed)
		hang_up(server, client);
out:
	close(channel);
}
