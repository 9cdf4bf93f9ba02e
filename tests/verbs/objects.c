// SPDX-License-Identifier: GPL-2.0
/* Making an end's verbs objects, and destroying them when the case is over. */
#include "fixture.h"

#include <err.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <sys/mman.h>

#define GUARD		200	/* unregistered bytes that share the buffer's first and last page */
#define MAX_OWNED	512
#define MAX_ENDS	64
#define MAX_SPARES	3

static struct {
	enum kind kind;
	void *object;
} owned[MAX_OWNED];

static struct end *ends[MAX_ENDS];
static unsigned int owned_count, end_count;

/* Opening a context costs more than most cases do, so they hand theirs on. */
static struct ibv_context *spares[MAX_SPARES];
static unsigned int spare_count;

static struct ibv_context *borrow_context(const struct site *site)
{
	for (unsigned int i = 0; i < spare_count; i++) {
		struct ibv_context *context = spares[i];

		if (strcmp(ibv_get_device_name(context->device), site->device))
			continue;
		spares[i] = spares[--spare_count];
		return context;
	}
	return site_open(site);
}

static int return_context(struct ibv_context *context)
{
	if (spare_count == MAX_SPARES)
		return ibv_close_device(context);
	spares[spare_count++] = context;
	return 0;
}

static int destroy(enum kind kind, void *object)
{
	switch (kind) {
	case CONTEXT:
		return ibv_close_device(object);
	case BORROWED_CONTEXT:
		return return_context(object);
	case CHANNEL:
		return ibv_destroy_comp_channel(object);
	case PD:
		return ibv_dealloc_pd(object);
	case TD:
		return ibv_dealloc_td(object);
	case XRCD:
		return ibv_close_xrcd(object);
	case MR:
		return ibv_dereg_mr(object);
	case MW:
		return ibv_dealloc_mw(object);
	case AH:
		return ibv_destroy_ah(object);
	case CQ:
		return ibv_destroy_cq(object);
	case SRQ:
		return ibv_destroy_srq(object);
	case QP:
		return ibv_destroy_qp(object);
	case DM:
		return ibv_free_dm(object);
	case MKEY:
		return mlx5dv_destroy_mkey(object);
	case UAR:
		mlx5dv_devx_free_uar(object);
		return 0;
	case UMEM:
		return mlx5dv_devx_umem_dereg(object);
	case DEVX_OBJECT:
		return mlx5dv_devx_obj_destroy(object);
	case DEVX_CHANNEL:
		mlx5dv_devx_destroy_event_channel(object);
		return 0;
	}
	fail("no object is of kind %d", kind);
}

void *own(enum kind kind, void *object)
{
	CHECK(owned_count < MAX_OWNED);
	owned[owned_count].kind = kind;
	owned[owned_count++].object = object;
	return object;
}

void release_object(void *object)
{
	unsigned int i = 0;
	int error;

	while (owned[i].object != object)
		CHECK(++i < owned_count);
	error = destroy(owned[i].kind, object);
	if (error)
		fail("cannot destroy an object of kind %d: %s", owned[i].kind, strerror(error));
	memmove(&owned[i], &owned[i + 1], (--owned_count - i) * sizeof(*owned));
}

void fixture_check(void)
{
	mark_line("after the case", 0);
	if (end_count)
		settle();
	for (unsigned int i = 0; i < end_count; i++) {
		check_idle(ends[i]);
		check_memory(ends[i], -GUARD, ends[i]->shape.buffer_size + 2 * GUARD);
	}
}

void fixture_release(void)
{
	while (owned_count)
		release_object(owned[owned_count - 1].object);
	while (end_count) {
		const struct end *end = ends[--end_count];

		OK(munmap(end->buffer - GUARD, 2 * (end->model - end->buffer)));
	}
}

void fixture_disown(void)
{
	owned_count = 0;
	end_count = 0;
	spare_count = 0;
}

struct ibv_context *site_open(const struct site *site)
{
	/* Listed once for all cases, because listing costs more than most of them. */
	static struct ibv_device **list;
	struct ibv_context *context = NULL;

	list = list ?: MADE(ibv_get_device_list(NULL));
	errno = ENODEV;
	for (struct ibv_device **device = list; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), site->device))
			context = ibv_open_device(*device);
	if (!context)
		err(EXIT_FAILURE, "cannot open %s", site->device);
	return context;
}

