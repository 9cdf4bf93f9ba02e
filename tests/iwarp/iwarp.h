/* SPDX-License-Identifier: GPL-2.0 */
/* Both ends of an iWARP connection, in one process. Each case has a process of its own. */
#ifndef IWARP_H
#define IWARP_H

#include "runner/runner.h"

#include <netdb.h>
#include <rdma/rdma_cma.h>

#define BUFFER_BYTES	MIB
#define DEPTH		32
#define READS		8
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
#define TIMEOUT_FILE	"/sys/module/softhca/parameters/iwarp_timeout"

struct end {
	struct rdma_cm_id *id;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	int access;		/* of that region; 0 gives all */
	uint8_t *bytes;
};

struct pair {
	struct rdma_cm_id *listener;
	struct end client, server;
};

/* What a connection manager's event held. */
struct event {
	struct rdma_cm_id *id;
	int status;
	struct rdma_conn_param param;
	uint8_t data[UINT8_MAX];
};

/* main.c */
extern struct sockaddr_storage server_address;
extern const char *server_netns;

/* fixture.c */
struct event expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type);
struct rdma_cm_id *listen_somewhere(void);
struct sockaddr_storage server_at(__be16 port);
/* Gives @end an id that is ready to connect to @port. */
void resolve(struct end *end, __be16 port);
/* Gives it the rest, on its id's device. */
void equip(struct end *end);
void release(struct end *end);
/* Up to the request, which is returned. */
struct event request(struct pair *pair, struct rdma_conn_param *param);
void accept_request(struct end *server, struct rdma_conn_param *param);
void connect_pair(struct pair *pair);

struct ibv_sge piece(const struct end *end, uint32_t offset, uint32_t length);
void post_receive(struct end *end, uint64_t id, struct ibv_sge sge);
/* A signaled request on @sge, whose remote memory is at @offset of @peer's. */
struct ibv_send_wr work(enum ibv_wr_opcode opcode, struct ibv_sge *sge, const struct end *peer,
			uint32_t offset);
void post(struct end *end, struct ibv_send_wr wr);
struct ibv_wc next_completion(struct end *end);
struct ibv_wc expect_completion(struct end *end, enum ibv_wc_status status);
void expect_async(struct end *end, enum ibv_event_type type);
struct ibv_qp_attr query(struct end *end);
int move_to(struct end *end, enum ibv_qp_state state);
/* The end hears that the connection is over, and its QP is in ERR. */
void expect_disconnect(struct end *end, int status);

#endif /* IWARP_H */
