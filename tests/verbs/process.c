// SPDX-License-Identifier: GPL-2.0
/* What a process may do to itself while a card uses its memory: fork, exec, unmap and die. */
#include "fixture.h"

#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define LENGTH		1000
#define HUGE_PAGE	(2 * MIB)
#define GIB		(1024ULL * MIB)

static void *map(void *at, size_t length, int protection, int flags, int file)
{
	void *memory = mmap(at, length, protection, flags | (at ? MAP_FIXED : 0) |
			    (file < 0 ? MAP_ANONYMOUS : 0), file, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

/* An RDMA between the start of a's buffer and @address. */
static void reach(struct end *a, enum ibv_wr_opcode opcode, const void *address, uint32_t rkey)
{
	struct request request;

	prepare(&request, a, opcode, 0, LENGTH);
	aim(&request, (uintptr_t)address, rkey);
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
}

static void watch_own_copy(void *arg)
{
	raise(SIGSTOP);
	AT(check_memory(arg, 0, STREAM_SHAPE->buffer_size));
}

CASE(process, fork_leaves_the_pages_with_the_parent)
{
	struct end *a = pair_open(STREAM_SHAPE);
	pid_t child;
	int status;

	need(ibv_is_fork_initialized() == IBV_FORK_UNNEEDED, "copy-on-fork");
	stream(a, 10);
	child = spawn(watch_own_copy, a->peer);
	EQUAL(waitpid(child, &status, WUNTRACED), child);
	stream(a, 30);
	OK(kill(child, SIGCONT));
	join(child);
	stream(a, 10);
}

/* The child's rings are copies, so the card finds no new work behind its doorbell. */
static void post_on_a_copy(void *a)
{
	post(a, WRITE, 0, 0);
}

CASE_APART(process, child_rings_the_inherited_doorbell)
{
	struct end *a = pair_open(SHAPE()), *other = pair_beside(a);

	join(spawn(post_on_a_copy, other));
	settle();
	release(other->qp);
	transfer(a, SEND, 0, LENGTH);
}

/* The new program has the descriptor, so the context and its work outlive the address space. */
static void post_and_exec(void *arg)
{
	struct end *a = pair_open(SHAPE());

	OK(fcntl(a->context->cmd_fd, F_SETFD, 0));
	OK(fcntl(a->peer->context->cmd_fd, F_SETFD, 0));
	for (int i = 0; i < 8; i++)
		post(a, i < 7 ? WRITE : SEND, 0, 4 * PAGE);
	execlp("sleep", "sleep", "0.02", NULL);
	fail("cannot run sleep: %s", strerror(errno));
}

CASE(process, exec_during_traffic)
{
	struct end *a = pair_open(SHAPE());
	uint64_t held = resources_in_use(a->site);

	set_deferral(5 * MSEC);
	join(spawn(post_and_exec, NULL));
	EQUAL(resources_in_use(a->site), held);
	transfer(a, SEND, 0, LENGTH);
}

CASE(process, region_keeps_unmapped_pages)
{
	struct end *a = pair_open(SHAPE());
	uint8_t *memory = map(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	struct ibv_mr *mr = OWN(MR, ibv_reg_mr(a->peer->pd, memory, PAGE, FULL_ACCESS));
	const uint8_t zeros[LENGTH] = {};

	map(memory, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	reach(a, WRITE, memory, mr->rkey);
	OK(memcmp(memory, zeros, LENGTH));
	memset(a->buffer, 0, LENGTH);
	reach(a, READ, memory, mr->rkey);
}

CASE(process, region_follows_moved_pages)
{
	struct end *a = pair_open(SHAPE());
	void *memory = map(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	void *moved = map(NULL, PAGE, PROT_NONE, MAP_PRIVATE, -1);
	struct ibv_mr *mr = OWN(MR, ibv_reg_mr(a->peer->pd, memory, PAGE, FULL_ACCESS));

	CHECK(mremap(memory, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == moved);
	reach(a, WRITE, memory, mr->rkey);
	OK(memcmp(moved, a->buffer, LENGTH));
}

CASE(process, read_only_memory)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	void *memory = map(NULL, PAGE, PROT_READ, MAP_SHARED, -1);
	struct ibv_mr *mr = OWN(MR, ibv_reg_mr(b->pd, memory, PAGE, IBV_ACCESS_REMOTE_READ));

	CHECK(!ibv_reg_mr(b->pd, memory, PAGE, FULL_ACCESS));
	EQUAL(errno, EFAULT);
	reach(a, READ, memory, mr->rkey);
	memset(a->model, 0, LENGTH);
	CHECK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	expect_denied(a, WRITE, (uintptr_t)memory, LENGTH, mr->rkey);
}

CASE_APART(process, huge_pages)
{
	uint8_t *memory = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	const uint32_t first = 5000, offsets[] = { first, HUGE_PAGE - LENGTH / 2, 3 * MIB + 1 };
	struct end *a = pair_open(SHAPE());
	struct ibv_mr *mr;

	need(memory != MAP_FAILED, "huge-pages");
	mr = OWN(MR, ibv_reg_mr(a->peer->pd, memory + first, 2 * HUGE_PAGE - first, FULL_ACCESS));
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		refill(a, 0, LENGTH);
		reach(a, WRITE, memory + offsets[i], mr->rkey);
		OK(memcmp(memory + offsets[i], a->buffer, LENGTH));
	}
}

/* The card holds the pages of a ring, and not its addresses. */
CASE_APART(process, rings_unmapped_in_use)
{
	struct end *a = pair_open(SHAPE(.depth = 64)), *b = a->peer;
	struct mlx5dv_qp qp = {};
	struct mlx5dv_cq cq = {};
	struct mlx5dv_obj objects = { .qp = { b->qp, &qp }, .cq = { b->recv_cq, &cq } };

	need(is_mlx5(b), "libmlx5");
	receive(b, 0, LENGTH);
	OK(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ));
	map(qp.rq.buf, PAGE, PROT_NONE, MAP_PRIVATE, -1);
	map(cq.buf, PAGE, PROT_NONE, MAP_PRIVATE, -1);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, LENGTH);
	_exit(EXIT_SUCCESS);
}

static struct end *pair_with_doorbells(struct doorbells *doorbells)
{
	struct end *a = pair_open(SHAPE());

	need(is_softhca(a->site), "softhca");
	*doorbells = find_doorbells();
	return a;
}

CASE_APART(process, doorbells_moved_and_back)
{
	struct doorbells doorbells;
	struct end *a = pair_with_doorbells(&doorbells);
	const int flags = MREMAP_MAYMOVE | MREMAP_FIXED;

	for (unsigned int i = 0; i < doorbells.count; i++) {
		void *page = doorbells.pages[i];
		void *away = map(NULL, PAGE, PROT_NONE, MAP_PRIVATE, -1);

		CHECK(mremap(page, PAGE, 2 * page_size(), MREMAP_MAYMOVE) == MAP_FAILED);
		CHECK(mremap(page, PAGE, PAGE, flags, away) == away);
		CHECK(mremap(away, PAGE, PAGE, flags, page) == page);
	}
	transfer(a, SEND, 0, LENGTH);
}

CASE(process, doorbell_is_no_buffer)
{
	struct doorbells doorbells;
	struct end *a = pair_with_doorbells(&doorbells);
	void *page = doorbells.pages[0];
	int zero = open("/dev/zero", O_RDONLY);

	EQUAL(read(zero, page, 8), -1);
	CHECK(!ibv_reg_mr(a->pd, page, PAGE, IBV_ACCESS_LOCAL_WRITE));
	transfer(a, SEND, 0, LENGTH);
}

union descriptor_message {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

/* Leaves a QP retrying for ever, hands over its context's descriptor, and exits. */
static void bequeath_context(void *socket)
{
	union descriptor_message control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct end *a = end_open("a", &options.near, SHAPE());

	introduce(a, a);
	bring_up(a, IBV_QPS_RTS);
	post(a, SEND, 0, LENGTH);
	memcpy(CMSG_DATA(&control.header), &a->context->cmd_fd, sizeof(int));
	OK(sendmsg(*(int *)socket, &message, 0));
	_exit(EXIT_SUCCESS);
}

CASE(process, descriptor_outlives_its_process)
{
	union descriptor_message control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	uint64_t held = resources_in_use(&options.near);
	int sockets[2], context;

	need(has_softhca_core(), "softhca-core");
	OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	join(spawn(bequeath_context, &sockets[1]));
	OK(recvmsg(sockets[0], &message, 0));
	memcpy(&context, CMSG_DATA(&control.header), sizeof(int));
	settle();
	CHECK(resources_in_use(&options.near) > held);
	OK(close(context));
	EQUAL(resources_in_use(&options.near), held);
}

#define GIANT_SGES	28
#define GIANT_PIECE	(GIB / GIANT_SGES)
#define GIANTS		256

/* A QP connected to itself, and a list of SGEs that adds up to 1 GiB over 1 MiB of real memory. */
static struct end *giant_sender(struct ibv_sge *sges)
{
	struct end *a = end_open("a", &options.near, SHAPE(.depth = GIANTS, .sges = GIANT_SGES));
	size_t size = roundup(GIANT_PIECE + GIANT_SGES, MIB);
	uint8_t *memory = map(NULL, size, PROT_NONE, MAP_PRIVATE, -1);
	int file = memfd_create("giant", 0);
	struct ibv_mr *mr;

	OK(ftruncate(file, MIB));
	for (size_t offset = 0; offset < size; offset += MIB)
		map(memory + offset, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file);
	mr = OWN(MR, ibv_reg_mr(a->pd, memory, size, IBV_ACCESS_LOCAL_WRITE));
	for (int i = 0; i < GIANT_SGES; i++)
		sges[i] = (struct ibv_sge){ (uintptr_t)memory, GIANT_PIECE, mr->lkey };
	sges[0].length += GIB % GIANT_SGES;
	introduce(a, a);
	bring_up(a, IBV_QPS_RTS);
	return a;
}

static void send_giants(void *arg)
{
	struct ibv_sge sges[GIANT_SGES];
	struct end *a = giant_sender(sges);
	struct request request;

	prepare(&request, a, SEND, 0, 0);
	request.wr.sg_list = sges;
	request.wr.num_sge = GIANT_SGES;
	for (int i = 0; i < GIANTS; i++) {
		submit_receive(a, &(struct ibv_recv_wr){ .sg_list = sges, .num_sge = GIANT_SGES });
		submit(a, &request, 1);
	}
	settle();
	raise(SIGKILL);
}

/* Neither posting nor dying waits for the work: most of 256 GiB is never copied. */
CASE(process, killed_amid_giant_messages)
{
	struct end *a = pair_open(SHAPE());
	uint64_t held = resources_in_use(a->site);
	uint64_t words = port_counter(a, "counters/port_rcv_data");

	EQUAL(WTERMSIG(wait_status(spawn(send_giants, NULL))), SIGKILL);
	words = port_counter(a, "counters/port_rcv_data") - words;
	CHECK(words);
	CHECK(4 * words < GIANTS * GIB / 2);
	EQUAL(resources_in_use(a->site), held);
	transfer(a, SEND, 0, LENGTH);
}

CASE(process, message_longer_than_the_port_allows)
{
	struct ibv_sge sges[GIANT_SGES];
	struct end *a = giant_sender(sges);
	struct request request;

	need(a->port.max_msg_sz == GIB, "1-GiB-limit");
	prepare(&request, a, SEND, 0, 0);
	request.wr.sg_list = sges;
	request.wr.num_sge = GIANT_SGES;
	sges[1].length++;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_LOC_LEN_ERR);
	expect_state(a, IBV_QPS_ERR);
}
