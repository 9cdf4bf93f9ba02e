// SPDX-License-Identifier: GPL-2.0
/* Calls that fail, processes and threads, and the rules that are asked for. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#include "rig.h"

TWINS(cq_too_large, ONE_API)
{
	struct ibv_context *context = open_device();
	struct ibv_device_attr limits;

	NEED(!ibv_query_device(context, &limits));
	AT("call-failed", "called", ibv_create_cq(context, sound ? 1 : INT32_MAX, NULL, NULL, 0));
	expect_words("call-failed", "max_cqe");
}

TWINS(pd_still_used, ONE_API)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_device());
	static char buffer[LENGTH];
	struct ibv_mr *mr;

	AT("call-failed", "its user created", mr = ibv_reg_mr(pd, buffer, LENGTH, ACCESS));
	NEED(!sound || !ibv_dereg_mr(mr));
	AT("call-failed", "called", ibv_dealloc_pd(pd));
	expect_words("call-failed", "a region still uses it");
}

/* libibverbs refuses this by itself. */
TWINS(channel_still_used, ONE_API)
{
	struct ibv_context *context = open_device();
	struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
	struct ibv_comp_channel *used = sound ? NULL : channel;

	AT("call-failed", "its user created", NEED(ibv_create_cq(context, 1, NULL, used, 0)));
	AT("call-failed", "called", ibv_destroy_comp_channel(channel));
}

TWINS(port_zero, ONE_API)
{
	struct ibv_context *context = open_device();
	struct ibv_port_attr port;

	AT("call-failed", "called", ibv_query_port(context, sound, &port));
	expect_words("call-failed", "port_num 0 is out of range");
}

TWINS(through_dlopen, ONE_API)
{
	void *library = dlopen("libibverbs.so.1", RTLD_NOW);
	typeof(ibv_alloc_pd) *alloc_pd = dlvsym(library, "ibv_alloc_pd", "IBVERBS_1.1");
	typeof(ibv_reg_mr) *reg_mr = dlsym(library, "ibv_reg_mr");
	struct ibv_pd *pd = alloc_pd(open_device());
	static char buffer[LENGTH];

	NEED(dlsym(library, "ibv_get_device_name"));
	AT("call-failed", "called", reg_mr(pd, buffer, LENGTH, sound ? ACCESS : REMOTE));
	expect_words("call-failed", "need IBV_ACCESS_LOCAL_WRITE");
	NEED(!dlclose(library));
}

static struct rdma_cm_id *routed_id(uint16_t port)
{
	struct rdma_cm_id *id = new_id();

	NEED(!rdma_resolve_addr(id, NULL, address_with_port(port), 10000));
	await_cm_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	NEED(!rdma_resolve_route(id, 10000));
	await_cm_event(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

static struct rdma_cm_id *listener(void)
{
	struct rdma_cm_id *id = new_id();

	NEED(!rdma_bind_addr(id, address_with_port(0)) && !rdma_listen(id, 1));
	return id;
}

static void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };

	NEED(!rdma_create_qp(id, NULL, &init));
}

/* librdmacm refuses these two by itself. */
TWINS(cm_pd_of_another_context, CM | ONE_API)
{
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct rdma_cm_id *id = routed_id(1);
	struct ibv_pd *pd = ibv_alloc_pd(sound ? id->verbs : open_device());

	AT("call-failed", "called", rdma_create_qp(id, pd, &init));
	expect_words("call-failed", "another context");
}

TWINS(cm_too_many_reads, CM | ONE_API)
{
	struct rdma_conn_param param = { .initiator_depth = sound ? 1 : 200 };
	struct rdma_cm_id *id = routed_id(rdma_get_src_port(listener()));

	add_qp(id);
	AT("call-failed", "called", rdma_connect(id, &param));
	expect_words("call-failed", "initiator_depth 200 exceeds");
}

TWINS(cm_private_data_too_long, CM | IB | KERNEL | ONE_API)
{
	static const char data[57];
	struct rdma_conn_param param = { .private_data = data, .private_data_len = 57 - sound };
	struct rdma_cm_id *id = routed_id(rdma_get_src_port(listener()));

	add_qp(id);
	AT("call-failed", "called", rdma_connect(id, &param));
	expect_words("call-failed", "57 bytes of private data");
}

