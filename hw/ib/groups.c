// SPDX-License-Identifier: GPL-2.0
/*
 * The subnet administrator's multicast groups. The first join makes a group and gives it a
 * LID, and the last leave ends it. The switch forwards to the ports that have joined.
 */
#include <linux/unaligned.h>

#include "subnet.h"

#define MAX_GROUPS	1024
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
	u8 join_states[SWITCH_PORTS];
	struct rcu_head rcu;
};

/* By LID, from the first multicast one. Changed under the xarray's lock; the switch uses RCU. */
static DEFINE_XARRAY_FLAGS(groups, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);

static u8 *join_state(struct group *group, const struct softhca_port *port)
{
	return &group->join_states[softhca_port_index(port)];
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

	for (unsigned int i = 0; i < SOFTHCA_PKEYS; i++) {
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
	if (!group || __xa_alloc(&groups, &index, group, XA_LIMIT(0, MAX_GROUPS - 1), GFP_ATOMIC))
		return NULL;
	record = &group->record;
	*record = (struct sa_member_record){
		.mgid = settings.mgid,
		.qkey = settings.qkey,
		.mlid = cpu_to_be16(be16_to_cpu(IB_MULTICAST_LID_BASE) + index),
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

static void group_drop(struct group *group, const struct softhca_port *port, u8 states)
{
	lockdep_assert_held(&groups.xa_lock);
	WRITE_ONCE(*join_state(group, port), *join_state(group, port) & ~states);
	if (!mem_is_zero(group->join_states, sizeof(group->join_states)))
		return;
	__xa_erase(&groups, be16_to_cpu(group->record.mlid) - be16_to_cpu(IB_MULTICAST_LID_BASE));
	kfree_rcu(group, rcu);
}

static void describe_member(struct sa_member_record *record, const struct group *group,
			    struct softhca_port *port, u8 states)
{
	*record = group->record;
	record->port_gid = subnet_gid(port);
	record->scope_and_state |= states;
}

static bool is_own_request(struct softhca_port *port, const struct sa_member_record *record)
{
	union ib_gid gid = subnet_gid(port);

	return !memcmp(&record->port_gid, &gid, sizeof(gid)) &&
	       record->scope_and_state & SA_JOIN_STATE;
}

/* A zero MGID asks for a new group. Leaves in @record what was granted. */
__be16 sa_join(struct softhca_port *port, struct sa_member_record *record, ib_sa_comp_mask mask)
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
	WRITE_ONCE(*join_state(group, port), *join_state(group, port) | states);
	describe_member(record, group, port, *join_state(group, port));
	return 0;
}

__be16 sa_leave(struct softhca_port *port, struct sa_member_record *record)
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

bool sa_port_receives(const struct softhca_port *port, u16 mlid)
{
	struct group *group = xa_load(&groups, mlid - be16_to_cpu(IB_MULTICAST_LID_BASE));

	lockdep_assert_in_rcu_reader();
	return group && READ_ONCE(*join_state(group, port)) & RECEIVES;
}

/* A port that is down or unplugged leaves every group. */
void sa_port_gone(struct softhca_port *port)
{
	struct group *group;
	unsigned long index;

	guard(spinlock_bh)(&groups.xa_lock);
	xa_for_each(&groups, index, group)
		group_drop(group, port, SA_JOIN_STATE);
}
