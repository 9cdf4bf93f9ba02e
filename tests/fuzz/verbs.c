// SPDX-License-Identifier: GPL-2.0
/* The longer verbs sequences, for objects that all live on port 1 of one card. */
#include "fuzz.h"

#include <fcntl.h>

struct ibv_context *open_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (struct ibv_device **device = list; list && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			return ibv_open_device(*device);
	errno = ENODEV;
	return NULL;
}

struct ibv_ah_attr address_of_self(struct ibv_context *context)
{
	struct ibv_ah_attr address = { .port_num = 1, .grh.hop_limit = 1 };
	struct ibv_port_attr port = {};

	ibv_query_port(context, 1, &port);
	ibv_query_gid(context, 1, 0, &address.grh.dgid);
	address.dlid = port.lid;
	address.is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	return address;
}

struct ibv_qp_attr usual_attributes(struct ibv_context *context)
{
	return (struct ibv_qp_attr) {
		.port_num = 1,
		.qkey = 1,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
				   IBV_ACCESS_REMOTE_ATOMIC,
		.path_mtu = IBV_MTU_1024,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 8,
		.timeout = 8,
		.retry_cnt = 2,
		.rnr_retry = 7,
		.ah_attr = address_of_self(context),
	};
}

int connect_qp(struct ibv_qp *qp, uint32_t peer, struct ibv_qp_attr *attr)
{
	enum {
		PORT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
		RIGHTS = PORT | IBV_QP_ACCESS_FLAGS,
		PATH = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
		RESPONDER = PATH | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		REQUESTER = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_MAX_QP_RD_ATOMIC,
	};
	static const int masks[][IBV_QPS_RTS + 1] = {
		[IBV_QPT_RC] = { 0, RIGHTS, RESPONDER, REQUESTER },
		[IBV_QPT_UC] = { 0, RIGHTS, PATH, IBV_QP_SQ_PSN },
		[IBV_QPT_UD] = { 0, PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
		[IBV_QPT_XRC_SEND] = { 0, RIGHTS, PATH, REQUESTER },
		[IBV_QPT_XRC_RECV] = { 0, RIGHTS, RESPONDER, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT },
	};
	int error = 0;

	attr->dest_qp_num = peer;
	for (int state = IBV_QPS_RESET; state <= IBV_QPS_RTS && !error; state++) {
		attr->qp_state = state;
		error = ibv_modify_qp(qp, attr, IBV_QP_STATE | masks[qp->qp_type][state]);
	}
	return error;
}

struct ibv_xrcd *open_xrcd(struct ibv_context *context, int file)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = file,
		.oflags = O_CREAT,
	};

	return ibv_open_xrcd(context, &attr);
}

struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_xrcd *xrcd, struct ibv_cq *cq,
			   uint32_t depth, uint32_t sges)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = depth, .max_sge = sges },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = xrcd,
		.cq = cq,
	};

	if (xrcd)
		return ibv_create_srq_ex(pd->context, &attr);
	return ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = attr.attr });
}
