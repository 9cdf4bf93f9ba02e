/* SPDX-License-Identifier: GPL-2.0 */
/* Management datagrams on QP1: what the files behind <rdma/ib_mad.h> share. */
#ifndef CORE_MAD_H
#define CORE_MAD_H

#include <rdma/ib_mad.h>

/*
 * Sends and receives share one CQ, so a port that talks to itself cannot have
 * more datagrams under way than it has receives posted.
 */
#define MAD_SEND_DEPTH	128
#define MAD_RECV_DEPTH	512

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
};

struct mad_agent {
	struct ib_mad_agent pub;
	struct mad_port *port;
	struct list_head link;
	struct ib_mad_reg_req requests;	/* the unsolicited MADs that it takes */
	atomic_t sends;			/* posted, and not yet handed back */
	bool closing;			/* under send_lock */
	u8 *table;			/* being reassembled; under handler_lock */
	u32 segments;
};

#define to_mad_agent(agent) container_of(agent, struct mad_agent, pub)

int mad_init(void);
void mad_exit(void);
int umad_init(void);
void umad_exit(void);
struct mad_port *mad_find_port(struct ib_device *device, u32 port_num);

void mad_dispatch(struct mad_port *port, const struct ib_wc *wc, const struct ib_grh *grh,
		  const struct ib_mad *mad);

bool mad_is_segment(const struct mad_agent *agent, const struct ib_mad *mad);
size_t mad_add_segment(struct mad_agent *agent, const struct ib_sa_mad *segment);

void mad_timer_expired(struct work_struct *work);
bool mad_deliver_response(struct mad_agent *agent, struct ib_mad_recv_wc *response);
void mad_pace(struct ib_mad_agent *agent);
void mad_drain_sends(struct mad_agent *agent);

#endif /* CORE_MAD_H */
