// SPDX-License-Identifier: GPL-2.0
/* Multicast groups. On InfiniBand the subnet administrator keeps them; on RoCE they are IP's. */
#include <linux/bitfield.h>
#include <net/if_inet6.h>

#include "cma.h"

/* In an MGID made from an IP address, this byte tells the RDMA CM's groups from IPoIB's. */
#define MGID_SIGNATURE_BYTE	3
#define MGID_SIGNATURE_CMA	0x01

/* Returns whether the owner is still to be told. */
static bool conclude(struct cma_group *group, struct rdma_cm_event *event)
{
	struct sa_member_record *record = &group->member.record;
	struct cma_id *id = group->id;

	guard(mutex)(&id->lock);
	if (list_empty(&group->link) || id->state >= CMA_DEVICE_REMOVAL)
		return false;

	if (group->status)
		cma_fail(id, group->status, "join_multicast", "the subnet administrator %s %pI6c",
			 group->status == -EINVAL ? "refused the group" : "did not answer about",
			 &record->mgid);
	event->event = group->status ? RDMA_CM_EVENT_MULTICAST_ERROR : RDMA_CM_EVENT_MULTICAST_JOIN;
	event->status = group->status;
	event->param.ud.private_data = group->context;
	if (!group->status) {
		event->param.ud.qp_num = IB_MULTICAST_QPN;
		event->param.ud.qkey = be32_to_cpu(record->qkey);
		sa_member_to_ah(record, cma_link(id)->sgid_attr, &event->param.ud.ah_attr);
	}
	return true;
}

/* One work item serves all of an ID's groups, since each that waits for its lock takes a thread. */
static void report(struct work_struct *work)
{
	struct cma_id *id __free(cma_put) = container_of(work, struct cma_id, reporter);
	struct llist_node *answered = llist_reverse_order(llist_del_all(&id->answered));
	struct cma_group *group, *next;

	llist_for_each_entry_safe(group, next, answered, answered_link) {
		struct rdma_cm_event event = {};

		rdma_lock_handler(&id->pub);
		cma_deliver_and_unlock(id, conclude(group, &event) ? &event : NULL);
		cma_group_put(group);
		cond_resched();
	}
}

static void joined(struct sa_member *member, int err)
{
	struct cma_group *group = container_of(member, struct cma_group, member);
	struct cma_id *id = group->id;

	group->status = err;
	kref_get(&id->ref);
	llist_add(&group->answered_link, &id->answered);
	if (!queue_work(cm_wq, &id->reporter))
		cma_put(id);
}

/* One that the subnet administrator has chosen, written as an IPv6 address. */
static bool is_assigned_mgid(const struct in6_addr *addr)
{
	return (addr->s6_addr32[0] & htonl(0xfff0ffff)) == htonl(0xff10a01b);
}

/* Maps an IP group as IPoIB does (RFC 4391). With no address, the administrator picks one. */
static void find_mgid(struct cma_id *id, const union cma_addr *addr, u8 *mgid)
{
	u8 broadcast[MAX_ADDR_LEN] = { [5] = IPV6_ADDR_SCOPE_LINKLOCAL };
	char mapped[MAX_ADDR_LEN];

	if (cma_is_any(addr))
		return;
	if (addr->sa.sa_family == AF_IB) {
		memcpy(mgid, &addr->ib.sib_addr, sizeof(union ib_gid));
		return;
	}
	if (addr->sa.sa_family == AF_INET6 && is_assigned_mgid(&addr->in6.sin6_addr)) {
		memcpy(mgid, &addr->in6.sin6_addr, sizeof(union ib_gid));
		return;
	}

	put_unaligned_be16(ib_addr_get_pkey(cma_link(id)), broadcast + 8);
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
	struct sa_member_record *record = &group->member.record;

	lockdep_assert_held(&id->lock);
	find_mgid(id, &group->addr, record->mgid.raw);
	record->port_gid = cma_link(id)->sgid_attr->gid;
	record->pkey = cpu_to_be16(ib_addr_get_pkey(cma_link(id)));
	/* These are what it takes to create the group, should it be new. */
	return sa_join(id->pub.device, id->pub.port_num, &group->member,
		       IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_SL |
		       IB_SA_MCMEMBER_REC_FLOW_LABEL | IB_SA_MCMEMBER_REC_TRAFFIC_CLASS);
}

/* RoCEv1 is not IP, so it needs an IPv4 group to look like a multicast GID. */
#define ROCE_V1_MGID_PREFIX 0xff0e

int cma_join_roce(struct cma_id *id, struct cma_group *group)
{
	struct rdma_dev_addr *link = cma_link(id);
	bool v2 = link->sgid_attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
	struct sa_member_record *record = &group->member.record;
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

	if (v2 && group->member.join_state != BIT(SENDONLY_FULLMEMBER_JOIN)) {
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
	record->route = be32_encode_bits(v2 ? IPV6_DEFAULT_HOPLIMIT : 1, SA_ROUTE_HOP_LIMIT);
	joined(&group->member, 0);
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
	if (err)
		return err;
	if (!id->qkey)
		id->qkey = cma_default_qkey(id);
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
	group->member.joined = joined;
	group->member.join_state = join_state;
	group->member.record.scope_and_state = FIELD_PREP(SA_JOIN_STATE, join_state);
	group->member.record.qkey = cpu_to_be32(id->qkey);
	kref_init(&group->ref);

	/* The report has the first reference, and waits for the ID's lock. */
	err = cma_transport(id)->join(id, group);
	if (err) {
		cma_group_put(group);
		return err;
	}
	kref_get(&group->ref);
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
