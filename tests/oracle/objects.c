// SPDX-License-Identifier: GPL-2.0
/* The cards' objects, and the requests for all of them but QPs and address handles. */
#include "oracle.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define GOOD_PAGES 32

static struct {
	uint32_t *place;
	uint32_t value;
} spoiled[8];
static unsigned int spoiled_count;

/* NULL for an XRCD, whose handle is the library's secret. */
static uint32_t *handle_of(enum kind kind, void *object)
{
	switch (kind) {
	case PD:
		return &((struct ibv_pd *)object)->handle;
	case CQ:
		return &((struct ibv_cq *)object)->handle;
	case MR:
		return &((struct ibv_mr *)object)->handle;
	case MW:
		return &((struct ibv_mw *)object)->handle;
	case SRQ:
		return &((struct ibv_srq *)object)->handle;
	case QP:
		return &((struct ibv_qp *)object)->handle;
	default:
		return NULL;
	}
}

/* The handle then names nothing, or an object of another kind. */
static void maybe_spoil(enum kind kind, void *object)
{
	enum kind other_kind = kind == PD ? CQ : PD;
	void *other = card->objects[other_kind][0];
	uint32_t *handle = handle_of(kind, object);

	if (!handle || !one_in(40) || spoiled_count == ARRAY_SIZE(spoiled))
		return;
	spoiled[spoiled_count].place = handle;
	spoiled[spoiled_count++].value = *handle;
	if (other && one_in(2) && spoiled_count == 1)
		*handle = *handle_of(other_kind, other);
	else
		*handle = ANY(1000, UINT32_MAX);
	say("(kind %d as handle %u)", kind, *handle);
}

void restore_handles(void)
{
	while (spoiled_count) {
		spoiled_count--;
		*spoiled[spoiled_count].place = spoiled[spoiled_count].value;
	}
}

void *pick(enum kind kind)
{
	unsigned int first = random_below(SLOTS);

	for (unsigned int i = 0; i < SLOTS; i++) {
		void *object = card->objects[kind][(first + i) % SLOTS];

		if (object) {
			maybe_spoil(kind, object);
			return object;
		}
	}
	say("(none of kind %d)", kind);
	return NULL;
}

static int destroy(enum kind kind, void *object)
{
	switch (kind) {
	case PD:
		return ibv_dealloc_pd(object);
	case CQ:
		return ibv_destroy_cq(object);
	case MR:
		return ibv_dereg_mr(object);
	case MW:
		return ibv_dealloc_mw(object);
	case XRCD:
		return ibv_close_xrcd(object);
	case SRQ:
		return ibv_destroy_srq(object);
	default:
		return ibv_destroy_qp(object);
	}
}

void **make_room(enum kind kind)
{
	void **slot = &card->objects[kind][random_below(SLOTS)];
	bool damage_later = damage_next && one_in(2);
	int error;

	if (!*slot)
		return slot;
	maybe_spoil(kind, *slot);
	say("destroy");
	damage_next &= !damage_later;
	error = destroy(kind, *slot);
	damage_next = damage_later;
	restore_handles();
	if (!outcome(error))
		return NULL;
	*slot = NULL;
	errno = 0;
	return slot;
}

REQUEST(query_device, 2)
{
	struct ibv_device_attr_ex attr = {};

	if (!outcome(ibv_query_device_ex(card->context, NULL, &attr)))
		return;
	/* A card has device memory only on our core. */
	attr.max_dm_size = 0;
	say_bytes(&attr, sizeof(attr));
}

REQUEST(query_port, 4)
{
	struct ibv_port_attr attr = {};
	uint8_t port = any_port();

	say("%u", port);
	if (outcome(ibv_query_port(card->context, port, &attr)))
		say_bytes(&attr, sizeof(attr));
}

REQUEST(query_gid, 4)
{
	uint32_t index = MOSTLY(random_below(10), 127, 128, 255, 256, UINT32_MAX);
	struct ibv_gid_entry entry = {};
	uint8_t port = any_port();

	say("%u %u", port, index);
	if (outcome(ibv_query_gid_ex(card->context, port, index, &entry, 0)))
		say_bytes(&entry, sizeof(entry));
}

REQUEST(query_gid_table, 2)
{
	size_t room = ANY(0, 1, 2, 64, 64);
	struct ibv_gid_entry entries[64] = {};
	ssize_t count;

	/* Without the method, the library reads every file of the table. */
	if (card->by_write)
		return;
	say("%zu", room);
	count = ibv_query_gid_table(card->context, entries, room, 0);
	if (outcome(count < 0 ? -count : 0))
		say_bytes(entries, count * sizeof(*entries));
}

