// SPDX-License-Identifier: GPL-2.0
/*
 * Multicast membership. To the administrator a port is one member of a group, however many of its
 * users have joined. So each join is sent on, and a join state is given up by its last user.
 *
 * A member is listed from its join until it is refused, reset or freed. Its owner and its
 * request each hold a reference: a join that is freed too early is undone when its answer comes,
 * since only that tells the name of a group that the administrator has chosen.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>

#include "mad.h"
#include "sa.h"

#define JOIN_TIMEOUT_MS	8000
#define MEMBER_KEY	(IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID | \
			 IB_SA_MCMEMBER_REC_JOIN_STATE)

struct sa_member {
	struct ib_sa_multicast pub;
	struct sa_waiter waiter;
	struct kref ref;
	struct sa_port *port;
	struct ib_sa_client *client;
	struct work_struct notifier;	/* runs pub.callback() */
	u8 join_state;

	/* The rest is under members_lock. */
	struct hlist_node link;
	struct sa_member_record record;	/* as asked for, and then as granted */
	int status;
	bool granted;
	bool answer_due, reset_due;	/* to the owner */
};

struct workqueue_struct *sa_multicast_wq;

static DEFINE_HASHTABLE(members, 8);
static DEFINE_SPINLOCK(members_lock);

static u32 group_hash(const union ib_gid *mgid)
{
	return jhash(mgid->raw, sizeof(mgid->raw), 0);
}

static bool is_in(const struct sa_member *member, const struct sa_port *port,
		  const union ib_gid *mgid)
{
	return member->port == port && !memcmp(&member->record.mgid, mgid, sizeof(*mgid));
}

static void list_member(struct sa_member *member)
{
	union ib_gid mgid = member->record.mgid;

	lockdep_assert_held(&members_lock);
	hash_add(members, &member->link, group_hash(&mgid));
}

static void free_member(struct kref *ref)
{
	kfree(container_of(ref, struct sa_member, ref));
}

/*
 * Gives up those of an unlisted member's join states that no other user of its port shares. The
 * request is sent under the lock and only once, so that it cannot overtake a later join.
 */
static void leave(const struct sa_member *member)
{
	struct sa_member_record record = member->record;
	union ib_gid mgid = record.mgid;
	struct ib_mad_send_buf *request;
	struct sa_member *other;

	lockdep_assert_held(&members_lock);
	record.scope_and_state = member->join_state;
	hash_for_each_possible(members, other, link, group_hash(&mgid)) {
		if (is_in(other, member->port, &mgid))
			record.scope_and_state &= ~other->join_state;
		if (!record.scope_and_state)
			return;
	}

	/* Charged to the caller, but a full cgroup must not prevent it. */
	request = sa_request_alloc(member->port, IB_SA_METHOD_DELETE, IB_SA_ATTR_MC_MEMBER_REC,
				   MEMBER_KEY, GFP_ATOMIC | __GFP_ACCOUNT);
	if (IS_ERR(request))
		return;
	memcpy(sa_request_record(request), &record, sizeof(record));
	if (sa_request_send(request, JOIN_TIMEOUT_MS, NULL))
		sa_request_free(request);
}

/* Drops the owner's reference. The notifier is disabled. */
static void disown(struct sa_member *member)
{
	scoped_guard(spinlock_irqsave, &members_lock) {
		hash_del(&member->link);
		if (member->granted)
			leave(member);
	}
	sa_client_put(member->client);
	kref_put(&member->ref, free_member);
}

static void notify(struct work_struct *work)
{
	struct sa_member *member = container_of(work, struct sa_member, notifier);
	bool answer = false, reset = false;
	int err = 0;

	scoped_guard(spinlock_irqsave, &members_lock) {
		swap(answer, member->answer_due);
		swap(reset, member->reset_due);
		if (answer && member->granted) {
			sa_unpack_member(&member->record, &member->pub.rec);
			member->pub.rec.join_state = member->join_state;
		}
	}
	if (answer)
		err = member->pub.callback(member->status, &member->pub);
	if (reset && !err)
		err = member->pub.callback(-ENETRESET, &member->pub);
	if (err) {
		disable_work(work);
		disown(member);
	}
}

