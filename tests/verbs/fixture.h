/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixture: two ends of a connection, each with a context of its own. Cases call the
 * requester "a" and the responder "b".
 *
 * Beside its registered buffer an end keeps a model of what the buffer should hold. When a case
 * returns, the two must agree, guard bytes included; no completion or event may be left over; and
 * every object must let itself be destroyed. So a case says what must happen, and whatever else
 * happens fails it.
 *
 * A work request's ID is the offset of its local buffer.
 */
#ifndef FIXTURE_H
#define FIXTURE_H

#include "runner/runner.h"

#include <infiniband/verbs.h>

#define MAX_SGE		8
#define PAGE		4096	/* as a length; for mappings, page_size() */
#define page_size()	((size_t)getpagesize())
#define GRH_SIZE	40
#define PSN_MASK	0xffffff
#define QKEY		0x11223344
#define QP1_QKEY	0x80010000
#define DC_KEY		0x0123456789abcdefULL
#define IMMEDIATE	0xa1b2c3d4
#define FULL_MEMBER	0x8000
#define OTHER_PARTITION	0x0001
#define RETRY_FOREVER	7	/* as rnr_retry */

#define REMOTE_ACCESS	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

/* Short names, for tables */
#define RC		IBV_QPT_RC
#define UC		IBV_QPT_UC
#define UD		IBV_QPT_UD
#define XRC		IBV_QPT_XRC_SEND
#define DC		IBV_QPT_DRIVER	/* a is an initiator, and b a target with an SRQ */

#define SEND		IBV_WR_SEND
#define SEND_INV	IBV_WR_SEND_WITH_INV
#define WRITE		IBV_WR_RDMA_WRITE
#define WRITE_IMM	IBV_WR_RDMA_WRITE_WITH_IMM
#define READ		IBV_WR_RDMA_READ
#define ADD		IBV_WR_ATOMIC_FETCH_AND_ADD
#define SWAP		IBV_WR_ATOMIC_CMP_AND_SWP

/* What to build. A field left zero gets a default. */
struct shape {
	enum ibv_qp_type type;		/* IBV_QPT_XRC_SEND gives b a target QP and an XRC SRQ */
	uint32_t depth;
	uint32_t sges;
	uint32_t inline_size;
	uint32_t buffer_size;
	bool srq;
	bool signal_all;
	bool channel;
	bool wr_api;			/* post through ibv_wr_*() */
	bool global;			/* use a GRH on InfiniBand too */
	bool dc_target;			/* the fixture's own */
};

struct end {
	const char *name;
	const struct site *site;
	struct end *peer;
	struct shape shape;

	struct ibv_context *context;
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	union ibv_gid gid;

	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_xrcd *xrcd;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct ibv_qp_attr attr;	/* what move() applies; a case may change it first */
	struct ibv_ah *ah;
	uint64_t dc_key;		/* that an initiator sends */

	struct ibv_mr *mr;
	uint8_t *buffer, *model;
};

#define SHAPE(...)	(&(const struct shape){ __VA_ARGS__ })

/* objects.c: what is made here lives until release() or the end of the case. */
void site_resolve(struct site *site);
struct ibv_context *site_open(const struct site *site);
void fixture_check(void);
void fixture_release(void);
/* In a child process: what the parent made is not ours to use or destroy. */
void fixture_disown(void);

enum kind {
	CONTEXT, BORROWED_CONTEXT, CHANNEL, PD, TD, XRCD, MR, MW, AH, CQ, SRQ, QP, DM,
	MKEY, UAR, UMEM, DEVX_OBJECT, DEVX_CHANNEL
};

void *own(enum kind kind, void *object);
#define OWN(kind, call)	((typeof(call))own(kind, MADE(call)))
/* Destroys an owned object now, and clears the variable that points to it. */
void release_object(void *object);
#define release(variable) do {			\
	__auto_type slot_ = &(variable);	\
						\
	release_object(*slot_);			\
	*slot_ = NULL;				\
} while (0)

/* An end with its context, PD, buffer and CQs, but no QP yet. */
struct end *end_open(const char *name, const struct site *site, const struct shape *shape);
/* Another end that shares all of @end but its QP. */
struct end *end_sibling(const struct end *end);
/* Another end that shares all of @end but its buffer. */
struct end *end_view(const struct end *end);
struct ibv_mr *new_mr(struct end *end, struct ibv_pd *pd, uint32_t offset, uint32_t length,
		      int access);
struct ibv_cq *new_cq(struct end *end, int entries);
struct ibv_xrcd *new_xrcd(struct end *end, int fd, int flags);
struct ibv_srq *new_srq(struct end *end);
struct ibv_qp_init_attr_ex qp_recipe(const struct end *end);
void add_qp(struct end *end);

bool is_ethernet(const struct end *end);
bool is_mlx5(const struct end *end);

static inline bool is_mlx4(const struct end *end)
{
	return end->device.vendor_part_id == 4099;
}

/* The bytes that precede a message in a receive buffer. */
uint32_t header_size(const struct end *end);
/* @name is relative to the port's folder in sysfs. */
uint64_t port_counter(const struct end *end, const char *name);
uint16_t pkey_index(const struct end *end, uint16_t pkey);
void need_cap(const struct end *end, unsigned int flag, const char *feature);
void need_opcode(const struct end *a, enum ibv_wr_opcode opcode);

