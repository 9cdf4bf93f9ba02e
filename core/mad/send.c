// SPDX-License-Identifier: GPL-2.0
/*
 * Sending MADs, with timeouts and retries.
 *
 * A send is held by the QP (on the backlog, or posted) and, if it expects a
 * response, by the waiting list. These let go in either order, since a response
 * can overtake the send's completion. The last to do so hands it back.
 */
#include <linux/wait_bit.h>

#include "mad.h"

struct mad_send {
	struct ib_mad_send_buf pub;
	struct ib_cqe cqe;
	struct list_head backlog_link;
	struct list_head waiting_link;
	bool posted;
	unsigned long deadline;
	int retries_left;
	enum ib_wc_status status;	/* once not a success, there are no more tries */
	u32 remote_qpn;
	u16 pkey_index;
	u64 dma;
	struct ib_mad mad;
};

#define to_mad_send(buf) container_of(buf, struct mad_send, pub)

static struct mad_port *port_of(struct mad_send *send)
{
	return to_mad_agent(send->pub.mad_agent)->port;
}

static bool held_by_qp(const struct mad_send *send)
{
	return send->posted || !list_empty(&send->backlog_link);
}

static bool held(const struct mad_send *send)
{
	return held_by_qp(send) || !list_empty(&send->waiting_link);
}

static void hand_back(struct mad_send *send)
{
	struct ib_mad_send_wc wc = { .send_buf = &send->pub, .status = send->status };
	struct mad_agent *agent = to_mad_agent(send->pub.mad_agent);

	lockdep_assert_held(&agent->port->handler_lock);
	ib_dma_unmap_single(agent->pub.device, send->dma, sizeof(send->mad), DMA_TO_DEVICE);
	agent->pub.send_handler(&agent->pub, &wc);
	if (atomic_dec_and_test(&agent->sends))
		wake_up_var(&agent->sends);
}

static void wait_for(struct mad_port *port, struct mad_send *send, unsigned int ms)
{
	unsigned long delay = msecs_to_jiffies(ms);
	struct mad_send *earlier;

	lockdep_assert_held(&port->send_lock);
	list_del(&send->waiting_link);
	send->deadline = jiffies + delay;
	list_for_each_entry_reverse(earlier, &port->waiting, waiting_link)
		if (!time_after(earlier->deadline, send->deadline))
			break;
	list_add(&send->waiting_link, &earlier->waiting_link);
	if (list_is_first(&send->waiting_link, &port->waiting))
		mod_delayed_work(system_percpu_wq, &port->timer, delay);
}

/* The timer hands it back, so that no handler runs inside its owner's call. */
static void abandon(struct mad_port *port, struct mad_send *send, enum ib_wc_status status)
{
	lockdep_assert_held(&port->send_lock);
	send->status = status;
	send->deadline = jiffies;
	list_del_init(&send->backlog_link);
	list_move(&send->waiting_link, &port->waiting);
	mod_delayed_work(system_percpu_wq, &port->timer, 0);
}

static void post_backlog(struct mad_port *port)
{
	lockdep_assert_held(&port->send_lock);

	while (port->posted < MAD_SEND_DEPTH && !list_empty(&port->backlog)) {
		struct mad_send *send = list_first_entry(&port->backlog, struct mad_send,
							 backlog_link);
		struct ib_sge sge = {
			.addr = send->dma,
			.length = sizeof(send->mad),
			.lkey = port->pd->local_dma_lkey,
		};
		struct ib_ud_wr wr = {
			.wr = {
				.wr_cqe = &send->cqe,
				.sg_list = &sge,
				.num_sge = 1,
				.opcode = IB_WR_SEND,
				.send_flags = IB_SEND_SIGNALED,
			},
			.ah = send->pub.ah,
			.remote_qpn = send->remote_qpn,
			.remote_qkey = IB_QP1_QKEY,
			.pkey_index = send->pkey_index,
			.port_num = port->num,
		};

		if (ib_post_send(port->qp, &wr.wr, NULL)) {
			abandon(port, send, IB_WC_GENERAL_ERR);
			continue;
		}
		list_del_init(&send->backlog_link);
		send->posted = true;
		port->posted++;
	}
	if (list_empty(&port->backlog))
		wake_up_all(&port->drained);
}

