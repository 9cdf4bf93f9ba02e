// SPDX-License-Identifier: GPL-2.0
#include <softhca/qp_rules.h>

#include "memory.h"
#include "request.h"

#define WQE_BYTES	1024
#define CQE_BYTES	64
#define SGE_BYTES	16
/* No attribute advertises the inline size, and no WQE comes near this. */
#define INLINE_MOST	65536
/* One attribute stands for both queues and all QP types. On mlx5, four times as much can pass. */
#define BEYOND_ADVERTISED	8

static void add_field(struct request *request, const char *name, uint64_t asked,
		      const char *limit_name, uint64_t limit, uint64_t unit_bytes)
{
	request->fields[request->count++] = (struct field){
		.name = name,
		.asked = asked,
		.least = MIN(asked, 1),
		.limit_name = limit_name,
		.limit = limit,
		.unit_bytes = unit_bytes,
		.most = limit,
	};
}

static void *create_qp(const struct request *request, const struct sizes *sizes)
{
	struct ibv_qp_init_attr_ex attr = request->qp;

	attr.cap.max_send_wr = sizes->of[SEND_WR];
	attr.cap.max_recv_wr = sizes->of[RECV_WR];
	attr.cap.max_send_sge = sizes->of[SEND_SGE];
	attr.cap.max_recv_sge = sizes->of[RECV_SGE];
	attr.cap.max_inline_data = sizes->of[INLINE_DATA];
	if (request->extended)
		return ibv_create_qp_ex(request->device->context, &attr);
	return ibv_create_qp(attr.pd, (struct ibv_qp_init_attr *)&attr);
}

static void destroy_qp(void *qp)
{
	ibv_destroy_qp(qp);
}

struct request qp_request(const struct device *device, const struct ibv_qp_init_attr_ex *attr,
			  bool extended)
{
	const struct ibv_device_attr *limits = &device->attr;
	struct request request = {
		.device = device, .type = softhca_qp_type_name(attr->qp_type), .pool = POOL_QP,
		.create = create_qp, .destroy = destroy_qp, .extended = extended, .qp = *attr,
	};
	struct ibv_qp_cap cap = attr->cap;

	add_field(&request, "max_send_wr", cap.max_send_wr, "max_qp_wr", limits->max_qp_wr,
		  WQE_BYTES);
	add_field(&request, "max_recv_wr", cap.max_recv_wr, "max_qp_wr", limits->max_qp_wr,
		  WQE_BYTES);
	add_field(&request, "max_send_sge", cap.max_send_sge, "max_sge", limits->max_sge,
		  SGE_BYTES);
	add_field(&request, "max_recv_sge", cap.max_recv_sge, "max_sge", limits->max_sge,
		  SGE_BYTES);
	add_field(&request, "max_inline_data", cap.max_inline_data, NULL, UNKNOWN, 1);
	for (unsigned int i = 0; i < INLINE_DATA; i++)
		request.fields[i].most *= BEYOND_ADVERTISED;
	request.fields[INLINE_DATA].least = 0;
	request.fields[INLINE_DATA].most = INLINE_MOST;
	return request;
}

static void *create_cq(const struct request *request, const struct sizes *sizes)
{
	struct ibv_context *context = request->device->context;
	struct ibv_cq_init_attr_ex attr = request->cq;

	attr.cqe = sizes->of[0];
	if (request->extended)
		return ibv_create_cq_ex(context, &attr);
	return ibv_create_cq(context, attr.cqe, NULL, NULL, attr.comp_vector);
}

static void destroy_cq(void *cq)
{
	ibv_destroy_cq(cq);
}

struct request cq_request(const struct device *device, const struct ibv_cq_init_attr_ex *attr,
			  bool extended)
{
	struct request request = {
		.device = device, .pool = POOL_CQ, .create = create_cq, .destroy = destroy_cq,
		.extended = extended, .cq = *attr,
	};

	request.cq.channel = NULL;
	add_field(&request, "cqe", attr->cqe, "max_cqe", device->attr.max_cqe, CQE_BYTES);
	return request;
}

