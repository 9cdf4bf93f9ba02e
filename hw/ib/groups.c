// SPDX-License-Identifier: GPL-2.0
/*
 * The subnet administrator's multicast groups. The first join makes a group and gives it a
 * LID, and the last leave ends it. It follows the manager's spanning tree to the ports
 * that have joined.
 */
#include <linux/unaligned.h>

#include "subnet.h"

/* A transient, link-local group that the administrator has named. */
#define OWN_MGID_PREFIX	0xff12a01bfe800000ULL
#define IPOIB_QKEY	0x0b1b

#define RECEIVES	(BIT(FULLMEMBER_JOIN) | BIT(NONMEMBER_JOIN))
#define MAY_CREATE	(BIT(FULLMEMBER_JOIN) | BIT(SENDONLY_FULLMEMBER_JOIN))
#define TO_CREATE	(IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_PKEY | \
			 IB_SA_MCMEMBER_REC_SL | IB_SA_MCMEMBER_REC_FLOW_LABEL | \
			 IB_SA_MCMEMBER_REC_TRAFFIC_CLASS)

struct group {
	struct sa_member_record record;
	u8 padding[4];		/* to a record's size in a table */
	u8 join_states[SUBNET_CARD_PORTS];
};

/* By LID, from the first multicast one. All of it is under the xarray's lock. */
static DEFINE_XARRAY_FLAGS(groups, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);

static u8 *join_state(struct group *group, const struct subnet_port *port)
{
	return &group->join_states[subnet_card_index(port)];
}

static u16 group_index(const struct group *group)
{
	return be16_to_cpu(group->record.mlid) - FIRST_MULTICAST_LID;
}

static bool leads_to_member(struct group *group, const struct subnet_port *port)
{
	const struct subnet_port *peer = port->peer;

	return peer && !subnet_is_switch(peer) && *join_state(group, peer) & RECEIVES;
}

/* Writes the group's entry in each switch. */
static void group_route(struct group *group, bool exists)
{
	struct subnet_node *node;

	lockdep_assert_held(&groups.xa_lock);
	for_each_switch(node)
		for (unsigned int number = 1; number <= node->port_count; number++)
			__assign_bit(number, node->tables->multicast[group_index(group)],
				     exists && (READ_ONCE(node->ports[number].in_tree) ||
						leads_to_member(group, &node->ports[number])));
}

static struct group *group_find(const struct sa_member_record *record)
{
	struct group *group;
	unsigned long index;

	lockdep_assert_held(&groups.xa_lock);
	xa_for_each(&groups, index, group)
		if (!memcmp(&group->record.mgid, &record->mgid, sizeof(record->mgid)))
			return group;
	return NULL;
}

/* A subnet manager keeps IPoIB's broadcast group ready in each partition (RFC 4391). */
static bool is_broadcast(const struct sa_member_record *asked)
{
	union ib_gid mgid = { .raw = { 0xff, 0x12, 0x40, 0x1b, [12 ... 15] = 0xff } };

	for (unsigned int i = 0; i < ARRAY_SIZE(subnet_pkeys); i++) {
		u16 partition = subnet_pkeys[i] & IB_DEFAULT_PKEY_PARTIAL;

		put_unaligned_be16(partition | BIT(15), mgid.raw + 4);
		if (partition && !memcmp(&asked->mgid, &mgid, sizeof(mgid)))
			return true;
	}
	return false;
}

static struct sa_member_record broadcast_settings(const struct sa_member_record *asked)
{
	return (struct sa_member_record){
		.mgid = asked->mgid,
		.qkey = cpu_to_be32(IPOIB_QKEY),
		.pkey = get_unaligned((const __be16 *)(asked->mgid.raw + 4)),
	};
}

static struct group *group_create(struct sa_member_record settings)
{
	struct group *group __free(kfree) = kzalloc(sizeof(*group), GFP_ATOMIC);
	struct sa_member_record *record;
	u32 index;

	lockdep_assert_held(&groups.xa_lock);
	if (!group ||
	    __xa_alloc(&groups, &index, group, XA_LIMIT(0, SUBNET_GROUPS - 1), GFP_ATOMIC))
		return NULL;
	record = &group->record;
	*record = (struct sa_member_record){
		.mgid = settings.mgid,
		.qkey = settings.qkey,
		.mlid = cpu_to_be16(FIRST_MULTICAST_LID + index),
		/* What every card can take. */
		.mtu = sa_selected(IB_SA_EQ, IB_MTU_2048),
		.rate = sa_selected(IB_SA_EQ, IB_RATE_10_GBPS),
		.traffic_class = settings.traffic_class,
		.pkey = settings.pkey,
		.packet_life = sa_selected(IB_SA_EQ, SUBNET_DELAY),
		.route = settings.route,
	};
	if (!record->mgid.raw[0]) {
		put_unaligned_be64(OWN_MGID_PREFIX, record->mgid.raw);
		put_unaligned_be16(be16_to_cpu(record->mlid), record->mgid.raw + 14);
	}
	record->scope_and_state = FIELD_PREP(SA_SCOPE, record->mgid.raw[1] & 0xf);
	return_ptr(group);
}

