// SPDX-License-Identifier: GPL-2.0
/*
 * One of every object, made, used and destroyed. Each command is tried again after every
 * injected fault, so a failed attempt must leave nothing that spoils the next.
 */
#include "fuzz.h"

#include <fcntl.h>

#define LENGTH		5000
#define GROUP_LID	0xc001
#define PATIENCE_MS	30000

static uint8_t buffer[4 * LENGTH];

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_cq *cq, struct ibv_srq *srq,
				enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.qp_type = type, .send_cq = cq, .recv_cq = cq, .srq = srq, .cap = { 4, 4, 1, 1, 0 },
	};
	struct ibv_qp_attr attr = usual_attributes(pd->context);
	struct ibv_qp *qp = MUST(ibv_create_qp(pd, &init));

	MUST(!connect_qp(qp, qp->qp_num, &attr));
	MUST(!ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
	return qp;
}

static void send_to_self(struct ibv_qp *qp, struct ibv_mr *mr)
{
	struct ibv_sge from = { (uintptr_t)buffer, LENGTH, mr->lkey };
	struct ibv_sge to = { (uintptr_t)buffer + LENGTH, LENGTH, mr->lkey };
	struct ibv_send_wr *bad_send, send = {
		.sg_list = &from, .num_sge = 1, .opcode = IBV_WR_SEND
	};
	struct ibv_recv_wr *bad_receive, receive = { .sg_list = &to, .num_sge = 1 };
	struct ibv_wc wc;

	memset(buffer, 1 + random_below(255), LENGTH);
	MUST(!ibv_post_srq_recv(qp->srq, &receive, &bad_receive));
	MUST(!ibv_post_send(qp, &send, &bad_send));
	for (int waited = 0; ibv_poll_cq(qp->recv_cq, 1, &wc) != 1; waited++) {
		MUST(waited < PATIENCE_MS);
		usleep(1000);
	}
	MUST(wc.status == IBV_WC_SUCCESS);
	MUST(!memcmp(buffer, buffer + LENGTH, LENGTH));
}

static void cycle_datagrams(struct ibv_pd *pd, struct ibv_cq *cq)
{
	const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };
	struct ibv_ah_attr address = address_of_self(pd->context);
	struct ibv_qp *qp = create_qp(pd, cq, NULL, IBV_QPT_UD);
	struct ibv_ah *ah = MUST(ibv_create_ah(pd, &address));

	MUST(!ibv_attach_mcast(qp, &group, GROUP_LID));
	MUST(!ibv_detach_mcast(qp, &group, GROUP_LID));
	ibv_destroy_ah(ah);
	ibv_destroy_qp(qp);
}

/* ibv_destroy_qp() on an opened target crashes libmlx5 44. */
static void close_handle(const struct ibv_qp *qp)
{
	struct ib_uverbs_destroy_qp_resp reply;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_destroy_qp request;
	} command = {
		{ IB_USER_VERBS_CMD_DESTROY_QP, sizeof(command) / 4, sizeof(reply) / 4 },
		{ .response = (uintptr_t)&reply, .qp_handle = qp->handle },
	};

	MUST(write(qp->context->cmd_fd, &command, sizeof(command)) > 0 || errno == ENOENT);
}

static void cycle_xrc(struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct ibv_xrcd *xrcd = MUST(open_xrcd(pd->context, open("/dev/null", O_RDONLY)));
	struct ibv_srq *srq = MUST(create_srq(pd, xrcd, cq, 4, 1));
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd,
	};
	struct ibv_qp *target = MUST(ibv_create_qp_ex(pd->context, &init));
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = target->qp_num,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	close_handle(MUST(ibv_open_qp(pd->context, &attr)));
	ibv_destroy_qp(target);
	ibv_destroy_srq(srq);
	ibv_close_xrcd(xrcd);
}

/* It takes the ioctl, and the driver's methods that only our core has. */
static bool has_devx(struct ibv_context *context)
{
	struct ibv_device_attr_ex device;

	return !command_policy.write_only && !ibv_query_device_ex(context, NULL, &device) &&
	       device.max_dm_size;
}

/* A destroy may take effect and then fail to say so, and so its result shows nothing. */
void run_lifecycle(const char *name)
{
	struct ibv_context *context = MUST(open_device(name));
	struct ibv_comp_channel *channel = MUST(ibv_create_comp_channel(context));
	struct ibv_pd *pd = MUST(ibv_alloc_pd(context));
	struct ibv_cq *cq = MUST(ibv_create_cq(context, 8, NULL, channel, 0));
	struct ibv_mr *mr = MUST(ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE));
	struct ibv_srq *srq = MUST(create_srq(pd, NULL, NULL, 4, 1));
	struct ibv_qp *qp = create_qp(pd, cq, srq, IBV_QPT_RC);
	struct ibv_device_attr device;

	send_to_self(qp, mr);
	cycle_datagrams(pd, cq);
	MUST(!ibv_query_device(context, &device));
	if (device.device_cap_flags & IBV_DEVICE_XRC)
		cycle_xrc(pd, cq);
	if (device.device_cap_flags & IBV_DEVICE_MEM_WINDOW)
		ibv_dealloc_mw(MUST(ibv_alloc_mw(pd, IBV_MW_TYPE_1)));
	if (has_devx(context))
		cycle_devx(pd);
	ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, buffer, 2 * LENGTH, 0);
	send_to_self(qp, mr);
	ibv_resize_cq(cq, 100);

	ibv_destroy_qp(qp);
	ibv_destroy_srq(srq);
	ibv_dereg_mr(mr);
	ibv_destroy_cq(cq);
	ibv_dealloc_pd(pd);
	ibv_close_device(context);
}
