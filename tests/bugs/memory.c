// SPDX-License-Identifier: GPL-2.0
/* Buffers and regions that are misused while the card has them. */
#include <malloc.h>

#include "rig.h"

#define MAPPED_BY_MALLOC (1 << 20)

TWINS(changed_before_completion, ANY)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.sge.length = SIZE;
	wr.wr_id = 77;
	AT("buffer-changed", "posted", NEED(!post(a, wr)));
	expect_words("buffer-changed", "%d bytes at %p", SIZE, a->buffer);
	if (!sound)
		a->buffer[SIZE / 2]++;
	AT("buffer-changed", "completion polled", NEED(!await_send(a)));
	a->buffer[SIZE / 2]++;
	close_pair(a);
}

/* The twin's data is inline. */
TWINS(unsignalled_buffer_reused, ANY)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.sge.length = INLINE;
	wr.flags = sound ? IBV_SEND_INLINE : 0;
	AT("buffer-changed", "posted", NEED(!post(a, wr)));
	a->buffer[0]++;
	AT("buffer-changed", "posted again", NEED(!post(a, wr)));
	close_pair(a);
}

TWINS(unsignalled_buffer_changed, ANY)
{
	struct end *a = PAIR();
	struct wr first = wr_of(a, IBV_WR_RDMA_WRITE), second = first;

	first.flags = 0;
	second.sge.addr += LENGTH;
	AT("buffer-changed", "posted", NEED(!post(a, first)));
	if (!sound)
		a->buffer[LENGTH - 1]++;
	NEED(!post(a, second) && !await_send(a));
	a->buffer[LENGTH - 1]++;
	close_pair(a);
}

/* In the twin it is the reply that changes the buffer, which shows that the card is done. */
TWINS(reply_into_the_request, ANY)
{
	struct end *a = PAIR(), *b = a->peer;

	memset(b->buffer, 1, LENGTH);
	NEED(!receive(a, sge_of(a->mr, sound ? 0 : LENGTH, LENGTH)));
	NEED(!receive(b, sge_of(b->mr, LENGTH, LENGTH)));
	AT("buffer-changed", "posted", NEED(!post(a, wr_of(a, IBV_WR_SEND))));
	NEED(!await_receive(b) && !deliver_to(a));
	if (!sound)
		a->buffer[0]++;
	NEED(!await_send(a));
	close_pair(a);
}

static void free_receive_buffer(struct end *a)
{
	char *buffer = malloc(LENGTH);
	struct ibv_mr *mr = register_memory(a, buffer, LENGTH);

	AT("buffer-freed", "posted", NEED(!receive(a, sge_of(mr, 0, LENGTH))));
	if (sound)
		NEED(!deliver_to(a));
	AT("buffer-freed", "freed", free(buffer));
	NEED(!ibv_dereg_mr(mr));
	close_pair(a);
}

TWINS(receive_buffer_freed, ONE_API)
{
	free_receive_buffer(PAIR());
}

TWINS(srq_buffer_freed, IB | ONE_API)
{
	free_receive_buffer(PAIR(.srq = true));
}

TWINS(send_buffer_reallocated, ANY)
{
	struct end *a = PAIR();
	char *buffer = calloc(1, LENGTH);
	struct ibv_mr *mr = register_memory(a, buffer, LENGTH);
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.sge = sge_of(mr, 0, LENGTH);
	AT("buffer-freed", "posted", NEED(!post(a, wr)));
	if (sound)
		NEED(!await_send(a));
	AT("buffer-freed", "freed", NEED(realloc(buffer, SIZE)));
}

/* A QP in ERR has given its buffers back, though their flushes are not polled. */
TWINS(receive_buffer_unmapped, ONE_API)
{
	struct end *a = PAIR();

	AT("buffer-freed", "posted", NEED(!receive(a, sge_of(a->mr, 4096, LENGTH))));
	NEED(!munmap(a->buffer, 4096));
	if (sound)
		move_to_error(a);
	AT("buffer-freed", "freed", NEED(!munmap(a->buffer + 4096, 4096)));
}

