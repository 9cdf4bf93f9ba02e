// SPDX-License-Identifier: GPL-2.0
/* Finds what is wrong with a change to a QP or SRQ, or with an address. It changes nothing. */
#include <softhca/qp_rules.h>
#include <stdio.h>

#include "report.h"

bool check_range(struct report *report, const char *name, int value, int least, int most,
		 const char *limit)
{
	if (value >= least && value <= most)
		return true;
	report_finding(report, limit ?: name, "%s %d is out of range (%d to %d%s%s)", name, value,
		       least, most, limit ? ", by " : "", limit ?: "");
	return false;
}

bool check_port(struct report *report, const char *name, int number, struct ibv_port_attr *port)
{
	return check_range(report, name, number, 1, report->device.attr.phys_port_cnt,
			   "phys_port_cnt") &&
	       !ibv_query_port(report->device.context, number, port);
}

void explain_address(struct report *report, const struct ibv_ah_attr *address)
{
	struct ibv_port_attr port;
	struct ibv_gid_entry gid;

	if (!check_port(report, "ah_attr.port_num", address->port_num, &port))
		return;
	if (!address->is_global) {
		if (port.link_layer == IBV_LINK_LAYER_ETHERNET || port.flags & IBV_QPF_GRH_REQUIRED)
			report_finding(report, "is_global",
				       "port %d needs a GRH: set is_global, dgid and sgid_index",
				       address->port_num);
		return;
	}
	if (check_range(report, "sgid_index", address->grh.sgid_index, 0, port.gid_tbl_len - 1,
			"gid_tbl_len") &&
	    ibv_query_gid_ex(report->device.context, address->port_num, address->grh.sgid_index,
			     &gid, 0) == ENODATA)
		report_finding(report, "sgid_index", "port %d has no GID at sgid_index %d",
			       address->port_num, address->grh.sgid_index);
}

static void check_values(struct report *report, const struct ibv_qp_attr *attr, int mask,
			 uint8_t port_number)
{
	const struct ibv_device_attr *limits = &report->device.attr;
	struct ibv_port_attr port;

	/* Timers and retry counts are cut to their width, and so fail no call. */
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		check_range(report, "max_rd_atomic", attr->max_rd_atomic, 0,
			    limits->max_qp_init_rd_atom, "max_qp_init_rd_atom");
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		check_range(report, "max_dest_rd_atomic", attr->max_dest_rd_atomic, 0,
			    limits->max_qp_rd_atom, "max_qp_rd_atom");
	if (mask & IBV_QP_AV)
		explain_address(report, &attr->ah_attr);

	if (mask & IBV_QP_PORT)
		port_number = attr->port_num;
	else if (!port_number)
		return;
	if (!check_port(report, "port_num", port_number, &port))
		return;
	if (mask & IBV_QP_PKEY_INDEX)
		check_range(report, "pkey_index", attr->pkey_index, 0, port.pkey_tbl_len - 1,
			    "pkey_tbl_len");
	if (mask & IBV_QP_PATH_MTU)
		check_range(report, "path_mtu", attr->path_mtu, IBV_MTU_256, port.max_mtu,
			    "max_mtu");
}

/* Any other core is as strict as stock Linux. */
static bool xrc_target_is_strict(void)
{
	char value[4];

	module_parameter("ib_core", "xrc_tgt_strict", value, sizeof(value));
	return *value != 'N';
}

/* The library's idea of the state is stale after an error, and a query would refresh it. */
static void query_quietly(struct ibv_qp *qp, struct ibv_qp_attr *now)
{
	enum ibv_qp_state cached = qp->state;
	struct ibv_qp_init_attr init;

	if (ibv_query_qp(qp, now, IBV_QP_STATE | IBV_QP_PORT, &init))
		*now = (struct ibv_qp_attr){ .qp_state = cached };
	qp->state = cached;
}

void explain_modify_qp(struct report *report, struct ibv_qp *qp, const struct ibv_qp_attr *attr,
		       int mask)
{
	struct softhca_qp_verdict verdict;
	enum ibv_qp_state from, to;
	struct ibv_qp_attr now;

	query_quietly(qp, &now);
	from = mask & IBV_QP_CUR_STATE ? attr->cur_qp_state : now.qp_state;
	to = mask & IBV_QP_STATE ? attr->qp_state : from;
	snprintf(report->subject, sizeof(report->subject), "%s QP %#x, %s to %s",
		 softhca_qp_type_name(qp->qp_type), qp->qp_num, softhca_qp_state_name(from),
		 softhca_qp_state_name(to));
	/* iWARP has other states, and its connection manager drives them. */
	if (qp->context->device->transport_type != IBV_TRANSPORT_IB)
		return;

	if (from != now.qp_state)
		report_finding(report, "cur_qp_state", "cur_qp_state says %s, but the QP is in %s",
			       softhca_qp_state_name(from), softhca_qp_state_name(now.qp_state));
	if (from == IBV_QPS_SQE && to == IBV_QPS_RTS && qp->state != IBV_QPS_SQE &&
	    !(mask & IBV_QP_CUR_STATE))
		report_finding(report, "cur_qp_state",
			       "the driver has not seen the QP in SQE: set IBV_QP_CUR_STATE, or query it first");
	mask &= ~softhca_qp_ignored_attrs(qp->qp_type);
	verdict = softhca_qp_judge(qp->qp_type, from, to, mask, xrc_target_is_strict());
	/* Every type that the rules know can be reset. */
	if (!verdict.possible &&
	    softhca_qp_judge(qp->qp_type, IBV_QPS_ERR, IBV_QPS_RESET, 0, false).possible)
		report_finding(report, "transition", "a QP cannot go from %s to %s",
			       softhca_qp_state_name(from), softhca_qp_state_name(to));
	report->missing = verdict.missing;
	/* A rate limit is a card's own extension, on which the rules are silent. */
	report->forbidden = verdict.forbidden & ~IBV_QP_RATE_LIMIT;
	check_values(report, attr, mask & ~verdict.forbidden,
		     now.qp_state == IBV_QPS_RESET ? 0 : now.port_num);
}

void explain_modify_srq(struct report *report, struct ibv_srq *srq, const struct ibv_srq_attr *attr,
			int mask)
{
	const struct ibv_device_attr *limits = &report->device.attr;
	struct ibv_srq_attr now;

	if (mask & IBV_SRQ_MAX_WR && !(limits->device_cap_flags & IBV_DEVICE_SRQ_RESIZE))
		report_finding(report, "IBV_DEVICE_SRQ_RESIZE", "the card cannot resize an SRQ");
	else if (mask & IBV_SRQ_MAX_WR)
		check_range(report, "max_wr", attr->max_wr, 1, limits->max_srq_wr, "max_srq_wr");
	else if (mask & IBV_SRQ_LIMIT && !ibv_query_srq(srq, &now))
		check_range(report, "srq_limit", attr->srq_limit, 0, now.max_wr, "max_wr");
}
