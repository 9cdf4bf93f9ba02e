// SPDX-License-Identifier: GPL-2.0
/* QP1 of each port, and its receive buffers. */
#include "mad.h"

struct mad_slot {
	struct ib_cqe cqe;
	struct list_head link;
	u64 dma;
	struct {
		struct ib_grh grh;
		struct ib_mad mad;
	} packet;
};

#define PACKET_SIZE sizeof_field(struct mad_slot, packet)

static struct ib_client mad_client;

static int post_slot(struct mad_port *port, struct mad_slot *slot)
{
	struct ib_sge sge = {
		.addr = slot->dma,
		.length = PACKET_SIZE,
		.lkey = port->pd->local_dma_lkey,
	};
	struct ib_recv_wr wr = { .wr_cqe = &slot->cqe, .sg_list = &sge, .num_sge = 1 };

	ib_dma_sync_single_for_device(port->device, slot->dma, PACKET_SIZE, DMA_FROM_DEVICE);
	return ib_post_recv(port->qp, &wr, NULL);
}

static void slot_filled(struct ib_cq *cq, struct ib_wc *wc)
{
	struct mad_slot *slot = container_of(wc->wr_cqe, struct mad_slot, cqe);
	struct mad_arrival in = { wc, &slot->packet.grh, &slot->packet.mad };
	struct mad_port *port = cq->cq_context;

	guard(mutex)(&port->handler_lock);
	if (port->closing || wc->status == IB_WC_WR_FLUSH_ERR)
		return;

	ib_dma_sync_single_for_cpu(port->device, slot->dma, PACKET_SIZE, DMA_FROM_DEVICE);
	if (wc->status == IB_WC_SUCCESS && wc->byte_len == PACKET_SIZE)
		mad_dispatch(port, &in);
	post_slot(port, slot);
}

static int add_slot(struct mad_port *port)
{
	struct mad_slot *slot = kzalloc(sizeof(*slot), GFP_KERNEL);

	if (!slot)
		return -ENOMEM;
	slot->cqe.done = slot_filled;
	slot->dma = ib_dma_map_single(port->device, &slot->packet, PACKET_SIZE, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(port->device, slot->dma)) {
		kfree(slot);
		return -ENOMEM;
	}
	list_add(&slot->link, &port->slots);
	return post_slot(port, slot);
}

static int start_qp(struct mad_port *port)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .qkey = IB_QP1_QKEY };
	int err;

	err = ib_modify_qp(port->qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_QKEY);
	for (int i = 0; !err && i < MAD_RECV_DEPTH; i++)
		err = add_slot(port);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(port->qp, &attr, IB_QP_STATE);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(port->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

/* Leaves what it made for close_port(), also when it fails. */
static int open_port(struct mad_port *port, struct ib_device *device, u32 num)
{
	struct ib_qp_init_attr init = {
		.cap = {
			.max_send_wr = MAD_SEND_DEPTH,
			.max_recv_wr = MAD_RECV_DEPTH,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_GSI,
		.port_num = num,
	};

	port->device = device;
	port->num = num;
	mutex_init(&port->handler_lock);
	spin_lock_init(&port->send_lock);
	INIT_LIST_HEAD(&port->slots);
	INIT_LIST_HEAD(&port->agents);
	INIT_LIST_HEAD(&port->backlog);
	INIT_LIST_HEAD(&port->waiting);
	init_waitqueue_head(&port->drained);
	INIT_DELAYED_WORK(&port->timer, mad_timer_expired);
	mad_qp0_init(port);

	port->pd = ib_alloc_pd(device, 0);
	if (IS_ERR(port->pd))
		return PTR_ERR(port->pd);

	port->cq = ib_alloc_cq(device, port, MAD_SEND_DEPTH + MAD_RECV_DEPTH, 0,
			       IB_POLL_UNBOUND_WORKQUEUE);
	if (IS_ERR(port->cq))
		return PTR_ERR(port->cq);

	init.send_cq = port->cq;
	init.recv_cq = port->cq;
	port->qp = ib_create_qp(port->pd, &init);
	if (IS_ERR(port->qp))
		return PTR_ERR(port->qp);

	mad_repliers_init(port);
	return start_qp(port);
}

/* The agents' owners are later clients, so they have gone, and their sends with them. */
static void close_port(struct mad_port *port)
{
	struct mad_slot *slot, *next;

	scoped_guard(mutex, &port->handler_lock)
		port->closing = true;
	WARN_ON(!list_empty(&port->agents));
	for (unsigned int qpn = 0; qpn < ARRAY_SIZE(port->repliers); qpn++)
		if (port->repliers[qpn].port)
			mad_drain_sends(&port->repliers[qpn]);
	cancel_delayed_work_sync(&port->timer);
	flush_work(&port->qp0);

	if (!IS_ERR_OR_NULL(port->qp))
		ib_destroy_qp(port->qp);
	if (!IS_ERR_OR_NULL(port->cq))
		ib_free_cq(port->cq);
	if (!IS_ERR(port->pd))
		ib_dealloc_pd(port->pd);

	list_for_each_entry_safe(slot, next, &port->slots, link) {
		ib_dma_unmap_single(port->device, slot->dma, PACKET_SIZE, DMA_FROM_DEVICE);
		kfree(slot);
	}
}

static void mad_remove_device(struct ib_device *device, void *data)
{
	struct mad_port *ports = data;
	u32 num;

	/* The driver may still be bringing SMPs in. */
	ib_set_client_data(device, &mad_client, NULL);
	synchronize_rcu_expedited();
	rdma_for_each_port(device, num)
		if (ports[num].device)
			close_port(&ports[num]);
	kfree(ports);
}

static int mad_add_device(struct ib_device *device)
{
	struct mad_port *ports = kcalloc(rdma_end_port(device) + 1, sizeof(*ports), GFP_KERNEL);
	u32 num;

	if (!ports)
		return -ENOMEM;

	rdma_for_each_port(device, num) {
		int err = rdma_cap_ib_mad(device, num) ? open_port(&ports[num], device, num) : 0;

		if (err) {
			ibdev_err(device, "port %u has no QP1, and so no connection manager: %pe\n",
				  num, ERR_PTR(err));
			mad_remove_device(device, ports);
			return err;
		}
	}
	ib_set_client_data(device, &mad_client, ports);
	return 0;
}

struct mad_port *mad_find_port(struct ib_device *device, u32 port_num)
{
	struct mad_port *ports = ib_get_client_data(device, &mad_client);

	if (!ports || !rdma_is_port_valid(device, port_num) || !ports[port_num].device)
		return NULL;
	return &ports[port_num];
}

static struct ib_client mad_client = {
	.name = "mad",
	.add = mad_add_device,
	.remove = mad_remove_device,
};

int mad_init(void)
{
	return ib_register_client(&mad_client);
}

void mad_exit(void)
{
	ib_unregister_client(&mad_client);
}