/* Checks that the site exists, and picks its GID. */
void site_resolve(struct site *site)
{
	struct ibv_context *context = site_open(site);
	struct ibv_gid_entry entry;
	struct ibv_port_attr port;

	if (ibv_query_port(context, site->port, &port) || port.state != IBV_PORT_ACTIVE)
		errx(EXIT_FAILURE, "%s has no active port %d", site->device, site->port);
	if (site->gid_index < 0 && port.link_layer == IBV_LINK_LAYER_ETHERNET)
		for (int i = 0; i < port.gid_tbl_len; i++)
			if (!ibv_query_gid_ex(context, site->port, i, &entry, 0) &&
			    entry.gid_type == IBV_GID_TYPE_ROCE_V2)
				site->gid_index = i;
	site->gid_index = MAX(site->gid_index, 0);
	ibv_close_device(context);
}

bool is_ethernet(const struct end *end)
{
	return end->port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

bool is_mlx5(const struct end *end)
{
	return mlx5dv_is_supported(end->context->device);
}

uint32_t header_size(const struct end *end)
{
	return end->shape.type == IBV_QPT_UD ? GRH_SIZE : 0;
}

uint64_t port_counter(const struct end *end, const char *name)
{
	need(is_softhca(end->site), "softhca");
	return read_number(DEVICE_DIR "ports/%d/%s", end->site->device, end->site->port, name);
}

uint16_t pkey_index(const struct end *end, uint16_t pkey)
{
	int index = ibv_get_pkey_index(end->context, end->site->port, htobe16(pkey));

	need(index >= 0, "partitions");
	return index;
}

void need_cap(const struct end *end, unsigned int flag, const char *feature)
{
	need(end->device.device_cap_flags & flag, feature);
}

void need_opcode(const struct end *a, enum ibv_wr_opcode opcode)
{
	if (is_atomic(opcode))
		need(a->device.atomic_cap && a->peer->device.atomic_cap, "atomics");
	if (opcode == IBV_WR_SEND_WITH_INV || opcode == IBV_WR_LOCAL_INV) {
		need_cap(a, IBV_DEVICE_MEM_MGT_EXTENSIONS, "invalidation");
		need_cap(a->peer, IBV_DEVICE_MEM_MGT_EXTENSIONS, "invalidation");
	}
}

struct ibv_mr *new_mr(struct end *end, struct ibv_pd *pd, uint32_t offset, uint32_t length,
		      int access)
{
	return OWN(MR, ibv_reg_mr(pd, end->buffer + offset, length, access));
}

struct ibv_cq *new_cq(struct end *end, int entries)
{
	return OWN(CQ, ibv_create_cq(end->context, entries, end, end->channel, 0));
}

struct ibv_xrcd *new_xrcd(struct end *end, int fd, int flags)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = fd,
		.oflags = flags,
	};
	struct ibv_xrcd *xrcd = ibv_open_xrcd(end->context, &attr);

	return xrcd ? own(XRCD, xrcd) : NULL;
}

/* An XRC SRQ if the end has a domain. */
struct ibv_srq *new_srq(struct end *end)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = end->shape.depth, .max_sge = end->shape.sges },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = end->pd,
		.xrcd = end->xrcd,
		.cq = end->recv_cq,
	};
	struct ibv_srq_init_attr basic = { .attr = attr.attr };

	need(end->device.max_srq, "SRQ");
	if (end->xrcd)
		return OWN(SRQ, ibv_create_srq_ex(end->context, &attr));
	return OWN(SRQ, ibv_create_srq(end->pd, &basic));
}

static uint64_t send_operations(enum ibv_qp_type type)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type != IBV_QPT_UD)
		operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	if (type != IBV_QPT_UD && type != IBV_QPT_UC)
		operations |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
			      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	return operations;
}

struct ibv_qp_init_attr_ex qp_recipe(const struct end *end)
{
	const struct shape *shape = &end->shape;
	struct ibv_qp_init_attr_ex attr = { .qp_type = shape->type };

