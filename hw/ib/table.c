// SPDX-License-Identifier: GPL-2.0
/*
 * The built-in administrator's tables, which go out by RMPP. Queries and acknowledgments come in
 * with bottom halves off, and only leave word. One work item builds, sends and ends the tables.
 */
#include <softhca/rmpp.h>

#include "subnet.h"

#define MAX_TRANSFERS	64
#define MAX_BYTES	(SZ_16M - IB_MGMT_SA_HDR)
#define ACK_TIMEOUT	(2 * HZ)
#define TRIES		4

struct transfer {
	struct subnet_request request;
	sa_lister *list;
	struct sa_table table;		/* has no data until it has been built */
	u32 sent;

	/* Under transfers_lock. */
	u32 count;			/* of segments */
	u32 acked;
	u32 window;
	u8 tries;			/* 0 once it is given up */
	unsigned long deadline;
};

static struct transfer *transfers[MAX_TRANSFERS];
static DEFINE_SPINLOCK(transfers_lock);

void sa_table_add(struct sa_table *table, const void *record)
{
	if (table->data && table->records < table->limit)
		memcpy(table->data + table->records * table->record_size, record,
		       table->record_size);
	table->records++;
}

struct ib_sa_mad sa_reply_to(const struct subnet_request *request, u32 record_size)
{
	const struct ib_sa_mad *mad = (const struct ib_sa_mad *)&request->mad;

	return (struct ib_sa_mad){
		.mad_hdr = mad->mad_hdr,
		.sa_hdr.attr_offset = cpu_to_be16(record_size / 8),
		.sa_hdr.comp_mask = mad->sa_hdr.comp_mask,
	};
}

static void list_records(struct transfer *transfer, u32 limit)
{
	const struct ib_sa_mad *mad = (const struct ib_sa_mad *)&transfer->request.mad;

	transfer->table.limit = limit;
	transfer->table.records = 0;
	rtnl_lock();
	transfer->list(&transfer->table, mad->data, mad->sa_hdr.comp_mask);
	rtnl_unlock();
}

static u32 table_bytes(const struct sa_table *table)
{
	return min(table->records, table->limit) * table->record_size;
}

static bool build(struct transfer *transfer)
{
	struct sa_table *table = &transfer->table;

	list_records(transfer, MAX_BYTES / table->record_size);
	if (table->records <= table->limit)
		table->data = kvmalloc(max(table_bytes(table), 1U), GFP_KERNEL | __GFP_NOWARN);
	if (!table->data)
		return false;
	list_records(transfer, table->records);

	guard(spinlock_bh)(&transfers_lock);
	transfer->count = rmpp_segment_count(IB_MGMT_SA_HDR, table_bytes(table));
	transfer->deadline = jiffies + ACK_TIMEOUT;
	return true;
}

/* Returns the last segment that may go out now, or 0 if the transfer is over. */
static u32 advance(struct transfer *transfer)
{
	guard(spinlock_bh)(&transfers_lock);
	if (transfer->tries && time_after_eq(jiffies, transfer->deadline)) {
		transfer->tries--;
		transfer->deadline = jiffies + ACK_TIMEOUT;
		transfer->sent = transfer->acked;
	}
	if (!transfer->tries || transfer->acked == transfer->count)
		return 0;
	return min(transfer->window, transfer->count);
}

/* Returns whether there is more to do later. */
static bool serve(struct transfer *transfer)
{
	const struct sa_table *table = &transfer->table;
	struct ib_sa_mad segment = sa_reply_to(&transfer->request, table->record_size);
	u32 last;

	if (!table->data && !build(transfer)) {
		guard(rcu)();
		subnet_respond(&transfer->request, &segment, SA_STATUS_NO_RESOURCES);
		return false;
	}
	last = advance(transfer);
	while (transfer->sent < last) {
		rmpp_fill_segment((struct ib_rmpp_mad *)&segment, IB_MGMT_SA_HDR, table->data,
				  table_bytes(table), ++transfer->sent);
		scoped_guard(rcu)
			subnet_respond(&transfer->request, &segment, 0);
		cond_resched();
	}
	return last;
}

