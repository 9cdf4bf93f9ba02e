// SPDX-License-Identifier: GPL-2.0
/* A random verbs program. Every result may be a failure, and none is judged. */
#include "fuzz.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#define BUFFER_SIZE	(160 << 10)
#define MAX_SGE		4
#define MAX_CHAIN	4
#define GROUP_LID	0xc001
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

struct queue {
	union {
		struct ibv_qp *qp;
		struct ibv_srq *srq;
	};
	struct ring ring;
	bool xrc;
};

/* Two QPs that are connected to each other */
struct pair {
	struct queue ends[2];
	struct queue *srq;
	int cm_fd;
	bool broken;
};

static struct ibv_context *context;
static struct ibv_device_attr device;
static struct ibv_qp_attr attributes;
static struct ibv_comp_channel *channel;
static struct ibv_xrcd *xrcd;
static struct ibv_pd *pd, *other_pd;
static struct ibv_cq *cqs[2];
static struct ibv_mr *sound_mr, *mrs[2];	/* the first keeps most requests valid */
static struct ibv_mw *mws[2];
static struct ibv_ah *ahs[2];
static struct queue srqs[2];
static struct pair pairs[3];
static uint8_t *buffer;
static bool iwarp;
static unsigned int damage_one_in;	/* of queue entries and doorbells */

static const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };

/* Destroys what @slot holds. True if the slot is then free. */
#define VACATE(slot, destroy)	({			\
	typeof(slot) s_ = (slot);			\
							\
	if (*s_ && !(destroy)(*s_))			\
		*s_ = NULL;				\
	!*s_;						\
})

static struct ibv_pd *some_pd(void)
{
	return other_pd && one_in(20) ? other_pd : pd;
}

static int some_access(void)
{
	int all = ALL_ACCESS |
		  (device.device_cap_flags & IBV_DEVICE_MEM_WINDOW ? IBV_ACCESS_MW_BIND : 0);

	return one_in(10) ? (int)random_below(256) : all;
}

static void renew_pd(void)
{
	if (VACATE(&other_pd, ibv_dealloc_pd))
		other_pd = ibv_alloc_pd(context);
}

static void renew_mr(void)
{
	struct ibv_mr **mr = &PICK(mrs);
	uint32_t size = one_in(10) ? random_below(BUFFER_SIZE) : BUFFER_SIZE;

	if (*mr && one_in(3))
		ibv_rereg_mr(*mr, 1 + random_below(7), some_pd(), buffer, size, some_access());
	else if (VACATE(mr, ibv_dereg_mr))
		*mr = ibv_reg_mr(some_pd(), buffer, size, some_access());
	if (*mr)
		remember((*mr)->rkey);
}

