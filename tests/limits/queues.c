// SPDX-License-Identifier: GPL-2.0
/* Creating queues. With extended=1, each goes through the extended verb. */
#include <inttypes.h>
#include <stdio.h>

#include "limits.h"

static struct ibv_qp_init_attr_ex qp_attributes(struct card *card)
{
	struct ibv_cq *cq = must(ibv_create_cq(card->context, 1, NULL, NULL, 0), "a CQ");

	return (struct ibv_qp_init_attr_ex){
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = card->pd,
	};
}

struct ibv_qp *small_qp(struct card *card)
{
	struct ibv_qp_init_attr_ex attr = qp_attributes(card);

	return must(ibv_create_qp_ex(card->context, &attr), "a QP");
}

int ask_qps(struct card *card)
{
	struct ibv_qp_init_attr_ex attr = qp_attributes(card);
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	uint64_t made;

	if (!strcmp(text_setting("type", "RC"), "UD"))
		attr.qp_type = IBV_QPT_UD;
	if (setting("srq", 0))
		attr.srq = must(ibv_create_srq(card->pd, &srq), "an SRQ");
	if (setting("extended", 0)) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_SEND;
	}
	for (made = 0; made < setting("count", 1); made++) {
		attr.cap = (struct ibv_qp_cap){
			.max_send_wr = setting("sends", 1),
			.max_recv_wr = setting("receives", 1),
			.max_send_sge = setting("send_sge", 1),
			.max_recv_sge = setting("recv_sge", 1),
			.max_inline_data = setting("inline", 0),
		};
		errno = 0;
		if (!ibv_create_qp_ex(card->context, &attr)) {
			int error = errno;

			printf("created %" PRIu64 "\n", made);
			return say_refusal(error);
		}
	}
	printf("created %" PRIu64 "\n", made);
	return 0;
}

int ask_cq(struct card *card)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = setting("cqe", 1) };
	struct ibv_cq *cq;
	int error = 0;

	errno = 0;
	if (setting("extended", 0))
		cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(card->context, &attr));
	else
		cq = ibv_create_cq(card->context, attr.cqe, NULL, NULL, 0);
	if (!cq)
		return say_refusal(errno);
	if (setting("resize", 0))
		error = ibv_resize_cq(cq, setting("resize", 0));
	return error ? say_refusal(error) : 0;
}

int ask_srq(struct card *card)
{
	struct ibv_srq_init_attr attr = { .attr = { setting("receives", 1), setting("sge", 1) } };

	errno = 0;
	return ibv_create_srq(card->pd, &attr) ? 0 : say_refusal(errno);
}
