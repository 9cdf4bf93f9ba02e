// SPDX-License-Identifier: GPL-2.0
/* RMPP between two programs' agents, and the file that marks a subnet manager's port. */
#include "subnet.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#define CLASS_VENDOR	0x33
#define OUI		0x001405
#define METHOD_GET	0x01
#define METHOD_RESPONSE	0x81
#define RMPP_ACTIVE	0x01
#define SEGMENT_DATA	216
#define LONGEST		(100 * KIB)

struct transfer {
	struct ib_user_mad_hdr route;
	struct mad_header header;
	uint8_t rmpp_version, rmpp_type, rmpp_flags, rmpp_status;
	uint32_t segment, payload_length;
	uint8_t unused, oui[3];
	uint8_t data[LONGEST];
};

#define HEADERS		offsetof(struct transfer, data)

static int open_agent(const struct end *end, bool listens)
{
	struct ib_user_mad_reg_req2 agent = {
		.qpn = 1, .mgmt_class = CLASS_VENDOR, .mgmt_class_version = 1, .oui = OUI,
		.rmpp_version = 1, .method_mask = { listens ? BIT(METHOD_GET) : 0 },
	};
	int fd = open_umad(end);

	OK(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent));
	return fd;
}

/* Sends @length random bytes under @sent's header, and compares what comes out of @to. */
static void carry(int from, int to, struct transfer *sent, struct transfer *got, size_t length)
{
	random_fill(sent->data, length);
	EQUAL(write(from, sent, HEADERS + length), HEADERS + length);
	EQUAL(read(to, got, sizeof(*got)), HEADERS + length);
	EQUAL(got->route.status, 0);
	EQUAL(got->header.method, sent->header.method);
	OK(memcmp(got->data, sent->data, length));
}

CASE(rmpp, both_ways)
{
	static const size_t lengths[] = { 0, 1, SEGMENT_DATA, SEGMENT_DATA + 1, 33 * SEGMENT_DATA,
					  LONGEST };
	struct end *a = pair_without_qps(SHAPE());
	int client = open_agent(a, false), server = open_agent(a->peer, true);
	static struct transfer request, response, got;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		request = (struct transfer){
			.route = { .timeout_ms = 20000, .retries = 1, .qpn = htobe32(1),
				   .qkey = htobe32(QP1_QKEY), .lid = htobe16(a->peer->port.lid) },
			.header = { .base_version = 1, .class = CLASS_VENDOR, .class_version = 1,
				    .method = METHOD_GET, .tid = htobe64(i) },
			.rmpp_flags = RMPP_ACTIVE,
			.oui = { OUI >> 16, OUI >> 8 & 0xff, OUI & 0xff },
		};
		AT(carry(client, server, &request, &response, lengths[i]));
		response.route.qkey = htobe32(QP1_QKEY);
		response.header.method = METHOD_RESPONSE;
		AT(carry(server, client, &response, &got, lengths[ARRAY_SIZE(lengths) - 1 - i]));
	}
	close(client);
	close(server);
}

static bool is_manager(const struct end *end)
{
	struct ibv_port_attr port;

	OK(ibv_query_port(end->context, 1, &port));
	return port.port_cap_flags & IBV_PORT_SM;
}

CASE(issm, has_one_holder)
{
	struct end *a = end_open("a", &options.near, SHAPE());
	int holder;

	CHECK(!is_manager(a));
	holder = open("/dev/infiniband/issm0", O_RDWR | O_NONBLOCK);
	CHECK(holder >= 0 && is_manager(a));
	CHECK(open("/dev/infiniband/issm0", O_RDWR | O_NONBLOCK) < 0 && errno == EAGAIN);
	close(holder);
	CHECK(!is_manager(a));
}
