/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tests of the RDMA CM through librdmacm. Each case runs in a process of its own, which
 * usually plays both sides, each with its own event channel. Its exit is its clean-up.
 */
#ifndef TESTS_CM_H
#define TESTS_CM_H

#include "host.h"
#include "runner/runner.h"

#include <rdma/rdma_cma.h>

#define ADDR(storage)		((struct sockaddr *)(storage))
#define EVENT(name)		RDMA_CM_EVENT_##name
#define TIMEOUT_MS		20000
#define MESSAGE_SIZE		256
#define GRH_SIZE		40

/* Reasons for a rejection on InfiniBand and RoCE */
#define REJ_TIMEOUT		4
#define REJ_NO_LISTENER		8
#define REJ_STALE		10
#define REJ_BY_PROGRAM		28

#define FAILS(call, error)	({ EQUAL(call, -1); EQUAL(errno, error); })

/* The local address that the cases run on, with no port, and what serves it. */
extern enum link { INFINIBAND, ROCE, IWARP } link_kind;

struct event {
	struct rdma_cm_id *id;
	int status;
	struct rdma_conn_param conn;
	struct rdma_ud_param ud;
	uint8_t data[256];
};

struct connection {
	struct rdma_cm_id *listener, *client, *server;
};

struct sockaddr_storage address(const char *text, uint16_t port);
struct sockaddr_storage with_port(const struct sockaddr_storage *addr, uint16_t port);
uint16_t port_of(struct rdma_cm_id *id);

struct rdma_cm_id *new_id(enum rdma_port_space ps);
struct rdma_cm_id *listen_at(struct rdma_cm_id *id, struct sockaddr_storage addr, int backlog);
struct rdma_cm_id *resolve(struct rdma_cm_id *id, struct sockaddr_storage addr);
/* A listener on the host's address, and a client that has a route to it and a QP. */
struct connection prepare(enum rdma_port_space ps);
void add_qp(struct rdma_cm_id *id);
/* Takes the request that the client has made, and gives its ID a QP. */
struct event take_request(struct connection *c);
void establish(struct connection *c);
void hang_up(struct rdma_cm_id *first, struct rdma_cm_id *second);

bool has_event(struct rdma_cm_id *id, int wait_ms);
struct event next_event(struct rdma_cm_id *id, enum rdma_cm_event_type type);
#define expect(id, type)	AT(next_event(id, EVENT(type)))

/* Only our core explains itself. @log is from log_open(). */
void expect_logged(int log, const char *start, const char *word);

struct ibv_qp_attr qp_attr(struct rdma_cm_id *id);
struct ibv_mr *post_receive(struct rdma_cm_id *id);
/* Sends seeded bytes, to @ud if given, and checks that they reach each of @count receives. */
void send_to(struct rdma_cm_id *from, const struct rdma_ud_param *ud, struct rdma_cm_id **to,
	     struct ibv_mr **buffers, int count);
void pass_message(struct rdma_cm_id *from, struct rdma_cm_id *to);

#endif /* TESTS_CM_H */
