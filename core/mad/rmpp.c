// SPDX-License-Identifier: GPL-2.0
/*
 * RMPP, the receiver's side. Segments are taken in order, and acknowledged at the end of each
 * window; after a gap the sender's timeout brings the rest again.
 *
 * A reception has no timer. It stays until its agent goes or needs the room, and so can repeat
 * a last acknowledgment that was lost.
 */
#include <softhca/charge.h>

#include "send.h"

#define WINDOW		32
#define MAX_RECEPTIONS	64

struct reception {
	struct list_head link;
	struct ib_mad_hdr hdr;
	u32 slid;
	u32 src_qp;
	u32 segments;		/* that have come */
	u32 window;		/* the last that the sender may send */
	bool ended;
	u8 *whole;		/* the first segment's header, and then the data */
	size_t length, room;
};

int ib_is_mad_class_rmpp(u8 class)
{
	return ib_get_mad_data_offset(class) != IB_MGMT_MAD_HDR;
}
EXPORT_SYMBOL(ib_is_mad_class_rmpp);

int ib_get_mad_data_offset(u8 class)
{
	switch (class) {
	case IB_MGMT_CLASS_SUBN_ADM:
		return IB_MGMT_SA_HDR;
	case IB_MGMT_CLASS_DEVICE_MGMT:
	case IB_MGMT_CLASS_DEVICE_ADM:
	case IB_MGMT_CLASS_BIS:
		return IB_MGMT_DEVICE_HDR;
	default:
		return mad_class_has_oui(class) ? IB_MGMT_VENDOR_HDR : IB_MGMT_MAD_HDR;
	}
}
EXPORT_SYMBOL(ib_get_mad_data_offset);

int ib_mad_kernel_rmpp_agent(const struct ib_mad_agent *agent)
{
	return agent->rmpp_version && !(agent->flags & IB_MAD_USER_RMPP);
}
EXPORT_SYMBOL(ib_mad_kernel_rmpp_agent);

static const struct ib_rmpp_hdr *rmpp_of(const struct ib_mad *mad)
{
	return &((const struct ib_rmpp_mad *)mad)->rmpp_hdr;
}

/* Data, or an acknowledgment or the like. */
bool mad_is_segment(const struct ib_mad *mad)
{
	return ib_is_mad_class_rmpp(mad->mad_hdr.mgmt_class) &&
	       rmpp_of(mad)->rmpp_rtime_flags & IB_MGMT_RMPP_FLAG_ACTIVE;
}

static void answer(struct mad_agent *agent, const struct mad_arrival *in, struct ib_rmpp_hdr rmpp)
{
	struct ib_rmpp_mad reply = {};

	memcpy(&reply, in->mad, ib_get_mad_data_offset(in->mad->mad_hdr.mgmt_class));
	reply.mad_hdr.method ^= IB_MGMT_METHOD_RESP;
	reply.rmpp_hdr = rmpp;
	reply.rmpp_hdr.rmpp_version = IB_MGMT_RMPP_VERSION;
	reply.rmpp_hdr.rmpp_rtime_flags = IB_MGMT_RMPP_NO_RESPTIME << 3 | IB_MGMT_RMPP_FLAG_ACTIVE;
	mad_reply(agent->port, in, (struct ib_mad *)&reply);
}

static void acknowledge(struct mad_agent *agent, const struct mad_arrival *in,
			const struct reception *reception)
{
	answer(agent, in, (struct ib_rmpp_hdr){
		.rmpp_type = IB_MGMT_RMPP_TYPE_ACK,
		.seg_num = cpu_to_be32(reception->segments),
		.paylen_newwin = cpu_to_be32(reception->window),
	});
}

static void drop(struct mad_agent *agent, struct reception *reception)
{
	lockdep_assert_held(&agent->port->handler_lock);
	list_del(&reception->link);
	agent->reception_count--;
	kvfree(reception->whole);
	kfree(reception);
}

void mad_rmpp_forget(struct mad_agent *agent)
{
	while (agent->reception_count)
		drop(agent, list_first_entry(&agent->receptions, struct reception, link));
}

static struct reception *find(struct mad_agent *agent, const struct mad_arrival *in)
{
	const struct ib_mad_hdr *hdr = &in->mad->mad_hdr;
	struct reception *each;

	lockdep_assert_held(&agent->port->handler_lock);
	list_for_each_entry_reverse(each, &agent->receptions, link)
		if (each->hdr.tid == hdr->tid && each->hdr.mgmt_class == hdr->mgmt_class &&
		    each->hdr.method == hdr->method && each->slid == in->wc->slid &&
		    each->src_qp == in->wc->src_qp)
			return each;
	return NULL;
}

static struct reception *begin(struct mad_agent *agent, const struct mad_arrival *in)
{
	struct reception *reception = kzalloc(sizeof(*reception), GFP_KERNEL);

