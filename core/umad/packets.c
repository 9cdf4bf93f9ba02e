// SPDX-License-Identifier: GPL-2.0
/* What a file writes and reads: one header and one MAD at a time. */
#include <linux/nospec.h>
#include <linux/unaligned.h>
#include <rdma/ib_smi.h>

#include "core.h"
#include "umad.h"

/* Of each file's sends under way, and of what waits to be read. */
#define MAX_BACKLOG	1024

struct arrival {
	struct list_head link;
	struct ib_user_mad_hdr header;
	size_t length;
	u8 mad[] __counted_by(length);
};

static void arrive(struct umad_agent *agent, struct ib_user_mad_hdr *header, const void *mad,
		   size_t length)
{
	struct arrival *arrival = kvmalloc(struct_size(arrival, mad, length), GFP_KERNEL);
	struct umad_file *file = agent->file;

	if (!arrival)
		return;
	arrival->header = *header;
	arrival->header.id = agent - file->agents;
	arrival->header.length = file->header_size + length;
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
static void time_out(struct umad_agent *agent, const void *mad)
{
	arrive(agent, &(struct ib_user_mad_hdr){ .status = ETIMEDOUT }, mad, IB_MGMT_MAD_HDR);
}

static void free_send(struct ib_mad_send_buf *send)
{
	if (!IS_ERR(send->ah))
		rdma_destroy_ah(send->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(send);
}

void umad_sent(struct ib_mad_agent *mad, struct ib_mad_send_wc *wc)
{
	struct umad_agent *agent = mad->context;

	if (wc->status == IB_WC_RESP_TIMEOUT_ERR)
		time_out(agent, wc->send_buf->mad);
	free_send(wc->send_buf);
	atomic_dec(&agent->file->sends);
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

/* A buffer that is too small gets the header, which tells the length, and ENOSPC. */
static ssize_t copy_arrival(const struct arrival *arrival, char __user *buffer, size_t size)
{
	size_t header_size = min(arrival->header.length - arrival->length, sizeof(arrival->header));

	if (size < header_size)
		return -EINVAL;
	if (copy_to_user(buffer, &arrival->header, header_size) ||
	    copy_to_user(buffer + header_size, arrival->mad,
			 min(arrival->length, size - header_size)))
		return -EFAULT;
	return size < arrival->header.length ? -ENOSPC : (ssize_t)arrival->header.length;
}

ssize_t umad_read(struct file *filp, char __user *buffer, size_t size, loff_t *position)
{
	struct umad_file *file = filp->private_data;
	struct arrival *arrival;
	ssize_t result;

	while (!(arrival = take_arrival(file))) {
		if (!READ_ONCE(file->port->device))
			return -EIO;
		if (filp->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_event_interruptible(file->wait, READ_ONCE(file->waiting) ||
					     !READ_ONCE(file->port->device)))
			return -ERESTARTSYS;
	}

	result = copy_arrival(arrival, buffer, size);
	if (result >= 0) {
		kvfree(arrival);
		return result;
	}
	guard(spinlock)(&file->lock);
	list_add(&arrival->link, &file->arrivals);
	WRITE_ONCE(file->waiting, file->waiting + 1);
	return result;
}

static int send_smp(struct umad_agent *agent, const struct ib_user_mad_hdr *header,
		    const struct ib_mad *mad)
{
	struct umad_port *port = agent->file->port;
	struct ib_wc wc = { .slid = be16_to_cpu(header->lid) };
	size_t size = sizeof(*mad);
	struct ib_mad answer;
	u16 pkey_index = 0;

	if (!port->device->ops.process_mad)
		return -EOPNOTSUPP;
	if (port->device->ops.process_mad(port->device, 0, port->number, &wc, NULL, mad, &answer,
					  &size, &pkey_index) & IB_MAD_RESULT_REPLY)
		arrive(agent, &(struct ib_user_mad_hdr){ .lid = header->lid }, &answer, size);
	else if (header->timeout_ms)
		time_out(agent, mad);
	return 0;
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
	return rdma_create_ah(mad->qp->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
}

static int send_gmp(struct umad_agent *agent, const struct ib_user_mad_hdr *header,
		    struct ib_mad *mad)
{
	struct umad_file *file = agent->file;
	struct ib_mad_send_buf *send;
	int err;

	if (atomic_read(&file->sends) >= MAX_BACKLOG)
		return -EAGAIN;
	/* The upper half of a request's ID brings the response back to this agent. */
	if (!ib_response_mad(&mad->mad_hdr))
		put_unaligned_be32(agent->mad->hi_tid, &mad->mad_hdr.tid);

	send = ib_create_send_mad(agent->mad, be32_to_cpu(header->qpn), header->pkey_index, false,
				  IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_KERNEL,
				  IB_MGMT_BASE_VERSION);
	if (IS_ERR(send))
		return PTR_ERR(send);
	memcpy(send->mad, mad, sizeof(*mad));
	send->timeout_ms = min_t(u32, header->timeout_ms, INT_MAX);
	send->retries = min_t(u32, header->retries, INT_MAX);
	send->ah = address(agent->mad, header);

	atomic_inc(&file->sends);
	err = PTR_ERR_OR_ZERO(send->ah) ?: ib_post_send_mad(send, NULL);
	if (err) {
		atomic_dec(&file->sends);
		free_send(send);
	}
	return err;
}

ssize_t umad_write(struct file *filp, const char __user *buffer, size_t size, loff_t *position)
{
	struct umad_file *file = filp->private_data;
	struct ib_user_mad_hdr header = {};
	struct umad_agent *agent;
	struct ib_mad mad = {};
	size_t header_size;
	int err;

	guard(mutex)(&file->port->lock);
	header_size = min(file->header_size, sizeof(header));
	if (!file->port->device)
		return -EIO;
	if (!header_size || size < header_size + IB_MGMT_MAD_HDR)
		return -EINVAL;
	if (size - header_size > sizeof(mad))
		return ib_refuse(file->port->device, -EOPNOTSUPP, "umad_send",
				 "%zu bytes exceed one MAD, and RMPP is only received",
				 size - header_size);
	if (copy_from_user(&header, buffer, header_size) ||
	    copy_from_user(&mad, buffer + header_size, size - header_size))
		return -EFAULT;

	if (header.id >= UMAD_AGENTS)
		return -EINVAL;
	agent = &file->agents[array_index_nospec(header.id, UMAD_AGENTS)];
	if (!agent->file)
		return -EINVAL;
	err = agent->mad ? send_gmp(agent, &header, &mad) : send_smp(agent, &header, &mad);
	return err ?: size;
}
