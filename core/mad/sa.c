// SPDX-License-Identifier: GPL-2.0
/* Queries to the subnet administrator, which answers on QP1 at the port's SM LID. */
#include <linux/bitfield.h>
#include <linux/hashtable.h>
#include <linux/jhash.h>

#include "mad.h"
#include "sa.h"

#define SA_TRIES		4
#define SA_JOIN_TIMEOUT_MS	8000

struct sa_port {
	struct ib_mad_agent *agent;
	atomic_t last_tid;
};

/* A port is one member of a group however many of its users join, so the last one leaves. */
static DEFINE_HASHTABLE(members, 8);
static DEFINE_MUTEX(members_lock);

static struct ib_client sa_client;

static struct sa_port *find_port(struct ib_device *device, u32 port_num)
{
	struct sa_port *ports = ib_get_client_data(device, &sa_client);

	return ports && ports[port_num].agent ? &ports[port_num] : NULL;
}

static struct ib_ah *address_of_sa(struct ib_mad_agent *agent, bool may_wait)
{
	struct rdma_ah_attr ah = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = agent->port_num };
	struct ib_port_attr port;
	int err;

	err = ib_query_port(agent->device, agent->port_num, &port);
	if (err)
		return ERR_PTR(err);

	rdma_ah_set_dlid(&ah, port.sm_lid);
	rdma_ah_set_sl(&ah, port.sm_sl);
	return rdma_create_ah(agent->qp->pd, &ah, may_wait ? RDMA_CREATE_AH_SLEEPABLE : 0);
}

