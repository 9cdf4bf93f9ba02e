// SPDX-License-Identifier: GPL-2.0
/* Damaged management datagrams, and RMPP transfers. Only root can open a umad device. */
#include "fuzz.h"

#include <endian.h>
#include <poll.h>
#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>

#define MAD_SIZE	256
#define GSI_QKEY	0x80010000
#define CLASS_BY_LID	0x01
#define CLASS_DIRECTED	0x81
#define CLASS_VENDOR	0x32
#define METHOD_GET	0x01
#define METHOD_SET	0x02
#define METHOD_SEND	0x03
#define RESPONSE	0x80
#define OUI		0x001405
#define RMPP_DATA	1
#define RMPP_ACK	2
#define RMPP_ACTIVE	0x1
#define RMPP_FIRST	0x2
#define RMPP_LAST	0x4

struct datagram {
	struct ib_user_mad_hdr route;
	union {
		struct {
			uint8_t base_version, class, class_version, method;
			uint16_t status;
			uint8_t hop_pointer, hops;
			uint64_t id;
			uint16_t attribute, unused;
			uint32_t modifier;
			uint8_t rmpp_version, rmpp_type, rmpp_flags, rmpp_status;
			uint32_t segment, length_or_window;
			uint32_t oui;
		};
		uint8_t bytes[MAD_SIZE];
	};
};

static const struct class {
	uint8_t number, version, qpn;
	uint16_t attributes[8];
} classes[] = {
	/* Subnet management by LID and by directed route */
	{ CLASS_BY_LID, 1, 0, { 0x11, 0x12, 0x14, 0x15, 0x16, 0x19, 0x1b, 0x20 } },
	{ CLASS_DIRECTED, 1, 0, { 0x10, 0x11, 0x12, 0x15, 0x16, 0x19, 0x1b, 0x20 } },
	/* Administration, performance, connections, and a vendor's */
	{ 0x03, 2, 1, { 0x01, 0x11, 0x12, 0x35, 0x35, 0x38, 0x38, 0x38 } },
	{ 0x04, 1, 1, { 0x01, 0x12, 0x12, 0x12, 0x1d, 0x1d, 0x1d, 0x1e } },
	{ 0x07, 2, 1, { 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18 } },
	{ CLASS_VENDOR, 1, 1, {} },
};

static void fill_datagram(struct datagram *mad, const struct class *class)
{
	static const uint8_t methods[] = { 0x01, 0x01, 0x01, 0x02, 0x03, 0x12, 0x15, 0x81 };

	*mad = (struct datagram){
		.route = {
			.id = class - classes,
			.timeout_ms = random_below(3),
			.qpn = htobe32(class->qpn),
			.qkey = htobe32(GSI_QKEY),
			.lid = htobe16(1 + random_below(3)),
		},
		.base_version = 1,
		.class = class->number,
		.class_version = class->version,
		.method = PICK(methods),
		.id = random_u64(),
		.attribute = htobe16(PICK(class->attributes)),
		.modifier = htobe32(random_below(3)),
	};
	if (class->number == CLASS_DIRECTED) {
		mad->hops = random_below(4);
		memset(&mad->bytes[32], 0xff, 4);
		for (int hop = 1; hop <= mad->hops; hop++)
			mad->bytes[128 + hop] = 1 + random_below(one_in(2) ? 2 : 6);
	} else if (class->number == 0x03 && one_in(2)) {
		/* A mask of components, and the start of a multicast group's GID. */
		for (int i = 52; i < 56; i++)
			mad->bytes[i] = one_in(2) ? random_u64() : 0x03;
		mad->bytes[56] = 0xff;
		mad->bytes[56 + 48] = 1;
	}
}

static void register_agent(int fd, const struct class *class, bool damage)
{
	struct ib_user_mad_reg_req2 agent = {
		.qpn = class->qpn,
		.mgmt_class = class->number,
		.mgmt_class_version = class->version,
		.rmpp_version = class->number == 0x03,
		.method_mask = { class->number == CLASS_VENDOR ? 0xe : 0 },
		.oui = OUI,
	};

	if (damage)
		mutate(&agent, sizeof(agent));
	if (ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent) && !damage)
		err(EXIT_FAILURE, "cannot register for class %#x", class->number);
	if (damage)
		ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT,
		      &(uint32_t){ MAX(agent.id, ARRAY_SIZE(classes)) });
}

static void put(int fd, struct datagram *mad, size_t size)
{
	/* Or the backlog would fill up with sends that wait for hours. */
	mad->route.timeout_ms %= 4;
	mad->route.retries %= 2;
	if (write(fd, mad, one_in(20) ? random_below(sizeof(*mad)) : size) < 0)
		tally->refused++;
	else
		tally->accepted++;
}

/* Returns the next arrival, or NULL. */
static struct datagram *take(int fd)
{
	static struct datagram room[256];

	if (read(fd, room, one_in(10) ? random_below(MAD_SIZE) : sizeof(room)) <= 0)
		return NULL;
	if (room->route.status)
		tally->errors++;
	else
		tally->successes++;
	return room;
}

