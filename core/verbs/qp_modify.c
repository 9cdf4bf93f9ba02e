// SPDX-License-Identifier: GPL-2.0
/* A modify passes the state table in <softhca/qp_rules.h> and the ranges, or changes nothing. */
#include <linux/module.h>
#include <linux/seq_buf.h>
#include <softhca/qp_rules.h>

#include "core.h"

#define CALL "modify_qp"

bool ib_xrc_tgt_strict;
module_param_named(xrc_tgt_strict, ib_xrc_tgt_strict, bool, 0644);
MODULE_PARM_DESC(xrc_tgt_strict,
		 "An XRC target needs a timeout and a send PSN to reach RTS, as on stock Linux (default: N)");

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
			pr_notice_once("ib_core: an XRC target went to RTS without IB_QP_TIMEOUT or IB_QP_SQ_PSN; stock Linux would refuse, as ib_core.xrc_tgt_strict=1 does\n");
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

/*
 * The driver checks again under its lock. Doing so here first keeps a forbidden attribute
 * from being reported for its value.
 */
static int check_transition(struct ib_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr now;
	int err = ib_query_qp(qp, &now, IB_QP_STATE, &init);

	return err ?: ib_check_qp_transition(qp, now.qp_state,
					     mask & IB_QP_STATE ? attr->qp_state : now.qp_state,
					     mask);
}

#define RANGE(bit, field, min, max) \
	(mask & IB_QP_##bit ? ib_check_range(device, CALL, #field, (*attr).field, min, max) : 0)
#define CAP(bit, field, limit) \
	(mask & IB_QP_##bit ? ib_check_cap(device, CALL, attr, field, limit) : 0)

static int check_ranges(struct ib_qp *qp, const struct ib_qp_attr *attr, int mask, u32 number)
{
	struct ib_device *device = qp->device;
	int err = RANGE(PORT, port_num, 1, device->phys_port_cnt);
	const struct ib_port *port;

	if (err)
		return err;
	port = ib_port_of(device, number);
	if (qp->qp_type == IB_QPT_XRC_TGT)
		mask &= ~IB_QP_TIMEOUT;
	if ((mask & IB_QP_ACCESS_FLAGS) && (attr->qp_access_flags & ~IB_ACCESS_SUPPORTED))
		return ib_refuse(device, -EINVAL, CALL, "qp_access_flags %#x has unknown bits",
				 attr->qp_access_flags);
	return RANGE(STATE, qp_state, IB_QPS_RESET, IB_QPS_ERR) ?:
	       RANGE(CUR_STATE, cur_qp_state, IB_QPS_RESET, IB_QPS_ERR) ?:
	       RANGE(PKEY_INDEX, pkey_index, 0, max(ib_port_fixed(port)->pkey_tbl_len - 1, 0)) ?:
	       RANGE(PATH_MTU, path_mtu, IB_MTU_256, READ_ONCE(port->max_mtu)) ?:
	       RANGE(DEST_QPN, dest_qp_num, 0, IB_QPN_MASK) ?:
	       RANGE(TIMEOUT, timeout, 0, 31) ?:
	       RANGE(RETRY_CNT, retry_cnt, 0, 7) ?:
	       RANGE(RNR_RETRY, rnr_retry, 0, 7) ?:
	       RANGE(MIN_RNR_TIMER, min_rnr_timer, 0, 31) ?:
	       RANGE(PATH_MIG_STATE, path_mig_state, IB_MIG_MIGRATED, IB_MIG_ARMED) ?:
	       RANGE(ALT_PATH, alt_port_num, 1, device->phys_port_cnt) ?:
	       RANGE(ALT_PATH, alt_timeout, 0, 31) ?:
	       CAP(MAX_QP_RD_ATOMIC, max_rd_atomic, max_qp_init_rd_atom) ?:
	       CAP(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, max_qp_rd_atom);
}

static int resolve_path(struct ib_qp *qp, struct rdma_ah_attr *path, u32 port)
{
	if (path->port_num != port)
		return ib_refuse(qp->device, -EINVAL, CALL,
				 "ah_attr.port_num is %u, but the QP is on port %u", path->port_num,
				 port);
	return ib_ah_attr_resolve(qp->device, CALL, path);
}

int ib_modify_qp_with_udata(struct ib_qp *qp, struct ib_qp_attr *given, int mask,
			    struct ib_udata *udata)
{
	/* An iWARP QP follows its TCP connection, and neither this table nor a path. */
	bool iwarp = rdma_protocol_iwarp(qp->device, 1);
	bool has_path = !iwarp && (mask & IB_QP_AV);
	u32 port = mask & IB_QP_PORT ? given->port_num : READ_ONCE(qp->port) ?: 1;
	struct ib_qp_attr attr = *given;
	int err = iwarp ? 0 : check_transition(qp, &attr, mask);

	err = err ?: check_ranges(qp, &attr, mask, port);
	if (!err && has_path)
		err = resolve_path(qp, &attr.ah_attr, port);
	if (err)
		return err;

	/* Programs pass a random 32-bit number, which Linux has always cut to size. */
	attr.rq_psn &= GENMASK(23, 0);
	attr.sq_psn &= GENMASK(23, 0);
	err = qp->device->ops.modify_qp(qp, &attr, mask, udata);
	if (!err && (mask & IB_QP_PORT))
		WRITE_ONCE(qp->port, port);
	if (!err && has_path)
		attr.ah_attr.grh.sgid_attr = xchg(&qp->av_sgid_attr, attr.ah_attr.grh.sgid_attr);
	if (has_path)
		rdma_destroy_ah_attr(&attr.ah_attr);
	return err;
}

int ib_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask)
{
	return ib_modify_qp_with_udata(qp, attr, mask, NULL);
}
EXPORT_SYMBOL_GPL(ib_modify_qp);
