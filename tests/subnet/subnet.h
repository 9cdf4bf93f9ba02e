/* SPDX-License-Identifier: GPL-2.0 */
/* For cases in the subnet of diamond.net, from port 1 of "a" to port 1 of "b". */
#ifndef SUBNET_H
#define SUBNET_H

#include "verbs/fixture.h"

#include <rdma/ib_user_mad.h>

#define LEAF1_LID	1
#define LEAF2_LID	258
#define SPINE1_LID	259
#define SPINE2_LID	260
/* The ports of either leaf */
#define TO_SPINE1	5
#define TO_SPINE2	6

#define ATTR_PORT_INFO	0x15
#define ATTR_PKEYS	0x16
#define ATTR_ROUTES	0x19
#define NO_ROUTE	0xff

struct mad_header {
	uint8_t base_version, class, class_version, method;
	uint16_t status, specific;
	uint64_t tid;
	uint16_t attribute, unused;
	uint32_t modifier;
};

/* An attribute of the node at @lid, as @asker's port sees it. */
struct attribute {
	const struct end *asker;
	uint16_t lid, id;
	uint32_t modifier;
	uint64_t m_key;
	uint8_t data[64];
};

/* control.c. These two return the MAD's status, or -ETIMEDOUT. */
int smp_get(struct attribute *attribute);
int smp_set(struct attribute *attribute);
struct attribute attribute_of(const struct end *asker, uint16_t lid, uint16_t id,
			      uint32_t modifier);
/* Has the switch at @lid forward @dlid by @port. */
void set_route(const struct end *asker, uint16_t lid, uint16_t dlid, uint8_t port);
void set_cable(const char *end, const char *state);
/* An RC pair that has carried data, and gives up after one timeout. */
struct end *impatient_pair(void);
/* The next write of @a fails, and the kernel's log has @why and @where. */
void check_lost(struct end *a, const char *why, const char *where);
#define expect_lost(...)	AT(check_lost(__VA_ARGS__))

#endif /* SUBNET_H */