/*
 * All agents share the backlog. A caller that can make thousands of MADs in a row first
 * waits a little for it to empty, so that the others' do not queue up behind those.
 */
void mad_pace(struct ib_mad_agent *agent)
{
	struct mad_port *port = to_mad_agent(agent)->port;

	wait_event_timeout(port->drained, list_empty(&port->backlog), HZ / 10);
}

static void send_completed(struct ib_cq *cq, struct ib_wc *wc)
{
	struct mad_send *send = container_of(wc->wr_cqe, struct mad_send, cqe);
	struct mad_port *port = cq->cq_context;

	guard(mutex)(&port->handler_lock);

	/* An error stops a datagram QP's send queue, which every agent shares. */
	if (wc->status != IB_WC_SUCCESS && wc->status != IB_WC_WR_FLUSH_ERR) {
		struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS };

		ib_modify_qp(port->qp, &attr, IB_QP_STATE);
	}

	scoped_guard(spinlock_irqsave, &port->send_lock) {
		send->posted = false;
		port->posted--;
		post_backlog(port);
		/* To a request, a failed try is one more way to get no response. */
		if (held(send))
			return;
		if (!send->pub.timeout_ms)
			send->status = wc->status;
	}
	hand_back(send);
}

/* Retries what is due, up to the first send that is over. */
static struct mad_send *next_expired(struct mad_port *port)
{
	guard(spinlock_irqsave)(&port->send_lock);

	while (!list_empty(&port->waiting)) {
		struct mad_send *send = list_first_entry(&port->waiting, struct mad_send,
							 waiting_link);
		unsigned long now = jiffies;

		if (time_before(now, send->deadline)) {
			mod_delayed_work(system_percpu_wq, &port->timer, send->deadline - now);
			break;
		}

		if (send->status == IB_WC_SUCCESS && !held_by_qp(send)) {
			if (send->retries_left-- > 0)
				list_add_tail(&send->backlog_link, &port->backlog);
			else
				send->status = IB_WC_RESP_TIMEOUT_ERR;
		}

		if (send->status == IB_WC_SUCCESS) {
			wait_for(port, send, send->pub.timeout_ms);
			post_backlog(port);
		} else {
			list_del_init(&send->waiting_link);
			if (!held(send))
				return send;
		}
	}
	return NULL;
}

void mad_timer_expired(struct work_struct *work)
{
	struct mad_port *port = container_of(work, struct mad_port, timer.work);
	struct mad_send *send;

	guard(mutex)(&port->handler_lock);
	while ((send = next_expired(port)))
		hand_back(send);
}

static struct mad_send *take_request(struct mad_agent *agent, const struct ib_mad_hdr *response,
				     bool *over)
{
	struct mad_send *send;

	guard(spinlock_irqsave)(&agent->port->send_lock);
	list_for_each_entry(send, &agent->port->waiting, waiting_link) {
		if (send->pub.mad_agent != &agent->pub || send->status != IB_WC_SUCCESS ||
		    send->mad.mad_hdr.tid != response->tid ||
		    send->mad.mad_hdr.mgmt_class != response->mgmt_class)
			continue;
		list_del_init(&send->waiting_link);
		list_del_init(&send->backlog_link);
		*over = !held(send);
		return send;
	}
	return NULL;
}

/* Returns false if no request waits for @response, which then stays the caller's. */
bool mad_deliver_response(struct mad_agent *agent, struct ib_mad_recv_wc *response)
{
	struct mad_send *send;
	bool over;

	lockdep_assert_held(&agent->port->handler_lock);
	send = take_request(agent, &response->recv_buf.mad->mad_hdr, &over);
	if (!send)
		return false;

	agent->pub.recv_handler(&agent->pub, &send->pub, response);
	if (over)
		hand_back(send);
	return true;
}

