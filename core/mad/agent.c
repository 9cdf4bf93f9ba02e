// SPDX-License-Identifier: GPL-2.0
/*
 * Agents, and which of them gets a received MAD. A response goes to the agent
 * named by the upper half of its transaction ID, and anything else to the one
 * that registered its class and method. A port runs one handler at a time.
 */
#include "mad.h"

/* The copy of a datagram that an agent owns until ib_free_recv_mad(). */
struct mad_received {
	struct ib_mad_recv_wc pub;
	struct ib_wc wc;
	struct ib_grh grh;
	u8 mad[] __aligned(8);
};

int ib_response_mad(const struct ib_mad_hdr *hdr)
{
	if (hdr->mgmt_class == IB_MGMT_CLASS_BM && (hdr->attr_mod & IB_BM_ATTR_MOD_RESP))
		return true;
	return (hdr->method & IB_MGMT_METHOD_RESP) || hdr->method == IB_MGMT_METHOD_TRAP_REPRESS;
}
EXPORT_SYMBOL(ib_response_mad);

static bool same_class(const struct ib_mad_reg_req *requests, u8 class, u8 version, const u8 *oui)
{
	if (requests->mgmt_class != class || requests->mgmt_class_version != version)
		return false;
	return class < IB_MGMT_CLASS_VENDOR_RANGE2_START ||
	       class > IB_MGMT_CLASS_VENDOR_RANGE2_END ||
	       !memcmp(requests->oui, oui, sizeof(requests->oui));
}

static bool is_addressee(const struct mad_agent *agent, const struct ib_mad *mad)
{
	const struct ib_mad_hdr *hdr = &mad->mad_hdr;

	if (ib_response_mad(hdr))
		return upper_32_bits(be64_to_cpu(hdr->tid)) == agent->pub.hi_tid;
	return test_bit(hdr->method, agent->requests.method_mask) &&
	       same_class(&agent->requests, hdr->mgmt_class, hdr->class_version,
			  ((const struct ib_vendor_mad *)mad)->oui);
}

static struct mad_agent *find_addressee(struct mad_port *port, const struct ib_mad *mad)
{
	struct mad_agent *agent;

	lockdep_assert_held(&port->handler_lock);
	list_for_each_entry(agent, &port->agents, link)
		if (agent->pub.recv_handler && is_addressee(agent, mad))
			return agent;
	return NULL;
}

void mad_dispatch(struct mad_port *port, const struct ib_wc *wc, const struct ib_grh *grh,
		  const struct ib_mad *mad)
{
	struct mad_agent *agent = find_addressee(port, mad);
	size_t length = sizeof(*mad);
	struct mad_received *copy;
	const void *whole = mad;

	lockdep_assert_held(&port->handler_lock);
	if (!agent || mad->mad_hdr.base_version != IB_MGMT_BASE_VERSION)
		return;

	if (mad_is_segment(agent, mad)) {
		length = mad_add_segment(agent, whole);
		if (!length)
			return;
		whole = agent->table;
	}

	copy = kzalloc(struct_size(copy, mad, max(length, sizeof(*mad))), GFP_KERNEL);
	if (!copy)
		return;
	copy->wc = *wc;
	copy->grh = *grh;
	memcpy(copy->mad, whole, length);
	copy->pub = (struct ib_mad_recv_wc) {
		.wc = &copy->wc,
		.recv_buf = { .grh = &copy->grh, .mad = (struct ib_mad *)copy->mad },
		.mad_len = length,
		.mad_seg_size = sizeof(*mad),
	};
	INIT_LIST_HEAD(&copy->pub.rmpp_list);
	list_add(&copy->pub.recv_buf.list, &copy->pub.rmpp_list);

	if (!ib_response_mad(&mad->mad_hdr))
		agent->pub.recv_handler(&agent->pub, NULL, &copy->pub);
	else if (!mad_deliver_response(agent, &copy->pub))
		kfree(copy);
}

void ib_free_recv_mad(struct ib_mad_recv_wc *mad_recv_wc)
{
	kfree(container_of(mad_recv_wc, struct mad_received, pub));
}
EXPORT_SYMBOL(ib_free_recv_mad);

static bool requests_taken(struct mad_port *port, const struct ib_mad_reg_req *wanted)
{
	struct mad_agent *other;

	lockdep_assert_held(&port->handler_lock);
	list_for_each_entry(other, &port->agents, link)
		if (same_class(&other->requests, wanted->mgmt_class, wanted->mgmt_class_version,
			       wanted->oui) &&
		    bitmap_intersects(other->requests.method_mask, wanted->method_mask,
				      IB_MGMT_MAX_METHODS))
			return true;
	return false;
}

/* There is no QP0, and RMPP only brings in the subnet administrator's tables. */
struct ib_mad_agent *ib_register_mad_agent(struct ib_device *device, u32 port_num,
					   enum ib_qp_type qp_type,
					   struct ib_mad_reg_req *mad_reg_req, u8 rmpp_version,
					   ib_mad_send_handler send_handler,
					   ib_mad_recv_handler recv_handler, void *context,
					   u32 registration_flags)
{
	struct mad_port *port = mad_find_port(device, port_num);
	static atomic_t last_hi_tid;
	struct mad_agent *agent;

	if (!port)
		return ERR_PTR(-ENODEV);
	if (qp_type != IB_QPT_GSI)
		return ERR_PTR(-EPROTONOSUPPORT);
	if (rmpp_version > IB_MGMT_RMPP_VERSION)
		return ERR_PTR(-EINVAL);
	if (mad_reg_req && !recv_handler)
		return ERR_PTR(-EINVAL);

	guard(mutex)(&port->handler_lock);
	if (mad_reg_req && requests_taken(port, mad_reg_req))
		return ERR_PTR(-EBUSY);

	agent = kzalloc(sizeof(*agent), GFP_KERNEL);
	if (!agent)
		return ERR_PTR(-ENOMEM);
	agent->pub = (struct ib_mad_agent) {
		.device = device,
		.qp = port->qp,
		.recv_handler = recv_handler,
		.send_handler = send_handler,
		.context = context,
		.hi_tid = atomic_inc_return(&last_hi_tid),
		.flags = registration_flags,
		.port_num = port_num,
		.rmpp_version = rmpp_version,
	};
	agent->port = port;
	if (mad_reg_req)
		agent->requests = *mad_reg_req;
	list_add_tail(&agent->link, &port->agents);
	return &agent->pub;
}
EXPORT_SYMBOL(ib_register_mad_agent);

void ib_unregister_mad_agent(struct ib_mad_agent *mad_agent)
{
	struct mad_agent *agent = to_mad_agent(mad_agent);

	scoped_guard(mutex, &agent->port->handler_lock)
		list_del(&agent->link);
	mad_drain_sends(agent);
	kvfree(agent->table);
	kfree(agent);
}
EXPORT_SYMBOL(ib_unregister_mad_agent);
