// SPDX-License-Identifier: GPL-2.0
/*
 * The core checks a modify's ports and paths, and cuts its numbers to their fields. The driver
 * then checks the card's limits, and the state table of <softhca/qp_rules.h> under its own lock.
 * A refused modify changes nothing.
 */
#include <linux/module.h>
#include <linux/seq_buf.h>
#include <softhca/qp_rules.h>

#include "core.h"

#define CALL "modify_qp"

bool ib_xrc_tgt_strict;
module_param_named(xrc_tgt_strict, ib_xrc_tgt_strict, bool, 0644);
MODULE_PARM_DESC(xrc_tgt_strict,
		 "An XRC target needs a timeout and a send PSN to reach RTS, as on stock Linux (default: N)");

bool ib_privileged_qkey;	/* "rdma system set privileged-qkey on" lets anybody use one */

static bool passes(struct softhca_qp_verdict verdict)
{
	return verdict.possible && !verdict.missing && !verdict.forbidden;
}

bool ib_modify_qp_is_ok(enum ib_qp_state from, enum ib_qp_state to, enum ib_qp_type type,
			enum ib_qp_attr_mask mask)
{
	return passes(softhca_qp_judge(type, from, to, mask, READ_ONCE(ib_xrc_tgt_strict)));
}
EXPORT_SYMBOL_GPL(ib_modify_qp_is_ok);

static void list_attrs(struct seq_buf *text, const char *label, unsigned long mask)
{
	unsigned int bit;

	if (!mask)
		return;
	seq_buf_printf(text, "%s%s", text->len ? "; " : "", label);
	for_each_set_bit(bit, &mask, 32) {
		const char *name = softhca_qp_attr_name(bit);

		if (name)
			seq_buf_printf(text, " IB_QP_%s", name);
		else
			seq_buf_printf(text, " bit %u", bit);
	}
}

int ib_check_qp_transition(struct ib_qp *qp, enum ib_qp_state from, enum ib_qp_state to, int mask)
{
	struct softhca_qp_verdict verdict = softhca_qp_judge(qp->qp_type, from, to, mask,
							     READ_ONCE(ib_xrc_tgt_strict));
	char buffer[sizeof_field(struct softhca_refusal, reason)];
	struct seq_buf text;

	if (passes(verdict)) {
		if (qp->qp_type == IB_QPT_XRC_TGT &&
		    !passes(softhca_qp_judge(qp->qp_type, from, to, mask, true)))
			ib_report(IB_INCIDENT(qp->device, "xrc-target", current, qp->qp_num),
				  "QP %#x: an XRC target went to RTS without IB_QP_TIMEOUT or IB_QP_SQ_PSN; stock Linux would refuse, as ib_core.xrc_tgt_strict=1 does",
				  qp->qp_num);
		return 0;
	}
	seq_buf_init(&text, buffer, sizeof(buffer));
	if (!verdict.possible)
		seq_buf_puts(&text, "no such transition");
	list_attrs(&text, "missing", verdict.missing);
	list_attrs(&text, "forbidden", verdict.forbidden);
	return ib_refuse(qp->device, -EINVAL, CALL, "%s QP %#x, %s to %s: %s",
			 softhca_qp_type_name(qp->qp_type), qp->qp_num, softhca_qp_state_name(from),
			 softhca_qp_state_name(to), seq_buf_str(&text));
}
EXPORT_SYMBOL_GPL(ib_check_qp_transition);

/* An iWARP QP follows its TCP connection, and neither the state table nor a path. */
static bool is_iwarp(const struct ib_qp *qp)
{
	return rdma_protocol_iwarp(qp->device, 1);
}

/* Returns whether the state table refuses the call too, and has said why. */
static bool explain_transition(struct ib_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr now;

	if (is_iwarp(qp) || qp->qp_type == IB_QPT_DRIVER ||
	    ib_query_qp(qp, &now, IB_QP_STATE, &init))
		return false;
	return ib_check_qp_transition(qp, now.qp_state,
				      mask & IB_QP_STATE ? attr->qp_state : now.qp_state, mask);
}

/* An attribute that is forbidden is explained as that, and not for its value. */
#define refuse_value(...) \
	(explain_transition(qp, attr, mask) ? -EINVAL : \
					      ib_refuse(qp->device, -EINVAL, CALL, __VA_ARGS__))

int ib_qp_check_ports_and_states(struct ib_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	bool to_rtr = (mask & IB_QP_STATE) && attr->qp_state == IB_QPS_RTR;
	u32 port = (mask & IB_QP_PORT) && !to_rtr ? attr->port_num : READ_ONCE(qp->port);
	struct ib_device *device = qp->device;

	if ((mask & IB_QP_PORT) && !rdma_is_port_valid(device, attr->port_num))
		return refuse_value("port_num %u is out of range (1 to %u)", attr->port_num,
				    device->phys_port_cnt);
	if ((mask & IB_QP_AV) && (!port || attr->ah_attr.port_num != port))
		return refuse_value("ah_attr.port_num is %u, but the QP is on port %u",
				    attr->ah_attr.port_num, port);
	if ((mask & IB_QP_ALT_PATH) && (!rdma_is_port_valid(device, attr->alt_port_num) ||
					attr->alt_ah_attr.port_num != attr->alt_port_num))
		return refuse_value("alt_port_num %u and alt_ah_attr.port_num %u name no one port",
				    attr->alt_port_num, attr->alt_ah_attr.port_num);
	if ((mask & IB_QP_STATE) && attr->qp_state > IB_QPS_ERR)
		return ib_check_range(device, CALL, "qp_state", attr->qp_state, 0, IB_QPS_ERR);
	if (mask & IB_QP_CUR_STATE)
		return ib_check_range(device, CALL, "cur_qp_state", attr->cur_qp_state, 0,
				      IB_QPS_ERR);
	return 0;
}

