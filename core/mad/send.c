// SPDX-License-Identifier: GPL-2.0
/*
 * Sending MADs, with timeouts and retries.
 *
 * A send is held by the QP (on the backlog, or posted) and, if it expects a
 * response, by the waiting list. These let go in either order, since a response
 * can overtake the send's completion. The last to do so hands it back.
 *
 * An RMPP transfer goes back on the backlog for each segment, and is on the waiting list
 * until the last is acknowledged.
 */
#include <linux/wait_bit.h>

#include "send.h"

/* How long a window of segments waits for its acknowledgment. */
#define RMPP_TIMEOUT_MS	2000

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

static unsigned int timeout_ms(const struct mad_send *send)
{
	return mad_is_transferring(send) ? RMPP_TIMEOUT_MS : send->pub.timeout_ms;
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

static int post_gmp(struct mad_port *port, struct mad_send *send)
{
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

	if (mad_is_transferring(send)) {
		mad_load_segment(send);
		ib_dma_sync_single_for_device(port->device, send->dma, sge.length, DMA_TO_DEVICE);
	}
	return ib_post_send(port->qp, &wr.wr, NULL);
}

static void post_backlog(struct mad_port *port)
{
	lockdep_assert_held(&port->send_lock);

	while (port->posted < MAD_SEND_DEPTH && !list_empty(&port->backlog)) {
		struct mad_send *send = list_first_entry(&port->backlog, struct mad_send,
							 backlog_link);

		if (mad_agent_is_smi(to_mad_agent(send->pub.mad_agent))) {
			mad_qp0_post(port, send);
		} else if (post_gmp(port, send)) {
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

/* Queues a transfer's next segment if the window has room, or else takes it off the backlog. */
static void continue_transfer(struct mad_port *port, struct mad_send *send)
{
	lockdep_assert_held(&port->send_lock);
	if (send->posted)
		return;
	if (send->status == IB_WC_SUCCESS && !list_empty(&send->waiting_link) &&
	    mad_has_segment_due(send))
		list_move_tail(&send->backlog_link, &port->backlog);
	else
		list_del_init(&send->backlog_link);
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

/* The QP is done with one try, or one segment. */
void mad_send_done(struct mad_port *port, struct mad_send *send, enum ib_wc_status status)
{
	lockdep_assert_held(&port->handler_lock);
	scoped_guard(spinlock_irqsave, &port->send_lock) {
		send->posted = false;
		port->posted--;
		continue_transfer(port, send);
		post_backlog(port);
		/* To a request, a failed try is one more way to get no response. */
		if (held(send))
			return;
		if (!send->pub.timeout_ms && !send->pub.seg_count)
			send->status = status;
	}
	hand_back(send);
}

static void send_completed(struct ib_cq *cq, struct ib_wc *wc)
{
	struct mad_port *port = cq->cq_context;

	guard(mutex)(&port->handler_lock);

	/* An error stops a datagram QP's send queue, which every agent shares. */
	if (wc->status != IB_WC_SUCCESS && wc->status != IB_WC_WR_FLUSH_ERR) {
		struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS };

		ib_modify_qp(port->qp, &attr, IB_QP_STATE);
	}
	mad_send_done(port, container_of(wc->wr_cqe, struct mad_send, cqe), wc->status);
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
			send->transfer.sent = send->transfer.acked;
			if (send->retries_left-- > 0)
				list_add_tail(&send->backlog_link, &port->backlog);
			else
				send->status = IB_WC_RESP_TIMEOUT_ERR;
		}

		if (send->status == IB_WC_SUCCESS) {
			wait_for(port, send, timeout_ms(send));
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

/* The send that a response, or an RMPP acknowledgment, is for. */
static struct mad_send *find_waiting(struct mad_agent *agent, const struct ib_mad_hdr *reply)
{
	struct mad_send *send;

	lockdep_assert_held(&agent->port->send_lock);
	list_for_each_entry(send, &agent->port->waiting, waiting_link) {
		const struct ib_mad_hdr *hdr = send->pub.mad;

		if (send->pub.mad_agent == &agent->pub && send->status == IB_WC_SUCCESS &&
		    hdr->tid == reply->tid && hdr->mgmt_class == reply->mgmt_class &&
		    ib_response_mad(hdr) != ib_response_mad(reply))
			return send;
	}
	return NULL;
}

/* Returns whether it is then over. */
static bool stop_waiting(struct mad_send *send)
{
	list_del_init(&send->waiting_link);
	list_del_init(&send->backlog_link);
	return !held(send);
}

/* A segment of @response has come. Returns false if no request waits for that. */
bool mad_prolong_request(struct mad_agent *agent, const struct ib_mad_hdr *response)
{
	struct mad_send *send;

	guard(spinlock_irqsave)(&agent->port->send_lock);
	send = find_waiting(agent, response);
	if (send)
		wait_for(agent->port, send, timeout_ms(send));
	return send;
}

/* Takes an ACK, STOP or ABORT. Returns the RMPP status to abort the transfer with, or 0. */
u8 mad_transfer_answered(struct mad_agent *agent, const struct ib_rmpp_mad *answer)
{
	struct mad_port *port = agent->port;
	struct mad_send *send;
	u8 status = 0;
	u32 before;

	lockdep_assert_held(&port->handler_lock);
	scoped_guard(spinlock_irqsave, &port->send_lock) {
		send = find_waiting(agent, &answer->mad_hdr);
		if (!send || !mad_is_transferring(send))
			return 0;
		before = send->transfer.acked;
		if (answer->rmpp_hdr.rmpp_type == IB_MGMT_RMPP_TYPE_ACK)
			status = mad_take_ack(send, &answer->rmpp_hdr);
		if (status || answer->rmpp_hdr.rmpp_type != IB_MGMT_RMPP_TYPE_ACK) {
			abandon(port, send, IB_WC_REM_ABORT_ERR);
			return status;
		}
		/* A request that has arrived whole is not sent again. */
		if (send->transfer.acked != before)
			send->retries_left = mad_is_transferring(send) ? send->pub.retries : 0;
		if (timeout_ms(send)) {
			if (send->transfer.acked != before)
				wait_for(port, send, timeout_ms(send));
			continue_transfer(port, send);
			post_backlog(port);
			return 0;
		}
		if (!stop_waiting(send))
			return 0;
	}
	hand_back(send);
	return 0;
}

/* Returns false if no request waits for @response, which then stays the caller's. */
bool mad_deliver_response(struct mad_agent *agent, struct ib_mad_recv_wc *response)
{
	struct mad_send *send;
	bool over;

	lockdep_assert_held(&agent->port->handler_lock);
	scoped_guard(spinlock_irqsave, &agent->port->send_lock) {
		send = find_waiting(agent, &response->recv_buf.mad->mad_hdr);
		if (!send)
			return false;
		over = stop_waiting(send);
	}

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
	send->transfer = (struct mad_transfer){ .window = 1 };
	if (timeout_ms(send))
		wait_for(port, send, timeout_ms(send));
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
	bool segmented = rmpp_active && ib_mad_kernel_rmpp_agent(mad_agent);
	struct mad_send *send __free(kfree) = NULL;
	int err;

	if (hdr_len < 0 || hdr_len > IB_MGMT_MAD_SIZE || data_len < 0 ||
	    data_len > (segmented ? MAD_MAX_TRANSFER : IB_MGMT_MAD_SIZE) - hdr_len)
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
	err = segmented ? mad_alloc_segments(&send->pub, gfp_mask) : 0;
	if (err)
		return ERR_PTR(err);
	return &no_free_ptr(send)->pub;
}
EXPORT_SYMBOL(ib_create_send_mad);

/* In place of an address handle, which QP0 does without. */
void mad_set_smp_dlid(struct ib_mad_send_buf *send_buf, u16 dlid)
{
	to_mad_send(send_buf)->smp_dlid = dlid;
}

void ib_free_send_mad(struct ib_mad_send_buf *send_buf)
{
	if (send_buf->seg_count)
		kvfree(send_buf->mad);
	kfree(to_mad_send(send_buf));
}
EXPORT_SYMBOL(ib_free_send_mad);
