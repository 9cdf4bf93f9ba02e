// SPDX-License-Identifier: GPL-2.0
/*
 * The RoCE card's network, in a namespace of the program's own: its netdev, a VLAN, a macvlan
 * and a bridge on the VLAN, and their addresses. After each change the line holds the card's
 * GID table.
 *
 * The kernel's core follows changes in a worker, in order. So a change has been dealt with once
 * a later one shows in the table of a second card, the sentinel.
 */
#include "oracle.h"

#include <linux/if.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <sched.h>
#include <sys/socket.h>

/* By ifindex. */
enum { OWN = 10, VLAN, MACVLAN, BRIDGE, SENTINEL };

static const struct netdev {
	const char *name, *kind;
} netdevs[] = {
	[OWN] = { "own", "dummy" },
	[VLAN] = { "vlan", "vlan" },
	[MACVLAN] = { "macvlan", "macvlan" },
	[BRIDGE] = { "bridge", "bridge" },
	[SENTINEL] = { "sentinel", "dummy" },
};

static struct ibv_context *sentinel, *watched;

static void start_link(struct message *message, int type, int flags, int index, unsigned int set,
		       unsigned int change)
{
	const struct ifinfomsg link = {
		.ifi_index = index, .ifi_flags = set, .ifi_change = change,
	};

	message_start(message, type, flags, &link, sizeof(link));
}

static void put_mac(struct message *message, int type, uint8_t number)
{
	const uint8_t mac[] = { 2, 0, 0, 0, 0, number };

	put(message, type, mac, sizeof(mac));
}

static int create_link(int index)
{
	const uint16_t tag = 5;
	struct nlattr *info, *data;
	struct message message;

	start_link(&message, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, index, IFF_UP | IFF_NOARP,
		   IFF_UP | IFF_NOARP);
	put_text(&message, IFLA_IFNAME, netdevs[index].name);
	put_mac(&message, IFLA_ADDRESS, index);
	if (index == VLAN || index == MACVLAN)
		put_u32(&message, IFLA_LINK, OWN);
	info = put(&message, IFLA_LINKINFO, NULL, 0);
	put_text(&message, IFLA_INFO_KIND, netdevs[index].kind);
	if (index == VLAN) {
		data = put(&message, IFLA_INFO_DATA, NULL, 0);
		put(&message, IFLA_VLAN_ID, &tag, sizeof(tag));
		end_nest(&message, data);
	}
	end_nest(&message, info);
	return exchange(NETLINK_ROUTE, &message, NULL);
}

static int change_link(int type, int index, unsigned int set, unsigned int change)
{
	struct message message;

	start_link(&message, type, 0, index, set, change);
	return exchange(NETLINK_ROUTE, &message, NULL);
}

static bool is_ipv4(const union ibv_gid *gid)
{
	return !gid->raw[0];
}

static void put_address(struct message *message, int type, const union ibv_gid *gid)
{
	put(message, type, gid->raw + (is_ipv4(gid) ? 12 : 0), is_ipv4(gid) ? 4 : 16);
}

static int change_address(int type, int index, const union ibv_gid *gid)
{
	const struct ifaddrmsg address = {
		.ifa_family = is_ipv4(gid) ? AF_INET : AF_INET6,
		.ifa_prefixlen = is_ipv4(gid) ? 24 : 64,
		.ifa_flags = IFA_F_NODAD,
		.ifa_index = index,
	};
	struct message message;

	message_start(&message, type, type == RTM_NEWADDR ? NLM_F_CREATE | NLM_F_EXCL : 0, &address,
		      sizeof(address));
	put_address(&message, IFA_LOCAL, gid);
	return exchange(NETLINK_ROUTE, &message, NULL);
}

int set_neighbour(const union ibv_gid *gid, int state)
{
	const struct ndmsg neighbour = {
		.ndm_family = is_ipv4(gid) ? AF_INET : AF_INET6,
		.ndm_ifindex = OWN,
		.ndm_state = state,
	};
	struct message message;

	message_start(&message, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, &neighbour,
		      sizeof(neighbour));
	put_address(&message, NDA_DST, gid);
	put_mac(&message, NDA_LLADDR, state);
	return exchange(NETLINK_ROUTE, &message, NULL);
}

/* This also empties the netdev's neighbour table. */
void set_arp(bool on)
{
	OK(change_link(RTM_NEWLINK, OWN, on ? 0 : IFF_NOARP, IFF_NOARP));
}

static bool route_is_local;

static void hear_route(const struct nlmsghdr *reply)
{
	route_is_local = ((const struct rtmsg *)NLMSG_DATA(reply))->rtm_type == RTN_LOCAL;
}

/* IPv6 takes an address into use in an ordered worker of its own. */
static bool is_local(const union ibv_gid *gid)
{
	const struct rtmsg route = { .rtm_family = AF_INET6, .rtm_dst_len = 128 };
	struct message message;

	message_start(&message, RTM_GETROUTE, 0, &route, sizeof(route));
	put_address(&message, RTA_DST, gid);
	return !exchange(NETLINK_ROUTE, &message, hear_route) && route_is_local;
}

static size_t read_gids(struct ibv_context *context, struct ibv_gid_entry *entries, size_t room)
{
	ssize_t count;

	without_methods = false;
	damage_next = false;
	count = ibv_query_gid_table(context, entries, room, 0);
	CHECK(count >= 0);
	return count;
}

size_t read_roce_gids(struct ibv_gid_entry *entries, size_t room)
{
	return read_gids(watched, entries, room);
}

