/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Firmware commands, built from the places of their fields in bits. The kernel's header cannot
 * be had in userspace, so these also check the card's reading of it.
 */
#ifndef COMMANDS_H
#define COMMANDS_H

#include <endian.h>
#include <infiniband/mlx5dv.h>
#include <string.h>

enum {
	QUERY_HCA_CAP = 0x100, CREATE_MKEY = 0x200, CREATE_CQ = 0x400, QUERY_CQ = 0x402,
	MODIFY_CQ = 0x403, CREATE_QP = 0x500, RST2INIT = 0x502, INIT2RTR = 0x503, RTR2RTS = 0x504,
	RTS2RTS = 0x505, TO_ERR = 0x507, TO_RESET = 0x50a, QUERY_QP = 0x50b, CREATE_DCT = 0x710,
	QUERY_DCT = 0x713, QUERY_ROCE_ADDRESS = 0x760, QUERY_VPORT = 0x762, CREATE_RMP = 0x90c,
	MODIFY_RMP = 0x90d, QUERY_RMP = 0x90f,
};

enum { BAD_OP = 0x2, BAD_PARAM = 0x3, BAD_RESOURCE = 0x5, BAD_QP_STATE = 0x10, BAD_LENGTH = 0x50 };
enum { SERVICE_RC = 0, SERVICE_DCI = 5 };
enum { MODE_MTT = 1, MODE_KLM = 2, MODE_KSM = 3 };

#define COMMAND_SIZE	0x110
#define MAX_ENTRIES	8
#define QPC		0xc0
#define PATH		(QPC + 0xc0)
#define CONTEXT_AT	0x80	/* of a CQ, a DC target or a key */
#define WQ		0x280

struct command {
	uint8_t in[COMMAND_SIZE + 16 * MAX_ENTRIES];
	size_t size;
	uint8_t out[0x200];
};

static inline void put_bits(struct command *command, unsigned int at, unsigned int width,
			    uint64_t value)
{
	for (unsigned int bit = at + width; bit-- > at; value >>= 1) {
		command->in[bit / 8] &= ~(0x80 >> bit % 8);
		command->in[bit / 8] |= (value & 1) << (7 - bit % 8);
	}
}

static inline uint64_t get_bits(const uint8_t *bytes, unsigned int at, unsigned int width)
{
	uint64_t value = 0;

	for (unsigned int bit = at; bit < at + width; bit++)
		value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
	return value;
}

/* @number is that of the object which it changes or queries. */
static inline struct command command_for(uint16_t opcode, uint32_t number)
{
	struct command command = { .size = COMMAND_SIZE };

	put_bits(&command, 0, 16, opcode);
	put_bits(&command, 0x48, 24, number);
	return command;
}

static inline struct mlx5dv_devx_obj *try_create(struct ibv_context *context, struct command *c)
{
	return mlx5dv_devx_obj_create(context, c->in, c->size, c->out, sizeof(c->out));
}

static inline int try_modify(struct mlx5dv_devx_obj *object, struct command *c)
{
	return mlx5dv_devx_obj_modify(object, c->in, c->size, c->out, sizeof(c->out));
}

static inline int try_query(struct mlx5dv_devx_obj *object, struct command *c)
{
	return mlx5dv_devx_obj_query(object, c->in, c->size, c->out, sizeof(c->out));
}

static inline uint32_t number_made(const struct command *command)
{
	return get_bits(command->out, 0x48, 24);
}

static inline uint32_t pd_number(struct ibv_pd *pd)
{
	struct mlx5dv_pd numbered = {};

	mlx5dv_init_obj(&(struct mlx5dv_obj){ .pd = { pd, &numbered } }, MLX5DV_OBJ_PD);
	return numbered.pdn;
}

/* Where a queue's ring and record are, in one UMEM. */
struct place {
	uint32_t umem_id, uar_id;
	uint32_t ring, record;
	uint32_t log_size;
};

static inline struct command cq_command(struct place place, uint32_t eqn)
{
	struct command c = command_for(CREATE_CQ, 0);

	put_bits(&c, CONTEXT_AT + 0x20, 32, place.umem_id);
	put_bits(&c, CONTEXT_AT + 0x63, 5, place.log_size);
	put_bits(&c, CONTEXT_AT + 0x68, 24, place.uar_id);
	put_bits(&c, CONTEXT_AT + 0xa0, 32, eqn);
	put_bits(&c, CONTEXT_AT + 0x1c0, 64, place.record);
	put_bits(&c, 0x280, 64, place.ring);
	put_bits(&c, 0x2c0, 32, place.umem_id);
	return c;
}

/* A cyclic queue of WQEs with one SGE. */
static inline struct command rmp_command(struct place place, uint32_t pdn)
{
	struct command c = command_for(CREATE_RMP, 0);

	put_bits(&c, 0x108, 4, 1);		/* ready */
	put_bits(&c, WQ, 4, 1);
	put_bits(&c, WQ + 0x48, 24, pdn);
	put_bits(&c, WQ + 0x80, 64, place.record);
	put_bits(&c, WQ + 0x10c, 4, 5);
	put_bits(&c, WQ + 0x11b, 5, place.log_size);
	put_bits(&c, WQ + 0x140, 32, place.umem_id);
	put_bits(&c, WQ + 0x160, 32, place.umem_id);
	put_bits(&c, WQ + 0x180, 64, place.ring);
	return c;
}

