// SPDX-License-Identifier: GPL-2.0
/* Multicast groups. On InfiniBand the subnet administrator keeps them; on RoCE they are IP's. */
#include <net/if_inet6.h>

#include "cma.h"

/* In an MGID made from an IP address, this byte tells the RDMA CM's groups from IPoIB's. */
#define MGID_SIGNATURE_BYTE	3
#define MGID_SIGNATURE_CMA	0x01

/* A group's events, in the order in which they can come. */
enum { GROUP_ANSWERED = BIT(0), GROUP_RESET = BIT(1) };

static const char *explain(int status)
{
	if (status == -ENETRESET)
		return "the port went down or changed its LID, and so has left";
	return status == -EINVAL ? "the subnet administrator refused the group" :
				   "the subnet administrator did not answer about";
}

/* Returns whether the owner is still to be told. */
static bool conclude(struct cma_group *group, int status, struct rdma_cm_event *event)
{
	struct cma_id *id = group->id;

	guard(mutex)(&id->lock);
	if (list_empty(&group->link) || id->state >= CMA_DEVICE_REMOVAL)
		return false;

	event->event = status ? RDMA_CM_EVENT_MULTICAST_ERROR : RDMA_CM_EVENT_MULTICAST_JOIN;
	event->status = status;
	event->param.ud.private_data = group->context;
	if (status) {
		cma_fail(id, status, "join_multicast", "%s %pI6c", explain(status),
			 &group->record.mgid);
	} else {
		event->param.ud.qp_num = IB_MULTICAST_QPN;
		event->param.ud.qkey = be32_to_cpu(group->record.qkey);
		sa_member_to_ah(&group->record, cma_link(id)->sgid_attr, &event->param.ud.ah_attr);
	}
	return true;
}

static void tell_owner(struct cma_group *group, int status)
{
	struct rdma_cm_event event = {};

	rdma_lock_handler(&group->id->pub);
	cma_deliver_and_unlock(group->id, conclude(group, status, &event) ? &event : NULL);
}

/* One work item serves all of an ID's groups, since each that waits for its lock takes a thread. */
static void report(struct work_struct *work)
{
	struct cma_id *id __free(cma_put) = container_of(work, struct cma_id, reporter);
	struct llist_node *answered = llist_reverse_order(llist_del_all(&id->answered));
	struct cma_group *group, *next;

	llist_for_each_entry_safe(group, next, answered, answered_link) {
		int due = atomic_xchg(&group->due, 0);

		if (due & GROUP_ANSWERED)
			tell_owner(group, group->status);
		if (due & GROUP_RESET)
			tell_owner(group, -ENETRESET);
		cma_group_put(group);
		cond_resched();
	}
}

/* Takes no lock, as whoever leaves the group waits for this with the ID's locks held. */
static void announce(struct cma_group *group, int event)
{
	struct cma_id *id = group->id;

	if (atomic_fetch_or(event, &group->due))
		return;
	kref_get(&group->ref);
	kref_get(&id->ref);
	llist_add(&group->answered_link, &id->answered);
	if (!queue_work(cm_wq, &id->reporter))
		cma_put(id);
}

static int membership_changed(int status, struct ib_sa_multicast *membership)
{
	struct cma_group *group = membership->context;

	if (status == -ENETRESET) {
		announce(group, GROUP_RESET);
	} else {
		group->status = status;
		group->record = membership->rec;
		announce(group, GROUP_ANSWERED);
	}
	return 0;
}

/* One that the subnet administrator has chosen, written as an IPv6 address. */
static bool is_assigned_mgid(const struct in6_addr *addr)
{
	return (addr->s6_addr32[0] & htonl(0xfff0ffff)) == htonl(0xff10a01b);
}