static void join_answered(struct sa_waiter *waiter, int err, void *record)
{
	struct sa_member *member = container_of(waiter, struct sa_member, waiter);

	scoped_guard(spinlock_irqsave, &members_lock) {
		bool owned = hash_hashed(&member->link);

		hash_del(&member->link);
		if (!err)
			memcpy(&member->record, record, sizeof(member->record));
		member->granted = owned && !err;
		if (member->granted)
			list_member(member);
		else if (!err || err == -ETIMEDOUT)
			leave(member);
		member->status = err;
		member->answer_due = true;
		queue_work(sa_multicast_wq, &member->notifier);
	}
	kref_put(&member->ref, free_member);
}

static int send_join(struct sa_member *member, gfp_t gfp)
{
	struct ib_mad_send_buf *request;
	int err;

	request = sa_request_alloc(member->port, IB_MGMT_METHOD_SET, IB_SA_ATTR_MC_MEMBER_REC,
				   member->pub.comp_mask, gfp);
	if (IS_ERR(request))
		return PTR_ERR(request);
	memcpy(sa_request_record(request), &member->record, sizeof(member->record));

	guard(spinlock_irqsave)(&members_lock);
	err = sa_request_send(request, JOIN_TIMEOUT_MS, &member->waiter);
	if (err) {
		sa_request_free(request);
		return err;
	}
	kref_get(&member->ref);
	sa_client_get(member->client);
	list_member(member);
	return 0;
}

/*
 * @callback gets the join's status, and -ENETRESET if the port later loses its membership. It may
 * sleep. If it returns an error, that takes the place of ib_sa_free_multicast().
 */
struct ib_sa_multicast *
ib_sa_join_multicast(struct ib_sa_client *client, struct ib_device *device, u32 port_num,
		     struct ib_sa_mcmember_rec *rec, ib_sa_comp_mask mask, gfp_t gfp,
		     int (*callback)(int status, struct ib_sa_multicast *multicast), void *context)
{
	struct sa_port *port = sa_find_port(device, port_num);
	struct sa_member *member;
	int err;

	if (!port)
		return ERR_PTR(-ENODEV);
	member = kzalloc(sizeof(*member), gfp);
	if (!member)
		return ERR_PTR(-ENOMEM);
	member->pub = (struct ib_sa_multicast) { *rec, mask, callback, context };
	member->waiter.done = join_answered;
	member->port = port;
	member->client = client;
	member->join_state = rec->join_state;
	sa_pack_member(rec, &member->record);
	kref_init(&member->ref);
	INIT_WORK(&member->notifier, notify);

	if (gfpflags_allow_blocking(gfp))
		mad_pace(port->agent);
	err = send_join(member, gfp);
	if (err) {
		kfree(member);
		return ERR_PTR(err);
	}
	return &member->pub;
}
EXPORT_SYMBOL(ib_sa_join_multicast);

/* Leaves the group, or cancels the join. Waits for the callback, and so is not called from it. */
void ib_sa_free_multicast(struct ib_sa_multicast *multicast)
{
	struct sa_member *member = container_of(multicast, struct sa_member, pub);

	disable_work_sync(&member->notifier);
	mad_pace(member->port->agent);
	disown(member);
}
EXPORT_SYMBOL(ib_sa_free_multicast);

/* Any context. Knows only the groups that a user of the port is in. */
int ib_sa_get_mcmember_rec(struct ib_device *device, u32 port_num, union ib_gid *mgid,
			   struct ib_sa_mcmember_rec *rec)
{
	struct sa_port *port = sa_find_port(device, port_num);
	struct sa_member *member;

	if (!port)
		return -ENODEV;
	guard(spinlock_irqsave)(&members_lock);
	hash_for_each_possible(members, member, link, group_hash(mgid)) {
		if (member->granted && is_in(member, port, mgid)) {
			sa_unpack_member(&member->record, rec);
			return 0;
		}
	}
	return -EADDRNOTAVAIL;
}
EXPORT_SYMBOL(ib_sa_get_mcmember_rec);

/* The administrator may still know such a member, so it leaves when it is freed, like any other. */
void sa_reset_members(struct sa_port *port)
{
	struct sa_member *member;
	struct hlist_node *next;
	unsigned int bucket;

	guard(spinlock_irqsave)(&members_lock);
	hash_for_each_safe(members, bucket, next, member, link) {
		if (member->port != port || !member->granted)
			continue;
		hash_del(&member->link);
		member->reset_due = true;
		queue_work(sa_multicast_wq, &member->notifier);
	}
}
