/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a RoCE port reaches other machines. An address that no card in the port's network
 * namespace has is remote, and what is sent to it goes to the wire module.
 */
#ifndef SOFTHCA_WIRE_H
#define SOFTHCA_WIRE_H

#include <softhca/link.h>

struct softhca_wire {
	struct module *owner;
	/*
	 * A connected QP is about to get a remote destination: sets qp->link, whose owner the
	 * engine holds until it is detached. Called with the send queue's owner held; may sleep.
	 */
	int (*attach)(struct softhca_qp *qp, struct softhca_port *port);
	/* Under RCU. ACK means sent; DROP, that the port cannot, for the reason in the fragment. */
	enum softhca_verdict (*send_datagram)(struct softhca_port *port, u32 qpn,
					      struct softhca_fragment *fragment);
};

/* NULL withdraws the wire, and waits for the datagrams that are on their way through it. */
void softhca_wire_set(const struct softhca_wire *wire);

/* The port of one of the engine's RoCE cards; NULL for any other device. */
struct softhca_port *softhca_roce_port(struct ib_device *device);

u16 softhca_qp_pkey(const struct softhca_qp *qp);

/* Under the QP's lock: whether a response has the addresses and the P_Key of its connection. */
bool softhca_from_peer(struct softhca_qp *qp, struct softhca_port *port,
		       struct softhca_fragment *fragment);

/* Under RCU. Hands a datagram from the wire to its QP or its group; false if none takes it. */
bool softhca_take_datagram(struct softhca_port *port, u32 qpn, struct softhca_fragment *fragment);

#endif /* SOFTHCA_WIRE_H */