/* Maps an IP group as IPoIB does (RFC 4391). With no address, the administrator picks one. */
static void find_mgid(struct cma_id *id, const union cma_addr *addr, u8 *mgid)
{
	const u8 *broadcast = cma_link(id)->broadcast;
	char mapped[MAX_ADDR_LEN];

	if (cma_is_any(addr)) {
		memset(mgid, 0, sizeof(union ib_gid));
		return;
	}
	if (addr->sa.sa_family == AF_IB) {
		memcpy(mgid, &addr->ib.sib_addr, sizeof(union ib_gid));
		return;
	}
	if (addr->sa.sa_family == AF_INET6 && is_assigned_mgid(&addr->in6.sin6_addr)) {
		memcpy(mgid, &addr->in6.sin6_addr, sizeof(union ib_gid));
		return;
	}

	if (addr->sa.sa_family == AF_INET)
		ip_ib_mc_map(addr->in.sin_addr.s_addr, broadcast, mapped);
	else
		ipv6_ib_mc_map(&addr->in6.sin6_addr, broadcast, mapped);
	/* A link-layer address has a QPN in front of the GID. */
	memcpy(mgid, mapped + 4, sizeof(union ib_gid));
	if (id->pub.ps == RDMA_PS_UDP)
		mgid[MGID_SIGNATURE_BYTE] = MGID_SIGNATURE_CMA;
}

int cma_join_infiniband(struct cma_id *id, struct cma_group *group)
{
	/* The first three name the member. The others create the group, should it be new. */
	ib_sa_comp_mask mask = IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID |
			       IB_SA_MCMEMBER_REC_JOIN_STATE | IB_SA_MCMEMBER_REC_QKEY |
			       IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_SL |
			       IB_SA_MCMEMBER_REC_FLOW_LABEL | IB_SA_MCMEMBER_REC_TRAFFIC_CLASS;
	struct ib_sa_multicast *membership;
	struct ib_sa_mcmember_rec record;
	int err;

	lockdep_assert_held(&id->lock);
	err = cma_broadcast_group(id, &record, "join_multicast");
	if (err)
		return err;
	find_mgid(id, &group->addr, record.mgid.raw);
	record.qkey = group->record.qkey;
	record.join_state = group->record.join_state;
	/* IPoIB may join such a group too, and demands that these are the broadcast group's. */
	if (id->pub.ps == RDMA_PS_IPOIB)
		mask |= IB_SA_MCMEMBER_REC_MTU_SELECTOR | IB_SA_MCMEMBER_REC_MTU |
			IB_SA_MCMEMBER_REC_RATE_SELECTOR | IB_SA_MCMEMBER_REC_RATE |
			IB_SA_MCMEMBER_REC_HOP_LIMIT;

	membership = ib_sa_join_multicast(&cma_sa_client, id->pub.device, id->pub.port_num, &record,
					  mask, GFP_KERNEL_ACCOUNT, membership_changed, group);
	if (IS_ERR(membership))
		return PTR_ERR(membership);
	group->membership = membership;
	return 0;
}

/* RoCEv1 is not IP, so it needs an IPv4 group to look like a multicast GID. */
#define ROCE_V1_MGID_PREFIX 0xff0e

int cma_join_roce(struct cma_id *id, struct cma_group *group)
{
	struct rdma_dev_addr *link = cma_link(id);
	bool v2 = link->sgid_attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
	struct ib_sa_mcmember_rec *record = &group->record;
	bool ipv4 = group->addr.sa.sa_family == AF_INET;
	struct net_device *netdev;
	union ib_gid mgid = {};

	if (cma_is_zero(&group->addr))
		return cma_refuse(id, -EINVAL, "join_multicast",
				  "only InfiniBand can pick a group for a wildcard address");
	netdev = cma_roce_netdev(id, "join_multicast");
	if (!netdev)
		return -ENODEV;
	dev_put(netdev);
	if (v2 && !ipv4)
		return cma_refuse(id, -ENOTSUPP, "join_multicast",
				  "as on Linux, the CM joins only IPv4 groups on RoCEv2");

	if (v2 && record->join_state != BIT(SENDONLY_FULLMEMBER_JOIN)) {
		if (cma_set_igmp(link->net, link->bound_dev_if, &group->addr, true))
			return cma_refuse(id, -ENODEV, "join_multicast",
					  "the ID's netdev has no IPv4");
		group->igmp_ifindex = link->bound_dev_if;
	}

	if (!cma_is_any(&group->addr)) {
		rdma_ip2gid(&group->addr.sa, &mgid);
		if (ipv4 && !v2)
			put_unaligned_be16(ROCE_V1_MGID_PREFIX, mgid.raw);
	}
	record->mgid = mgid;
	record->hop_limit = v2 ? IPV6_DEFAULT_HOPLIMIT : 1;
	announce(group, GROUP_ANSWERED);
	return 0;
}

