// SPDX-License-Identifier: GPL-2.0
/* The in-host switch, which forwards by LID. */
#include <softhca/capture.h>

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

/* A card knows its groups by their GIDs alone, so it may be another port that they are for. */
static void report_stranger(struct softhca_qp *qp, struct softhca_port *port,
			    const struct softhca_fragment *fragment)
{
	struct softhca_dev *dev = port->dev;

	for (unsigned int i = 0; i < dev->ib.phys_port_cnt; i++)
		if (dev->ports[i].dev && sa_port_receives(&dev->ports[i], fragment->dlid))
			return;
	if (port->number == 1)
		softhca_qp_report(qp, "dropped",
				  "a datagram for group %pI6c misses the QPs that are attached on %s: that card has not joined LID %#x at the subnet administrator",
				  &fragment->av->dgid, dev->ib.name, fragment->dlid);
}

/* A card loops a packet back to its own QPs, whether its port has joined or not. */
static enum softhca_verdict replicate(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp);
	const union ib_gid *mgid = &fragment->av->dgid;

	if (fragment->dest_qpn != SOFTHCA_MULTICAST_QPN || !fragment->av->global)
		return SOFTHCA_DROP;
	softhca_count(from, SOFTHCA_TX_MULTICAST);
	for (u32 number = 1; number <= SWITCH_PORTS; number++) {
		struct softhca_port *to = switch_peer(number);

		if (!to || !softhca_path_arrive(to, fragment))
			continue;
		if (to == from || sa_port_receives(to, fragment->dlid))
			softhca_multicast_deliver(to, fragment, qp);
		else if (to->dev != from->dev && softhca_multicast_attached(to->dev, mgid))
			report_stranger(qp, to, fragment);
	}
	return SOFTHCA_ACK;
}

enum softhca_verdict switch_send(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp);

	if (softhca_capture_is_full())
		return SOFTHCA_BUSY;
	if (!leave(from, fragment))
		return SOFTHCA_DROP;
	softhca_count_fragment(from, true, fragment);
	if (!softhca_is_datagram(fragment->type))
		return softhca_capture_deliver(from, route(fragment), fragment);

	softhca_capture_datagram(from, fragment);
	if (is_multicast(fragment->dlid))
		return replicate(qp, fragment);
	if (subnet_takes(from, fragment))
		return SOFTHCA_ACK;
	return softhca_path_deliver(route(fragment), fragment);
}

enum softhca_verdict switch_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				  u32 offset)
{
	struct softhca_port *from = softhca_qp_port(qp);

	if (softhca_capture_is_full())
		return SOFTHCA_BUSY;
	if (!leave(from, fragment))
		return SOFTHCA_DROP;
	return softhca_capture_serve(from, route(fragment), fragment, offset);
}
