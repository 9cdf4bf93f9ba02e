// SPDX-License-Identifier: GPL-2.0
/* What a key grants as it changes: windows, invalidation and re-registration. */
#include "fixture.h"

#include <infiniband/mlx5dv.h>

#define LENGTH		300
#define START		(PAGE - 96)	/* of each window, which so crosses a page */
#define READ_WRITE	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
#define BIND_ID		77

/* An RDMA between the start of a's buffer and what @address names: @offset of b's. */
static void run_access(struct end *a, enum ibv_wr_opcode opcode, uint64_t address, uint32_t rkey,
		       uint32_t offset)
{
	struct request request;

	refill(a, 0, LENGTH);
	prepare(&request, a, opcode, 0, LENGTH);
	aim(&request, address, rkey);
	submit(a, &request, 1);
	await_send(a, 0, IBV_WC_SUCCESS);
	if (opcode == READ)
		check_copy(a, 0, a->peer, offset, LENGTH);
	else
		check_copy(a->peer, offset, a, 0, LENGTH);
}

#define expect_granted(...)	AT(run_access(__VA_ARGS__))

/* A window of b's, over a region that itself grants no remote access. */
struct window {
	struct end *a, *b;
	struct ibv_mw *mw;
	struct ibv_mw_bind_info info;
	uint32_t rkey;
};

static struct window window_open(enum ibv_mw_type type)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct window w = { .a = a, .b = b };

	need_cap(b, type == IBV_MW_TYPE_1 ? IBV_DEVICE_MEM_WINDOW : IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		 "windows");
	w.info = (struct ibv_mw_bind_info) {
		.mr = new_mr(b, b->pd, 64, 3 * PAGE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
		.addr = address_of(b, START),
		.length = LENGTH,
		.mw_access_flags = READ_WRITE,
	};
	w.mw = OWN(MW, ibv_alloc_mw(b->pd, type));
	w.rkey = w.mw->rkey;
	return w;
}

static void prepare_bind(struct request *request, struct window *w)
{
	prepare(request, w->b, IBV_WR_BIND_MW, BIND_ID, 0);
	w->rkey = ibv_inc_rkey(w->rkey);
	request->wr.bind_mw.mw = w->mw;
	request->wr.bind_mw.rkey = w->rkey;
	request->wr.bind_mw.bind_info = w->info;
}

static void run_bind(struct window *w, enum ibv_wc_status status)
{
	struct ibv_mw_bind bind = { BIND_ID, IBV_SEND_SIGNALED, w->info };
	struct request request;
	struct ibv_wc wc;

	if (w->mw->type == IBV_MW_TYPE_1) {
		OK(ibv_bind_mw(w->b->qp, w->mw, &bind));
		w->rkey = w->mw->rkey;
	} else {
		prepare_bind(&request, w);
		submit(w->b, &request, 1);
	}
	wc = await_send(w->b, BIND_ID, status);
	if (status == IBV_WC_SUCCESS) {
		EQUAL(wc.opcode, IBV_WC_BIND_MW);
		return;
	}
	expect_state(w->b, IBV_QPS_ERR);
	reconnect(w->a);
}

#define bind_window(w)		AT(run_bind(w, IBV_WC_SUCCESS))
#define expect_bind_error(w)	AT(run_bind(w, IBV_WC_MW_BIND_ERR))

static void post_invalidate(struct end *end, enum ibv_wr_opcode opcode, uint32_t rkey)
{
	struct request request;

	prepare(&request, end, opcode, 0, 0);
	request.wr.invalidate_rkey = rkey;
	submit(end, &request, 1);
}

struct window_case {
	const char *name;
	enum ibv_mw_type type;
	void (*body)(struct window *w);
};

static void grants_its_range(struct window *w)
{
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
	bind_window(w);
	expect_granted(w->a, WRITE, w->info.addr, w->rkey, START);
	expect_granted(w->a, READ, w->info.addr, w->rkey, START);
	expect_denied(w->a, WRITE, w->info.addr + 1, LENGTH, w->rkey);
	expect_denied(w->a, READ, w->info.addr - 1, LENGTH, w->rkey);
}

static void grants_its_rights(struct window *w)
{
	w->info.mw_access_flags = IBV_ACCESS_REMOTE_READ;
	bind_window(w);
	expect_granted(w->a, READ, w->info.addr, w->rkey, START);
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
	expect_denied(w->a, ADD, w->info.addr, 8, w->rkey);
}

static void holds_its_region(struct window *w)
{
	bind_window(w);
	EQUAL(ibv_dereg_mr(w->info.mr), EBUSY);
	expect_granted(w->a, WRITE, w->info.addr, w->rkey, START);
	release(w->mw);
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
	release(w->info.mr);
}

