// SPDX-License-Identifier: GPL-2.0
/* Joining a multicast group at the subnet administrator, as a program without the RDMA CM must. */
#include "fixture.h"

#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>

#define CLASS_SA	3
#define SA_VERSION	2
#define METHOD_SET	2
#define MEMBER_RECORD	0x38
/* MGID, port GID, Q_Key, traffic class, P_Key, SL, flow label and join state. */
#define TO_CREATE	0x130c7

struct join {
	struct ib_user_mad_hdr header;
	uint8_t base_version, class, class_version, method;
	uint16_t status, specific;
	uint64_t tid;
	uint16_t attribute;
	uint8_t unused[30];
	uint64_t mask;

	union ibv_gid mgid, port_gid;
	uint32_t qkey;
	uint16_t mlid;
	uint8_t mtu, traffic_class;
	uint16_t pkey;
	uint8_t settings[6];
	uint8_t join_state;
	uint8_t rest[151];
};

uint16_t join_group(const struct end *end, const union ibv_gid *mgid)
{
	struct ib_user_mad_reg_req2 agent = { .qpn = 1 };
	struct join join = {
		.header = { .timeout_ms = 20000, .qpn = htobe32(1), .qkey = htobe32(QP1_QKEY),
			    .lid = htobe16(end->port.sm_lid) },
		.base_version = 1, .class = CLASS_SA, .class_version = SA_VERSION,
		.method = METHOD_SET, .attribute = htobe16(MEMBER_RECORD),
		.mask = htobe64(TO_CREATE),
		.mgid = *mgid, .port_gid = end->gid, .qkey = htobe32(QKEY), .pkey = 0xffff,
		.join_state = 1,
	};
	int fd = open_umad(end);

	OK(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent));
	join.header.id = agent.id;
	EQUAL(write(fd, &join, sizeof(join)), sizeof(join));
	EQUAL(read(fd, &join, sizeof(join)), sizeof(join));
	EQUAL(join.status, 0);
	close(fd);
	return be16toh(join.mlid);
}