static void renew_mw(void)
{
	struct ibv_mw **mw = &PICK(mws);

	if (VACATE(mw, ibv_dealloc_mw))
		*mw = ibv_alloc_mw(some_pd(), one_in(2) ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
	if (*mw)
		remember((*mw)->rkey);
}

static void renew_ah(void)
{
	struct ibv_ah_attr address = attributes.ah_attr;
	struct ibv_ah **ah = &PICK(ahs);

	address.is_global |= one_in(2);
	if (one_in(4)) {
		address.is_global = 1;
		address.grh.dgid = group;
		address.dlid = GROUP_LID;
	}
	if (VACATE(ah, ibv_destroy_ah))
		*ah = ibv_create_ah(some_pd(), &address);
}

static void renew_cq(void)
{
	struct ibv_cq **cq = &PICK(cqs);
	int size = one_in(12) ? 1 + random_below(8) : 100 + random_below(200);

	if (*cq && one_in(2))
		ibv_resize_cq(*cq, size);
	else if (VACATE(cq, ibv_destroy_cq))
		*cq = ibv_create_cq(context, size, NULL, one_in(2) ? channel : NULL, 0);
}

static void renew_srq(void)
{
	struct queue *queue = &PICK(srqs);
	struct ibv_cq *cq = PICK(cqs);

	if (queue->srq && one_in(2)) {
		ibv_modify_srq(queue->srq, &(struct ibv_srq_attr){ .srq_limit = random_below(8) },
			       IBV_SRQ_LIMIT);
	} else if (VACATE(&queue->srq, ibv_destroy_srq)) {
		queue->xrc = xrcd && cq && queue == srqs;
		rings_latest();
		queue->srq = create_srq(some_pd(), queue->xrc ? xrcd : NULL, cq,
					1 + random_below(20), 1 + random_below(MAX_SGE));
		queue->ring = rings_latest();
	}
}

static void create_qp(struct queue *queue, enum ibv_qp_type type, struct queue *srq)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = type,
		.comp_mask = type == IBV_QPT_XRC_RECV ? IBV_QP_INIT_ATTR_XRCD : IBV_QP_INIT_ATTR_PD,
		.pd = some_pd(),
		.xrcd = xrcd,
		.send_cq = PICK(cqs),
		.recv_cq = PICK(cqs),
		.srq = srq && !srq->xrc ? srq->srq : NULL,
		.sq_sig_all = one_in(2),
		.cap = { 1 + random_below(24), 1 + random_below(24), MAX_SGE, MAX_SGE,
			 64 + (iwarp ? 0 : random_below(100)) },
	};

	if (one_in(8))
		init.cap = (struct ibv_qp_cap){ random_below(3), random_below(3), 1, 1, 0 };
	if (!init.send_cq || !init.recv_cq || !VACATE(&queue->qp, ibv_destroy_qp))
		return;
	rings_latest();
	queue->qp = ibv_create_qp_ex(context, &init);
	queue->ring = rings_latest();
	if (queue->qp)
		remember(queue->qp->qp_num);
}

static void connect_pair(struct pair *pair)
{
	struct ibv_qp_attr attr = attributes;

	pair->broken = false;
	if (iwarp) {
		if (pair->ends[0].qp && pair->ends[1].qp)
			connect_stream(&pair->cm_fd, pair->ends[0].qp, pair->ends[1].qp);
		return;
	}
	attr.rnr_retry = one_in(2) ? 7 : random_below(7);
	for (int i = 0; i < 2; i++) {
		struct ibv_qp *qp = pair->ends[i].qp, *peer = pair->ends[!i].qp ?: qp;

		if (qp)
			connect_qp(qp, peer->qp_num, &attr);
	}
}

static void rebuild_pair(struct pair *pair)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	enum ibv_qp_type type = iwarp && !one_in(20) ? IBV_QPT_RC : PICK(types);
	struct queue *srq = &PICK(srqs);

	pair->srq = srq->srq && one_in(2) ? srq : NULL;
	if (pair->srq && srq->xrc) {
		create_qp(&pair->ends[0], IBV_QPT_XRC_SEND, NULL);
		create_qp(&pair->ends[1], IBV_QPT_XRC_RECV, NULL);
	} else {
		create_qp(&pair->ends[0], type, pair->srq);
		if (iwarp || !one_in(5))
			create_qp(&pair->ends[1], type, pair->srq);
	}
	connect_pair(pair);
}

static void renew_pair(void)
{
	rebuild_pair(&PICK(pairs));
}

static struct ibv_qp *some_qp(void)
{
	return PICK(pairs).ends[random_below(2)].qp;
}

static void change_state(void)
{
	struct ibv_qp_attr attr = attributes;
	struct ibv_qp *qp = some_qp();

	attr.qp_state = random_below(IBV_QPS_ERR + 1);
	attr.en_sqd_async_notify = 1;
	if (qp)
		ibv_modify_qp(qp, &attr, IBV_QP_STATE | (one_in(2) ? 0 : 1 << random_below(21)));
}

static void change_membership(void)
{
	struct ibv_qp *qp = some_qp();

	if (qp && one_in(2))
		ibv_attach_mcast(qp, &group, GROUP_LID);
	else if (qp)
		ibv_detach_mcast(qp, &group, GROUP_LID);
}

