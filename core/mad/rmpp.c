// SPDX-License-Identifier: GPL-2.0
/*
 * Reassembles the tables that the subnet administrator sends. It sends all of a table's
 * segments at once and in order, so none is acknowledged, and a gap loses the table.
 */
#include "mad.h"

#define MAX_SEGMENTS	256

bool mad_is_segment(const struct mad_agent *agent, const struct ib_mad *mad)
{
	return agent->pub.rmpp_version && !(agent->pub.flags & IB_MAD_USER_RMPP) &&
	       mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_ADM &&
	       ((const struct ib_sa_mad *)mad)->rmpp_hdr.rmpp_rtime_flags &
		       IB_MGMT_RMPP_FLAG_ACTIVE;
}

/* Returns the length of agent->table once that is whole, and 0 until then. */
size_t mad_add_segment(struct mad_agent *agent, const struct ib_sa_mad *segment)
{
	const struct ib_rmpp_hdr *rmpp = &segment->rmpp_hdr;
	u32 number = be32_to_cpu(rmpp->seg_num), last_bytes;
	u8 *data;

	lockdep_assert_held(&agent->port->handler_lock);
	if (!agent->table)
		agent->table =
			kvmalloc(IB_MGMT_SA_HDR + MAX_SEGMENTS * IB_MGMT_SA_DATA, GFP_KERNEL);
	if (!agent->table || rmpp->rmpp_type != IB_MGMT_RMPP_TYPE_DATA)
		return 0;
	if (number == 1) {
		memcpy(agent->table, segment, IB_MGMT_SA_HDR);
		agent->segments = 0;
	}
	if (number != agent->segments + 1 || number > MAX_SEGMENTS ||
	    segment->mad_hdr.tid != ((struct ib_mad_hdr *)agent->table)->tid)
		return 0;

	data = agent->table + IB_MGMT_SA_HDR + agent->segments++ * IB_MGMT_SA_DATA;
	memcpy(data, segment->data, IB_MGMT_SA_DATA);
	if (!(rmpp->rmpp_rtime_flags & IB_MGMT_RMPP_FLAG_LAST))
		return 0;
	agent->segments = 0;
	last_bytes = be32_to_cpu(rmpp->paylen_newwin) - sizeof(segment->sa_hdr);
	return data - agent->table + min_t(u32, last_bytes, IB_MGMT_SA_DATA);
}
