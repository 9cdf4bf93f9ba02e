// SPDX-License-Identifier: GPL-2.0
/* What a file writes and reads: one header and one MAD, or one RMPP transfer, at a time. */
#include <linux/nospec.h>
#include <linux/unaligned.h>
#include <softhca/charge.h>

#include "core.h"
#include "mad/mad.h"
#include "umad.h"

/* Of each file's sends under way, and of what waits to be read. */
#define MAX_BACKLOG	1024

struct arrival {
	struct list_head link;
	struct ib_user_mad_hdr header;
	size_t length;
	u8 mad[] __counted_by(length);
};

/* A send that is under way. */
struct departure {
	struct list_head link;
	struct ib_user_mad_hdr header;
	struct ib_mad_hdr mad;
};

static void arrive(struct umad_agent *agent, struct ib_user_mad_hdr *header, const void *mad,
		   size_t length)
{
	struct umad_file *file = agent->file;
	struct arrival *arrival;

	CLASS(charge, previous)(file->memcg);
	/* The port's worker serves everyone, so it does not wait for a full cgroup. */
	arrival = kvmalloc(struct_size(arrival, mad, length),
			   GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (!arrival)
		return;
	arrival->header = *header;
	arrival->header.id = agent - file->agents;
	arrival->length = length;
	memcpy(arrival->mad, mad, length);

	scoped_guard(spinlock, &file->lock) {
		if (file->waiting < MAX_BACKLOG) {
			WRITE_ONCE(file->waiting, file->waiting + 1);
			list_add_tail(&no_free_ptr(arrival)->link, &file->arrivals);
		}
	}
	kvfree(arrival);
	wake_up_interruptible(&file->wait);
}

/* A request that got no answer comes back, cut to its first header. */
static void time_out(struct umad_agent *agent, struct ib_user_mad_hdr header, const void *mad)
{
	header.status = ETIMEDOUT;
	arrive(agent, &header, mad, IB_MGMT_MAD_HDR);
}

static void end_departure(struct umad_file *file, struct departure *departure)
{
	scoped_guard(spinlock, &file->lock) {
		list_del(&departure->link);
		file->sending--;
	}
	kfree(departure);
}

static void free_send(struct ib_mad_send_buf *send)
{
	if (!IS_ERR_OR_NULL(send->ah))
		rdma_destroy_ah(send->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(send);
}

void umad_sent(struct ib_mad_agent *mad, struct ib_mad_send_wc *wc)
{
	struct departure *departure = wc->send_buf->context[0];
	struct ib_user_mad_hdr header = departure->header;
	struct umad_agent *agent = mad->context;

	/* Whoever reads of the timeout may send the same request again. */
	end_departure(agent->file, departure);
	if (wc->status == IB_WC_RESP_TIMEOUT_ERR)
		time_out(agent, header, wc->send_buf->mad);
	free_send(wc->send_buf);
}

void umad_received(struct ib_mad_agent *mad, struct ib_mad_send_buf *request,
		   struct ib_mad_recv_wc *received)
{
	const struct ib_wc *wc = received->wc;
	struct ib_user_mad_hdr header = {
		.qpn = cpu_to_be32(wc->src_qp),
		.lid = cpu_to_be16(wc->slid),
		.sl = wc->sl,
		.path_bits = wc->dlid_path_bits,
		.pkey_index = wc->pkey_index,
	};
	struct rdma_ah_attr back;

	if (wc->wc_flags & IB_WC_GRH && !ib_init_ah_attr_from_wc(mad->device, mad->port_num, wc,
								 received->recv_buf.grh, &back)) {
		header.grh_present = true;
		header.gid_index = back.grh.sgid_index;
		header.hop_limit = back.grh.hop_limit;
		header.traffic_class = back.grh.traffic_class;
		header.flow_label = cpu_to_be32(back.grh.flow_label);
		memcpy(header.gid, &back.grh.dgid, sizeof(header.gid));
		rdma_destroy_ah_attr(&back);
	}
	arrive(mad->context, &header, received->recv_buf.mad, received->mad_len);
	ib_free_recv_mad(received);
}

static struct arrival *take_arrival(struct umad_file *file)
{
	struct arrival *arrival;

	guard(spinlock)(&file->lock);
	arrival = list_first_entry_or_null(&file->arrivals, struct arrival, link);
	if (arrival) {
		list_del(&arrival->link);
		WRITE_ONCE(file->waiting, file->waiting - 1);
	}
	return arrival;
}

void umad_drop_arrivals(struct umad_file *file)
{
	while (file->waiting)
		kvfree(take_arrival(file));
}

/* A buffer that takes only the first of several MADs gets that, the whole length, and ENOSPC. */
static ssize_t copy_arrival(struct arrival *arrival, size_t header_size, char __user *buffer,
			    size_t size)
{
	size_t whole = header_size + arrival->length;

	if (size < header_size + min(arrival->length, sizeof(struct ib_mad)))
		return -EINVAL;
	if (!arrival->header.status)
		arrival->header.length = whole;
	if (copy_to_user(buffer, &arrival->header, header_size) ||
	    copy_to_user(buffer + header_size, arrival->mad, min(whole, size) - header_size))
		return -EFAULT;
	return size < whole ? -ENOSPC : (ssize_t)whole;
}

ssize_t umad_read(struct file *filp, char __user *buffer, size_t size, loff_t *position)
{
	struct umad_file *file = filp->private_data;
	size_t header_size = min(READ_ONCE(file->header_size), sizeof(struct ib_user_mad_hdr));
	struct arrival *arrival;
	ssize_t result;

	if (size < header_size)
		return -EINVAL;
	while (!(arrival = take_arrival(file))) {
		if (!READ_ONCE(file->port->device))
			return -EIO;
		if (filp->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_event_interruptible(file->wait, READ_ONCE(file->waiting) ||
					     !READ_ONCE(file->port->device)))
			return -ERESTARTSYS;
	}

	result = copy_arrival(arrival, header_size, buffer, size);
	if (result >= 0) {
		kvfree(arrival);
		return result;
	}
	guard(spinlock)(&file->lock);
	list_add(&arrival->link, &file->arrivals);
	WRITE_ONCE(file->waiting, file->waiting + 1);
	return result;
}

static struct ib_ah *address(struct ib_mad_agent *mad, const struct ib_user_mad_hdr *header)
{
	struct rdma_ah_attr attr = {
		.type = rdma_ah_find_type(mad->device, mad->port_num),
		.port_num = mad->port_num,
		.sl = header->sl,
	};

	rdma_ah_set_dlid(&attr, be16_to_cpu(header->lid));
	rdma_ah_set_path_bits(&attr, header->path_bits);
	if (header->grh_present) {
		rdma_ah_set_grh(&attr, NULL, be32_to_cpu(header->flow_label), header->gid_index,
				header->hop_limit, header->traffic_class);
		memcpy(&attr.grh.dgid, header->gid, sizeof(attr.grh.dgid));
	}
	return rdma_create_user_ah(mad->qp->pd, &attr, NULL);
}

/*
 * The answer to a second request with one ID could not be told from the first one's. The
 * segments of a program's own RMPP share theirs.
 */
static bool is_under_way(struct umad_agent *agent, const struct ib_mad *whole)
{
	const struct ib_mad_hdr *mad = &whole->mad_hdr;
	struct umad_file *file = agent->file;
	struct departure *other;

	lockdep_assert_held(&file->lock);
	if (ib_response_mad(mad) ||
	    (!ib_mad_kernel_rmpp_agent(agent->mad) && mad_is_segment(whole)))
		return false;
	list_for_each_entry(other, &file->sends, link)
		if (other->mad.tid == mad->tid && other->mad.mgmt_class == mad->mgmt_class &&
		    !ib_response_mad(&other->mad))
			return true;
	return false;
}

static struct departure *begin_departure(struct umad_agent *agent,
					 const struct ib_user_mad_hdr *header,
					 const struct ib_mad *mad)
{
	struct departure *departure __free(kfree) = kmalloc(sizeof(*departure), GFP_KERNEL_ACCOUNT);
	struct umad_file *file = agent->file;

	if (!departure)
		return ERR_PTR(-ENOMEM);
	departure->header = *header;
	departure->mad = mad->mad_hdr;
	guard(spinlock)(&file->lock);
	if (file->sending == MAX_BACKLOG)
		return ERR_PTR(-EAGAIN);
	if (is_under_way(agent, mad))
		return ERR_PTR(ib_refuse(file->port->device, -EINVAL, "umad_send",
					 "a request with transaction ID %#llx is under way",
					 be64_to_cpu(mad->mad_hdr.tid)));
	file->sending++;
	list_add_tail(&departure->link, &file->sends);
	return_ptr(departure);
}

/* Takes the @length bytes at @user, of which @start has the first. */
static struct ib_mad_send_buf *make_send(struct ib_mad_agent *mad,
					 const struct ib_user_mad_hdr *header,
					 const struct ib_mad *start, const char __user *user,
					 size_t length)
{
	bool segmented = ib_mad_kernel_rmpp_agent(mad) && mad_is_segment(start);
	int offset = ib_get_mad_data_offset(start->mad_hdr.mgmt_class);
	size_t most = segmented ? MAD_MAX_TRANSFER : sizeof(*start);
	struct ib_mad_send_buf *send;

	if (length > most || length < offset)
		return ERR_PTR(ib_refuse(mad->device, -EINVAL, "umad_send",
					 "%s of class %#x has %d to %zu bytes, and not %zu",
					 segmented ? "an RMPP transfer" : "a single MAD",
					 start->mad_hdr.mgmt_class, offset, most, length));
	send = ib_create_send_mad(mad, be32_to_cpu(header->qpn), header->pkey_index, segmented,
				  offset, length - offset, GFP_KERNEL_ACCOUNT,
				  IB_MGMT_BASE_VERSION);
	if (IS_ERR(send))
		return send;
	memcpy(send->mad, start, IB_MGMT_RMPP_HDR);
	if (copy_from_user(send->mad + IB_MGMT_RMPP_HDR, user + IB_MGMT_RMPP_HDR,
			   length - IB_MGMT_RMPP_HDR)) {
		ib_free_send_mad(send);
		return ERR_PTR(-EFAULT);
	}
	send->timeout_ms = min_t(u32, header->timeout_ms, INT_MAX);
	send->retries = min_t(u32, header->retries, INT_MAX);
	return send;
}

/* On failure, @send stays the caller's. */
static int post(struct umad_agent *agent, const struct ib_user_mad_hdr *header,
		struct ib_mad_send_buf *send)
{
	struct ib_mad_hdr *mad = send->mad;
	struct departure *departure;
	int err;

	lockdep_assert_held(&agent->file->port->lock);
	/* The upper half of a request's ID brings the response back to this agent. */
	if (!ib_response_mad(mad))
		put_unaligned_be32(agent->mad->hi_tid, &mad->tid);

	if (agent->mad->qp)
		send->ah = address(agent->mad, header);
	else
		mad_set_smp_dlid(send, be16_to_cpu(header->lid));
	if (IS_ERR(send->ah))
		return PTR_ERR(send->ah);
	departure = begin_departure(agent, header, send->mad);
	if (IS_ERR(departure))
		return PTR_ERR(departure);
	send->context[0] = departure;
	err = ib_post_send_mad(send, NULL);
	if (err)
		end_departure(agent->file, departure);
	return err;
}

ssize_t umad_write(struct file *filp, const char __user *buffer, size_t size, loff_t *position)
{
	struct umad_file *file = filp->private_data;
	struct ib_user_mad_hdr header = {};
	struct ib_mad_send_buf *send;
	struct umad_agent *agent;
	struct ib_mad start = {};
	size_t header_size;
	int err;

	guard(mutex)(&file->port->lock);
	header_size = min(file->header_size, sizeof(header));
	if (!file->port->device)
		return -EIO;
	if (size < header_size + IB_MGMT_RMPP_HDR)
		return -EINVAL;
	if (copy_from_user(&header, buffer, header_size) ||
	    copy_from_user(&start, buffer + header_size, IB_MGMT_RMPP_HDR))
		return -EFAULT;

	if (header.id >= UMAD_AGENTS)
		return -EINVAL;
	agent = &file->agents[array_index_nospec(header.id, UMAD_AGENTS)];
	if (!agent->file)
		return ib_refuse(file->port->device, -EIO, "umad_send", "the file has no agent %u",
				 header.id);
	send = make_send(agent->mad, &header, &start, buffer + header_size, size - header_size);
	if (IS_ERR(send))
		return PTR_ERR(send);
	err = post(agent, &header, send);
	if (!err)
		return size;
	free_send(send);
	return err;
}