/* umad.c */
int open_umad(const struct end *end);

/* join.c: has the end's InfiniBand port join a group, for good. Returns the group's LID. */
uint16_t join_group(const struct end *end, const union ibv_gid *mgid);

/* connect.c. The pair_*() calls return a. */
struct end *pair_without_qps(const struct shape *shape);
/* Gives a QP to each end that lacks one, and fills in their attributes. */
void introduce(struct end *a, struct end *b);
struct end *pair_in_reset(const struct shape *shape);
void connect_pair(struct end *a);
struct end *pair_open(const struct shape *shape);
/* A second connection between the contexts of @a and its peer. */
struct end *pair_beside(struct end *a);
/* Gives @end another QP, in RTS and its own peer, which goes only with the process. */
struct ibv_qp *loop_new_qp(struct end *end);
/* Resets both QPs and connects them again, with default attributes. */
void reconnect(struct end *a);

/* The attributes that the specification requires on the way from RESET to RTS. */
int required_mask(enum ibv_qp_type type, enum ibv_qp_state to);
int try_move(struct end *end, enum ibv_qp_state to, int mask);
/* One transition that needs no attribute. */
void move(struct end *end, enum ibv_qp_state to);
/* Every step from the present state up to INIT, RTR or RTS. */
void bring_up(struct end *end, enum ibv_qp_state to);
struct ibv_qp_attr query(const struct end *end);
uint32_t mtu_bytes(const struct end *end);

/* post.c */
struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge[MAX_SGE];
};

bool is_atomic(enum ibv_wr_opcode opcode);
bool is_send(enum ibv_wr_opcode opcode);
bool has_immediate(enum ibv_wr_opcode opcode);
bool takes_receive(enum ibv_wr_opcode opcode);
enum ibv_wc_opcode completion_opcode(enum ibv_wr_opcode opcode);

uint64_t address_of(const struct end *end, uint32_t offset);
struct ibv_sge sge_at(const struct end *end, uint32_t offset, uint32_t length);
/* A signalled request, aimed at the same offset of the peer's buffer. */
void prepare(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
	     uint32_t offset, uint32_t length);
void aim(struct request *request, uint64_t address, uint32_t rkey);
/* Posts @count requests as one chain. */
void submit(struct end *end, struct request *requests, unsigned int count);
void post(struct end *end, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
void submit_receive(struct end *end, struct ibv_recv_wr *wr);
void receive(struct end *end, uint32_t offset, uint32_t length);

/* expect.c */
struct ibv_wc next_completion(struct ibv_cq *cq);
struct ibv_wc await_send(struct end *end, uint64_t id, enum ibv_wc_status status);
struct ibv_wc await_receive(struct end *end, uint64_t id, enum ibv_wc_status status);
void await_event(struct end *end, enum ibv_event_type type, const void *object);
void check_state(struct end *end, enum ibv_qp_state state);
/* Two events that may come in either order. */
void await_events(struct end *end, enum ibv_event_type one, const void *its_object,
		  enum ibv_event_type other, const void *other_object);
bool is_readable(int fd);
/* No completion and no event is waiting. */
void check_idle(struct end *end);
void check_memory(const struct end *end, int64_t offset, size_t length);
/* Records in the model that bytes arrived from @from, and checks that they did. */
void check_copy(struct end *to, uint32_t to_offset, const struct end *from, uint32_t from_offset,
		uint32_t length);
/* Carries out one request of any kind but atomic, and checks both ends. */
void run_transfer(struct end *a, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
/* Makes an RDMA request that the responder must deny, checks both ends, and reconnects them. */
void run_denied(struct end *a, enum ibv_wr_opcode opcode, uint64_t address, uint32_t length,
		uint32_t rkey);
/* Accepts whatever these bytes hold now. */
void accept_memory(struct end *end, uint32_t offset, uint32_t length);
void refill(struct end *end, uint32_t offset, uint32_t length);
/* Settles, then checks that @end is idle and its memory as modelled. */
void check_nothing(struct end *end);

#define expect_send(...)	AT(await_send(__VA_ARGS__))
#define expect_receive(...)	AT(await_receive(__VA_ARGS__))
#define expect_event(...)	AT(await_event(__VA_ARGS__))
#define expect_events(...)	AT(await_events(__VA_ARGS__))
#define expect_denied(...)	AT(run_denied(__VA_ARGS__))
#define expect_state(...)	AT(check_state(__VA_ARGS__))
#define expect_copy(...)	AT(check_copy(__VA_ARGS__))
#define expect_nothing(...)	AT(check_nothing(__VA_ARGS__))
#define transfer(...)		AT(run_transfer(__VA_ARGS__))

/* data.c: seeded RC traffic of every kind from @a to its peer, which any thread may run. */
#define STREAM_SHAPE	SHAPE(.sges = 4, .inline_size = 64, .buffer_size = 96 * KIB)
void stream(struct end *a, uint32_t messages);

#endif /* FIXTURE_H */
