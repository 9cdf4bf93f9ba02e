// SPDX-License-Identifier: GPL-2.0
/* Datagrams for QP1 that the fabric answers by itself, as a switch or a card's firmware does. */
#include <softhca/capture.h>

#include "subnet.h"

/* Sends @mad back as the response to @request. Under RCU. */
void subnet_respond(const struct subnet_request *request, void *mad, __be16 status)
{
	struct softhca_request send = { .opcode = IB_WR_SEND, .qkey = IB_QP1_QKEY };
	struct softhca_cursor payload = softhca_cursor_flat(mad, IB_MGMT_MAD_SIZE);
	struct softhca_port *card = subnet_card(request->from);
	struct softhca_av av = { .dlid = request->slid };
	struct softhca_fragment fragment = {
		.request = &send,
		.payload = &payload,
		.length = IB_MGMT_MAD_SIZE,
		.first = true,
		.last = true,
		.type = IB_QPT_GSI,
		.mtu = IB_MGMT_MAD_SIZE,
		.src_qpn = SOFTHCA_GSI_QPN,
		.dest_qpn = request->qpn,
		.pkey = request->pkey | SOFTHCA_PKEY_FULL_MEMBER,
		.av = &av,
		.slid = request->dlid,
		.dlid_path_bits = request->slid & subnet_path_mask(request->from),
	};
	struct ib_mad_hdr *header = mad;
	u8 method = request->mad.mad_hdr.method;

	if (!card)
		return;
	header->method =
		IB_MGMT_METHOD_RESP | (method == IB_MGMT_METHOD_SET ? IB_MGMT_METHOD_GET : method);
	header->status = status;
	softhca_capture_datagram(card, &fragment);
	softhca_path_deliver(card, &fragment);
}

static noinline_for_stack bool take_request(struct subnet_port *from,
					    const struct softhca_fragment *fragment)
{
	struct subnet_request request = {
		.from = from,
		.slid = fragment->slid,
		.dlid = fragment->dlid,
		.qpn = fragment->src_qpn,
		.pkey = fragment->pkey,
	};
	struct softhca_cursor sink = softhca_cursor_flat(&request.mad, sizeof(request.mad));
	const struct ib_mad_hdr *header = &request.mad.mad_hdr;
	struct softhca_cursor source = *fragment->payload;

	if (!softhca_copy(&sink, &source, sizeof(request.mad), false) ||
	    header->base_version != IB_MGMT_BASE_VERSION || header->method & IB_MGMT_METHOD_RESP)
		return false;

	/* Every active port reaches the built-in administrator, wherever the cables lead. */
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_ADM && subnet_has_manager &&
	    request.dlid == SM_LID) {
		subnet_admin(&request);
		return true;
	}
	if (header->mgmt_class != IB_MGMT_CLASS_PERF_MGMT)
		return false;
	request.to = subnet_reach(from, request.dlid, request.pkey);
	if (request.to && subnet_reach(request.to, request.slid, request.pkey))
		subnet_performance(&request);
	return request.to;
}

/* Returns whether the datagram was the fabric's. */
bool subnet_takes(struct subnet_port *from, const struct softhca_fragment *fragment)
{
	bool taken;

	if (fragment->dest_qpn != SOFTHCA_GSI_QPN || fragment->request->qkey != IB_QP1_QKEY ||
	    fragment->length != IB_MGMT_MAD_SIZE)
		return false;
	local_bh_disable();
	taken = take_request(from, fragment);
	local_bh_enable();
	return taken;
}
