// SPDX-License-Identifier: GPL-2.0
#include "peer.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/ioctl.h>

#define ROCE_PORT	4791
#define CARD		"192.0.2.1"
#define PEER		"192.0.2.2"
#define STRANGER	"192.0.2.3"
#define ICRC_SIZE	4

static int peer_socket = -1, stranger_socket;
uint16_t expected_ip_id;

static struct sockaddr_in address(const char *text)
{
	return (struct sockaddr_in){ AF_INET, htons(ROCE_PORT), { inet_addr(text) }, {} };
}

static int open_socket(const char *text)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	int never_fragment = IP_PMTUDISC_DO, room = 4 * MIB;
	struct sockaddr_in own = address(text);

	/* The ICRC covers the IP ID, which is then 0. */
	OK(setsockopt(fd, SOL_IP, IP_MTU_DISCOVER, &never_fragment, sizeof(int)));
	OK(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(int)));
	OK(bind(fd, (struct sockaddr *)&own, sizeof(own)));
	return fd;
}

static void open_sockets(void)
{
	int here = open("/proc/self/ns/net", O_RDONLY), there = open("/run/netns/far", O_RDONLY);
	cpu_set_t one_cpu;

	OK(setns(there, CLONE_NEWNET));
	peer_socket = open_socket(PEER);
	stranger_socket = open_socket(STRANGER);
	OK(setns(here, CLONE_NEWNET));

	/* A veth keeps the order only of what one CPU sends. */
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	OK(sched_setaffinity(0, sizeof(one_cpu), &one_cpu));
}

struct end *facing_peer(const struct shape *shape)
{
	static struct ibv_qp peer_qp = { .qp_num = PEER_QPN };
	struct end *a = end_open("a", &options.near, shape), *peer = end_sibling(a);

	if (peer_socket < 0)
		open_sockets();
	while (overhear())
		continue;
	peer->qp = &peer_qp;
	CHECK(inet_pton(AF_INET6, "::ffff:" PEER, &peer->gid) == 1);
	introduce(a, peer);
	a->attr.path_mtu = IBV_MTU_1024;
	/* Whatever is sent again, a packet of the case's caused it. */
	a->attr.timeout = 0;
	return a;
}

struct end *connected_to_peer(void)
{
	struct end *a = facing_peer(SHAPE(.buffer_size = 512 * KIB));

	bring_up(a, IBV_QPS_RTS);
	return a;
}

static bool is_response(uint8_t opcode)
{
	return (opcode & 0x1f) >= OP_DATA_FIRST && (opcode & 0x1f) <= OP_ATOMIC_ACK;
}

void put(struct packet *packet, uint64_t value, unsigned int size)
{
	while (size--)
		packet->bytes[packet->size++] = value >> 8 * size;
}

void put_bytes(struct packet *packet, const void *bytes, uint32_t size)
{
	memcpy(packet->bytes + packet->size, bytes, size);
	packet->size += size;
}

void put_target(struct packet *packet, const struct end *a, uint32_t offset)
{
	put(packet, address_of(a, offset), 8);
	put(packet, a->mr->rkey, 4);
}

uint64_t get(const struct packet *packet, uint32_t at, unsigned int size)
{
	uint64_t value = 0;

	CHECK(at + size <= packet->size);
	while (size--)
		value = value << 8 | packet->bytes[at++];
	return value;
}

struct packet *packet_for(const struct end *a, uint8_t opcode, int index)
{
	uint32_t first = is_response(opcode) ? a->attr.sq_psn : a->attr.rq_psn;
	static struct packet packet;

	packet.size = 0;
	put(&packet, opcode, 1);
	put(&packet, 0xffff, 3);
	put(&packet, a->qp->qp_num, 4);
	put(&packet, 0x80, 1);
	put(&packet, first + index, 3);
	return &packet;
}

static uint32_t crc32(uint32_t crc, const void *data, size_t size)
{
	static uint32_t table[256];

	for (uint32_t i = 0; !table[255]; i++) {
		uint32_t entry = i;

		for (int bit = 0; bit < 8; bit++)
			entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
		table[i] = entry;
	}
	for (const uint8_t *byte = data; size--; byte++)
		crc = crc >> 8 ^ table[(crc ^ *byte) & 0xff];
	return crc;
}