static bool is_smp(const struct datagram *mad)
{
	return mad->class == CLASS_BY_LID || mad->class == CLASS_DIRECTED;
}

static void register_all(int fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		register_agent(fd, &classes[i], false);
}

/* These leave the subnet as it is, and so must not disturb its other users. */
void run_mads(int fd, int unused, uint64_t count)
{
	struct datagram mad;

	register_all(fd);
	for (; count; count--, tally->operations++) {
		if (one_in(50))
			register_agent(fd, &PICK(classes), true);
		fill_datagram(&mad, &PICK(classes));
		if (one_in(2))
			mutate(&mad, one_in(2) ? sizeof(mad) : sizeof(mad.route) + 64);
		if (is_smp(&mad) && mad.method == METHOD_SET)
			mad.method = METHOD_GET;
		put(fd, &mad, sizeof(mad));
		while (take(fd))
			;
	}
}

/* Reads attributes, and sets what it has read with a little damage. */
void run_smps(int fd, int unused, uint64_t count)
{
	struct datagram mad, *reply;

	register_all(fd);
	for (; count; count--, tally->operations++) {
		fill_datagram(&mad, &classes[random_below(2)]);
		if (one_in(4))
			mutate(&mad, sizeof(mad));
		put(fd, &mad, sizeof(mad));
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1);
		while ((reply = take(fd))) {
			if (reply->route.status || reply->id >> 32 != mad.id >> 32 || one_in(3))
				continue;
			mad.method = METHOD_SET;
			mad.id = random_u64();
			memcpy(&mad.bytes[64], &reply->bytes[64], 64);
			/* As read, a port's states are no valid order. */
			if (be16toh(mad.attribute) == 0x15)
				memset(&mad.bytes[64 + 32], 0, 2);
			/* Past the M_Key, which would lock all later ones out. */
			mutate(&mad.bytes[64 + 8], 56);
			put(fd, &mad, sizeof(mad));
		}
	}
}

static void register_rmpp(int fd, uint8_t method, uint32_t flags)
{
	struct ib_user_mad_reg_req2 agent = {
		.qpn = 1, .mgmt_class = CLASS_VENDOR, .mgmt_class_version = 1, .oui = OUI,
		.rmpp_version = !flags, .flags = flags, .method_mask = { 1 << method },
	};

	if (ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent))
		err(EXIT_FAILURE, "cannot register for RMPP");
}

static struct datagram first_segment(uint8_t method)
{
	return (struct datagram){
		.route = { .timeout_ms = 3, .retries = 1, .qpn = htobe32(1),
			   .qkey = htobe32(GSI_QKEY), .lid = htobe16(2) },
		.base_version = 1, .class = CLASS_VENDOR, .class_version = 1, .method = method,
		.id = random_u64(), .rmpp_version = 1, .rmpp_type = RMPP_DATA,
		.rmpp_flags = RMPP_ACTIVE | RMPP_FIRST, .segment = htobe32(1), .oui = htobe32(OUI),
	};
}

static void put_segment(int fd, struct datagram mad)
{
	mad.route.timeout_ms = 0;
	if (one_in(4))
		mutate(&mad.rmpp_version, 12);
	else if (one_in(20))
		mutate(&mad, sizeof(mad));
	put(fd, &mad, sizeof(mad));
	tally->operations++;
}

static void send_by_hand(int raw)
{
	struct datagram mad = first_segment(METHOD_SET);
	unsigned int last = 1 + random_below(one_in(8) ? 70 : 5);

	for (unsigned int number = 1; number <= last; number++) {
		mad.segment = htobe32(number);
		mad.rmpp_flags = RMPP_ACTIVE | (number == 1 ? RMPP_FIRST : 0) |
				 (number == last ? RMPP_LAST : 0);
		mad.length_or_window = htobe32(random_below(MAD_SIZE));
		for (int copies = one_in(10) ? random_below(3) : 1; copies; copies--)
			put_segment(raw, mad);
	}
}

static void receive_by_hand(int raw, int whole)
{
	static struct datagram transfer[20];
	struct datagram *segment;

	transfer[0] = first_segment(METHOD_SEND);
	put(whole, transfer, random_below(sizeof(transfer)));
	while (poll(&(struct pollfd){ .fd = raw, .events = POLLIN }, 1, 2) > 0) {
		segment = take(raw);
		if (!segment || segment->rmpp_type != RMPP_DATA)
			continue;
		segment->route.qkey = htobe32(GSI_QKEY);
		segment->method ^= RESPONSE;
		segment->rmpp_type = RMPP_ACK;
		segment->rmpp_flags = RMPP_ACTIVE;
		segment->length_or_window = htobe32(be32toh(segment->segment) + random_below(4));
		put_segment(raw, *segment);
	}
}

/* An agent that writes its own segments, against one for which the kernel does, both at LID 2. */
void run_transfers(int raw, int whole, uint64_t count)
{
	register_rmpp(raw, METHOD_SEND, IB_USER_MAD_USER_RMPP);
	register_rmpp(whole, METHOD_SET, 0);
	while (tally->operations < count) {
		send_by_hand(raw);
		receive_by_hand(raw, whole);
		while (take(whole))
			;
	}
}