static void await_core(void)
{
	static const union ibv_gid mark = { .raw = { 0xfd, [15] = 1 } };
	struct wait wait = { .what = "the sentinel's GID table" };
	struct ibv_gid_entry entries[4];
	size_t before = read_gids(sentinel, entries, ARRAY_SIZE(entries));

	/* Asking for a link makes its state current. */
	for (int index = OWN; index < SENTINEL; index++)
		change_link(RTM_GETLINK, index, 0, 0);
	OK(change_address(RTM_NEWADDR, SENTINEL, &mark));
	while (read_gids(sentinel, entries, ARRAY_SIZE(entries)) != 2 * before || !is_local(&mark))
		keep_waiting(&wait);
	OK(change_address(RTM_DELADDR, SENTINEL, &mark));
	while (read_gids(sentinel, entries, ARRAY_SIZE(entries)) != before)
		keep_waiting(&wait);
}

static void end_change(int error)
{
	struct ibv_gid_entry entries[128];
	size_t count;

	outcome(error);
	await_core();
	count = read_gids(watched, entries, ARRAY_SIZE(entries));
	for (const struct ibv_gid_entry *entry = entries; entry < entries + count; entry++)
		say("%u:v%u:%s:%02x..%02x%02x", entry->gid_index, entry->gid_type,
		    netdevs[entry->ndev_ifindex].name, entry->gid.raw[0], entry->gid.raw[14],
		    entry->gid.raw[15]);
}

union ibv_gid any_ip_address(void)
{
	static const union ibv_gid addresses[] = {
		{ .raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 } },
		{ .raw = { [10] = 0xff, 0xff, 192, 0, 2, 2 } },
		{ .raw = { [10] = 0xff, 0xff, 198, 51, 100, 1 } },
		{ .raw = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 } },
		{ .raw = { 0x20, 0x01, 0x0d, 0xb8, 1, [15] = 2 } },
		/* The second is the default GID of the card's first MAC address. */
		{ .raw = { 0xfe, 0x80, [15] = 1 } },
		{ .raw = { 0xfe, 0x80, [11] = 0xff, 0xfe, [15] = OWN } },
	};

	return addresses[random_below(ARRAY_SIZE(addresses))];
}

static int any_netdev(void)
{
	int index = ANY(OWN, OWN, OWN, VLAN, MACVLAN, BRIDGE);

	say("%s", netdevs[index].name);
	return index;
}

REQUEST(ip_address, 8)
{
	int type = one_in(2) ? RTM_NEWADDR : RTM_DELADDR;
	union ibv_gid gid = any_ip_address();
	int index = any_netdev();

	/* An address that is also on a netdev with no card would get an InfiniBand port here. */
	if (index == BRIDGE)
		gid.raw[15] += 32;
	say(type == RTM_NEWADDR ? "add" : "delete");
	say_bytes(&gid, sizeof(gid));
	end_change(change_address(type, index, &gid));
}

REQUEST(ip_link, 3)
{
	int index = any_netdev();
	struct message message;

	switch (random_below(index == OWN ? 3 : 7)) {
	case 0:
		say("down");
		end_change(change_link(RTM_NEWLINK, index, 0, IFF_UP));
		say("up");
		end_change(change_link(RTM_NEWLINK, index, IFF_UP, IFF_UP));
		break;
	case 1:
		say("new MAC");
		start_link(&message, RTM_NEWLINK, 0, index, 0, 0);
		put_mac(&message, IFLA_ADDRESS, index + 16 * random_below(2));
		end_change(exchange(NETLINK_ROUTE, &message, NULL));
		break;
	case 2:
		say("the VLAN's master");
		start_link(&message, RTM_NEWLINK, 0, VLAN, 0, 0);
		put_u32(&message, IFLA_MASTER, one_in(3) ? 0 : BRIDGE);
		end_change(exchange(NETLINK_ROUTE, &message, NULL));
		break;
	case 3:
		say("delete");
		end_change(change_link(RTM_DELLINK, index, 0, 0));
		break;
	default:
		say("create");
		end_change(create_link(index));
	}
}

static struct ibv_context *plug_in(const char *name, int index)
{
	struct ibv_device **list, **device;
	struct ibv_context *context;

	OK(create_link(index));
	OK(add_roce_link(name, netdevs[index].name));
	list = MADE(ibv_get_device_list(NULL));
	for (device = list; *device && strcmp(ibv_get_device_name(*device), name); device++)
		;
	context = MADE(ibv_open_device(MADE(*device)));
	ibv_free_device_list(list);
	return context;
}

void network_create(void)
{
	static const union ibv_gid first = { .raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 } };
	static const union ibv_gid second = { .raw = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 } };
	FILE *mode;

	OK(unshare(CLONE_NEWNET));
	/* No address comes by itself, at a time of its own. */
	mode = MADE(fopen("/proc/sys/net/ipv6/conf/default/addr_gen_mode", "w"));
	fprintf(mode, "%d\n", IN6_ADDR_GEN_MODE_NONE);
	OK(fclose(mode));
	OK(change_link(RTM_NEWLINK, 1, IFF_UP, IFF_UP));
	sentinel = plug_in("sentinel", SENTINEL);
	watched = plug_in(ROCE_DEVICE, OWN);
	OK(change_address(RTM_NEWADDR, OWN, &first));
	OK(change_address(RTM_NEWADDR, OWN, &second));
	OK(create_link(VLAN));
	OK(create_link(MACVLAN));
	OK(create_link(BRIDGE));
	await_core();
}
