/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An unprivileged process, the hog, makes one kind of object or event without end. The kernel's
 * memory for them must be charged to its cgroup, and that cgroup's limit must stop it.
 */
#ifndef TESTS_MEMORY_H
#define TESTS_MEMORY_H

#include "runner/runner.h"

#include <netinet/in.h>
#include <rdma/rdma_cma.h>

#define HOG_PORT	7100
#define BYSTANDER_PORT	7101

/* The servers' address, with no port. */
extern struct sockaddr_in server_address;

struct kind {
	const char *name;
	/* Makes some more. Returns false if the kernel refused. */
	bool (*step)(void);
	bool has_server;	/* a second process in the cgroup, which accepts connections */
};

void check_kind(const struct kind *kind);

/* What a server tells its client. */
struct window {
	uint64_t address;
	uint32_t rkey;
};

/* endpoint.c. Any of these may meet a refusal, and then returns NULL or false. */
struct rdma_event_channel *own_channel(void);
struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space);
struct rdma_cm_id *listener_at(struct rdma_event_channel *channel, uint16_t port);
struct rdma_cm_id *id_routed_to(uint16_t port);
bool add_qp(struct rdma_cm_id *id);
struct rdma_cm_id *connection_to(uint16_t port, struct window *window);
/* Writes to the server and reads back. Fails the case unless that works. */
void exchange_data(struct rdma_cm_id *id, const struct window *window);
__noreturn void serve(struct rdma_cm_id *listener);

/* cgroup.c. Sizes are in KiB. */
void cgroup_create(const char *limit);
void cgroup_enter(void);
long cgroup_kernel_memory(void);
bool cgroup_saw_oom_kill(void);
void cgroup_remove(void);
long machine_kernel_memory(void);

#endif /* TESTS_MEMORY_H */