static void bad_binds(struct window *w)
{
	const struct ibv_mw_bind_info good = w->info;
	struct end *b = w->b;

	w->info.length = 3 * PAGE;
	expect_bind_error(w);
	w->info = good;
	w->info.addr = address_of(b, 63);
	expect_bind_error(w);
	w->info = good;
	w->info.mr = new_mr(b, b->pd, 0, 3 * PAGE, FULL_ACCESS);
	expect_bind_error(w);
	w->info.mr = new_mr(b, b->pd, 0, 3 * PAGE, IBV_ACCESS_MW_BIND);
	expect_bind_error(w);
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
}

static void is_no_local_key(struct window *w)
{
	struct request request;

	bind_window(w);
	prepare(&request, w->b, WRITE, START, LENGTH);
	request.sge[0].lkey = w->rkey;
	submit(w->b, &request, 1);
	expect_send(w->b, START, IBV_WC_LOC_PROT_ERR);
}

static void rebinding_revokes(struct window *w)
{
	uint32_t old;

	bind_window(w);
	old = w->rkey;
	w->info.addr += PAGE;
	bind_window(w);
	expect_granted(w->a, WRITE, w->info.addr, w->rkey, START + PAGE);
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, old);
	expect_denied(w->a, WRITE, w->info.addr - PAGE, LENGTH, w->rkey);

	w->info.length = 0;
	bind_window(w);
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
	release(w->info.mr);
}

static void serves_the_whole_pd(struct window *w)
{
	bind_window(w);
	expect_granted(pair_beside(w->a), WRITE, w->info.addr, w->rkey, START);
}

static void serves_one_qp(struct window *w)
{
	struct end *other = pair_beside(w->a);

	bind_window(w);
	expect_denied(other, WRITE, w->info.addr, LENGTH, w->rkey);
	post_invalidate(other->peer, IBV_WR_LOCAL_INV, w->rkey);
	expect_send(other->peer, 0, IBV_WC_MW_BIND_ERR);
	expect_granted(w->a, WRITE, w->info.addr, w->rkey, START);
}

static void cannot_be_invalidated(struct window *w)
{
	bind_window(w);
	post_invalidate(w->b, IBV_WR_LOCAL_INV, w->rkey);
	expect_send(w->b, 0, IBV_WC_MW_BIND_ERR);
	expect_state(w->b, IBV_QPS_ERR);
}

static void local_invalidate(struct window *w)
{
	for (int round = 0; round < 2; round++) {
		bind_window(w);
		expect_granted(w->a, WRITE, w->info.addr, w->rkey, START);
		post_invalidate(w->b, IBV_WR_LOCAL_INV, w->rkey);
		EQUAL(expect_send(w->b, 0, IBV_WC_SUCCESS).opcode, IBV_WC_LOCAL_INV);
		expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
	}
	release(w->info.mr);
}

static void send_with_invalidate(struct window *w)
{
	struct ibv_wc wc;

	need_opcode(w->a, SEND_INV);
	bind_window(w);
	receive(w->b, 0, 0);
	post_invalidate(w->a, SEND_INV, w->rkey);
	expect_send(w->a, 0, IBV_WC_SUCCESS);
	wc = expect_receive(w->b, 0, IBV_WC_SUCCESS);
	EQUAL(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM), IBV_WC_WITH_INV);
	EQUAL(wc.invalidated_rkey, w->rkey);
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
}

static void needs_invalidating_first(struct window *w)
{
	bind_window(w);
	expect_bind_error(w);
}

static void zero_based(struct window *w)
{
	w->info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	bind_window(w);
	expect_granted(w->a, WRITE, 0, w->rkey, START);
	expect_denied(w->a, WRITE, w->info.addr, LENGTH, w->rkey);
}

/* As storage protocols do. The large requests also wrap the ring at every block. */
static void bind_then_advertise(struct window *w)
{
	struct request chain[2];

	for (int round = 0; round < 40; round++) {
		prepare_bind(&chain[0], w);
		chain[0].wr.send_flags = 0;
		prepare(&chain[1], w->b, SEND, 0, 0);
		receive(w->a, 0, 0);
		submit(w->b, chain, 2);
		expect_receive(w->a, 0, IBV_WC_SUCCESS);
		expect_granted(w->a, READ, w->info.addr, w->rkey, START);
		post_invalidate(w->b, IBV_WR_LOCAL_INV, w->rkey);
		expect_send(w->b, 0, IBV_WC_SUCCESS);
		expect_send(w->b, 0, IBV_WC_SUCCESS);
	}
}

static void run_window_case(const struct window_case *row)
{
	struct window w = window_open(row->type);

	row->body(&w);
}

#define TYPE(type, body)	{ "type" #type "-" #body, IBV_MW_TYPE_##type, body }