	if (shape->type == IBV_QPT_XRC_RECV) {
		attr.comp_mask = IBV_QP_INIT_ATTR_XRCD;
		attr.xrcd = end->xrcd;
		return attr;
	}
	attr.comp_mask = IBV_QP_INIT_ATTR_PD;
	attr.pd = end->pd;
	attr.send_cq = end->send_cq;
	attr.sq_sig_all = shape->signal_all;
	attr.cap.max_send_wr = shape->depth;
	attr.cap.max_send_sge = shape->sges;
	attr.cap.max_inline_data = shape->inline_size;
	if (shape->wr_api) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = send_operations(shape->type);
	}
	if (shape->type == IBV_QPT_XRC_SEND)
		return attr;
	attr.recv_cq = end->recv_cq;
	attr.srq = end->srq;
	if (!end->srq) {
		attr.cap.max_recv_wr = shape->depth;
		attr.cap.max_recv_sge = shape->sges;
	}
	return attr;
}

static struct ibv_qp *create_dc_end(struct end *end, struct ibv_qp_init_attr_ex *attr)
{
	struct mlx5dv_qp_init_attr dc = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC };

	if (end->shape.dc_target) {
		dc.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
		dc.dc_init_attr.dct_access_key = DC_KEY;
	} else {
		dc.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
		attr->cap.max_recv_wr = 0;
		attr->cap.max_recv_sge = 0;
		end->dc_key = DC_KEY;
	}
	return mlx5dv_create_qp(end->context, attr, &dc);
}

void add_qp(struct end *end)
{
	struct ibv_qp_init_attr_ex attr;
	struct ibv_qp *qp;

	if (end->shape.type == IBV_QPT_XRC_RECV && !end->xrcd)
		end->xrcd = MADE(new_xrcd(end, -1, O_CREAT));
	if ((end->shape.srq || end->xrcd) && !end->srq)
		end->srq = new_srq(end);

	attr = qp_recipe(end);
	qp = end->shape.type == DC ? create_dc_end(end, &attr) :
				     ibv_create_qp_ex(end->context, &attr);
	if (!qp && end->shape.wr_api && !is_mlx5(end))
		need(errno != EOPNOTSUPP, "wr-api");
	end->qp = OWN(QP, qp);
	end->cap = attr.cap;
}

static void add_buffer(struct end *end)
{
	size_t size = end->shape.buffer_size + 2 * GUARD;
	uint8_t *memory = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	CHECK(memory != MAP_FAILED);
	random_fill(memory, size);
	memcpy(memory + size, memory, size);
	end->buffer = memory + GUARD;
	end->model = end->buffer + size;
	end->mr = new_mr(end, end->pd, 0, end->shape.buffer_size, FULL_ACCESS);

	CHECK(end_count < MAX_ENDS);
	ends[end_count++] = end;
}

struct end *end_open(const char *name, const struct site *site, const struct shape *shape)
{
	struct end *end = MADE(calloc(1, sizeof(*end)));

	end->name = name;
	end->site = site;
	end->shape = *shape;
	end->shape.type = shape->type ?: IBV_QPT_RC;
	end->shape.depth = shape->depth ?: 16;
	end->shape.sges = shape->sges ?: 2;
	end->shape.buffer_size = shape->buffer_size ?: 32 * KIB;

	end->context = own(BORROWED_CONTEXT, borrow_context(site));
	OK(ibv_query_device(end->context, &end->device));
	OK(ibv_query_port(end->context, site->port, &end->port));
	OK(ibv_query_gid(end->context, site->port, site->gid_index, &end->gid));
	if (shape->type == IBV_QPT_XRC_SEND || shape->type == IBV_QPT_XRC_RECV)
		need_cap(end, IBV_DEVICE_XRC, "XRC");
	if (shape->type == DC)
		need(is_mlx5(end), "DC");

	end->pd = OWN(PD, ibv_alloc_pd(end->context));
	add_buffer(end);
	if (shape->channel)
		end->channel = OWN(CHANNEL, ibv_create_comp_channel(end->context));
	end->send_cq = new_cq(end, 2 * end->shape.depth);
	end->recv_cq = new_cq(end, 2 * end->shape.depth);
	return end;
}

struct end *end_sibling(const struct end *end)
{
	struct end *sibling = MADE(malloc(sizeof(*sibling)));

	*sibling = *end;
	sibling->qp = NULL;
	sibling->ah = NULL;
	return sibling;
}

struct end *end_view(const struct end *end)
{
	struct end *view = MADE(malloc(sizeof(*view)));

	*view = *end;
	add_buffer(view);
	return view;
}
