// SPDX-License-Identifier: GPL-2.0
/*
 * Agents, and which of them gets a received MAD. A response goes to the agent
 * named by the upper half of its transaction ID, and anything else to the one
 * that registered its class and method. A port runs one handler at a time.
 */
#include <linux/memcontrol.h>
#include <rdma/ib_smi.h>

#include "core.h"
#include "mad.h"

/* Linux keeps agents in tables of these sizes. */
#define CLASSES		0x50
#define CLASS_VERSIONS	0x83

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
	return !mad_class_has_oui(class) || !memcmp(requests->oui, oui, sizeof(requests->oui));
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

/* Hands over a datagram, or the @whole of a transfer that it has ended. */
void mad_deliver(struct mad_agent *agent, const struct mad_arrival *in, const void *whole,
		 size_t length)
{
	const struct ib_mad *mad = in->mad;
	struct mad_received *copy;

	lockdep_assert_held(&agent->port->handler_lock);
	copy = kvzalloc(struct_size(copy, mad, max(length, sizeof(*mad))), GFP_KERNEL);
	if (!copy)
		return;
	copy->wc = *in->wc;
	copy->grh = *in->grh;
	memcpy(copy->mad, whole, length);
	copy->pub = (struct ib_mad_recv_wc) {
		.wc = &copy->wc,
		.recv_buf = { .grh = &copy->grh, .mad = (struct ib_mad *)copy->mad },
		.mad_len = length,
		.mad_seg_size = sizeof(*mad),
	};
	INIT_LIST_HEAD(&copy->pub.rmpp_list);
	list_add(&copy->pub.recv_buf.list, &copy->pub.rmpp_list);

	if (ib_response_mad(&mad->mad_hdr) && mad_deliver_response(agent, &copy->pub))
		return;
	/* An agent that does its own RMPP needs the segments that follow a response's first. */
	if (!ib_response_mad(&mad->mad_hdr) ||
	    (agent->pub.flags & IB_MAD_USER_RMPP && mad_is_segment(mad)))
		agent->pub.recv_handler(&agent->pub, NULL, &copy->pub);
	else
		kvfree(copy);
}

static void refuse_request(struct mad_port *port, const struct mad_arrival *in)
{
	struct ib_mad reply = *in->mad;
	struct ib_mad_hdr *hdr = &reply.mad_hdr;

	if (hdr->method != IB_MGMT_METHOD_GET && hdr->method != IB_MGMT_METHOD_SET)
		return;
	if (hdr->mgmt_class == IB_MGMT_CLASS_CM && hdr->attr_id != IB_MGMT_CLASSPORTINFO_ATTR_ID)
		return;
	hdr->method = IB_MGMT_METHOD_GET_RESP;
	hdr->status = cpu_to_be16(IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
	if (hdr->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		hdr->status |= IB_SMP_DIRECTION;
	mad_reply(port, in, &reply);
}

void mad_dispatch(struct mad_port *port, const struct mad_arrival *in)
{
	const struct ib_mad *mad = in->mad;
	struct mad_agent *agent;

	lockdep_assert_held(&port->handler_lock);
	if (mad->mad_hdr.base_version != IB_MGMT_BASE_VERSION ||
	    mad_is_smp_class(mad->mad_hdr.mgmt_class) != !in->wc->qp)
		return;
	agent = find_addressee(port, mad);
	if (!agent)
		refuse_request(port, in);
	else if (ib_mad_kernel_rmpp_agent(&agent->pub) && mad_is_segment(mad))
		mad_rmpp_receive(agent, in);
	else
		mad_deliver(agent, in, mad, sizeof(*mad));
}

void ib_free_recv_mad(struct ib_mad_recv_wc *mad_recv_wc)
{
	kvfree(container_of(mad_recv_wc, struct mad_received, pub));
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

/* Returns why no agent can take @wanted, or NULL. */
static const char *check_requests(const struct ib_mad_reg_req *wanted, enum ib_qp_type qp_type,
				  u8 rmpp_version)
{
	u8 class = wanted->mgmt_class;

	if (!class || (class >= CLASSES && !mad_is_smp_class(class)))
		return "there is no such class";
	if (wanted->mgmt_class_version >= CLASS_VERSIONS)
		return "it has no such version";
	if (mad_class_has_oui(class) && mem_is_zero(wanted->oui, sizeof(wanted->oui)))
		return "it needs an OUI";
	if (rmpp_version && !ib_is_mad_class_rmpp(class))
		return "it has no RMPP";
	if (qp_type != (mad_is_smp_class(class) ? IB_QPT_SMI : IB_QPT_GSI))
		return "subnet management is on QP0, and all else on QP1";
	return NULL;
}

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
	const char *why;

	if (!port)
		return ERR_PTR(-ENODEV);
	if (qp_type != IB_QPT_GSI && (qp_type != IB_QPT_SMI || !ib_core_of(device)->send_smp))
		return ERR_PTR(-EPROTONOSUPPORT);
	if (rmpp_version > IB_MGMT_RMPP_VERSION)
		return ERR_PTR(-EINVAL);
	if (mad_reg_req ? !recv_handler : registration_flags & IB_MAD_USER_RMPP)
		return ERR_PTR(-EINVAL);
	why = mad_reg_req ? check_requests(mad_reg_req, qp_type, rmpp_version) : NULL;
	if (why)
		return ERR_PTR(ib_refuse(device, -EINVAL, "register_mad_agent", "class %#x: %s",
					 mad_reg_req->mgmt_class, why));

	guard(mutex)(&port->handler_lock);
	if (mad_reg_req && requests_taken(port, mad_reg_req))
		return ERR_PTR(ib_refuse(device, -EINVAL, "register_mad_agent",
					 "another agent on port %u takes those methods of class %#x",
					 port_num, mad_reg_req->mgmt_class));

	agent = kzalloc(sizeof(*agent), GFP_KERNEL);
	if (!agent)
		return ERR_PTR(-ENOMEM);
	agent->pub = (struct ib_mad_agent) {
		.device = device,
		.qp = qp_type == IB_QPT_GSI ? port->qp : NULL,
		.recv_handler = recv_handler,
		.send_handler = send_handler,
		.context = context,
		.hi_tid = atomic_inc_return(&last_hi_tid),
		.flags = registration_flags,
		.port_num = port_num,
		.rmpp_version = rmpp_version,
	};
	agent->port = port;
	INIT_LIST_HEAD(&agent->receptions);
	if (rmpp_version)
		agent->memcg = get_mem_cgroup_from_mm(current->mm);
	if (mad_reg_req)
		agent->requests = *mad_reg_req;
	list_add_tail(&agent->link, &port->agents);
	return &agent->pub;
}
EXPORT_SYMBOL(ib_register_mad_agent);

void ib_unregister_mad_agent(struct ib_mad_agent *mad_agent)
{
	struct mad_agent *agent = to_mad_agent(mad_agent);

	scoped_guard(mutex, &agent->port->handler_lock) {
		list_del(&agent->link);
		mad_rmpp_forget(agent);
	}
	mad_drain_sends(agent);
	mem_cgroup_put(agent->memcg);
	kfree(agent);
}
EXPORT_SYMBOL(ib_unregister_mad_agent);
