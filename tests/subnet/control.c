// SPDX-License-Identifier: GPL-2.0
/* Changing the subnet, by SMPs and through debugfs. */
#include "subnet.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#define CLASS_BY_LID	1
#define METHOD_GET	1
#define METHOD_SET	2
#define LIDS_PER_BLOCK	64

struct smp {
	struct ib_user_mad_hdr route;
	struct mad_header header;
	uint64_t m_key;
	uint8_t unused[32], data[64], rest[128];
};

static int exchange(struct attribute *attribute, uint8_t method)
{
	struct ib_user_mad_reg_req2 agent = { .qpn = 0 };
	struct smp smp = {
		.route = { .timeout_ms = 300, .lid = htobe16(attribute->lid) },
		.header = { .base_version = 1, .class = CLASS_BY_LID, .class_version = 1,
			    .method = method, .attribute = htobe16(attribute->id),
			    .modifier = htobe32(attribute->modifier) },
		.m_key = htobe64(attribute->m_key),
	};
	int fd = open_umad(attribute->asker);

	OK(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent));
	smp.route.id = agent.id;
	memcpy(smp.data, attribute->data, sizeof(smp.data));
	EQUAL(write(fd, &smp, sizeof(smp)), sizeof(smp));
	CHECK(read(fd, &smp, sizeof(smp)) > 0);
	close(fd);
	if (smp.route.status)
		return -smp.route.status;
	memcpy(attribute->data, smp.data, sizeof(smp.data));
	return be16toh(smp.header.status);
}

int smp_get(struct attribute *attribute)
{
	return exchange(attribute, METHOD_GET);
}

int smp_set(struct attribute *attribute)
{
	return exchange(attribute, METHOD_SET);
}

struct attribute attribute_of(const struct end *asker, uint16_t lid, uint16_t id, uint32_t modifier)
{
	struct attribute attribute = { .asker = asker, .lid = lid, .id = id, .modifier = modifier };

	OK(smp_get(&attribute));
	return attribute;
}

void set_route(const struct end *asker, uint16_t lid, uint16_t dlid, uint8_t port)
{
	struct attribute routes = attribute_of(asker, lid, ATTR_ROUTES, dlid / LIDS_PER_BLOCK);

	routes.data[dlid % LIDS_PER_BLOCK] = port;
	OK(smp_set(&routes));
}

void set_cable(const char *end, const char *state)
{
	int fd = open("/sys/kernel/debug/softhca/cables", O_WRONLY);

	CHECK(dprintf(fd, "%s %s\n", end, state) > 0);
	close(fd);
}

struct end *impatient_pair(void)
{
	struct end *a = pair_in_reset(SHAPE());

	a->attr.timeout = 10;
	a->attr.retry_cnt = 0;
	connect_pair(a);
	transfer(a, WRITE, 0, PAGE);
	return a;
}

void check_lost(struct end *a, const char *why, const char *where)
{
	int log = log_open();

	refill(a, 0, PAGE);
	post(a, WRITE, 0, PAGE);
	await_send(a, 0, IBV_WC_RETRY_EXC_ERR);
	if (!log_find(log, "retry counter exceeded", (const char *[]){ why, where, NULL }))
		fail("the kernel did not log '%s' and '%s'", why, where);
	close(log);
}
