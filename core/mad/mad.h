/* SPDX-License-Identifier: GPL-2.0 */
/* Management datagrams: what the files behind <rdma/ib_mad.h> share. */
#ifndef CORE_MAD_H
#define CORE_MAD_H

#include <linux/sizes.h>
#include <rdma/ib_mad.h>

/*
 * Sends and receives share one CQ, so a port that talks to itself cannot have
 * more datagrams under way than it has receives posted.
 */
#define MAD_SEND_DEPTH	128
#define MAD_RECV_DEPTH	512

/* Of one RMPP transfer, in either direction. */
#define MAD_MAX_TRANSFER	SZ_16M

struct mad_agent {
	struct ib_mad_agent pub;
	struct mad_port *port;
	struct list_head link;
	struct ib_mad_reg_req requests;	/* the unsolicited MADs that it takes */
	atomic_t sends;			/* posted, and not yet handed back */
	bool closing;			/* under send_lock */
	struct mem_cgroup *memcg;	/* pays for what RMPP brings in */
	struct list_head receptions;	/* oldest first; under handler_lock */
	unsigned int reception_count;
};

#define to_mad_agent(agent) container_of(agent, struct mad_agent, pub)

/* An agent on QP0 has no pub.qp. */
static inline bool mad_agent_is_smi(const struct mad_agent *agent)
{
	return !agent->pub.qp;
}

/* Lock order: handler_lock, whatever an agent's handlers take, send_lock. */
struct mad_port {
	struct ib_device *device;
	u32 num;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct list_head slots;		/* the receive buffers */

	struct mutex handler_lock;	/* held over every handler; guards the next two */
	struct list_head agents;
	bool closing;

	spinlock_t send_lock;		/* guards the next three, and the sends on them */
	unsigned int posted;
	struct list_head backlog;	/* sends that wait for room on the QP */
	struct list_head waiting;	/* sends that wait for a response, by deadline */
	struct delayed_work timer;
	wait_queue_head_t drained;	/* for the backlog to be empty */

	/* QP0, under send_lock too. */
	struct list_head smps_out, smps_in;
	unsigned int smps_waiting;	/* on @smps_in */
	struct work_struct qp0;

	/* For what the port sends by itself, by QP number. They are not among @agents. */
	struct mad_agent repliers[2];
};

/* A datagram that has come in, while the port's handler_lock is held. */
struct mad_arrival {
	const struct ib_wc *wc;		/* its qp is NULL on QP0 */
	const struct ib_grh *grh;
	const struct ib_mad *mad;
};

static inline bool mad_is_smp_class(u8 class)
{
	return class == IB_MGMT_CLASS_SUBN_LID_ROUTED || class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

static inline bool mad_class_has_oui(u8 class)
{
	return class >= IB_MGMT_CLASS_VENDOR_RANGE2_START &&
	       class <= IB_MGMT_CLASS_VENDOR_RANGE2_END;
}

int umad_init(void);
void umad_exit(void);

/* port.c */
int mad_init(void);
void mad_exit(void);
struct mad_port *mad_find_port(struct ib_device *device, u32 port_num);

/* qp0.c */
void mad_qp0_init(struct mad_port *port);

/* agent.c */
void mad_dispatch(struct mad_port *port, const struct mad_arrival *in);
void mad_deliver(struct mad_agent *agent, const struct mad_arrival *in, const void *whole,
		 size_t length);

/* reply.c */
void mad_repliers_init(struct mad_port *port);
void mad_reply(struct mad_port *port, const struct mad_arrival *in, const struct ib_mad *reply);

/* send.c */
void mad_timer_expired(struct work_struct *work);
bool mad_deliver_response(struct mad_agent *agent, struct ib_mad_recv_wc *response);
bool mad_prolong_request(struct mad_agent *agent, const struct ib_mad_hdr *response);
void mad_pace(struct ib_mad_agent *agent);
void mad_drain_sends(struct mad_agent *agent);
void mad_set_smp_dlid(struct ib_mad_send_buf *send_buf, u16 dlid);

/* rmpp.c */
bool mad_is_segment(const struct ib_mad *mad);
void mad_rmpp_receive(struct mad_agent *agent, const struct mad_arrival *in);
void mad_rmpp_forget(struct mad_agent *agent);

#endif /* CORE_MAD_H */
