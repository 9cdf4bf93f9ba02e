// SPDX-License-Identifier: GPL-2.0
/* The CM's agent on each port, and the addresses that its messages go to. */
#include <kunit/visibility.h>
#include <rdma/ib_cache.h>

#include "mad/sa.h"
#include "ib_conn.h"

static struct ib_client cm_client;

struct cm_device *cm_device_of(struct ib_device *device)
{
	return ib_get_client_data(device, &cm_client);
}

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

	if (sgid)
		rdma_hold_gid_attr(sgid);
	else
		sgid = rdma_find_gid(device, &path->sgid,
				     sa_conv_pathrec_to_gid_type(&address.path), NULL);
	if (IS_ERR(sgid))
		return PTR_ERR(sgid);

	address.sgid = sgid;
	address.agent = conn->device->agents[sgid->port_num];
	err = ib_find_cached_pkey(device, sgid->port_num, be16_to_cpu(path->pkey),
				  &address.pkey_index);
	if (!err && !address.agent)
		err = -EINVAL;
	if (!err)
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
	sa_path_set_dlid(path, rdma_ah_get_dlid(&ah));
	return 0;
}

static void free_send(struct ib_mad_send_buf *send)
{
	if (!IS_ERR(send->ah))
		rdma_destroy_ah(send->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(send);
}

/* A message that cannot be sent is as good as lost, which the protocol mends. */
void cm_transmit(struct cm_address *to, const union cm_mad *mad)
{
	struct ib_mad_send_buf *send;
	struct rdma_ah_attr ah;

	send = ib_create_send_mad(to->agent, 1, to->pkey_index, false, IB_MGMT_MAD_HDR,
				  IB_MGMT_MAD_DATA, GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(send))
		return;
	memcpy(send->mad, mad, sizeof(*mad));
	sa_path_to_ah(&to->path, to->sgid, &ah);
	send->ah = rdma_create_ah(to->agent->qp->pd, &ah, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(send->ah) || ib_post_send_mad(send, NULL))
		free_send(send);
}

static void cm_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	free_send(wc->send_buf);
}

typeof(cm_intercept) cm_intercept;
EXPORT_SYMBOL_IF_KUNIT(cm_intercept);

static void cm_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			struct ib_mad_recv_wc *received)
{
	typeof(cm_intercept) intercept = READ_ONCE(cm_intercept);

	if (IS_ENABLED(CONFIG_KUNIT) && intercept) {
		intercept(agent, received);
		return;
	}
	cm_receive(agent, received);
	ib_free_recv_mad(received);
}

static void cm_remove_device(struct ib_device *device, void *data)
{
	struct cm_device *cm_device = data;
	u32 port;

	cm_end_orphans(cm_device);
	rdma_for_each_port(device, port)
		if (cm_device->agents[port])
			ib_unregister_mad_agent(cm_device->agents[port]);
	kfree(cm_device);
}

static int cm_add_device(struct ib_device *device)
{
	struct ib_mad_reg_req requests = {
		.mgmt_class = IB_MGMT_CLASS_CM,
		.mgmt_class_version = CM_CLASS_VERSION,
	};
	struct cm_device *cm_device;
	struct ib_mad_agent *agent;
	u32 port;

	cm_device = kzalloc(struct_size(cm_device, agents, rdma_end_port(device) + 1), GFP_KERNEL);
	if (!cm_device)
		return -ENOMEM;

	__set_bit(IB_MGMT_METHOD_SEND, requests.method_mask);
	rdma_for_each_port(device, port) {
		if (!rdma_cap_ib_cm(device, port))
			continue;
		agent = ib_register_mad_agent(device, port, IB_QPT_GSI, &requests, 0, cm_sent,
					      cm_received, NULL, 0);
		if (IS_ERR(agent)) {
			cm_remove_device(device, cm_device);
			return PTR_ERR(agent);
		}
		cm_device->agents[port] = agent;
	}
	ib_set_client_data(device, &cm_client, cm_device);
	return 0;
}

static struct ib_client cm_client = {
	.name = "cm",
	.add = cm_add_device,
	.remove = cm_remove_device,
};

int cm_init(void)
{
	int err = cm_tables_init();

	if (err)
		return err;
	err = ib_register_client(&cm_client);
	if (err)
		cm_tables_exit();
	return err;
}

void cm_exit(void)
{
	ib_unregister_client(&cm_client);
	cm_tables_exit();
}