static const struct window_case window_cases[] = {
	TYPE(1, grants_its_range),
	TYPE(1, grants_its_rights),
	TYPE(1, holds_its_region),
	TYPE(1, bad_binds),
	TYPE(1, is_no_local_key),
	TYPE(1, rebinding_revokes),
	TYPE(1, serves_the_whole_pd),
	TYPE(1, cannot_be_invalidated),
	TYPE(2, grants_its_range),
	TYPE(2, grants_its_rights),
	TYPE(2, holds_its_region),
	TYPE(2, bad_binds),
	TYPE(2, serves_one_qp),
	TYPE(2, local_invalidate),
	TYPE(2, send_with_invalidate),
	TYPE(2, needs_invalidating_first),
	TYPE(2, zero_based),
	TYPE(2, bind_then_advertise),
};

CASES(window, window_cases, run_window_case)

static void reregister(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *start, size_t length,
		       int access)
{
	int error = ibv_rereg_mr(mr, flags, pd, start, length, access);

	need(!error || errno != EOPNOTSUPP || mlx5dv_is_supported(mr->context->device),
	     "re-registration");
	OK(error);
}

CASE(region, reregister_rights)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_mr *mr = new_mr(b, b->pd, START, LENGTH,
				   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
	uint64_t address = address_of(b, START);

	reregister(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
		   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	expect_granted(a, WRITE, address, mr->rkey, START);
	expect_denied(a, READ, address, LENGTH, mr->rkey);
}

CASE(region, pages_pinned_for_reading_stay_so)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_mr *mr = new_mr(b, b->pd, START, LENGTH, 0);

	reregister(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_READ);
	EQUAL(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS),
	      IBV_REREG_MR_ERR_CMD);
	EQUAL(errno, EACCES);
}

CASE(region, reregister_range)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_mr *mr = new_mr(b, b->pd, 0, LENGTH, FULL_ACCESS);

	reregister(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, b->buffer + START, 3 * PAGE, 0);
	expect_granted(a, WRITE, address_of(b, 3 * PAGE), mr->rkey, 3 * PAGE);
	expect_denied(a, WRITE, address_of(b, 0), LENGTH, mr->rkey);
}

CASE(region, reregister_domain)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_pd *other = OWN(PD, ibv_alloc_pd(b->context));
	struct ibv_mr *mr = new_mr(b, b->pd, 0, LENGTH, FULL_ACCESS);

	reregister(mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0);
	expect_denied(a, WRITE, address_of(b, 0), LENGTH, mr->rkey);
	EQUAL(ibv_dealloc_pd(other), EBUSY);
	reregister(mr, IBV_REREG_MR_CHANGE_PD, b->pd, NULL, 0, 0);
	release(other);
	expect_granted(a, WRITE, address_of(b, 0), mr->rkey, 0);
}

CASE(region, at_another_address)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	uint64_t iova = 0xabcd00000000 + address_of(b, START) % page_size();
	struct ibv_mr *mr = OWN(MR, ibv_reg_mr_iova(b->pd, b->buffer + START, PAGE, iova,
						    FULL_ACCESS));

	expect_granted(a, WRITE, iova + 50, mr->rkey, START + 50);
	expect_denied(a, WRITE, address_of(b, START), LENGTH, mr->rkey);
}

CASE(region, empty_rdma_needs_no_key)
{
	static const enum ibv_wr_opcode opcodes[] = { WRITE, READ, WRITE_IMM };
	struct end *a = pair_open(SHAPE());
	struct request request;

	receive(a->peer, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		prepare(&request, a, opcodes[i], i, 0);
		aim(&request, 0, ~a->peer->mr->rkey);
		submit(a, &request, 1);
		expect_send(a, i, IBV_WC_SUCCESS);
	}
	EQUAL(expect_receive(a->peer, 0, IBV_WC_SUCCESS).byte_len, 0);
}

CASE(region, inline_data_needs_no_key)
{
	struct end *a = pair_open(SHAPE(.inline_size = 64));
	struct request request;

	prepare(&request, a, WRITE, 0, 64);
	request.wr.send_flags |= IBV_SEND_INLINE;
	request.sge[0].lkey = ~a->mr->lkey;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(a->peer, 0, a, 0, 64);
}

CASE(region, remote_write_needs_local_write)
{
	struct end *a = end_open("a", &options.near, SHAPE());

	CHECK(!ibv_reg_mr(a->pd, a->buffer, LENGTH, IBV_ACCESS_REMOTE_WRITE));
	EQUAL(errno, EINVAL);
	CHECK(!ibv_reg_mr(a->pd, a->buffer, LENGTH, IBV_ACCESS_REMOTE_ATOMIC));
	EQUAL(errno, EINVAL);
}