static void open_target(void)
{
	struct ibv_qp *target = PICK(pairs).ends[1].qp, *handle;
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = target ? target->qp_num : 0,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	handle = xrcd ? ibv_open_qp(context, &attr) : NULL;
	if (handle && one_in(2))
		ibv_destroy_qp(handle);
}

static void query(void)
{
	struct ibv_srq *srq = PICK(srqs).srq;
	struct ibv_device_attr_ex extended;
	struct ibv_gid_entry entries[4];
	struct ibv_qp *qp = some_qp();
	struct ibv_qp_init_attr init;
	struct ibv_srq_attr srq_attr;
	struct ibv_qp_attr attr;

	if (qp && one_in(2))
		ibv_query_qp(qp, &attr, random_below(1 << 21), &init);
	else if (srq && one_in(2))
		ibv_query_srq(srq, &srq_attr);
	else if (one_in(3))
		ibv_query_device_ex(context, NULL, &extended);
	else if (one_in(2))
		ibv_query_gid_table(context, entries, ARRAY_SIZE(entries), 0);
	else
		address_of_self(context);
}

static uint64_t some_address(void)
{
	return (uintptr_t)buffer + 8 * random_below(BUFFER_SIZE / 16);
}

static uint32_t some_key(void)
{
	struct ibv_mr *mr = (one_in(16) ? PICK(mrs) : NULL) ?: sound_mr;

	return mr ? mr->lkey : 0;
}

static int fill_sges(struct ibv_sge *sges, uint32_t least, uint32_t most)
{
	int count = one_in(4) ? random_below(MAX_SGE + 1) : 1;

	for (int i = 0; i < count; i++)
		sges[i] = (struct ibv_sge){ some_address(), least + random_below(most - least + 1),
					    some_key() };
	return count;
}

static void post_receive(struct pair *pair, struct queue *end)
{
	struct queue *queue = pair->srq ?: end;
	struct ibv_sge sges[MAX_SGE];
	struct ibv_recv_wr *bad, wr = { .sg_list = sges };
	bool damage = one_in(2 * damage_one_in);

	if (!queue->qp || !queue->ring.size)
		return;
	wr.num_sge = fill_sges(sges, BUFFER_SIZE / 4, BUFFER_SIZE / 2);
	if (damage)
		ring_snapshot(queue->ring);
	if (pair->srq)
		ibv_post_srq_recv(queue->srq, &wr, &bad);
	else if (!queue->qp->srq && queue->qp->qp_type != IBV_QPT_XRC_SEND)
		ibv_post_recv(queue->qp, &wr, &bad);
	if (damage)
		ring_damage(queue->ring);
	doorbells_forward(one_in(8 * damage_one_in));
}

static void fill_datagram(struct ibv_send_wr *wr, const struct ibv_qp *peer)
{
	wr->opcode = one_in(2) ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM;
	wr->wr.ud.ah = PICK(ahs) ?: ahs[0] ?: ahs[1];
	wr->wr.ud.remote_qpn = peer && !one_in(4) ? peer->qp_num : 0xffffff;
	wr->wr.ud.remote_qkey = attributes.qkey;
}

static void fill_window_request(struct ibv_send_wr *wr, struct ibv_mw *mw, struct ibv_mr *mr)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_BIND_MW, IBV_WR_BIND_MW, IBV_WR_LOCAL_INV, IBV_WR_SEND_WITH_INV,
		IBV_WR_RDMA_WRITE,
	};

	wr->opcode = PICK(opcodes);
	wr->invalidate_rkey = mw->rkey;
	wr->wr.rdma.rkey = mw->rkey;
	if (wr->opcode != IBV_WR_BIND_MW)
		return;
	wr->num_sge = 0;
	wr->bind_mw.mw = mw;
	wr->bind_mw.rkey = mw->rkey;
	wr->bind_mw.bind_info = (struct ibv_mw_bind_info) {
		mr, (uintptr_t)buffer, one_in(8) ? 0 : BUFFER_SIZE,
		ALL_ACCESS & ~IBV_ACCESS_LOCAL_WRITE
	};
}