static void *create_srq(const struct request *request, const struct sizes *sizes)
{
	struct ibv_srq_init_attr_ex attr = request->srq;

	attr.attr.max_wr = sizes->of[0];
	attr.attr.max_sge = sizes->of[1];
	if (request->extended)
		return ibv_create_srq_ex(request->device->context, &attr);
	return ibv_create_srq(attr.pd, (struct ibv_srq_init_attr *)&attr);
}

static void destroy_srq(void *srq)
{
	ibv_destroy_srq(srq);
}

struct request srq_request(const struct device *device, const struct ibv_srq_init_attr_ex *attr,
			   bool extended)
{
	struct request request = {
		.device = device, .pool = POOL_SRQ, .create = create_srq, .destroy = destroy_srq,
		.extended = extended, .srq = *attr,
	};

	add_field(&request, "max_wr", attr->attr.max_wr, "max_srq_wr", device->attr.max_srq_wr,
		  WQE_BYTES);
	add_field(&request, "max_sge", attr->attr.max_sge, "max_srq_sge", device->attr.max_srq_sge,
		  SGE_BYTES);
	return request;
}

static void *create_region(const struct request *request, const struct sizes *sizes)
{
	const struct registration *region = &request->region;

	return ibv_reg_mr_iova2(region->pd, region->start, sizes->of[0], region->iova,
				region->access);
}

static void destroy_region(void *region)
{
	ibv_dereg_mr(region);
}

struct request region_request(const struct device *device, const struct registration *region)
{
	struct request request = {
		.device = device, .pool = POOL_MPT, .create = create_region,
		.destroy = destroy_region, .region = *region,
	};
	const char *limit;

	add_field(&request, "length", region->length, "max_mr_size", device->attr.max_mr_size, 1);
	request.fields[0].most = longest_region(device, (uintptr_t)region->start, &limit);
	return request;
}

/* Rings are rounded up to a power of two, and a doorbell record may take a page of its own. */
uint64_t ring_bytes_at_most(const struct request *request)
{
	uint64_t bytes = PAGE_BYTES;

	for (unsigned int i = 0; i < request->count; i++)
		bytes += 2 * request->fields[i].asked * request->fields[i].unit_bytes;
	return roundup(bytes, PAGE_BYTES);
}

struct bench bench_open(const struct device *device)
{
	return (struct bench){
		.device = device,
		.pd = ibv_alloc_pd(device->context),
		.cq = ibv_create_cq(device->context, 1, NULL, NULL, 0),
	};
}

void bench_close(struct bench *bench)
{
	if (bench->cq)
		ibv_destroy_cq(bench->cq);
	if (bench->pd)
		ibv_dealloc_pd(bench->pd);
}

static void *create_nothing(const struct request *request, const struct sizes *sizes)
{
	(void)request;
	(void)sizes;
	errno = ENOMEM;
	return NULL;
}

struct request bench_qp(const struct bench *bench, enum ibv_qp_type type, uint32_t depth)
{
	struct ibv_qp_init_attr_ex attr = {
		.pd = bench->pd, .send_cq = bench->cq, .recv_cq = bench->cq, .qp_type = type,
		.cap = { .max_send_wr = depth, .max_recv_wr = depth,
			 .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct request request;

	if (type == IBV_QPT_XRC_SEND) {
		attr.recv_cq = NULL;
		attr.cap.max_recv_wr = 0;
		attr.cap.max_recv_sge = 0;
	}
	request = qp_request(bench->device, &attr, false);
	if (!bench->pd || !bench->cq)
		request.create = create_nothing;
	return request;
}

struct request bench_cq(const struct bench *bench, uint32_t depth)
{
	return cq_request(bench->device, &(struct ibv_cq_init_attr_ex){ .cqe = depth }, false);
}

struct request bench_srq(const struct bench *bench, uint32_t depth)
{
	struct ibv_srq_init_attr_ex attr = { .pd = bench->pd, .attr = { depth, 1, 0 } };
	struct request request = srq_request(bench->device, &attr, false);

	if (!bench->pd)
		request.create = create_nothing;
	return request;
}
