/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A call that creates an object, with its sizes pulled out so that it can be tried again with
 * others. Providers refuse much by rules of their own, and only trying finds those on any device.
 */
#ifndef REQUEST_H
#define REQUEST_H

#include "device.h"

#define MAX_FIELDS 5

enum { SEND_WR, RECV_WR, SEND_SGE, RECV_SGE, INLINE_DATA };

struct field {
	const char *name;
	uint64_t asked;
	uint64_t least;		/* the smallest value that is of any use */
	const char *limit_name;
	uint64_t limit;		/* as advertised */
	uint64_t unit_bytes;	/* a generous guess at the memory that each unit takes */
	uint64_t most;		/* nothing larger can pass */
};

struct sizes {
	uint64_t of[MAX_FIELDS];
};

struct request {
	const struct device *device;
	const char *type;	/* of a QP */
	enum pool_id pool;
	unsigned int count;
	struct field fields[MAX_FIELDS];

	void *(*create)(const struct request *request, const struct sizes *sizes);
	void (*destroy)(void *object);
	/* Go through the extended verb, whose provider code may have other rules. */
	bool extended;
	union {
		struct ibv_qp_init_attr_ex qp;
		struct ibv_cq_init_attr_ex cq;
		struct ibv_srq_init_attr_ex srq;
		struct registration {
			struct ibv_pd *pd;
			void *start;
			uint64_t length, iova;
			unsigned int access;
		} region;
	};
};

struct request qp_request(const struct device *device, const struct ibv_qp_init_attr_ex *attr,
			  bool extended);
struct request cq_request(const struct device *device, const struct ibv_cq_init_attr_ex *attr,
			  bool extended);
struct request srq_request(const struct device *device, const struct ibv_srq_init_attr_ex *attr,
			   bool extended);
struct request region_request(const struct device *device, const struct registration *region);
/* For a queue that cannot be created and measured. */
uint64_t ring_bytes_at_most(const struct request *request);

/* What the tool's own requests are made on. Any member is NULL if the device refused it. */
struct bench {
	const struct device *device;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
};

struct bench bench_open(const struct device *device);
void bench_close(struct bench *bench);
/* Requests for queues of @depth, with one scatter entry each way. */
struct request bench_qp(const struct bench *bench, enum ibv_qp_type type, uint32_t depth);
struct request bench_cq(const struct bench *bench, uint32_t depth);
struct request bench_srq(const struct bench *bench, uint32_t depth);

#endif
