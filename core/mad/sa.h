/* SPDX-License-Identifier: GPL-2.0 */
/* The client of the subnet administrator: what the files behind <rdma/ib_sa.h> share. */
#ifndef CORE_SA_H
#define CORE_SA_H

#include <softhca/sa_records.h>

struct sa_port {
	struct ib_mad_agent *agent;
	atomic_t last_tid;
	struct ib_event_handler events;
};

/*
 * Embedded in whatever an answer is for. Once the request has been sent, @done runs exactly once,
 * as a MAD handler, with a record or else Linux's errno: -EINVAL for any error status,
 * -ETIMEDOUT for no answer, and -EINTR if the request was cancelled.
 */
struct sa_waiter {
	void (*done)(struct sa_waiter *waiter, int err, void *record);
};

/* sa.c */
int sa_init(void);
void sa_exit(void);
struct sa_port *sa_find_port(struct ib_device *device, u32 port_num);
void sa_client_get(struct ib_sa_client *client);
void sa_client_put(struct ib_sa_client *client);
struct ib_mad_send_buf *sa_request_alloc(struct sa_port *port, u8 method, u16 attribute,
					 ib_sa_comp_mask mask, gfp_t gfp);
void sa_request_free(struct ib_mad_send_buf *request);
int sa_request_send(struct ib_mad_send_buf *request, unsigned long timeout_ms,
		    struct sa_waiter *waiter);

static inline void *sa_request_record(struct ib_mad_send_buf *request)
{
	return ((struct ib_sa_mad *)request->mad)->data;
}

/* sa_multicast.c */
extern struct workqueue_struct *sa_multicast_wq;
void sa_reset_members(struct sa_port *port);

/* records.c */
void sa_pack_member(const struct ib_sa_mcmember_rec *rec, struct sa_member_record *wire);
void sa_unpack_member(const struct sa_member_record *wire, struct ib_sa_mcmember_rec *rec);
/* Both borrow @sgid_attr for @ah, and take no reference. */
void sa_path_to_ah(struct sa_path_rec *path, const struct ib_gid_attr *sgid_attr,
		   struct rdma_ah_attr *ah);
void sa_member_to_ah(struct ib_sa_mcmember_rec *rec, const struct ib_gid_attr *sgid_attr,
		     struct rdma_ah_attr *ah);

#endif /* CORE_SA_H */
