// SPDX-License-Identifier: GPL-2.0
/* Thread and parent domains, switch ports and importing a context. Only libmlx5 offers these. */
#include "fixture.h"

#include <infiniband/mlx5dv.h>
#include <sys/mman.h>

#define LENGTH	1000

static struct end *mlx5_pair(void)
{
	struct end *a = pair_without_qps(STREAM_SHAPE);

	need(is_mlx5(a), "libmlx5");
	return a;
}

/* The card has no embedded switch, so there is nothing to tell of a port's place in one. */
CASE(domain, no_port_belongs_to_a_switch)
{
	struct end *a = mlx5_pair();
	struct mlx5dv_port port = { .flags = UINT64_MAX };

	need(has_softhca_core(), "softhca-core");
	OK(mlx5dv_query_port(a->context, 1, &port));
	EQUAL(port.flags, 0);
	EQUAL(mlx5dv_query_port(a->context, 2, &port), EINVAL);
}

/* Each has a doorbell register to itself, and a few of them take a further page. */
CASE(domain, thread_domains)
{
	struct end *base = mlx5_pair();

	for (int i = 0; i < 5; i++) {
		struct ibv_parent_domain_init_attr attr = { .pd = base->pd };
		struct end *a = end_sibling(base);

		attr.td = OWN(TD, ibv_alloc_td(a->context, &(struct ibv_td_init_attr){}));
		a->pd = OWN(PD, ibv_alloc_parent_domain(a->context, &attr));
		introduce(a, end_sibling(base->peer));
		connect_pair(a);
		stream(a, 10);
		EQUAL(ibv_dealloc_td(attr.td), EBUSY);
	}
}

static void *allocate_shared(struct ibv_pd *pd, void *count, size_t size, size_t alignment,
			     uint64_t type)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	++*(int *)count;
	return memory;
}

static void free_shared(struct ibv_pd *pd, void *count, void *memory, uint64_t type)
{
	--*(int *)count;
}

CASE(domain, rings_from_an_allocator)
{
	struct end *a = mlx5_pair();
	int allocations = 0;
	struct ibv_parent_domain_init_attr attr = {
		.pd = a->pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate_shared,
		.free = free_shared,
		.pd_context = &allocations,
	};

	a->pd = OWN(PD, ibv_alloc_parent_domain(a->context, &attr));
	introduce(a, a->peer);
	connect_pair(a);
	CHECK(allocations);
	stream(a, 30);
	release(a->qp);
	EQUAL(allocations, 0);
}

/*
 * The importer has only a descriptor and two handles. It connects a QP of its own to itself in
 * the exporter's PD, and writes through the exporter's key into the exporter's memory.
 */
static void import_and_write(void *arg)
{
	const struct end *exporter = arg;
	struct end *end = end_sibling(exporter);
	struct request request;
	struct ibv_mr *mr;

	end->context = MADE(ibv_import_device(dup(exporter->context->cmd_fd)));
	end->pd = MADE(ibv_import_pd(end->context, exporter->pd->handle));
	mr = MADE(ibv_import_mr(end->pd, exporter->mr->handle));
	EQUAL(mr->lkey, exporter->mr->lkey);
	EQUAL(mr->rkey, exporter->mr->rkey);
	EQUAL(mr->length, exporter->mr->length);
	CHECK(!ibv_import_mr(end->pd, exporter->pd->handle));
	CHECK(!ibv_import_pd(end->context, exporter->mr->handle));

	end->send_cq = new_cq(end, 4);
	end->recv_cq = end->send_cq;
	introduce(end, end);
	bring_up(end, IBV_QPS_RTS);
	prepare(&request, end, WRITE, 0, LENGTH);
	aim(&request, address_of(end, PAGE), mr->rkey);
	submit(end, &request, 1);
	expect_send(end, 0, IBV_WC_SUCCESS);
	ibv_unimport_mr(mr);
}

CASE(domain, import_into_another_process)
{
	struct end *a = mlx5_pair();

	need(has_softhca_core(), "softhca-core");
	introduce(a, a->peer);
	connect_pair(a);
	join(spawn(import_and_write, a));
	expect_copy(a, PAGE, a, 0, LENGTH);
	transfer(a, SEND, 0, LENGTH);
}

CASE(domain, import_outlives_the_exporter)
{
	struct end *a = mlx5_pair();
	struct end *importer = end_sibling(a);
	struct ibv_context *exporter;
	uint32_t handle;

	need(has_softhca_core(), "softhca-core");
	exporter = site_open(a->site);
	handle = MADE(ibv_alloc_pd(exporter))->handle;
	importer->context = OWN(CONTEXT, ibv_import_device(dup(exporter->cmd_fd)));
	OK(ibv_close_device(exporter));
	importer->pd = OWN(PD, ibv_import_pd(importer->context, handle));
	importer->send_cq = new_cq(importer, 32);
	importer->recv_cq = new_cq(importer, 32);
	importer = end_view(importer);
	introduce(importer, a->peer);
	connect_pair(importer);
	stream(importer, 20);
}