static void fill_connected(struct ibv_send_wr *wr, const struct pair *pair, enum ibv_qp_type type)
{
	static const enum ibv_wr_opcode plain[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ,
	};
	struct ibv_mw *mw = PICK(mws);
	struct ibv_mr *mr = PICK(mrs);

	wr->opcode = random_below(type == IBV_QPT_UC ? IBV_WR_RDMA_READ : IBV_WR_LOCAL_INV);
	if (iwarp && !one_in(20))
		wr->opcode = PICK(plain);
	if (iwarp && wr->opcode == IBV_WR_RDMA_READ && !one_in(20))
		wr->num_sge = MIN(wr->num_sge, 1);
	wr->wr.rdma.remote_addr = some_address();
	wr->wr.rdma.rkey = some_key();
	if (wr->opcode >= IBV_WR_RDMA_READ)
		wr->send_flags &= ~IBV_SEND_INLINE;
	if (wr->opcode > IBV_WR_RDMA_READ) {
		wr->num_sge = 1;
		wr->sg_list[0] = (struct ibv_sge){ some_address(), 8, some_key() };
		wr->wr.atomic.rkey = some_key();
	} else if (mw && mr && one_in(6)) {
		fill_window_request(wr, mw, mr);
	}
	if (pair->srq && pair->srq->xrc && pair->srq->srq)
		ibv_get_srq_num(pair->srq->srq, &wr->qp_type.xrc.remote_srqn);
}

static void note_completion(const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_SUCCESS) {
		tally->successes++;
		return;
	}
	tally->errors++;
	for (struct pair *pair = pairs; pair < pairs + ARRAY_SIZE(pairs); pair++)
		for (int i = 0; i < 2; i++)
			pair->broken |= pair->ends[i].qp && pair->ends[i].qp->qp_num == wc->qp_num;
}

static void drain(struct ibv_cq *cq)
{
	struct ibv_wc wcs[32];
	int count = cq ? ibv_poll_cq(cq, ARRAY_SIZE(wcs), wcs) : 0;

	for (int i = 0; i < count; i++)
		note_completion(&wcs[i]);
	doorbells_forward(one_in(4 * damage_one_in));
}

static void poll_cq(void)
{
	drain(PICK(cqs));
}

/*
 * A pair can also be stuck with no error to show for it. On iWARP every error breaks it, and
 * handshakes would take most of the time.
 */
static bool is_due_to_reconnect(const struct pair *pair)
{
	if (iwarp)
		return one_in(pair->broken ? 4 : 40);
	return pair->broken ? !one_in(8) : one_in(20);
}

static void post_send(void)
{
	struct pair *pair = &PICK(pairs);
	unsigned int side = random_below(2), count = 1 + random_below(MAX_CHAIN);
	struct queue *end = &pair->ends[side], *peer = &pair->ends[!side];
	struct ibv_send_wr *bad, chain[MAX_CHAIN] = {};
	struct ibv_sge sges[MAX_CHAIN][MAX_SGE];
	bool damage = one_in(damage_one_in);

	if (!end->qp && !side)
		rebuild_pair(pair);
	if (!end->qp || !end->ring.size || (!iwarp && !ahs[0] && !ahs[1]))
		return;
	if (is_due_to_reconnect(pair))
		connect_pair(pair);
	for (unsigned int i = 0; i < count; i++) {
		struct ibv_send_wr *wr = &chain[i];

		wr->next = i + 1 < count ? wr + 1 : NULL;
		wr->send_flags = random_below(2 * IBV_SEND_INLINE);
		if (!wr->next)
			wr->send_flags |= IBV_SEND_SIGNALED;
		wr->sg_list = sges[i];
		wr->num_sge = fill_sges(sges[i], 0, wr->send_flags & IBV_SEND_INLINE ? 16 :
						    one_in(20) ? BUFFER_SIZE / 2 : 1000);
		if (end->qp->qp_type == IBV_QPT_UD)
			fill_datagram(wr, peer->qp);
		else
			fill_connected(wr, pair, end->qp->qp_type);
		if (wr->opcode && wr->opcode < IBV_WR_RDMA_READ && !one_in(16))
			post_receive(pair, peer->qp ? peer : end);
	}

	if (damage)
		ring_snapshot(end->ring);
	pair->broken |= !!ibv_post_send(end->qp, chain, &bad);
	if (damage)
		ring_damage(end->ring);
	doorbells_forward(one_in(4 * damage_one_in));
	/* Learns at once whether the pair has broken. */
	if (!one_in(4))
		drain(end->qp->send_cq);
}

