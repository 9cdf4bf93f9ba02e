// SPDX-License-Identifier: GPL-2.0
/* The gate that each verb passes if it makes or changes an object. Destroying always works. */
#include "debug.h"

const struct softhca_name softhca_verb_names[] = {
	{ SOFTHCA_VERB_CREATE_QP, "create_qp" },
	{ SOFTHCA_VERB_CREATE_SRQ, "create_srq" },
	{ SOFTHCA_VERB_CREATE_CQ, "create_cq" },
	{ SOFTHCA_VERB_CREATE_AH, "create_ah" },
	{ SOFTHCA_VERB_OPEN_XRCD, "open_xrcd" },
	{ SOFTHCA_VERB_ALLOC_PD, "alloc_pd" },
	{ SOFTHCA_VERB_ALLOC_DM, "alloc_dm" },
	{ SOFTHCA_VERB_OPEN_DEVICE, "open_device" },
	{ SOFTHCA_VERB_CREATE_QP | SOFTHCA_VERB_CREATE_SRQ | SOFTHCA_VERB_CREATE_CQ |
	  SOFTHCA_VERB_CREATE_AH | SOFTHCA_VERB_OPEN_XRCD | SOFTHCA_VERB_ALLOC_PD |
	  SOFTHCA_VERB_ALLOC_DM | SOFTHCA_VERB_OPEN_DEVICE, "create" },
	{ SOFTHCA_VERB_REG_MR, "reg_mr" },
	{ SOFTHCA_VERB_REREG_MR, "rereg_mr" },
	{ SOFTHCA_VERB_ALLOC_MR, "alloc_mr" },
	{ SOFTHCA_VERB_ALLOC_MW, "alloc_mw" },
	{ SOFTHCA_VERB_REG_MR | SOFTHCA_VERB_REREG_MR | SOFTHCA_VERB_ALLOC_MR |
	  SOFTHCA_VERB_ALLOC_MW, "register" },
	{ SOFTHCA_VERB_MODIFY_QP, "modify_qp" },
	{ SOFTHCA_VERB_MODIFY_SRQ, "modify_srq" },
	{ SOFTHCA_VERB_MODIFY_CQ, "modify_cq" },
	{ SOFTHCA_VERB_RESIZE_CQ, "resize_cq" },
	{ SOFTHCA_VERB_ATTACH_MCAST, "attach_mcast" },
	{ SOFTHCA_VERB_MODIFY_QP | SOFTHCA_VERB_MODIFY_SRQ | SOFTHCA_VERB_MODIFY_CQ |
	  SOFTHCA_VERB_RESIZE_CQ | SOFTHCA_VERB_ATTACH_MCAST, "modify" },
	{ SOFTHCA_RULE_ALL, "all" },
	{}
};

int softhca_verb_fault(struct ib_device *device, enum softhca_verb verb)
{
	struct softhca_faults *faults = to_softhca_dev(device)->faults;
	int error;

	if (READ_ONCE(faults->dead))
		return ib_refuse(device, -EIO, softhca_name_of(softhca_verb_names, verb),
				 "the card has had a fatal error; unplug it and plug it in again");
	error = softhca_rule_fire(&faults->rules[SOFTHCA_FAIL_VERB], verb);
	if (!error)
		return 0;
	return ib_refuse(device, -error, softhca_name_of(softhca_verb_names, verb),
			 SOFTHCA_INJECTED);
}