static uint32_t icrc(const struct packet *packet, struct sockaddr_in from, struct sockaddr_in to,
		     uint16_t ip_id)
{
	uint16_t udp_length = sizeof(struct udphdr) + packet->size + ICRC_SIZE;
	uint32_t base_size = MIN(packet->size, BTH_SIZE);
	struct {
		uint32_t ones[2];
		struct iphdr ip;
		struct udphdr udp;
		uint8_t base[BTH_SIZE];
	} masked = {
		.ones = { ~0, ~0 },
		.ip = {
			.version = 4, .ihl = 5, .tos = 0xff, .ttl = 0xff, .check = 0xffff,
			.tot_len = htons(sizeof(struct iphdr) + udp_length), .id = htons(ip_id),
			.frag_off = htons(IP_DF), .protocol = IPPROTO_UDP,
			.saddr = from.sin_addr.s_addr, .daddr = to.sin_addr.s_addr,
		},
		.udp = {
			.source = from.sin_port, .dest = to.sin_port,
			.len = htons(udp_length), .check = 0xffff,
		},
	};

	memcpy(masked.base, packet->bytes, base_size);
	masked.base[4] = 0xff;
	return ~crc32(crc32(~0, &masked, sizeof(masked) - BTH_SIZE + base_size),
		      packet->bytes + base_size, packet->size - base_size);
}

static void transmit(int fd, const char *from, const struct packet *packet, uint32_t damage)
{
	struct sockaddr_in to = address(CARD);
	uint32_t crc = htole32(icrc(packet, address(from), to, 0) ^ damage);
	struct iovec parts[] = { { (void *)packet->bytes, packet->size }, { &crc, ICRC_SIZE } };
	struct msghdr message = {
		.msg_name = &to, .msg_namelen = sizeof(to), .msg_iov = parts, .msg_iovlen = 2,
	};

	EQUAL(sendmsg(fd, &message, 0), packet->size + ICRC_SIZE);
}

void say(const struct packet *packet)
{
	transmit(peer_socket, PEER, packet, 0);
}

/* The stack cuts the datagram up as it delivers it, in one softirq, and counts the IP ID up. */
void say_together(const struct packet *packets, unsigned int count)
{
	struct sockaddr_in to = address(CARD);
	int size = packets[0].size + ICRC_SIZE;
	struct packet all = {};

	for (unsigned int i = 0; i < count; i++) {
		uint32_t crc = htole32(icrc(&packets[i], address(PEER), to, i));

		EQUAL(packets[i].size + ICRC_SIZE, size);
		put_bytes(&all, packets[i].bytes, packets[i].size);
		put_bytes(&all, &crc, ICRC_SIZE);
	}
	OK(setsockopt(peer_socket, SOL_UDP, UDP_SEGMENT, &size, sizeof(size)));
	EQUAL(sendto(peer_socket, all.bytes, all.size, 0, (struct sockaddr *)&to, sizeof(to)),
	      all.size);
	OK(setsockopt(peer_socket, SOL_UDP, UDP_SEGMENT, &(int){ 0 }, sizeof(int)));
}

void say_with_bad_crc(const struct packet *packet)
{
	transmit(peer_socket, PEER, packet, BIT(random_below(32)));
}

void say_as_stranger(const struct packet *packet)
{
	transmit(stranger_socket, STRANGER, packet, 0);
}

const struct packet *overhear(void)
{
	static struct packet packet;
	struct sockaddr_in from;
	socklen_t from_size = sizeof(from);
	ssize_t size = recvfrom(peer_socket, packet.bytes, sizeof(packet.bytes), 0,
				(struct sockaddr *)&from, &from_size);
	uint32_t crc;

	if (size < 0)
		return NULL;
	CHECK(size >= BTH_SIZE + ICRC_SIZE);
	packet.size = size - ICRC_SIZE;
	memcpy(&crc, packet.bytes + packet.size, ICRC_SIZE);
	EQUAL(le32toh(crc), icrc(&packet, from, address(PEER), expected_ip_id));
	return &packet;
}

const struct packet *await_packet(const struct end *a, uint8_t opcode, int index)
{
	uint32_t first = is_response(opcode) ? a->attr.rq_psn : a->attr.sq_psn;
	struct wait wait = { .what = "a packet" };
	const struct packet *packet;
	uint32_t actual;

	while (!(packet = overhear()))
		keep_waiting(&wait);
	actual = (get(packet, 9, 3) - first) & PSN_MASK;
	if (packet->bytes[0] != opcode || actual != (index & PSN_MASK))
		fail("heard opcode %u as packet %u, not opcode %u as packet %d", packet->bytes[0],
		     actual, opcode, index);
	EQUAL(get(packet, 5, 3), PEER_QPN);
	return packet;
}

void await_count(const struct end *a, const char *name, uint64_t value)
{
	struct wait wait = { .what = name };
	uint64_t actual;

	while ((actual = port_counter(a, name)) < value)
		keep_waiting(&wait);
	if (actual != value)
		fail("%s is %" PRIu64 ", not %" PRIu64, name, actual, value);
}

void plug_cable(bool plugged)
{
	struct ifreq request = { .ifr_name = "v1" };

	OK(ioctl(peer_socket, SIOCGIFFLAGS, &request));
	request.ifr_flags = (request.ifr_flags & ~IFF_UP) | (plugged ? IFF_UP : 0);
	OK(ioctl(peer_socket, SIOCSIFFLAGS, &request));
}
