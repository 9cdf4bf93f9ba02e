/* SPDX-License-Identifier: GPL-2.0 */
/* The client of the subnet administrator: path records and multicast membership. */
#ifndef CORE_SA_H
#define CORE_SA_H

#include <softhca/sa_records.h>

/*
 * Embedded in whatever the answer is for. Once the query has been accepted,
 * @done runs exactly once, as a MAD handler, with a record or else an errno:
 * -EINVAL for any error status, as on Linux, and -ETIMEDOUT for no answer.
 */
struct sa_query {
	void (*done)(struct sa_query *query, int err, void *record);
};

/* One user's share of a port's membership of a group. */
struct sa_member {
	struct sa_query query;
	void (*joined)(struct sa_member *member, int err);
	struct sa_member_record record;	/* as asked for, and then as granted */
	struct sa_port *port;
	struct hlist_node link;		/* unhashed once it has left or been refused */
	u8 join_state;
	bool answered;
};

int sa_init(void);
void sa_exit(void);

/* The record for @query is one for ib_sa_unpack_path(). */
int sa_get_path(struct ib_device *device, u32 port_num, struct sa_path_rec *path,
		ib_sa_comp_mask mask, unsigned long timeout_ms, struct sa_query *query);

/* @member must last until member->joined() has run, even if it leaves before that. */
int sa_join(struct ib_device *device, u32 port_num, struct sa_member *member,
	    ib_sa_comp_mask mask);
void sa_leave(struct sa_member *member);

/* Both borrow @sgid_attr for @ah, and take no reference. */
void sa_path_to_ah(struct sa_path_rec *path, const struct ib_gid_attr *sgid_attr,
		   struct rdma_ah_attr *ah);
void sa_member_to_ah(const struct sa_member_record *record, const struct ib_gid_attr *sgid_attr,
		     struct rdma_ah_attr *ah);

#endif /* CORE_SA_H */