REQUEST(alloc_pd, 6)
{
	struct ibv_pd **pd = (void *)make_room(PD);

	if (!pd)
		return;
	*pd = ibv_alloc_pd(card->context);
	if (made(*pd))
		say("handle %u", (*pd)->handle);
}

static struct ibv_comp_channel *any_channel(struct ibv_comp_channel *wrong)
{
	if (!one_in(12))
		return one_in(2) ? card->channel : NULL;
	*wrong = (struct ibv_comp_channel){
		.context = card->context,
		.fd = ANY(-2, 0, 999, card->context->async_fd),
	};
	say("wrong channel");
	return wrong;
}

REQUEST(create_cq, 10)
{
	static struct ibv_comp_channel wrong;
	struct ibv_cq **cq = (void *)make_room(CQ);
	struct ibv_cq_init_attr_ex attr = {};

	if (!cq)
		return;
	attr.cqe = size_up_to(200, card->limits.max_cqe);
	attr.comp_vector = MOSTLY(0, 1, card->context->num_comp_vectors, UINT32_MAX);
	attr.channel = any_channel(&wrong);
	say("%u entries, vector %u", attr.cqe, attr.comp_vector);
	if (one_in(4)) {
		attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
		attr.flags = ANY(0, IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN);
		attr.wc_flags = ANY(0, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
		say("flags %#x %#" PRIx64, attr.flags, attr.wc_flags);
		*cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(card->context, &attr));
	} else {
		*cq = ibv_create_cq(card->context, attr.cqe, NULL, attr.channel, attr.comp_vector);
	}
	if (made(*cq))
		say("handle %u, %d entries", (*cq)->handle, (*cq)->cqe);
}

REQUEST(resize_cq, 4)
{
	uint32_t entries = size_up_to(400, card->limits.max_cqe);
	struct ibv_cq *cq = pick(CQ);

	say("%u", entries);
	if (cq && outcome(abs(ibv_resize_cq(cq, entries))))
		say("%d entries", cq->cqe);
}

/* Good pages, then one that is read-only, one that is not accessible, and a hole. */
static uint8_t *arena(void)
{
	static uint8_t *start;

	if (start)
		return start;
	start = mmap((void *)0x200000000, (GOOD_PAGES + 2) * PAGE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	CHECK(start != MAP_FAILED);
	OK(mprotect(start + GOOD_PAGES * PAGE, PAGE, PROT_READ));
	OK(mprotect(start + (GOOD_PAGES + 1) * PAGE, PAGE, PROT_NONE));
	return start;
}

struct extent {
	void *start;
	size_t length;
	int access;
};

static struct extent any_extent(void)
{
	uintptr_t good = (uintptr_t)arena() + ANY(0, 1, PAGE, random_below(8 * PAGE));
	uintptr_t odd = (uintptr_t)arena() + (GOOD_PAGES + random_below(3)) * PAGE;
	struct extent extent;

	extent.start = (void *)MOSTLY(good, odd, odd, 0, -PAGE, INT64_MIN);
	extent.length = MOSTLY(1 + random_size(16 * PAGE), 0, 0, 40 * PAGE, 1L << 46, -1);
	extent.access = MOSTLY(random_below(32) | !one_in(4), IBV_ACCESS_ZERO_BASED,
			       IBV_ACCESS_ON_DEMAND, IBV_ACCESS_HUGETLB, 1 << 8, 1 << 12,
			       IBV_ACCESS_RELAXED_ORDERING, 1 << 30);
	say("%p, %zu bytes, access %#x", extent.start, extent.length, extent.access);
	return extent;
}

REQUEST(reg_mr, 12)
{
	struct ibv_mr **mr = (void *)make_room(MR);
	struct ibv_pd *pd = mr ? pick(PD) : NULL;
	struct rlimit before, limit;
	struct extent extent;
	uint64_t iova;

	if (!pd)
		return;
	extent = any_extent();
	iova = MOSTLY((uintptr_t)extent.start, 0, 1, (uintptr_t)extent.start % PAGE);
	OK(getrlimit(RLIMIT_MEMLOCK, &before));
	limit = before;
	limit.rlim_cur = MOSTLY(before.rlim_cur, 0, 1, 64 * KIB);
	say("iova %#" PRIx64 ", memlock %ld", iova, limit.rlim_cur);
	OK(setrlimit(RLIMIT_MEMLOCK, &limit));
	*mr = ibv_reg_mr_iova2(pd, extent.start, extent.length, iova, extent.access);
	if (made(*mr))
		say("handle %u", (*mr)->handle);
	OK(setrlimit(RLIMIT_MEMLOCK, &before));
}

REQUEST(rereg_mr, 5)
{
	struct ibv_mr *mr = pick(MR);
	struct ibv_pd *pd = pick(PD);
	struct extent extent = any_extent();
	int flags = random_below(8), result;

	if (!mr || !pd)
		return;
	result = ibv_rereg_mr(mr, flags, pd, extent.start, extent.length,
			      flags & IBV_REREG_MR_CHANGE_ACCESS ? extent.access : 0);
	say("flags %#x: %d", flags, result);
	outcome(result ? errno : 0);
}

REQUEST(import_mr, 2)
{
	struct ibv_mr *mr = pick(MR), *copy;

	if (!mr)
		return;
	copy = ibv_import_mr(mr->pd, mr->handle);
	if (!made(copy))
		return;
	say("%zu bytes, same keys %d", copy->length,
	    copy->lkey == mr->lkey && copy->rkey == mr->rkey);
	ibv_unimport_mr(copy);
}

REQUEST(alloc_mw, 3)
{
	struct ibv_mw **mw = (void *)make_room(MW);
	struct ibv_pd *pd = mw ? pick(PD) : NULL;
	int type = MOSTLY(1 + random_below(2), 0, 3);

	if (!pd)
		return;
	say("type %d", type);
	*mw = ibv_alloc_mw(pd, type);
	if (made(*mw))
		say("handle %u", (*mw)->handle);
}

REQUEST(open_xrcd, 4)
{
	static int files[2];
	struct ibv_xrcd **xrcd = (void *)make_room(XRCD);
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
	};
	unsigned int file = random_below(ARRAY_SIZE(files));

	if (!xrcd)
		return;
	if (!files[file])
		files[file] = memfd_create("xrcd", 0);
	attr.fd = ANY(-1, files[file], files[file], files[file], 999);
	attr.oflags = ANY(0, O_CREAT, O_CREAT, O_CREAT, O_EXCL, O_CREAT | O_EXCL);
	say("file %d, flags %#x", attr.fd == files[file] ? (int)file : attr.fd, attr.oflags);
	*xrcd = ibv_open_xrcd(card->context, &attr);
	made(*xrcd);
}