static void free_request(struct ib_mad_send_buf *request)
{
	if (!IS_ERR(request->ah))
		rdma_destroy_ah(request->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(request);
}

/*
 * Sends @mad, of which the caller has filled the method, attribute, mask and record, and charges
 * it to the caller. One with no @query leaves a group, which a full cgroup must not prevent.
 */
static int ask(struct sa_port *port, struct ib_sa_mad *mad, unsigned long timeout_ms,
	       struct sa_query *query)
{
	gfp_t gfp = query ? GFP_KERNEL_ACCOUNT : GFP_ATOMIC | __GFP_ACCOUNT;
	struct ib_mad_send_buf *request;
	int err;

	mad->mad_hdr.base_version = IB_MGMT_BASE_VERSION;
	mad->mad_hdr.mgmt_class = IB_MGMT_CLASS_SUBN_ADM;
	mad->mad_hdr.class_version = IB_SA_CLASS_VERSION;
	mad->mad_hdr.tid = cpu_to_be64((u64)port->agent->hi_tid << 32 |
				       (u32)atomic_inc_return(&port->last_tid));

	request = ib_create_send_mad(port->agent, 1, 0, false, IB_MGMT_SA_HDR, IB_MGMT_SA_DATA,
				     gfp, IB_MGMT_BASE_VERSION);
	if (IS_ERR(request))
		return PTR_ERR(request);
	memcpy(request->mad, mad, sizeof(*mad));
	request->context[0] = query;
	request->timeout_ms = clamp_val(timeout_ms / SA_TRIES, 100, 60 * MSEC_PER_SEC);
	request->retries = query ? SA_TRIES - 1 : 0;
	request->ah = address_of_sa(port->agent, query);

	err = PTR_ERR_OR_ZERO(request->ah);
	if (!err)
		err = ib_post_send_mad(request, NULL);
	if (err)
		free_request(request);
	return err;
}

static void sa_answered(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			struct ib_mad_recv_wc *response)
{
	struct ib_sa_mad *mad = (struct ib_sa_mad *)response->recv_buf.mad;
	struct sa_query *query = request->context[0];

	if (query)
		query->done(query, mad->mad_hdr.status ? -EINVAL : 0, mad->data);
	ib_free_recv_mad(response);
}

static void sa_request_over(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct sa_query *query = wc->send_buf->context[0];

	if (query && wc->status != IB_WC_SUCCESS)
		query->done(query, wc->status == IB_WC_RESP_TIMEOUT_ERR ? -ETIMEDOUT : -EIO, NULL);
	free_request(wc->send_buf);
}

int sa_get_path(struct ib_device *device, u32 port_num, struct sa_path_rec *path,
		ib_sa_comp_mask mask, unsigned long timeout_ms, struct sa_query *query)
{
	struct sa_port *port = find_port(device, port_num);
	struct ib_sa_mad mad = {
		.mad_hdr.method = IB_MGMT_METHOD_GET,
		.mad_hdr.attr_id = cpu_to_be16(IB_SA_ATTR_PATH_REC),
		.sa_hdr.comp_mask = mask,
	};

	ib_sa_pack_path(path, mad.data);
	return port ? ask(port, &mad, timeout_ms, query) : -ENODEV;
}

static int ask_membership(struct sa_port *port, u8 method, const struct sa_member_record *record,
			  ib_sa_comp_mask mask, struct sa_query *query)
{
	struct ib_sa_mad mad = {
		.mad_hdr.method = method,
		.mad_hdr.attr_id = cpu_to_be16(IB_SA_ATTR_MC_MEMBER_REC),
		.sa_hdr.comp_mask = mask | IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID |
				    IB_SA_MCMEMBER_REC_JOIN_STATE,
	};

	memcpy(mad.data, record, sizeof(*record));
	return ask(port, &mad, SA_JOIN_TIMEOUT_MS, query);
}

static u32 group_hash(const struct sa_member *member)
{
	return jhash(member->record.mgid.raw, sizeof(member->record.mgid), 0);
}

/* Gives up those of an unlisted @member's join states that no other user of @port shares. */
static void give_up(struct sa_port *port, const struct sa_member *member)
{
	struct sa_member_record record = member->record;
	struct sa_member *other;

	lockdep_assert_held(&members_lock);
	record.scope_and_state = member->join_state;
	hash_for_each_possible(members, other, link, group_hash(member))
		if (other->port == port &&
		    !memcmp(other->record.mgid.raw, record.mgid.raw, sizeof(record.mgid)))
			record.scope_and_state &= ~other->join_state;

	/* Sent once: a retry could overtake a later join. */
	if (record.scope_and_state)
		ask_membership(port, IB_SA_METHOD_DELETE, &record, 0, NULL);
}

static void join_answered(struct sa_query *query, int err, void *record)
{
	struct sa_member *member = container_of(query, struct sa_member, query);

	scoped_guard(mutex, &members_lock) {
		bool stays = !hlist_unhashed(&member->link);

		/* The group may only now have a name, if the administrator chose it. */
		hash_del(&member->link);
		if (!err)
			memcpy(&member->record, record, sizeof(member->record));
		if (!err && stays)
			hash_add(members, &member->link, group_hash(member));
		else if (!err || err == -ETIMEDOUT)
			give_up(member->port, member);
		member->answered = true;
	}
	member->joined(member, err);
}

int sa_join(struct ib_device *device, u32 port_num, struct sa_member *member, ib_sa_comp_mask mask)
{
	int err;

	member->port = find_port(device, port_num);
	if (!member->port)
		return -ENODEV;
	member->query.done = join_answered;
	member->join_state = FIELD_GET(SA_JOIN_STATE, member->record.scope_and_state);

	mad_pace(member->port->agent);
	guard(mutex)(&members_lock);
	err = ask_membership(member->port, IB_MGMT_METHOD_SET, &member->record, mask,
			     &member->query);
	if (!err)
		hash_add(members, &member->link, group_hash(member));
	return err;
}

void sa_leave(struct sa_member *member)
{
	if (member->port)
		mad_pace(member->port->agent);
	guard(mutex)(&members_lock);
	if (hlist_unhashed(&member->link))
		return;
	hash_del(&member->link);
	if (member->answered)
		give_up(member->port, member);
}

static void sa_remove_device(struct ib_device *device, void *data)
{
	struct sa_port *ports = data;
	u32 num;

	rdma_for_each_port(device, num)
		if (ports[num].agent)
			ib_unregister_mad_agent(ports[num].agent);
	kfree(ports);
}

static int sa_add_device(struct ib_device *device)
{
	struct sa_port *ports = kcalloc(rdma_end_port(device) + 1, sizeof(*ports), GFP_KERNEL);
	struct ib_mad_agent *agent;
	u32 num;

	if (!ports)
		return -ENOMEM;

	rdma_for_each_port(device, num) {
		if (!rdma_cap_ib_sa(device, num))
			continue;
		agent = ib_register_mad_agent(device, num, IB_QPT_GSI, NULL, 0, sa_request_over,
					      sa_answered, NULL, 0);
		if (IS_ERR(agent)) {
			sa_remove_device(device, ports);
			return PTR_ERR(agent);
		}
		ports[num].agent = agent;
	}
	ib_set_client_data(device, &sa_client, ports);
	return 0;
}

static struct ib_client sa_client = {
	.name = "sa",
	.add = sa_add_device,
	.remove = sa_remove_device,
};

int sa_init(void)
{
	return ib_register_client(&sa_client);
}

void sa_exit(void)
{
	ib_unregister_client(&sa_client);
}
