// SPDX-License-Identifier: GPL-2.0
/*
 * An example of a kernel client. On being loaded it connects to rdma-core's rdma_server,
 * sends it 16 bytes and waits for its answer. It uses only the kernel's own interfaces.
 *
 *   rdma_server & softhca-load load softhca_echo server=10.0.0.1
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/rdma_cm.h>

#define MESSAGE_SIZE	16
#define RESOLVE_MS	5000
#define ANSWER_TIMEOUT	(60 * HZ)

static char *server = "10.0.0.1";
module_param(server, charp, 0444);
MODULE_PARM_DESC(server, "IP address of the rdma_server (10.0.0.1)");

static char *port = "7471";
module_param(port, charp, 0444);
MODULE_PARM_DESC(port, "Its port (7471)");

struct client {
	struct rdma_cm_id *id;
	struct completion event_came, answered;
	enum rdma_cm_event_type event;
	enum ib_wc_status status;
	struct ib_cqe sent, received;
	u8 message[MESSAGE_SIZE];
};

static int on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct client *client = id->context;

	/* The server may hang up before we have looked at the event that made the connection. */
	if (client->event != RDMA_CM_EVENT_ESTABLISHED)
		client->event = event->event;
	complete(&client->event_came);
	return 0;
}

/* Every step of a connection ends in one event, also if it times out. */
static int await(struct client *client, enum rdma_cm_event_type wanted)
{
	if (wait_for_completion_killable(&client->event_came))
		return -EINTR;
	if (client->event == wanted)
		return 0;
	pr_err("%s: %s\n", server, rdma_event_msg(client->event));
	return -ECONNREFUSED;
}

/* A send that fails flushes the receive, so that one tells of both. */
static void on_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct client *client = cq->cq_context;

	if (wc->wr_cqe != &client->received)
		return;
	client->status = wc->status;
	complete(&client->answered);
}

static int exchange(struct client *client, struct ib_sge *buffer)
{
	struct ib_recv_wr recv = { .wr_cqe = &client->received, .sg_list = buffer, .num_sge = 1 };
	struct ib_send_wr send = {
		.wr_cqe = &client->sent, .sg_list = buffer, .num_sge = 1, .opcode = IB_WR_SEND,
	};
	struct rdma_conn_param param = { .retry_count = 7, .rnr_retry_count = 7 };
	int err;

	client->sent.done = on_completion;
	client->received.done = on_completion;
	err = ib_post_recv(client->id->qp, &recv, NULL) ?: rdma_connect(client->id, &param) ?:
	      await(client, RDMA_CM_EVENT_ESTABLISHED) ?: ib_post_send(client->id->qp, &send, NULL);
	if (err)
		return err;
	if (wait_for_completion_killable_timeout(&client->answered, ANSWER_TIMEOUT) <= 0)
		return -ETIMEDOUT;
	pr_info("%s through %s: %s\n", server, client->id->device->name,
		ib_wc_status_msg(client->status));
	return client->status == IB_WC_SUCCESS ? 0 : -EIO;
}

static int with_qp(struct client *client, struct ib_pd *pd, struct ib_cq *cq)
{
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_RC, .send_cq = cq, .recv_cq = cq, .sq_sig_type = IB_SIGNAL_ALL_WR,
		/* One more in each queue, for the drain. */
		.cap = { .max_send_wr = 2, .max_recv_wr = 2, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct ib_sge buffer = { .length = MESSAGE_SIZE, .lkey = pd->local_dma_lkey };
	int err;

	buffer.addr = ib_dma_map_single(pd->device, client->message, MESSAGE_SIZE,
					DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(pd->device, buffer.addr))
		return -ENOMEM;
	err = rdma_create_qp(client->id, pd, &init);
	if (!err) {
		err = exchange(client, &buffer);
		rdma_disconnect(client->id);
		ib_drain_qp(client->id->qp);
		rdma_destroy_qp(client->id);
	}
	ib_dma_unmap_single(pd->device, buffer.addr, MESSAGE_SIZE, DMA_BIDIRECTIONAL);
	return err;
}

/* Resolving the address has chosen the device. */
static int with_device(struct client *client)
{
	struct ib_pd *pd = ib_alloc_pd(client->id->device, 0);
	struct ib_cq *cq;
	int err;

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	cq = ib_alloc_cq(pd->device, client, 4, 0, IB_POLL_WORKQUEUE);
	err = PTR_ERR_OR_ZERO(cq);
	if (!err) {
		err = with_qp(client, pd, cq);
		ib_free_cq(cq);
	}
	ib_dealloc_pd(pd);
	return err;
}

static int __init echo_init(void)
{
	struct client *client __free(kfree) = kzalloc(sizeof(*client), GFP_KERNEL);
	struct sockaddr_storage address = {};
	int err;

	if (!client)
		return -ENOMEM;
	if (inet_pton_with_scope(&init_net, AF_UNSPEC, server, port, &address)) {
		pr_err("server=%s port=%s is not an IP address and a port\n", server, port);
		return -EINVAL;
	}
	init_completion(&client->event_came);
	init_completion(&client->answered);
	client->id = rdma_create_id(&init_net, on_event, client, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(client->id))
		return PTR_ERR(client->id);

	err = rdma_resolve_addr(client->id, NULL, (struct sockaddr *)&address, RESOLVE_MS) ?:
	      await(client, RDMA_CM_EVENT_ADDR_RESOLVED) ?:
	      rdma_resolve_route(client->id, RESOLVE_MS) ?:
	      await(client, RDMA_CM_EVENT_ROUTE_RESOLVED) ?: with_device(client);
	rdma_destroy_id(client->id);
	return err;
}

static void __exit echo_exit(void)
{
}

module_init(echo_init);
module_exit(echo_exit);
MODULE_DESCRIPTION("Example of a kernel RDMA client");
MODULE_LICENSE("GPL");
