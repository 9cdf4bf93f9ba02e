/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A fuzzer that lets the stock providers supply the structure. An episode is an unprivileged
 * process that makes random, mostly valid verbs calls. What the library then hands the kernel
 * (commands, queue entries, records and doorbells) is caught on its way and damaged a little.
 *
 * An episode may crash or hang its own library. The kernel must stay silent, let it be killed,
 * and get everything back.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define PAGE			4096
#define PICK(array)		((array)[random_below(sizeof(typeof(array)) / \
						      sizeof(typeof(*(array))))])

#define MUST(call) ({							\
	typeof(call) result_ = (call);					\
									\
	if (!result_)							\
		err(EXIT_FAILURE, "line %d: %s", __LINE__, #call);	\
	result_;							\
})

/* Shared with the supervisor, which so can tell a deep run from one that bounced off. */
struct tally {
	uint64_t operations;
	uint64_t accepted, refused;	/* damaged commands */
	uint64_t successes, errors;	/* completions */
	uint64_t faults;		/* injected */
	uint64_t breaches;		/* of another context's memory */
};

extern struct tally *tally;

/* The runner's. Each thread has its own sequence. */
void random_seed(uint64_t seed);
uint64_t random_u64(void);
uint32_t random_below(uint32_t limit);

/* mutate.c */
bool one_in(uint32_t n);
/* Makes a key, a number or an address a candidate for other fields. */
void remember(uint64_t value);
/* Changes the field that covers byte @at of @size. */
void mutate_at(void *bytes, size_t size, size_t at);
void mutate(void *bytes, size_t size);

/* commands.c */
struct command_policy {
	unsigned int damage_one_in;	/* 0: never */
	bool write_only;		/* as on a kernel without the ioctl */
	int fail_nth;			/* if not 0, from fail_nth_open() */
};

extern struct command_policy command_policy;

/* faults.c */
long fail_each_in_turn(long call, long fd, long second, long third);
/* Has @cycle run until every fault has been injected into each of its commands. */
void sweep_faults(void (*cycle)(void));

/* rings.c */
void __libc_free(void *memory);	/* the C library's other name for its free() */

struct ring {
	uint8_t *bytes;
	size_t size;
};

/* From now on the provider's rings are noted, and stay mapped when it frees them. */
void rings_init(void);
/* The largest allocation since the last call. */
struct ring rings_latest(void);
void rings_scribble(void);
void ring_snapshot(struct ring ring);
/* Damages what has been written since the snapshot. */
void ring_damage(struct ring ring);

/* doorbells.c */
/* Diverts the provider's stores to plain memory, where they wait for doorbells_forward(). */
void doorbells_divert(struct ibv_context *context);
/* Likewise for a provider that rings by a command. Returns false for any other command. */
bool doorbells_hold(int fd, const void *command, size_t size);
void doorbells_forward(bool damage);
void doorbells_replay(void);

/* verbs.c */
struct ibv_context *open_device(const char *name);
struct ibv_ah_attr address_of_self(struct ibv_context *context);
/* From any state to RTS. Returns the first error. */
int connect_qp(struct ibv_qp *qp, uint32_t peer, struct ibv_qp_attr *attr);
struct ibv_qp_attr usual_attributes(struct ibv_context *context);
struct ibv_xrcd *open_xrcd(struct ibv_context *context, int file);
/* An XRC SRQ if there is an @xrcd. */
struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_xrcd *xrcd, struct ibv_cq *cq,
			   uint32_t depth, uint32_t sges);

/* streams.c. Ends the connection whose event channel is *@fd, and leaves the new one's there. */
void connect_stream(int *fd, struct ibv_qp *active, struct ibv_qp *passive);

/* episode.c and lifecycle.c */
void run_episode(const char *device, unsigned int operations);
void run_lifecycle(const char *device);

/* devx.c: the same two for what only a ConnectX-5 has. */
void run_devx_episode(const char *device, unsigned int operations);
void cycle_devx(struct ibv_pd *pd);

/* netlink.c */
void run_netlink(const char *device, uint64_t count);

/* mads.c. Each takes two files of one umad device. */
typedef void mad_fuzzer(int fd, int other_fd, uint64_t count);
mad_fuzzer run_mads, run_smps, run_transfers;

#endif /* FUZZ_H */