static void group_drop(struct group *group, const struct subnet_port *port, u8 states)
{
	bool exists;

	lockdep_assert_held(&groups.xa_lock);
	*join_state(group, port) &= ~states;
	exists = !mem_is_zero(group->join_states, sizeof(group->join_states));
	group_route(group, exists);
	if (!exists)
		kfree(__xa_erase(&groups, group_index(group)));
}

static void describe_member(struct sa_member_record *record, const struct group *group,
			    struct subnet_port *port, u8 states)
{
	*record = group->record;
	record->port_gid = port->gid.gid;
	record->scope_and_state |= states;
}

static bool is_own_request(struct subnet_port *port, const struct sa_member_record *record)
{
	return !memcmp(&record->port_gid, &port->gid.gid, sizeof(record->port_gid)) &&
	       record->scope_and_state & SA_JOIN_STATE;
}

/* A zero MGID asks for a new group. Leaves in @record what was granted. */
__be16 sa_join(struct subnet_port *port, struct sa_member_record *record, ib_sa_comp_mask mask)
{
	u8 states = record->scope_and_state & SA_JOIN_STATE;
	struct group *group;

	if (!(mask & IB_SA_MCMEMBER_REC_MGID))
		memset(&record->mgid, 0, sizeof(record->mgid));
	if (record->mgid.raw[0] != 0xff && !mem_is_zero(&record->mgid, sizeof(record->mgid)))
		return SA_STATUS_INVALID_GID;
	if (!is_own_request(port, record))
		return SA_STATUS_INVALID;

	guard(spinlock_bh)(&groups.xa_lock);
	group = group_find(record);
	if (!group && is_broadcast(record))
		group = group_create(broadcast_settings(record));
	else if (!group && (!(states & MAY_CREATE) || (mask & TO_CREATE) != TO_CREATE))
		return states & MAY_CREATE ? SA_STATUS_INCOMPLETE : SA_STATUS_INVALID;
	else if (!group)
		group = group_create(*record);
	if (!group)
		return SA_STATUS_NO_RESOURCES;
	if (mask & IB_SA_MCMEMBER_REC_QKEY && record->qkey != group->record.qkey) {
		/* This ends a broadcast group that was made just now. */
		group_drop(group, port, 0);
		return SA_STATUS_INVALID;
	}
	*join_state(group, port) |= states;
	group_route(group, true);
	describe_member(record, group, port, *join_state(group, port));
	return 0;
}

__be16 sa_leave(struct subnet_port *port, struct sa_member_record *record)
{
	u8 states = record->scope_and_state & SA_JOIN_STATE;
	struct group *group;

	guard(spinlock_bh)(&groups.xa_lock);
	group = group_find(record);
	if (!group || !is_own_request(port, record) || !(*join_state(group, port) & states))
		return SA_STATUS_INVALID;
	describe_member(record, group, port, states);
	group_drop(group, port, states);
	return 0;
}

void sa_list_groups(struct sa_table *table, const void *data, ib_sa_comp_mask mask)
{
	const struct sa_member_record *wanted = data;
	struct group *group;
	unsigned long index;

	guard(spinlock_bh)(&groups.xa_lock);
	xa_for_each(&groups, index, group)
		if ((!(mask & IB_SA_MCMEMBER_REC_MLID) || wanted->mlid == group->record.mlid) &&
		    (!(mask & IB_SA_MCMEMBER_REC_MGID) ||
		     !memcmp(&wanted->mgid, &group->record.mgid, sizeof(wanted->mgid))))
			sa_table_add(table, group);
}

/* The spanning tree has changed. */
void sa_route_groups(void)
{
	struct group *group;
	unsigned long index;

	guard(spinlock_bh)(&groups.xa_lock);
	xa_for_each(&groups, index, group)
		group_route(group, true);
}

/* A port that is down or unplugged leaves every group. */
void sa_port_gone(struct subnet_port *port)
{
	struct group *group;
	unsigned long index;

	guard(spinlock_bh)(&groups.xa_lock);
	xa_for_each(&groups, index, group)
		if (*join_state(group, port))
			group_drop(group, port, SA_JOIN_STATE);
}