static int check_join(struct cma_id *id, const struct sockaddr *addr)
{
	const char *call = "join_multicast";

	lockdep_assert_held(&id->lock);
	if (id->pub.qp)
		return cma_refuse(id, -EINVAL, call, "a kernel ID that has a QP cannot join");
	if (!id->attachment || (id->state != CMA_ADDR_BOUND && id->state != CMA_ADDR_RESOLVED))
		return cma_wrong_state(id, call, "a card, and ADDR_BOUND or ADDR_RESOLVED");
	if (id->pub.qp_type != IB_QPT_UD)
		return cma_refuse(id, -EINVAL, call, "only datagram IDs can join");
	if (!rdma_addr_size(addr))
		return cma_refuse(id, -EINVAL, call, "unknown address family %u", addr->sa_family);
	if (!cma_transport(id)->join)
		return cma_refuse(id, -ENOSYS, call, "iWARP has no multicast");
	return 0;
}

int rdma_join_multicast(struct rdma_cm_id *pub, struct sockaddr *addr, u8 join_state, void *context)
{
	struct cma_id *id = to_cma_id(pub);
	struct cma_group *group;
	int err;

	guard(mutex)(&id->lock);
	err = check_join(id, addr);
	if (!err && !id->qkey)
		err = cma_set_default_qkey(id, "join_multicast");
	if (err)
		return err;
	if (!id->has_joined)
		INIT_WORK(&id->reporter, report);
	id->has_joined = true;

	group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group)
		return -ENOMEM;
	kref_get(&id->ref);
	group->id = id;
	group->context = context;
	memcpy(&group->addr, addr, rdma_addr_size(addr));
	group->record.join_state = join_state;
	group->record.qkey = cpu_to_be32(id->qkey);
	kref_init(&group->ref);

	/* The report waits for the ID's lock, and so finds the group listed. */
	err = cma_transport(id)->join(id, group);
	if (err) {
		cma_group_put(group);
		return err;
	}
	list_add_tail(&group->link, &id->groups);
	return 0;
}
EXPORT_SYMBOL(rdma_join_multicast);

/* Leaves the group joined at @addr or, with none, the one joined with @context. */
void cma_leave_group(struct cma_id *id, const union cma_addr *addr, void *context)
{
	struct cma_group *group;

	lockdep_assert_held(&id->handler_lock);
	guard(mutex)(&id->lock);
	list_for_each_entry(group, &id->groups, link) {
		if (addr ? !memcmp(&group->addr, addr, rdma_addr_size(&addr->sa)) :
			   group->context == context) {
			cma_leave(group);
			return;
		}
	}
}

/* Under the handler lock, so that no event of the group is told after this returns. */
void rdma_leave_multicast(struct rdma_cm_id *pub, struct sockaddr *addr)
{
	bool in_handler = READ_ONCE(to_cma_id(pub)->handling) == current;

	if (!in_handler)
		rdma_lock_handler(pub);
	cma_leave_group(to_cma_id(pub), (union cma_addr *)addr, NULL);
	if (!in_handler)
		rdma_unlock_handler(pub);
}
EXPORT_SYMBOL(rdma_leave_multicast);