static void end(struct transfer **slot)
{
	struct transfer *transfer = *slot;

	spin_lock_bh(&transfers_lock);
	*slot = NULL;
	spin_unlock_bh(&transfers_lock);
	kvfree(transfer->table.data);
	kfree(transfer);
}

static void serve_all(struct work_struct *work)
{
	for (unsigned int i = 0; i < MAX_TRANSFERS; i++) {
		/* Pairs with sa_table_send(). Only this work item empties a slot. */
		struct transfer *transfer = smp_load_acquire(&transfers[i]);

		if (transfer && serve(transfer))
			queue_delayed_work(system_dfl_wq, to_delayed_work(work), ACK_TIMEOUT / 4);
		else if (transfer)
			end(&transfers[i]);
	}
}

static DECLARE_DELAYED_WORK(transfer_work, serve_all);

static struct transfer *find(const struct subnet_request *request)
{
	lockdep_assert_held(&transfers_lock);
	for (unsigned int i = 0; i < MAX_TRANSFERS; i++)
		if (transfers[i] && transfers[i]->request.from == request->from &&
		    transfers[i]->request.qpn == request->qpn &&
		    transfers[i]->request.mad.mad_hdr.tid == request->mad.mad_hdr.tid)
			return transfers[i];
	return NULL;
}

/* Returns false if the administrator is too busy. */
bool sa_table_send(const struct subnet_request *request, sa_lister *list, u32 record_size)
{
	struct transfer *transfer;
	unsigned int i = 0;

	guard(spinlock_bh)(&transfers_lock);
	transfer = find(request);
	if (transfer && transfer->tries && (!transfer->count || transfer->acked < transfer->count))
		return true;
	while (i < MAX_TRANSFERS && transfers[i])
		i++;
	transfer = i < MAX_TRANSFERS ? kzalloc(sizeof(*transfer), GFP_ATOMIC) : NULL;
	if (!transfer)
		return false;
	transfer->request = *request;
	transfer->list = list;
	transfer->table.request = &transfer->request;
	transfer->table.record_size = record_size;
	transfer->window = 1;
	transfer->tries = TRIES;
	/* Pairs with serve_all(). */
	smp_store_release(&transfers[i], transfer);
	mod_delayed_work(system_dfl_wq, &transfer_work, 0);
	return true;
}

/* Anything but a sound acknowledgment ends the transfer. */
void sa_table_answered(const struct subnet_request *answer)
{
	const struct ib_rmpp_hdr *rmpp = &((const struct ib_rmpp_mad *)&answer->mad)->rmpp_hdr;
	struct transfer *transfer;

	guard(spinlock_bh)(&transfers_lock);
	transfer = find(answer);
	if (!transfer || !transfer->tries)
		return;
	if (rmpp->rmpp_type != IB_MGMT_RMPP_TYPE_ACK ||
	    rmpp_check_ack(rmpp, transfer->window, transfer->count)) {
		transfer->tries = 0;
	} else if (be32_to_cpu(rmpp->seg_num) >= transfer->acked) {
		transfer->window = max(transfer->window, be32_to_cpu(rmpp->paylen_newwin));
		if (be32_to_cpu(rmpp->seg_num) > transfer->acked) {
			transfer->acked = be32_to_cpu(rmpp->seg_num);
			transfer->tries = TRIES;
			transfer->deadline = jiffies + ACK_TIMEOUT;
		}
	}
	mod_delayed_work(system_dfl_wq, &transfer_work, 0);
}

void sa_tables_exit(void)
{
	cancel_delayed_work_sync(&transfer_work);
	for (unsigned int i = 0; i < MAX_TRANSFERS; i++)
		if (transfers[i])
			end(&transfers[i]);
}
