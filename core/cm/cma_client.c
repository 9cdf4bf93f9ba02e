// SPDX-License-Identifier: GPL-2.0
/* The CMA as a client of the core: devices come and go, and `rdma resource` lists the IDs. */
#include <net/netlink.h>

#include "cma.h"

static struct ib_client cma_client;

static const struct cma_transport *transport_of(struct ib_device *ib, u32 port)
{
	if (rdma_cap_iw_cm(ib, port))
		return &cma_iwarp;
	if (!rdma_cap_ib_cm(ib, port))
		return NULL;
	return rdma_protocol_roce(ib, port) ? &cma_roce : &cma_infiniband;
}

static int cma_add_device(struct ib_device *ib)
{
	const struct cma_transport *transport = transport_of(ib, rdma_start_port(ib));
	struct cma_device *device;
	u32 port;

	if (!transport)
		return -EOPNOTSUPP;
	device = kzalloc(struct_size(device, ports, rdma_end_port(ib) + 1), GFP_KERNEL);
	if (!device)
		return -ENOMEM;

	device->ib = ib;
	device->transport = transport;
	INIT_LIST_HEAD(&device->attachments);
	rdma_for_each_port(ib, port) {
		if (rdma_protocol_roce_udp_encap(ib, port))
			device->ports[port].gid_type = IB_GID_TYPE_ROCE_UDP_ENCAP;
		else if (rdma_protocol_roce(ib, port))
			device->ports[port].gid_type = IB_GID_TYPE_ROCE;
	}
	ib_set_client_data(ib, &cma_client, device);
	cma_list_device(device);
	return 0;
}

static void cma_remove_device(struct ib_device *ib, void *device)
{
	cma_unlist_device(device, cma_device_gone);
	kfree(device);
}

static struct ib_client cma_client = {
	.name = "cma",
	.add = cma_add_device,
	.remove = cma_remove_device,
};

static int put_address(struct sk_buff *msg, int attribute, const union cma_addr *addr)
{
	return addr->sa.sa_family ? nla_put(msg, attribute, sizeof(addr->storage), addr) : 0;
}

/* Reads without the ID's lock, which is held while a resource is added. */
static int fill_resource(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 wanted_port)
{
	struct cma_id *id = to_cma_id(rdma_res_to_id(res));
	u32 port = READ_ONCE(id->pub.port_num), qp_num = READ_ONCE(id->qp_num);

	if (wanted_port && wanted_port != port)
		return -EAGAIN;
	if ((port && nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, port)) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_STATE, READ_ONCE(id->state)) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PS, id->pub.ps) ||
	    put_address(msg, RDMA_NLDEV_ATTR_RES_SRC_ADDR, cma_src(id)) ||
	    put_address(msg, RDMA_NLDEV_ATTR_RES_DST_ADDR, cma_dst(id)))
		return -EMSGSIZE;
	if (qp_num && (nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LQPN, qp_num) ||
		       nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, id->pub.qp_type)))
		return -EMSGSIZE;
	return 0;
}

struct rdma_cm_id *rdma_res_to_id(struct rdma_restrack_entry *res)
{
	if (res->type != RDMA_RESTRACK_CM_ID)
		return NULL;
	return &container_of(res, struct cma_attachment, res)->id->pub;
}
EXPORT_SYMBOL(rdma_res_to_id);

int cma_init(void)
{
	int err;

	ib_resource_set_filler(RDMA_RESTRACK_CM_ID, fill_resource);
	err = cma_work_init();
	if (err)
		return err;
	err = ib_register_client(&cma_client);
	if (err)
		cma_work_exit();
	return err;
}

void cma_exit(void)
{
	ib_unregister_client(&cma_client);
	cma_work_exit();
}
