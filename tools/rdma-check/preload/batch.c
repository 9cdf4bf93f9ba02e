// SPDX-License-Identifier: GPL-2.0
/*
 * The ibv_wr_*() calls. Each passes straight on, and also helps to build the list that
 * ibv_post_send() would have got. ibv_wr_complete() then records that as one post: until then,
 * the program may still fill the buffers. queue->posting is held from the start to the end.
 */
#include "hooks.h"

struct entry {
	struct ibv_send_wr wr;
	const struct trace *begun;
	struct ibv_sge sges[];
};

struct batch {
	struct ibv_qp_ex provider;	/* only its functions */
	uint32_t max_sge;
	uint32_t count, room;
	char *entries;
};

static size_t entry_size(const struct batch *batch)
{
	return sizeof(struct entry) + batch->max_sge * sizeof(struct ibv_sge);
}

static struct entry *entry_at(const struct batch *batch, uint32_t index)
{
	struct entry *entry = (struct entry *)(batch->entries + index * entry_size(batch));

	entry->wr.sg_list = entry->sges;
	return entry;
}

static struct qp *qp_of(struct ibv_qp_ex *verbs)
{
	return object_lookup(KIND_QP, verbs);
}

static void grow(struct batch *batch)
{
	char *entries;

	batch->room = MAX(2 * batch->room, 4);
	entries = allocate(batch->room * entry_size(batch));
	if (batch->count)
		memcpy(entries, batch->entries, batch->count * entry_size(batch));
	release(batch->entries);
	batch->entries = entries;
}

/* Returns the provider's functions. */
static const struct ibv_qp_ex *begin_wr(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode,
					uint32_t rkey, uint64_t address, const struct trace *here)
{
	struct batch *batch = qp_of(verbs)->batch;
	struct entry *entry;

	if (batch->count == batch->room)
		grow(batch);
	entry = entry_at(batch, batch->count++);
	entry->begun = here;
	entry->wr.wr_id = verbs->wr_id;
	entry->wr.opcode = opcode;
	entry->wr.send_flags = verbs->wr_flags & ~IBV_SEND_INLINE;
	entry->wr.num_sge = 0;
	entry->wr.invalidate_rkey = rkey;
	if (is_atomic(opcode)) {
		entry->wr.wr.atomic.rkey = rkey;
		entry->wr.wr.atomic.remote_addr = address;
	} else {
		entry->wr.wr.rdma.rkey = rkey;
		entry->wr.wr.rdma.remote_addr = address;
	}
	return &batch->provider;
}