/* With @rmpn 0, it receives nothing. */
static inline struct command qp_command(struct place place, uint8_t service, uint32_t pdn,
					uint32_t cqn, uint32_t rmpn)
{
	struct command c = command_for(CREATE_QP, 0);

	put_bits(&c, QPC + 0x08, 8, service);
	put_bits(&c, QPC + 0x28, 24, pdn);
	put_bits(&c, QPC + 0x51, 4, place.log_size);
	put_bits(&c, QPC + 0x68, 24, place.uar_id);
	put_bits(&c, QPC + 0x3e8, 24, cqn);
	put_bits(&c, QPC + 0x4e8, 24, cqn);
	put_bits(&c, QPC + 0x500, 64, place.record);
	put_bits(&c, QPC + 0x565, 3, rmpn ? 1 : 3);
	put_bits(&c, QPC + 0x568, 24, rmpn);
	put_bits(&c, QPC + 0x720, 32, place.umem_id);
	put_bits(&c, 0x800, 64, place.ring);
	put_bits(&c, 0x840, 32, place.umem_id);
	return c;
}

/* Any transition up to RTS. Each takes what it needs from the one context. */
static inline struct command move_command(uint16_t opcode, uint32_t qpn,
					  const struct ibv_qp_attr *attr)
{
	const struct ibv_ah_attr *path = &attr->ah_attr;
	struct command c = command_for(opcode, qpn);

	put_bits(&c, QPC + 0x40, 3, attr->path_mtu);
	put_bits(&c, QPC + 0x43, 5, 30);
	put_bits(&c, QPC + 0xa8, 24, attr->dest_qp_num);
	put_bits(&c, PATH + 0x28, 1, path->is_global);
	put_bits(&c, PATH + 0x30, 16, path->dlid);
	put_bits(&c, PATH + 0x40, 5, attr->timeout);
	put_bits(&c, PATH + 0x48, 8, path->grh.sgid_index);
	put_bits(&c, PATH + 0x58, 8, path->grh.hop_limit);
	memcpy(&c.in[(PATH + 0x80) / 8], &path->grh.dgid, sizeof(path->grh.dgid));
	put_bits(&c, PATH + 0x128, 8, attr->port_num);
	put_bits(&c, QPC + 0x388, 3, 2);	/* four reads */
	put_bits(&c, QPC + 0x38d, 3, attr->retry_cnt);
	put_bits(&c, QPC + 0x390, 3, attr->rnr_retry);
	put_bits(&c, QPC + 0x3c8, 24, attr->sq_psn);
	put_bits(&c, QPC + 0x488, 3, 4);	/* and sixteen of the peer's */
	put_bits(&c, QPC + 0x48c, 4, 3);	/* atomics of up to 8 bytes */
	put_bits(&c, QPC + 0x490, 3, 7);	/* read, write and atomic */
	put_bits(&c, QPC + 0x4a3, 5, attr->min_rnr_timer);
	put_bits(&c, QPC + 0x4a8, 24, attr->rq_psn);
	return c;
}

static inline struct command dct_command(uint32_t pdn, uint32_t cqn, uint32_t rmpn, uint64_t key,
					 const struct ibv_qp_attr *attr)
{
	struct command c = command_for(CREATE_DCT, 0);

	put_bits(&c, CONTEXT_AT + 0x48, 24, cqn);
	put_bits(&c, CONTEXT_AT + 0x68, 4, 3);
	put_bits(&c, CONTEXT_AT + 0x6c, 3, 7);
	put_bits(&c, CONTEXT_AT + 0x93, 5, attr->min_rnr_timer);
	put_bits(&c, CONTEXT_AT + 0xa8, 24, rmpn);
	put_bits(&c, CONTEXT_AT + 0xc8, 24, pdn);
	put_bits(&c, CONTEXT_AT + 0x100, 64, key);
	put_bits(&c, CONTEXT_AT + 0x145, 3, attr->path_mtu);
	put_bits(&c, CONTEXT_AT + 0x148, 8, attr->port_num);
	put_bits(&c, CONTEXT_AT + 0x168, 8, attr->ah_attr.grh.sgid_index);
	put_bits(&c, CONTEXT_AT + 0x178, 8, attr->ah_attr.grh.hop_limit);
	return c;
}

/* A key with every right, and the tag 0. */
static inline struct command key_command(uint8_t mode, uint32_t pdn, uint64_t iova, uint64_t length)
{
	struct command c = command_for(CREATE_MKEY, 0);

	put_bits(&c, CONTEXT_AT + 0x10, 6, 0x3f);
	put_bits(&c, CONTEXT_AT + 0x16, 2, mode);
	put_bits(&c, CONTEXT_AT + 0x20, 24, 0xffffff);
	put_bits(&c, CONTEXT_AT + 0x68, 24, pdn);
	put_bits(&c, CONTEXT_AT + 0x80, 64, iova);
	put_bits(&c, CONTEXT_AT + 0xc0, 64, length);
	return c;
}

static inline void put_umem(struct command *c, uint32_t umem_id, uint64_t offset)
{
	put_bits(c, 0x320, 32, umem_id);
	put_bits(c, 0x340, 64, offset);
}

/* For KSM, the first entry's length is that of all. */
static inline void put_entries(struct command *c, const struct ibv_sge *list, unsigned int count)
{
	put_bits(c, CONTEXT_AT + 0x1a0, 32, count);
	put_bits(c, CONTEXT_AT + 0x1db, 5, __builtin_ctz(list->length | 1U << 31));
	put_bits(c, 0x300, 32, count);
	for (unsigned int i = 0; i < count; i++, c->size += 16)
		mlx5dv_set_data_seg((void *)&c->in[c->size], list[i].length, list[i].lkey,
				    list[i].addr);
}

#endif /* COMMANDS_H */
