// SPDX-License-Identifier: GPL-2.0
/*
 * Where a GID leads: to a port nearby by the one-copy link, or to another machine through
 * softhca_roce.ko. A connected QP chooses when it gets its path, and a datagram each time.
 */
#include <linux/module.h>
#include <rdma/ib_addr.h>
#include <softhca/capture.h>

#include "roce.h"

#define NO_MODULE "softhca_roce is not loaded"

static const struct roce_remote __rcu *loaded_remote;

void roce_set_remote(const struct roce_remote *remote)
{
	rcu_assign_pointer(loaded_remote, remote);
	if (!remote)
		synchronize_rcu_expedited();
}
EXPORT_SYMBOL_GPL(roce_set_remote);

static const struct roce_remote *remote_get(void)
{
	const struct roce_remote *remote;

	guard(rcu)();
	remote = rcu_dereference(loaded_remote);
	return remote && try_module_get(remote->owner) ? remote : NULL;
}

static bool is_remote(struct softhca_port *port, const union ib_gid *gid)
{
	guard(rcu)();
	return !roce_port_by_gid(port, gid);
}

static bool is_multicast(const union ib_gid *gid)
{
	return rdma_is_multicast_addr((struct in6_addr *)gid->raw);
}

/* DC has no call that could fail for lack of the link. Its requests just go unanswered. */
static int attach_dc(struct softhca_qp *qp)
{
	const struct roce_remote *remote = remote_get();
	int err;

	if (!remote)
		return 0;
	err = remote->attach(qp, 0);
	if (err)
		module_put(remote->owner);
	return err;
}

int roce_reconnect(struct softhca_qp *qp)
{
	bool attached = qp->link != &softhca_direct_link;

	if (is_remote(softhca_qp_port(qp), &qp->attrs.av.dgid) == attached)
		return 0;
	if (!attached)
		return attach_dc(qp);
	softhca_qp_detach(qp);
	return 0;
}

int roce_connect(struct softhca_qp *qp, const struct rdma_ah_attr *path)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(path);
	bool attached = qp->link != &softhca_direct_link;
	const struct roce_remote *remote;
	int err;

	lockdep_assert_held(&qp->sq.owner);
	if (qp->type == SOFTHCA_QPT_DCT)
		return attached ? 0 : attach_dc(qp);
	if (is_remote(softhca_qp_port(qp), &grh->dgid) == attached)
		return 0;
	if (READ_ONCE(qp->state) != IB_QPS_INIT)
		return ib_refuse(qp->ib.device, -EOPNOTSUPP, "modify_qp",
				 "a connection cannot move between this machine and another");
	remote = remote_get();
	if (!remote)
		return ib_refuse(qp->ib.device, -ENETUNREACH, "modify_qp",
				 "no card here has the destination %pI6c, and " NO_MODULE,
				 &grh->dgid);
	err = remote->attach(qp, grh->sgid_index);
	if (err)
		module_put(remote->owner);
	return err;
}

static enum softhca_verdict send_remote(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	const struct roce_remote *remote = rcu_dereference(loaded_remote);

	fragment->why = NO_MODULE;
	return remote ? remote->send_datagram(qp, fragment) : SOFTHCA_DROP;
}

/* It has done its job without the link to other machines, so the lack of that is not logged. */
static enum softhca_verdict send_multicast(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp);

	if (fragment->dest_qpn != SOFTHCA_MULTICAST_QPN)
		return SOFTHCA_DROP;
	if (send_remote(qp, fragment) == SOFTHCA_BUSY)
		return SOFTHCA_BUSY;
	softhca_count(from, SOFTHCA_TX_MULTICAST);
	for (unsigned int i = 0; i < ROCE_PORTS; i++) {
		struct softhca_port *to = rcu_dereference(roce_ports[i]);

		if (to && roce_ports_adjacent(from, to) && softhca_path_arrive(to, fragment))
			softhca_multicast_deliver(to, fragment, qp);
	}
	return SOFTHCA_ACK;
}

static enum softhca_verdict send_datagram(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	const union ib_gid *dgid = &fragment->av->dgid;
	struct softhca_port *from = softhca_qp_port(qp);
	enum softhca_verdict verdict;
	struct softhca_port *to;

	if (is_multicast(dgid))
		return send_multicast(qp, fragment);
	to = roce_port_by_gid(from, dgid);
	if (to)
		return softhca_capture_deliver(from, to, fragment);

	verdict = send_remote(qp, fragment);
	if (verdict == SOFTHCA_DROP) {
		softhca_count(from, SOFTHCA_TX_DISCARDS);
		softhca_qp_report(qp, "dropped",
				  "datagram dropped: no card here has the destination %pI6c, and %s",
				  dgid, fragment->why);
		fragment->why = NULL;
	}
	return verdict;
}

static struct softhca_port *route(struct softhca_port *from, struct softhca_fragment *fragment)
{
	struct softhca_port *to = roce_port_by_gid(from, &fragment->av->dgid);

	if (!to)
		fragment->why = "no port has the destination GID";
	return to;
}

enum softhca_verdict roce_send(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp);
	enum softhca_verdict verdict;

	if (softhca_capture_is_full())
		return SOFTHCA_BUSY;
	if (!softhca_path_leave(from, fragment))
		return SOFTHCA_DROP;
	if (softhca_is_datagram(fragment->type))
		verdict = send_datagram(qp, fragment);
	else
		verdict = softhca_capture_deliver(from, route(from, fragment), fragment);
	if (verdict != SOFTHCA_BUSY)
		softhca_count_fragment(from, true, fragment);
	return verdict;
}

enum softhca_verdict roce_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				u32 offset)
{
	struct softhca_port *from = softhca_qp_port(qp);

	if (softhca_capture_is_full())
		return SOFTHCA_BUSY;
	if (!softhca_path_leave(from, fragment))
		return SOFTHCA_DROP;
	return softhca_capture_serve(from, route(from, fragment), fragment, offset);
}

int roce_tap_multicast(struct sk_buff *skb, struct net_device *netdev, struct packet_type *type,
		       struct net_device *original)
{
	const struct roce_remote *remote = rcu_dereference(loaded_remote);

	if (remote && skb->pkt_type == PACKET_MULTICAST)
		remote->receive_multicast(skb);
	else
		consume_skb(skb);
	return NET_RX_SUCCESS;
}

bool roce_take_datagram(struct softhca_port *port, struct softhca_fragment *fragment)
{
	const union ib_gid *dgid = &fragment->av->dgid;

	if (!is_multicast(dgid))
		return roce_port_by_gid(port, dgid) == port &&
		       softhca_path_deliver(port, fragment) == SOFTHCA_ACK;
	if (fragment->dest_qpn != SOFTHCA_MULTICAST_QPN)
		return false;
	/* What a card nearby sent has been delivered already. */
	return !is_remote(port, &fragment->sgid.gid) ||
	       softhca_multicast_deliver(port, fragment, NULL);
}
EXPORT_SYMBOL_GPL(roce_take_datagram);
