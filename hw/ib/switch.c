// SPDX-License-Identifier: GPL-2.0
/* The in-host switch, which forwards by LID. */
#include "subnet.h"

static bool leave(struct softhca_port *from, struct softhca_fragment *fragment)
{
	fragment->slid = READ_ONCE(from->lid);
	fragment->dlid = fragment->av->dlid;
	return softhca_path_leave(from, fragment);
}

/* NULL if the fragment is lost on the way. */
static struct softhca_port *route(struct softhca_fragment *fragment)
{
	struct softhca_port *to = subnet_port_by_lid(fragment->dlid);
	const struct softhca_av *av = fragment->av;

	if (!to)
		fragment->why = "no port has the destination LID";
	else if (av->global && memcmp(&softhca_port_gid(to, 0)->gid, &av->dgid, sizeof(av->dgid)))
		fragment->why = "the port with that LID has another GID";
	return fragment->why ? NULL : to;
}

static bool is_multicast(u16 lid)
{
	return lid >= be16_to_cpu(IB_MULTICAST_LID_BASE) && lid != be16_to_cpu(IB_LID_PERMISSIVE);
}

/* Every port gets the packet, joined or not, and keeps it if a QP is attached. */
static enum softhca_verdict flood(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	if (fragment->dest_qpn != SOFTHCA_MULTICAST_QPN || !fragment->av->global)
		return SOFTHCA_DROP;
	softhca_count(softhca_qp_port(qp), SOFTHCA_TX_MULTICAST);
	for (u32 number = 1; number <= SWITCH_PORTS; number++) {
		struct softhca_port *to = switch_peer(number);

		if (to && softhca_path_arrive(to, fragment))
			softhca_multicast_deliver(to, fragment, qp);
	}
	return SOFTHCA_ACK;
}

enum softhca_verdict switch_send(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp);

	if (!leave(from, fragment))
		return SOFTHCA_DROP;
	softhca_count_fragment(from, true, fragment);
	if (softhca_is_datagram(fragment->type)) {
		if (is_multicast(fragment->dlid))
			return flood(qp, fragment);
		if (subnet_takes(from, fragment))
			return SOFTHCA_ACK;
	}
	return softhca_path_deliver(route(fragment), fragment);
}

enum softhca_verdict switch_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				  u32 offset)
{
	struct softhca_port *from = softhca_qp_port(qp);

	if (!leave(from, fragment))
		return SOFTHCA_DROP;
	return softhca_path_serve(from, route(fragment), fragment, offset);
}
