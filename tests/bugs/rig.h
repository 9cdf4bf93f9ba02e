/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Small programs for rdma-check to judge. Each has a bug, and with "sound" set is its twin
 * without it. It says itself which findings it expects, and on which lines.
 */
#ifndef RIG_H
#define RIG_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE	16384
#define LENGTH	64
#define DEPTH	8
#define INLINE	32
#define REMOTE	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
#define ACCESS	(IBV_ACCESS_LOCAL_WRITE | REMOTE)

extern bool sound, wr_api, iwarp;
extern const char *device_name, *cm_address;

enum needs {
	ANY		= 0,
	IB		= 1 << 0,	/* InfiniBand's transports, and not iWARP */
	KERNEL		= 1 << 1,	/* softhca's reports, or a failure that rxe does not give */
	ALONE		= 1 << 2,	/* runs only when it is named */
	ONE_API		= 1 << 3,	/* it posts nothing that the ibv_wr_*() calls could */
	CM		= 1 << 4,	/* an address for the RDMA CM */
};

void add_bug(const char *name, enum needs needs, void (*run)(void));

#define TWINS(name, needs)						\
	static void name(void);						\
	static __attribute__((constructor)) void add_##name(void)	\
	{								\
		add_bug(#name, needs, name);				\
	}								\
	static void name(void)

/* A finding of @rule must have this line in its backtrace called @label. None, if sound. */
void expect(const char *rule, const char *label, const char *file, int line);
/* Findings of @rule may follow from the bug, on some cards. */
void tolerate(const char *rule);
/* The finding must say this, too. */
void expect_words(const char *rule, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The barrier keeps a last call from becoming a jump, which would leave no frame. */
#define AT(rule, label, ...) do {			\
	expect(rule, label, __FILE__, __LINE__);	\
	__VA_ARGS__;					\
	asm volatile("" ::: "memory");			\
} while (0)

void need(bool condition, const char *text, const char *file, int line);
#define NEED(condition) need(condition, #condition, __FILE__, __LINE__)

struct end {
	struct end *peer;
	struct rdma_cm_id *id;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_cq_ex *send_cq_ex;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct ibv_qp_attr attr;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	char *buffer;
};

/* What to build. A field left zero gets a default. */
struct shape {
	enum ibv_qp_type type;
	int send_cqe;
	bool srq, one_cq;
	bool unconnected;	/* left in INIT, for the case to change .attr */
};

struct ibv_context *open_device(void);
/* Returns the requester. With the ibv_wr_*() calls, its send CQ is an extended one. */
struct end *open_pair(struct shape shape);
#define PAIR(...) open_pair((struct shape){ __VA_ARGS__ })
void connect_end(struct end *end);
void connect_pair(struct end *a);
void close_pair(struct end *a);
void move_to_error(struct end *end);
struct sockaddr *address_with_port(uint16_t port);
struct rdma_cm_id *new_id(void);
/* Acknowledges it, and returns its ID. */
struct rdma_cm_id *await_cm_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type);

struct wr {
	enum ibv_wr_opcode opcode;
	struct ibv_sge sge;
	int sges;		/* copies of @sge */
	unsigned int flags;
	uint64_t wr_id, remote_addr;
	uint32_t rkey, qkey;
};

/* Signalled, from the start of @end's buffer to the start of its peer's. */
struct wr wr_of(const struct end *end, enum ibv_wr_opcode opcode);
struct ibv_sge sge_of(const struct ibv_mr *mr, size_t offset, uint32_t length);
int post(struct end *end, struct wr wr);
int receive(struct end *end, struct ibv_sge sge);
enum ibv_wc_status await_send(struct end *end);
enum ibv_wc_status await_receive(struct end *end);
/* A message to @end from its peer, into the receive that is posted. Returns that one's status. */
enum ibv_wc_status deliver_to(struct end *end);
struct ibv_mr *register_memory(const struct end *end, void *start, size_t length);
void *map_memory(void *place, size_t length);
void await_event(struct end *end, struct ibv_async_event *event);
/* Ends the process after @ms, for a case that hangs. */
void end_after(unsigned int ms);

#endif