	if (!reception)
		return NULL;
	if (agent->reception_count == MAX_RECEPTIONS)
		drop(agent, list_first_entry(&agent->receptions, struct reception, link));
	reception->hdr = in->mad->mad_hdr;
	reception->slid = in->wc->slid;
	reception->src_qp = in->wc->src_qp;
	reception->window = 1;
	list_add_tail(&reception->link, &agent->receptions);
	agent->reception_count++;
	return reception;
}

static bool append(struct mad_agent *agent, struct reception *reception, const void *bytes,
		   size_t length)
{
	size_t needed = reception->length + length;
	void *larger;

	if (needed > MAD_MAX_TRANSFER)
		return false;
	if (needed > reception->room) {
		CLASS(charge, previous)(agent->memcg);

		/* The port's worker serves everyone, so it does not wait for a full cgroup. */
		larger = kvrealloc(reception->whole, roundup_pow_of_two(needed),
				   GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
		if (!larger)
			return false;
		reception->whole = larger;
		reception->room = roundup_pow_of_two(needed);
	}
	memcpy(reception->whole + reception->length, bytes, length);
	reception->length = needed;
	return true;
}

/* Takes the segment that is next in order. Returns an RMPP status. */
static u8 add_segment(struct mad_agent *agent, const struct mad_arrival *in,
		      struct reception *reception)
{
	u32 header = ib_get_mad_data_offset(reception->hdr.mgmt_class);
	u32 start = reception->segments ? header : 0, end = IB_MGMT_MAD_SIZE;
	const struct ib_rmpp_hdr *rmpp = rmpp_of(in->mad);
	u32 payload = be32_to_cpu(rmpp->paylen_newwin);

	reception->ended = rmpp->rmpp_rtime_flags & IB_MGMT_RMPP_FLAG_LAST;
	if (reception->ended && payload <= IB_MGMT_RMPP_DATA)
		end = max(IB_MGMT_RMPP_HDR + payload, header);
	if (!append(agent, reception, (const u8 *)in->mad + start, end - start))
		return IB_MGMT_RMPP_STATUS_RESX;
	list_move_tail(&reception->link, &agent->receptions);

	if (++reception->segments == reception->window) {
		reception->window += WINDOW;
		acknowledge(agent, in, reception);
	} else if (reception->ended) {
		acknowledge(agent, in, reception);
	}
	if (reception->ended) {
		mad_deliver(agent, in, reception->whole, reception->length);
		kvfree(no_free_ptr(reception->whole));
	}
	return 0;
}

/* Returns an RMPP status. */
static u8 take_data(struct mad_agent *agent, const struct mad_arrival *in)
{
	const struct ib_rmpp_hdr *rmpp = rmpp_of(in->mad);
	const struct ib_mad_hdr *hdr = &in->mad->mad_hdr;
	struct reception *reception = find(agent, in);
	bool is_response = ib_response_mad(hdr), awaited;
	u32 number = be32_to_cpu(rmpp->seg_num);

	if (rmpp->rmpp_status)
		return IB_MGMT_RMPP_STATUS_BAD_STATUS;
	if (rmpp->rmpp_rtime_flags & IB_MGMT_RMPP_FLAG_FIRST ? number != 1 : number == 1)
		return IB_MGMT_RMPP_STATUS_BAD_SEG;

	awaited = is_response && mad_prolong_request(agent, hdr);
	/* A program may use a transaction ID again once it has had its answer. */
	if (reception && reception->ended && awaited && number == 1) {
		drop(agent, reception);
		reception = NULL;
	}
	if (!reception && number == 1 && (awaited || !is_response))
		reception = begin(agent, in);
	if (!reception)
		return 0;
	if (number <= reception->segments)
		acknowledge(agent, in, reception);
	else if (number == reception->segments + 1 && !reception->ended)
		return add_segment(agent, in, reception);
	return 0;
}

void mad_rmpp_receive(struct mad_agent *agent, const struct mad_arrival *in)
{
	const struct ib_rmpp_hdr *rmpp = rmpp_of(in->mad);
	bool ends = rmpp->rmpp_type == IB_MGMT_RMPP_TYPE_STOP ||
		    rmpp->rmpp_type == IB_MGMT_RMPP_TYPE_ABORT;
	struct reception *reception;
	u8 status;

	if (rmpp->rmpp_version != IB_MGMT_RMPP_VERSION)
		status = IB_MGMT_RMPP_STATUS_UNV;
	else if (rmpp->rmpp_type == IB_MGMT_RMPP_TYPE_DATA)
		status = take_data(agent, in);
	else if (rmpp->rmpp_type == IB_MGMT_RMPP_TYPE_ACK || ends)
		status = mad_transfer_answered(agent, (const struct ib_rmpp_mad *)in->mad);
	else
		status = IB_MGMT_RMPP_STATUS_BADT;
	if (!status && !ends)
		return;

	reception = find(agent, in);
	if (reception)
		drop(agent, reception);
	if (status)
		answer(agent, in, (struct ib_rmpp_hdr){
			.rmpp_type = status == IB_MGMT_RMPP_STATUS_RESX ? IB_MGMT_RMPP_TYPE_STOP :
									  IB_MGMT_RMPP_TYPE_ABORT,
			.rmpp_status = status,
		});
}