static void cut_to_fields(struct ib_qp *qp, struct ib_qp_attr *attr, int mask)
{
	struct ib_device *device = qp->device;

	/* Programs pass a random 32-bit number here, which is not worth a line in the log. */
	attr->rq_psn &= GENMASK(23, 0);
	attr->sq_psn &= GENMASK(23, 0);
	if (mask & IB_QP_DEST_QPN)
		attr->dest_qp_num = ib_cut_to_field(device, CALL, "dest_qp_num", attr->dest_qp_num,
						    24);
	if (mask & IB_QP_TIMEOUT)
		attr->timeout = ib_cut_to_field(device, CALL, "timeout", attr->timeout, 5);
	if (mask & IB_QP_ALT_PATH)
		attr->alt_timeout = ib_cut_to_field(device, CALL, "alt_timeout", attr->alt_timeout,
						    5);
	if (mask & IB_QP_RETRY_CNT)
		attr->retry_cnt = ib_cut_to_field(device, CALL, "retry_cnt", attr->retry_cnt, 3);
	if (mask & IB_QP_RNR_RETRY)
		attr->rnr_retry = ib_cut_to_field(device, CALL, "rnr_retry", attr->rnr_retry, 3);
	if (mask & IB_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = ib_cut_to_field(device, CALL, "min_rnr_timer",
						      attr->min_rnr_timer, 5);
}

/* Leaves references to the source GIDs in @attr, also when it fails. */
static int hold_paths(struct ib_qp *qp, struct ib_qp_attr *attr, const struct ib_qp_attr *given,
		      int mask, bool by_user)
{
	bool connected = qp->qp_type == IB_QPT_RC || qp->qp_type == IB_QPT_UC ||
			 qp->qp_type == IB_QPT_XRC_INI || qp->qp_type == IB_QPT_XRC_TGT;
	struct ib_device *device = qp->device;
	int err;

	attr->ah_attr.grh.sgid_attr = NULL;
	attr->alt_ah_attr.grh.sgid_attr = NULL;
	if (mask & IB_QP_AV) {
		err = ib_ah_attr_hold(device, CALL, &attr->ah_attr, &given->ah_attr);
		if (err)
			return err;
		if (by_user && connected) {
			err = ib_resolve_dmac(&attr->ah_attr, CALL);
			if (err)
				return err;
		}
	}
	if (!(mask & IB_QP_ALT_PATH))
		return 0;
	err = ib_ah_attr_hold(device, CALL, &attr->alt_ah_attr, &given->alt_ah_attr);
	if (err)
		return err;
	if (!rdma_protocol_ib(device, attr->alt_ah_attr.port_num))
		return ib_refuse(device, -EINVAL, CALL, "only InfiniBand has alternate paths");
	return 0;
}

/* Gives the QP the path's reference, and the path the QP's previous one. */
static void swap_sgid(const struct ib_gid_attr **held, struct rdma_ah_attr *path)
{
	path->grh.sgid_attr = xchg(held, path->grh.sgid_attr);
}

int ib_modify_qp_with_udata(struct ib_qp *qp, struct ib_qp_attr *given, int mask,
			    struct ib_udata *udata)
{
	int paths = is_iwarp(qp) ? 0 : mask & (IB_QP_AV | IB_QP_ALT_PATH);
	struct ib_qp_attr attr = *given;
	int err;

	err = hold_paths(qp, &attr, given, paths, udata);
	if (err)
		goto put_paths;
	cut_to_fields(qp, &attr, mask);
	err = qp->device->ops.modify_qp(qp, &attr, mask, udata);
	if (err)
		goto put_paths;

	if (mask & IB_QP_PORT)
		WRITE_ONCE(qp->port, attr.port_num);
	if (paths & IB_QP_AV)
		swap_sgid(&qp->av_sgid_attr, &attr.ah_attr);
	if (paths & IB_QP_ALT_PATH)
		swap_sgid(&qp->alt_path_sgid_attr, &attr.alt_ah_attr);
put_paths:
	rdma_destroy_ah_attr(&attr.ah_attr);
	rdma_destroy_ah_attr(&attr.alt_ah_attr);
	return err;
}

int ib_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask)
{
	int err;

	/* The drivers index their ports by these. */
	err = ib_qp_check_ports_and_states(qp, attr, is_iwarp(qp) ? mask & ~IB_QP_AV : mask);
	if (err)
		return err;
	return ib_modify_qp_with_udata(qp, attr, mask, NULL);
}
EXPORT_SYMBOL_GPL(ib_modify_qp);