REQUEST(create_srq, 7)
{
	struct ibv_srq **srq = (void *)make_room(SRQ);
	struct ibv_srq_init_attr_ex init = {
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
	};

	init.pd = srq ? pick(PD) : NULL;
	if (!init.pd)
		return;
	init.attr.max_wr = size_up_to(64, card->limits.max_srq_wr);
	init.attr.max_sge = size_up_to(3, card->limits.max_srq_sge);
	init.attr.srq_limit = MOSTLY(0, 1, 1000);
	if (one_in(3)) {
		init.srq_type = IBV_SRQT_XRC;
		init.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
		init.xrcd = pick(XRCD);
		init.cq = pick(CQ);
		if (!init.xrcd || !init.cq)
			return;
	}
	say("type %d, %u WRs, %u SGEs, limit %u", init.srq_type, init.attr.max_wr,
	    init.attr.max_sge, init.attr.srq_limit);
	*srq = ibv_create_srq_ex(card->context, &init);
	if (made(*srq))
		say("handle %u, %u WRs, %u SGEs", (*srq)->handle, init.attr.max_wr,
		    init.attr.max_sge);
}

REQUEST(modify_srq, 4)
{
	int mask = MOSTLY(IBV_SRQ_LIMIT, 0, IBV_SRQ_MAX_WR, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT, 4);
	struct ibv_srq *srq = pick(SRQ);
	struct ibv_srq_attr attr = {};

	if (!srq)
		return;
	attr.max_wr = size_up_to(64, card->limits.max_srq_wr);
	attr.srq_limit = size_up_to(32, card->limits.max_srq_wr);
	say("mask %#x, %u WRs, limit %u", mask, attr.max_wr, attr.srq_limit);
	outcome(ibv_modify_srq(srq, &attr, mask));
	if (outcome(ibv_query_srq(srq, &attr)))
		say("%u WRs, %u SGEs, limit %u", attr.max_wr, attr.max_sge, attr.srq_limit);
}

REQUEST(read_channel, 1)
{
	size_t size = ANY(0, 4, 8, 16);
	uint64_t event[2];

	OK(fcntl(card->channel->fd, F_SETFL, O_NONBLOCK));
	say("%zu bytes", size);
	outcome(read(card->channel->fd, event, size) < 0 ? errno : 0);
}
