// SPDX-License-Identifier: GPL-2.0
/* The address of a peer's CM, and the sending of a message to it. */
#include <rdma/ib_cache.h>

#include "core.h"
#include "mad/mad.h"
#include "mad/sa.h"
#include "ib_conn.h"

/* Messages that may wait for a port's QP1. Peers can ask for answers faster than it sends. */
#define MAX_UNSENT 16384

void cm_address_release(struct cm_address *address)
{
	if (address->sgid)
		rdma_put_gid_attr(address->sgid);
	address->sgid = NULL;
}

/* Sets where the active side sends. With no @sgid, that is found from the path. */
int cm_address_from_path(struct cm_conn *conn, const struct sa_path_rec *path,
			 const struct ib_gid_attr *sgid)
{
	struct cm_address address = { .path = *path };
	struct ib_device *device = conn->id.device;
	int err;

	lockdep_assert_held(&conn->lock);
	if (sgid)
		rdma_hold_gid_attr(sgid);
	else
		sgid = rdma_find_gid(device, &path->sgid,
				     sa_conv_pathrec_to_gid_type(&address.path), NULL);
	if (IS_ERR(sgid))
		return ib_refuse(device, -EINVAL, "connect", "no port has the path's SGID %pI6c",
				 &path->sgid);

	address.sgid = sgid;
	address.agent = conn->device->agents[sgid->port_num];
	err = ib_find_cached_pkey(device, sgid->port_num, be16_to_cpu(path->pkey),
				  &address.pkey_index);
	if (err)
		ib_refuse(device, err, "connect", "port %u lacks the path's P_Key %#x",
			  sgid->port_num, be16_to_cpu(path->pkey));
	else if (!address.agent)
		err = ib_refuse(device, -EINVAL, "connect", "port %u has no CM", sgid->port_num);
	else
		swap(conn->peer, address);
	cm_address_release(&address);
	return err;
}

int cm_address_of_sender(struct cm_address *address, struct ib_mad_agent *agent,
			 const struct ib_mad_recv_wc *received)
{
	struct sa_path_rec *path = &address->path;
	const struct ib_gid_attr *sgid;
	struct rdma_ah_attr ah;
	int err;

	err = ib_init_ah_attr_from_wc(agent->device, agent->port_num, received->wc,
				      received->recv_buf.grh, &ah);
	if (err)
		return err;
	/* The reference that comes with a GRH passes to @address. */
	sgid = ah.grh.sgid_attr ?: rdma_get_gid_attr(agent->device, agent->port_num, 0);
	if (IS_ERR(sgid))
		return PTR_ERR(sgid);

	*address = (struct cm_address) {
		.agent = agent,
		.sgid = sgid,
		.pkey_index = received->wc->pkey_index,
		.path = {
			.rec_type = sa_conv_gid_to_pathrec_type(sgid->gid_type),
			.sgid = sgid->gid,
			.dgid = ah.grh.dgid,
			.flow_label = cpu_to_be32(ah.grh.flow_label),
			.hop_limit = ah.grh.hop_limit,
			.traffic_class = ah.grh.traffic_class,
			.sl = ah.sl,
		},
	};
	if (sa_path_is_roce(path))
		sa_path_set_dmac(path, ah.roce.dmac);
	else
		sa_path_set_dlid(path, rdma_ah_get_dlid(&ah));
	return 0;
}

static void free_send(struct ib_mad_send_buf *send)
{
	if (!IS_ERR(send->ah))
		rdma_destroy_ah(send->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(send);
}

/* A message that cannot be sent counts as lost, and the protocol's retries cover it. */
void cm_transmit(struct cm_address *to, const union cm_mad *mad, struct mem_cgroup *memcg)
{
	CLASS(charge, previous)(memcg);
	struct ib_mad_send_buf *send;
	struct rdma_ah_attr ah;

	if (atomic_read(&to_mad_agent(to->agent)->sends) >= MAX_UNSENT)
		return;
	send = ib_create_send_mad(to->agent, 1, to->pkey_index, false, IB_MGMT_MAD_HDR,
				  IB_MGMT_MAD_DATA, CM_GFP_FORCED, IB_MGMT_BASE_VERSION);
	if (IS_ERR(send))
		return;
	memcpy(send->mad, mad, sizeof(*mad));
	sa_path_to_ah(&to->path, to->sgid, &ah);
	send->ah = rdma_create_ah(to->agent->qp->pd, &ah, 0);
	if (IS_ERR(send->ah) || ib_post_send_mad(send, NULL))
		free_send(send);
	else
		cm_count(to->agent, CM_TX_MSGS, cm_message_of(mad));
}

void cm_transmitted(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	free_send(wc->send_buf);
}
