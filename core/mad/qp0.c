// SPDX-License-Identifier: GPL-2.0
/*
 * QP0 of each port. It has no rings: one work item hands what is posted to the driver, which may
 * sleep, and dispatches what the driver has brought in.
 */
#include <rdma/ib_smi.h>

#include "core.h"
#include "send.h"

struct smp_arrival {
	struct list_head link;
	u16 slid;
	struct ib_mad mad;
};

void mad_qp0_post(struct mad_port *port, struct mad_send *send)
{
	lockdep_assert_held(&port->send_lock);
	list_add_tail(&send->qp0_link, &port->smps_out);
	queue_work(system_dfl_wq, &port->qp0);
}

void ib_receive_smp(struct ib_device *device, u32 number, u16 slid, const struct ib_smp *smp)
{
	struct smp_arrival *arrival __free(kfree) = kmalloc(sizeof(*arrival), GFP_ATOMIC);
	struct mad_port *port;

	guard(rcu)();
	port = mad_find_port(device, number);
	if (!port || !arrival)
		return;
	arrival->slid = slid;
	memcpy(&arrival->mad, smp, sizeof(arrival->mad));

	guard(spinlock_irqsave)(&port->send_lock);
	if (port->smps_waiting == MAD_RECV_DEPTH)
		return;
	port->smps_waiting++;
	list_add_tail(&no_free_ptr(arrival)->link, &port->smps_in);
	queue_work(system_dfl_wq, &port->qp0);
}
EXPORT_SYMBOL_GPL(ib_receive_smp);

static void dispatch(struct mad_port *port, const struct smp_arrival *arrival)
{
	static const struct ib_grh no_grh;
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(no_grh) + sizeof(arrival->mad),
		.slid = arrival->slid,
		.port_num = port->num,
	};

	guard(mutex)(&port->handler_lock);
	if (!port->closing)
		mad_dispatch(port, &(struct mad_arrival){ &wc, &no_grh, &arrival->mad });
}

static void qp0_work(struct work_struct *work)
{
	struct mad_port *port = container_of(work, struct mad_port, qp0);
	struct smp_arrival *arrival, *next_arrival;
	struct mad_send *send, *next_send;
	LIST_HEAD(out);
	LIST_HEAD(in);

	scoped_guard(spinlock_irqsave, &port->send_lock) {
		list_splice_init(&port->smps_out, &out);
		list_splice_init(&port->smps_in, &in);
		port->smps_waiting = 0;
	}
	list_for_each_entry_safe(arrival, next_arrival, &in, link) {
		dispatch(port, arrival);
		kfree(arrival);
	}
	list_for_each_entry_safe(send, next_send, &out, qp0_link) {
		ib_core_of(port->device)->send_smp(port->device, port->num, send->smp_dlid,
						   (struct ib_smp *)&send->mad);
		guard(mutex)(&port->handler_lock);
		mad_send_done(port, send, IB_WC_SUCCESS);
	}
}

void mad_qp0_init(struct mad_port *port)
{
	INIT_LIST_HEAD(&port->smps_out);
	INIT_LIST_HEAD(&port->smps_in);
	INIT_WORK(&port->qp0, qp0_work);
}