/* The twin's peer rejects it, which is the programs' own affair. */
TWINS(cm_nobody_listens, CM | IB | ONE_API)
{
	struct rdma_cm_id *server = listener();
	struct rdma_cm_id *id = routed_id(sound ? rdma_get_src_port(server) : htons(9));

	add_qp(id);
	AT("cm-event", "called", NEED(!rdma_connect(id, NULL)));
	if (sound)
		rdma_reject(await_cm_event(server->channel, RDMA_CM_EVENT_CONNECT_REQUEST), "", 0);
	AT("cm-event", "event read", await_cm_event(id->channel, RDMA_CM_EVENT_REJECTED));
	expect_words("cm-event", "nobody listens");
}

static void join(pid_t child)
{
	int status;

	NEED(waitpid(child, &status, 0) == child && (!status || !sound));
}

/* The twin's child makes its own, and frees its copy of a buffer that the parent has posted. */
TWINS(parents_qp_in_a_child, IB)
{
	struct end *a = PAIR();
	pid_t child;

	NEED(!receive(a, sge_of(a->mr, LENGTH, LENGTH)));
	child = fork();
	if (!child) {
		if (sound) {
			munmap(a->buffer, SIZE);
			a = PAIR();
		}
		AT("fork", "called", post(a, wr_of(a, IBV_WR_RDMA_WRITE)));
		exit(EXIT_SUCCESS);
	}
	join(child);
}

TWINS(after_exec, ONE_API)
{
	execl("/proc/self/exe", "bugs", device_name, "port_zero", sound ? "sound" : "buggy", NULL);
	NEED(false);
}

#define THREADS	4
#define ROUNDS	200

static void *write_often(void *end)
{
	struct end *a = end;

	/* Each takes whichever completion comes, so that none has more than one to its name. */
	for (int i = 0; i < ROUNDS; i++)
		NEED(!post(a, wr_of(a, IBV_WR_RDMA_WRITE)) && !await_send(a));
	return NULL;
}

static void *write_and_change(void *end)
{
	struct end *a = end;
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.sge.addr += LENGTH;
	AT("buffer-changed", "posted", NEED(!post(a, wr)));
	a->buffer[LENGTH] += !sound;
	NEED(!await_send(a));
	return NULL;
}

TWINS(threads_share_a_qp, ANY)
{
	struct end *a = PAIR();
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		NEED(!pthread_create(&threads[i], NULL, write_often, a));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	NEED(!pthread_create(threads, NULL, write_and_change, a));
	/* Our own thread must not keep the process alive. */
	pthread_exit(NULL);
}

TWINS(region_leaked, ALONE)
{
	struct end *a = PAIR();
	struct ibv_pd *pd = ibv_alloc_pd(open_device());
	struct ibv_context *context = pd->context;
	struct ibv_mr *mr;

	AT("leak", "created", mr = ibv_reg_mr(pd, a->buffer, LENGTH, ACCESS));
	if (sound)
		NEED(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd) && !ibv_close_device(context));
	close_pair(a);
}

TWINS(retry_count_cut, ALONE)
{
	struct end *a = PAIR(.unconnected = true);

	a->attr.retry_cnt = sound ? 7 : 13;
	AT("cut-attribute", "called", connect_end(a));
}

TWINS(much_memory_pinned, ALONE)
{
	size_t size = (sound ? 4 : 12) << 20;
	struct end *a = PAIR();

	AT("memlock", "called", register_memory(a, map_memory(NULL, size), size));
}

TWINS(xrc_target_without_psn, ALONE)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD,
	};
	struct end *a = PAIR(.unconnected = true);
	int mask = IBV_QP_STATE | (sound ? IBV_QP_TIMEOUT | IBV_QP_SQ_PSN : 0);
	struct ibv_qp *qp;

	init.xrcd = ibv_open_xrcd(a->context, &domain);
	qp = ibv_create_qp_ex(a->context, &init);
	NEED(qp && !ibv_modify_qp(qp, &a->attr, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
						IBV_QP_ACCESS_FLAGS));
	a->attr.qp_state = IBV_QPS_RTR;
	NEED(!ibv_modify_qp(qp, &a->attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			    IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			    IBV_QP_MIN_RNR_TIMER));
	a->attr.qp_state = IBV_QPS_RTS;
	AT("xrc-target", "called", NEED(!ibv_modify_qp(qp, &a->attr, mask)));
}

TWINS(datagram_without_a_receive, ALONE)
{
	struct end *a = PAIR(.type = IBV_QPT_UD);

	NEED(!sound || !receive(a->peer, sge_of(a->peer->mr, 0, SIZE)));
	AT("dropped", "posted", NEED(!post(a, wr_of(a, IBV_WR_SEND))));
	NEED(!await_send(a));
}