#define begin(verbs, opcode, rkey, address) \
	begin_wr(verbs, IBV_WR_##opcode, rkey, address, trace_here())

static void wr_send(struct ibv_qp_ex *verbs)
{
	begin(verbs, SEND, 0, 0)->wr_send(verbs);
}

static void wr_send_imm(struct ibv_qp_ex *verbs, __be32 immediate)
{
	begin(verbs, SEND_WITH_IMM, 0, 0)->wr_send_imm(verbs, immediate);
}

static void wr_send_inv(struct ibv_qp_ex *verbs, uint32_t rkey)
{
	begin(verbs, SEND_WITH_INV, rkey, 0)->wr_send_inv(verbs, rkey);
}

static void wr_rdma_read(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address)
{
	begin(verbs, RDMA_READ, rkey, address)->wr_rdma_read(verbs, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address)
{
	begin(verbs, RDMA_WRITE, rkey, address)->wr_rdma_write(verbs, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address,
			      __be32 immediate)
{
	begin(verbs, RDMA_WRITE_WITH_IMM, rkey, address)->wr_rdma_write_imm(verbs, rkey, address,
									    immediate);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address,
			      uint64_t compare, uint64_t swap)
{
	begin(verbs, ATOMIC_CMP_AND_SWP, rkey, address)->wr_atomic_cmp_swp(verbs, rkey, address,
									   compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address,
				uint64_t add)
{
	begin(verbs, ATOMIC_FETCH_AND_ADD, rkey, address)->wr_atomic_fetch_add(verbs, rkey, address,
									       add);
}

static void wr_atomic_write(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address,
			    const void *value)
{
	begin(verbs, ATOMIC_WRITE, rkey, address)->wr_atomic_write(verbs, rkey, address, value);
}

static void wr_local_inv(struct ibv_qp_ex *verbs, uint32_t rkey)
{
	begin(verbs, LOCAL_INV, rkey, 0)->wr_local_inv(verbs, rkey);
}

static void wr_bind_mw(struct ibv_qp_ex *verbs, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	begin(verbs, BIND_MW, rkey, 0)->wr_bind_mw(verbs, mw, rkey, info);
}

/* A list that is too long is counted, and not kept. */
static const struct ibv_qp_ex *set_sges(struct ibv_qp_ex *verbs, const struct ibv_sge *sges,
					size_t count, unsigned int flags)
{
	struct batch *batch = qp_of(verbs)->batch;

	if (batch->count) {
		struct entry *entry = entry_at(batch, batch->count - 1);

		entry->wr.send_flags |= flags;
		entry->wr.num_sge = MIN(count, INT_MAX);
		for (size_t i = 0; i < MIN(count, batch->max_sge); i++)
			entry->sges[i] = sges[i];
	}
	return &batch->provider;
}

static void wr_set_sge(struct ibv_qp_ex *verbs, uint32_t lkey, uint64_t address, uint32_t length)
{
	struct ibv_sge sge = { address, length, lkey };

	set_sges(verbs, &sge, 1, 0)->wr_set_sge(verbs, lkey, address, length);
}

static void wr_set_sge_list(struct ibv_qp_ex *verbs, size_t count, const struct ibv_sge *sges)
{
	set_sges(verbs, sges, count, 0)->wr_set_sge_list(verbs, count, sges);
}

static void wr_set_inline_data(struct ibv_qp_ex *verbs, void *data, size_t length)
{
	struct ibv_sge sge = { (uintptr_t)data, MIN(length, UINT32_MAX), 0 };

	set_sges(verbs, &sge, 1, IBV_SEND_INLINE)->wr_set_inline_data(verbs, data, length);
}

/* max_send_sge does not bound this list, so only its length is kept. */
static void wr_set_inline_data_list(struct ibv_qp_ex *verbs, size_t count,
				    const struct ibv_data_buf *pieces)
{
	struct ibv_sge sge = { .addr = count == 1 ? (uintptr_t)pieces->addr : 0 };

	for (size_t i = 0; i < count; i++)
		sge.length = MIN(saturating_add(sge.length, pieces[i].length), UINT32_MAX);
	set_sges(verbs, &sge, 1, IBV_SEND_INLINE)->wr_set_inline_data_list(verbs, count, pieces);
}

static void add_entries(struct posting *posting, const struct batch *batch)
{
	guard_state();
	for (uint32_t i = 0; i < batch->count; i++) {
		const struct entry *entry = entry_at(batch, i);

		if (!posting_add(posting, &entry->wr, entry->begun))
			break;
	}
}

/* The provider drops the whole batch, and does not say for which request. */
static void refuse_batch(struct posting *posting, const struct batch *batch, int error)
{
	uint32_t index = 0;

	state_lock();
	queue_withdraw(posting->queue, posting->recorded);
	posting->recorded = 0;
	while (index < batch->count - 1 &&
	       !exceeds_queue(posting->queue, &entry_at(batch, index)->wr, index))
		index++;
	state_unlock();
	posting_refused(posting, error, 0, &entry_at(batch, index)->wr, index,
			entry_at(batch, index)->begun);
}

static int wr_complete(struct ibv_qp_ex *verbs)
{
	struct qp *qp = qp_of(verbs);
	struct posting posting = { .queue = &qp->sq, .call = "ibv_wr_complete" };
	int error;

	if (unlikely(qp->object.inherited))
		posting.here = trace_here();
	add_entries(&posting, qp->batch);
	error = qp->batch->provider.wr_complete(verbs);
	if (unlikely(error) && qp->batch->count) {
		posting.here = trace_here();
		refuse_batch(&posting, qp->batch, error);
	}
	pthread_mutex_unlock(&qp->sq.posting);
	return error;
}

static void wr_abort(struct ibv_qp_ex *verbs)
{
	struct qp *qp = qp_of(verbs);

	qp->batch->provider.wr_abort(verbs);
	pthread_mutex_unlock(&qp->sq.posting);
}

#define hook_wr(op) hook_pointer(verbs->op, batch->provider.op, op)

static void wr_start(struct ibv_qp_ex *verbs)
{
	struct qp *qp = qp_of(verbs);
	struct batch *batch = qp->batch;

	pthread_mutex_lock(&qp->sq.posting);
	/* libmlx5 puts in another one whenever the QP enters RESET or RTS. */
	hook_wr(wr_complete);
	batch->count = 0;
	batch->provider.wr_start(verbs);
}

void hook_extended_qp(struct qp *qp, uint64_t send_ops)
{
	struct ibv_qp_ex *verbs = ibv_qp_to_qp_ex(qp->verbs);
	struct batch *batch;

	if (!verbs)
		return;
	batch = allocate(sizeof(*batch));
	batch->max_sge = MAX(qp->cap.max_send_sge, 1);
	qp->batch = batch;

	hook_wr(wr_start);
	hook_wr(wr_abort);
	hook_wr(wr_send);
	hook_wr(wr_send_imm);
	hook_wr(wr_send_inv);
	hook_wr(wr_rdma_read);
	hook_wr(wr_rdma_write);
	hook_wr(wr_rdma_write_imm);
	hook_wr(wr_atomic_cmp_swp);
	hook_wr(wr_atomic_fetch_add);
	hook_wr(wr_local_inv);
	hook_wr(wr_bind_mw);
	hook_wr(wr_set_sge);
	hook_wr(wr_set_sge_list);
	hook_wr(wr_set_inline_data);
	hook_wr(wr_set_inline_data_list);
	/* An older libibverbs' structure ends before it. */
	if (send_ops & IBV_QP_EX_WITH_ATOMIC_WRITE)
		hook_wr(wr_atomic_write);
}

void batch_free(struct batch *batch)
{
	if (batch)
		release(batch->entries);
	release(batch);
}
