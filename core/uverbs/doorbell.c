// SPDX-License-Identifier: GPL-2.0
/* For providers that have no doorbell but an empty POST_SEND: the work is in the shared ring. */
#include "uverbs.h"

static bool is_doorbell(const struct ib_device *device, const struct ib_uverbs_post_send *request)
{
	return !request->wr_count && !request->sge_count &&
	       device->uverbs_cmd_mask & BIT_ULL(IB_USER_VERBS_CMD_POST_SEND);
}

int ib_uverbs_post_send(struct ib_call *call)
{
	const struct ib_uverbs_post_send *request = call->in;
	struct ib_qp *qp = ib_call_get(call, &ib_qp_kind, request->qp_handle);

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	if (!is_doorbell(call->device, request))
		return ib_call_refuse(call, -EOPNOTSUPP, "work is posted to the QP's own ring");
	return ib_post_send(qp, NULL, NULL);
}

/*
 * Every message takes this shortcut, which needs neither a call's buffers nor its witness, whose
 * lock the whole device shares. Returns false for anything but a flawless doorbell, and the
 * dispatcher then has its say.
 */
bool ib_doorbell_write(struct ib_uverbs_file *file, const char __user *buffer, size_t size)
{
	struct ib_uverbs_post_send_resp __user *reply;
	struct ib_handle *handle;
	struct ib_device *device;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_post_send request;
	} in;
	int err;

	if (size != sizeof(in) || copy_from_user(&in, buffer, sizeof(in)) ||
	    in.header.command != IB_USER_VERBS_CMD_POST_SEND || in.header.in_words * 4 != size ||
	    in.header.out_words * 4 != sizeof(*reply))
		return false;
	reply = u64_to_user_ptr(in.request.response);

	guard(srcu)(&file->node->srcu);
	device = srcu_dereference(file->node->device, &file->node->srcu);
	if (!device || !is_doorbell(device, &in.request) || put_user(0, &reply->bad_wr))
		return false;
	handle = ib_handle_take(file, &ib_qp_kind, in.request.qp_handle, false);
	if (IS_ERR(handle))
		return false;
	err = ib_post_send(handle->uobject.object, NULL, NULL);
	ib_handle_put(handle);
	return !err;
}
