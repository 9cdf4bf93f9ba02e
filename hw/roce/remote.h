/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Between RoCE and softhca_roce.ko, its link to other machines. An address is remote if no card
 * in the port's network namespace has it.
 */
#ifndef ROCE_REMOTE_H
#define ROCE_REMOTE_H

#include <softhca/card.h>
#include <softhca/network.h>

struct roce_remote {
	struct module *owner;
	/*
	 * A QP is about to get a remote destination, or a DC target to listen: sets qp->link, whose
	 * owner is held until it is detached. Called with the send queue's owner held; may sleep.
	 */
	int (*attach)(struct softhca_qp *qp, u8 sgid_index);
	/* Under RCU. ACK means sent; DROP, that the port cannot, for the reason in the fragment. */
	enum softhca_verdict (*send_datagram)(struct softhca_qp *qp,
					      struct softhca_fragment *fragment);
	/* Any IP multicast packet, as it came from its netdev. In a softirq; frees @skb. */
	void (*receive_multicast)(struct sk_buff *skb);
};

/* NULL withdraws the link, and waits for the datagrams that are on their way through it. */
void roce_set_remote(const struct roce_remote *remote);

/* Under RCU. Hands a datagram from outside to its QP or its group; false if none takes it. */
bool roce_take_datagram(struct softhca_port *port, struct softhca_fragment *fragment);

#endif /* ROCE_REMOTE_H */