TWINS(stale_after_munmap, ANY)
{
	struct end *a = PAIR();
	struct ibv_mr *old = a->mr;

	AT("stale-registration", "unmapped", NEED(!munmap(a->buffer, SIZE)));
	map_memory(a->buffer, SIZE);
	if (sound)
		a->mr = register_memory(a, a->buffer, SIZE);
	AT("stale-registration", "posted", NEED(!post(a, wr_of(a, IBV_WR_RDMA_WRITE))));
	NEED(!await_send(a) && !ibv_dereg_mr(old));
}

/* The twin's block is a small one, which the allocator keeps: a cache may use its region again. */
TWINS(stale_after_free, ANY)
{
	size_t size = sound ? LENGTH : MAPPED_BY_MALLOC;
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);
	struct ibv_mr *mr;
	char *buffer;

	mallopt(M_MMAP_THRESHOLD, MAPPED_BY_MALLOC / 2);
	buffer = calloc(1, size);
	AT("stale-registration", "region registered", mr = register_memory(a, buffer, size));
	AT("stale-registration", "unmapped", free(buffer));
	NEED(malloc(size));
	wr.sge = sge_of(mr, 0, LENGTH);
	AT("stale-registration", "posted", NEED(!post(a, wr)));
	NEED(!await_send(a));
}

/* Shared memory keeps its pages. */
TWINS(stale_after_madvise, ONE_API)
{
	char *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
			    MAP_ANONYMOUS | (sound ? MAP_SHARED : MAP_PRIVATE), -1, 0);
	struct end *a = PAIR();
	struct ibv_mr *mr = register_memory(a, buffer, SIZE);

	AT("stale-registration", "unmapped", NEED(!madvise(buffer, SIZE, MADV_DONTNEED)));
	AT("stale-registration", "posted", NEED(!receive(a, sge_of(mr, 0, LENGTH))));
}

TWINS(stale_at_the_responder, IB)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	AT("stale-registration", "unmapped", map_memory(a->peer->buffer, 4096));
	if (sound)
		wr.remote_addr += 4096;
	AT("stale-registration", "posted", NEED(!post(a, wr)));
	NEED(!await_send(a));
}

TWINS(deregistered_under_a_read, ANY)
{
	struct end *a = PAIR();

	AT("region-in-use", "posted", NEED(!post(a, wr_of(a, IBV_WR_RDMA_READ))));
	if (sound)
		NEED(!await_send(a));
	AT("region-in-use", "deregistered", NEED(!ibv_dereg_mr(a->mr)));
	tolerate("local-access");
}

TWINS(deregistered_under_a_receive, IB | ONE_API)
{
	struct end *a = PAIR(.srq = true);
	struct ibv_mr *mr = register_memory(a, a->buffer, SIZE);

	AT("region-in-use", "posted", NEED(!receive(a, sge_of(mr, 0, LENGTH))));
	if (sound)
		move_to_error(a);
	AT("region-in-use", "deregistered", NEED(!ibv_dereg_mr(mr)));
}

/* For AddressSanitizer, with --mark-sends. */
TWINS(source_written_early, ALONE)
{
	struct end *a = PAIR();

	AT("buffer-in-use", "posted", NEED(!post(a, wr_of(a, IBV_WR_RDMA_WRITE))));
	if (sound)
		NEED(!await_send(a));
	AT("buffer-in-use", "accessed", a->buffer[8] = 1);
	close_pair(a);
}

/* For AddressSanitizer and valgrind. */
TWINS(result_used_early, ALONE)
{
	struct end *a = PAIR();
	struct wr reply = wr_of(a->peer, IBV_WR_SEND);
	volatile char *result = a->buffer;

	NEED(!receive(a, sge_of(a->mr, 2 * LENGTH, LENGTH)));
	AT("buffer-in-use", "posted", NEED(!post(a, wr_of(a, IBV_WR_RDMA_READ))));
	if (sound)
		NEED(!await_send(a));
	AT("buffer-in-use", "accessed", NEED(!result[8]));
	/* A short one, which libmlx5 would rather copy out of its CQE. */
	reply.sge.length = 8;
	NEED(!post(a->peer, reply));
	NEED(!await_receive(a) && !result[2 * LENGTH]);
	close_pair(a);
}
