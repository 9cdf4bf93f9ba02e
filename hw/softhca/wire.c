// SPDX-License-Identifier: GPL-2.0
/* The engine's side of the wire: what is remote, and what becomes of it without the module. */
#include <linux/module.h>
#include <rdma/ib_addr.h>

#include "internal.h"

#define NO_MODULE "softhca_roce is not loaded"

static const struct softhca_wire __rcu *loaded_wire;

void softhca_wire_set(const struct softhca_wire *wire)
{
	rcu_assign_pointer(loaded_wire, wire);
	if (!wire)
		synchronize_rcu_expedited();
}
EXPORT_SYMBOL_GPL(softhca_wire_set);

struct softhca_port *softhca_roce_port(struct ib_device *device)
{
	if (device->ops.destroy_qp != softhca_qp_ops.destroy_qp || !rdma_protocol_roce(device, 1))
		return NULL;
	return &to_softhca_dev(device)->ports[0];
}
EXPORT_SYMBOL_GPL(softhca_roce_port);

u16 softhca_qp_pkey(const struct softhca_qp *qp)
{
	return softhca_pkey(qp->attrs.pkey_index);
}
EXPORT_SYMBOL_GPL(softhca_qp_pkey);

bool softhca_is_remote(struct softhca_port *port, const union ib_gid *gid)
{
	guard(rcu)();
	return !port->lid && !softhca_port_by_gid(port, gid);
}

static const struct softhca_wire *wire_get(void)
{
	const struct softhca_wire *wire;

	guard(rcu)();
	wire = rcu_dereference(loaded_wire);
	return wire && try_module_get(wire->owner) ? wire : NULL;
}

/* Puts a connected QP on the link that leads to @path. With the owner held. */
int softhca_wire_connect(struct softhca_qp *qp, const struct rdma_ah_attr *path)
{
	const union ib_gid *gid = &rdma_ah_read_grh(path)->dgid;
	struct softhca_port *port = softhca_qp_port(qp);
	bool on_wire = qp->link != &softhca_switch_link;
	const struct softhca_wire *wire;
	int err;

	if (softhca_is_remote(port, gid) == on_wire)
		return 0;
	if (READ_ONCE(qp->state) != IB_QPS_INIT)
		return ib_refuse(qp->ib.device, -EOPNOTSUPP, "modify_qp",
				 "a connection cannot move between this machine and another");
	wire = wire_get();
	if (!wire)
		return ib_refuse(qp->ib.device, -ENETUNREACH, "modify_qp",
				 "no card here has the destination %pI6c, and " NO_MODULE, gid);
	err = wire->attach(qp, port);
	if (err)
		module_put(wire->owner);
	return err;
}

/* Under RCU. A multicast has done its job without the wire, so that failure is not logged. */
enum softhca_verdict softhca_wire_send(struct softhca_port *port, u32 qpn,
				       struct softhca_fragment *fragment)
{
	const struct softhca_wire *wire = rcu_dereference(loaded_wire);
	enum softhca_verdict verdict = SOFTHCA_DROP;

	fragment->why = NO_MODULE;
	if (wire)
		verdict = wire->send_datagram(port, qpn, fragment);
	if (verdict == SOFTHCA_DROP && qpn != SOFTHCA_MULTICAST_QPN) {
		softhca_count(port, SOFTHCA_TX_DISCARDS);
		dev_notice_ratelimited(&port->dev->ib.dev,
				       "QP %#x: datagram dropped: no card here has the destination %pI6c, and %s\n",
				       fragment->src_qpn, &fragment->av->dgid, fragment->why);
	}
	return verdict;
}

bool softhca_take_datagram(struct softhca_port *port, u32 qpn, struct softhca_fragment *fragment)
{
	const union ib_gid *dgid = &fragment->av->dgid;

	if (!rdma_is_multicast_addr((struct in6_addr *)dgid->raw))
		return softhca_port_by_gid(port, dgid) == port &&
		       softhca_switch_deliver(port, qpn, fragment) == SOFTHCA_ACK;
	if (qpn != SOFTHCA_MULTICAST_QPN)
		return false;
	/* The in-host switch has already delivered what a neighbouring card sent. */
	return !softhca_is_remote(port, &fragment->sgid) ||
	       softhca_multicast_deliver(port, fragment, NULL);
}
EXPORT_SYMBOL_GPL(softhca_take_datagram);