static void arm_cq(void)
{
	struct ibv_cq *cq = PICK(cqs);

	if (cq)
		ibv_req_notify_cq(cq, one_in(2));
	doorbells_forward(one_in(damage_one_in));
}

static void take_events(void)
{
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *unused;

	if (!ibv_get_async_event(context, &event))
		ibv_ack_async_event(&event);
	if (channel && !ibv_get_cq_event(channel, &cq, &unused))
		ibv_ack_cq_events(cq, 1);
}

static const struct {
	void (*run)(void);
	unsigned int weight;
} operations[] = {
	{ post_send, 40 }, { poll_cq, 14 }, { arm_cq, 3 }, { take_events, 2 },
	{ doorbells_replay, 3 }, { rings_scribble, 2 },
	{ renew_pair, 4 }, { renew_mr, 3 }, { renew_mw, 1 }, { renew_ah, 1 }, { renew_cq, 2 },
	{ renew_srq, 2 }, { renew_pd, 1 }, { change_state, 2 }, { change_membership, 1 },
	{ open_target, 1 }, { query, 2 },
};

static void run_operation(void)
{
	unsigned int total = 0, choice = 0;

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		total += operations[i].weight;
		if (random_below(total) < operations[i].weight)
			choice = i;
	}
	operations[choice].run();
	tally->operations++;
}

/* Changes rings and rings doorbells while the engine is reading them. */
static void *race(void *seed)
{
	random_seed((uintptr_t)seed);
	for (;;) {
		rings_scribble();
		doorbells_replay();
		usleep(random_below(2000));
	}
	return NULL;
}

static void set_up(const char *name)
{
	buffer = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		      -1, 0);
	rings_init();
	context = open_device(name);
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (!pd || buffer == MAP_FAILED || ibv_query_device(context, &device))
		err(EXIT_FAILURE, "cannot use %s", name);
	iwarp = context->device->transport_type == IBV_TRANSPORT_IWARP;
	remember((uintptr_t)buffer);
	doorbells_divert(context);
	attributes = usual_attributes(context);
	xrcd = open_xrcd(context, one_in(2) ? -1 : open("/dev/null", O_RDONLY));
	channel = ibv_create_comp_channel(context);
	fcntl(context->async_fd, F_SETFL, O_NONBLOCK);
	if (channel)
		fcntl(channel->fd, F_SETFL, O_NONBLOCK);

	sound_mr = ibv_reg_mr(pd, buffer, BUFFER_SIZE, ALL_ACCESS);
	for (int i = 0; i < 4; i++) {
		renew_cq();
		renew_mr();
		renew_ah();
		renew_srq();
		renew_mw();
	}
	for (int i = 0; i < 4; i++)
		renew_pair();
}

/* Ends without tidying up, and so leaves that to the kernel. */
void run_episode(const char *name, unsigned int count)
{
	static const unsigned int rates[] = { 2, 5, 20 };
	pthread_t racer;

	command_policy.write_only = one_in(3);
	command_policy.damage_one_in = one_in(8) ? 6 : 0;
	set_up(name);
	command_policy.damage_one_in = 2 * PICK(rates);
	damage_one_in = PICK(rates);
	if (one_in(3))
		pthread_create(&racer, NULL, race, (void *)random_u64());
	while (count--)
		run_operation();
}