/* Cancels the agent's requests, and lets its other sends go out. */
void mad_drain_sends(struct mad_agent *agent)
{
	struct mad_port *port = agent->port;
	struct mad_send *send, *next;

	scoped_guard(spinlock_irqsave, &port->send_lock) {
		agent->closing = true;
		list_for_each_entry_safe(send, next, &port->waiting, waiting_link)
			if (send->pub.mad_agent == &agent->pub)
				abandon(port, send, IB_WC_WR_FLUSH_ERR);
	}
	wait_var_event(&agent->sends, !atomic_read(&agent->sends));
}

static int post_one(struct mad_send *send)
{
	struct mad_agent *agent = to_mad_agent(send->pub.mad_agent);
	struct mad_port *port = agent->port;

	if (!agent->pub.send_handler || send->pub.timeout_ms < 0 ||
	    (send->pub.timeout_ms && !agent->pub.recv_handler))
		return -EINVAL;

	guard(spinlock_irqsave)(&port->send_lock);
	if (agent->closing)
		return -ENODEV;

	send->dma = ib_dma_map_single(port->device, &send->mad, sizeof(send->mad), DMA_TO_DEVICE);
	if (ib_dma_mapping_error(port->device, send->dma))
		return -ENOMEM;

	atomic_inc(&agent->sends);
	send->status = IB_WC_SUCCESS;
	send->retries_left = send->pub.retries;
	list_add_tail(&send->backlog_link, &port->backlog);
	if (send->pub.timeout_ms)
		wait_for(port, send, send->pub.timeout_ms);
	post_backlog(port);
	return 0;
}

int ib_post_send_mad(struct ib_mad_send_buf *send_buf, struct ib_mad_send_buf **bad_send_buf)
{
	while (send_buf) {
		struct ib_mad_send_buf *next = send_buf->next;
		int err = post_one(to_mad_send(send_buf));

		if (err) {
			if (bad_send_buf)
				*bad_send_buf = send_buf;
			return err;
		}
		send_buf = next;
	}
	return 0;
}
EXPORT_SYMBOL(ib_post_send_mad);

int ib_modify_mad(struct ib_mad_send_buf *send_buf, u32 timeout_ms)
{
	struct mad_send *send = to_mad_send(send_buf);
	struct mad_port *port = port_of(send);

	guard(spinlock_irqsave)(&port->send_lock);
	if (list_empty(&send->waiting_link) || send->status != IB_WC_SUCCESS ||
	    timeout_ms > INT_MAX)
		return -EINVAL;

	if (timeout_ms) {
		send_buf->timeout_ms = timeout_ms;
		wait_for(port, send, timeout_ms);
	} else {
		abandon(port, send, IB_WC_WR_FLUSH_ERR);
	}
	return 0;
}
EXPORT_SYMBOL(ib_modify_mad);

struct ib_mad_send_buf *ib_create_send_mad(struct ib_mad_agent *mad_agent, u32 remote_qpn,
					   u16 pkey_index, int rmpp_active, int hdr_len,
					   int data_len, gfp_t gfp_mask, u8 base_version)
{
	struct mad_send *send;

	if (rmpp_active || hdr_len < 0 || data_len < 0 || data_len > IB_MGMT_MAD_SIZE - hdr_len)
		return ERR_PTR(-EINVAL);

	send = kzalloc(sizeof(*send), gfp_mask);
	if (!send)
		return ERR_PTR(-ENOMEM);
	send->pub.mad = &send->mad;
	send->pub.mad_agent = mad_agent;
	send->pub.hdr_len = hdr_len;
	send->pub.data_len = data_len;
	send->cqe.done = send_completed;
	send->remote_qpn = remote_qpn;
	send->pkey_index = pkey_index;
	INIT_LIST_HEAD(&send->backlog_link);
	INIT_LIST_HEAD(&send->waiting_link);
	return &send->pub;
}
EXPORT_SYMBOL(ib_create_send_mad);

void ib_free_send_mad(struct ib_mad_send_buf *send_buf)
{
	kfree(to_mad_send(send_buf));
}
EXPORT_SYMBOL(ib_free_send_mad);
