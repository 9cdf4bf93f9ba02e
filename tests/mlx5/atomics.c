// SPDX-License-Identifier: GPL-2.0
/* Masked atomics of 4 and 8 bytes, which only a program that writes its own WQEs can post. */
#include "mlx5.h"

#define AT_OFFSET	64

static const struct masked {
	const char *name;
	uint32_t size;
	bool adds;
	uint64_t before;
	/* The addend and its fields' top bits; or a swap's operands, and then their masks. */
	uint64_t operands[4];
	uint64_t after;
} rows[] = {
	{ "add-32-wraps", 4, true, 0xfffffffe, { 3 }, 1 },
	{ "add-32-in-bytes", 4, true, 0x01ff80ff, { 0x01018001, 0x80808080 }, 0x02000000 },
	{ "add-64", 8, true, 0xffffffff, { 1 }, 0x100000000 },
	{ "add-64-in-halves", 8, true, 0x1ffffffff, { 0x100000001, 0x80000000 }, 0x200000000 },
	{ "xor-64", 8, true, 0xff00ff00ff00ff00, { 0x0ff00ff00ff00ff0, UINT64_MAX },
	  0xf0f0f0f0f0f0f0f0 },
	{ "swap-32", 4, false, 0x11223344, { 0xaabbccdd, 0x11223344, UINT32_MAX, UINT32_MAX },
	  0xaabbccdd },
	{ "swap-32-misses", 4, false, 0x11223344, { 0xaabbccdd, 0x11223345, UINT32_MAX, 0xff },
	  0x11223344 },
	{ "swap-64-in-part", 8, false, 0x1122334455667788,
	  { UINT64_MAX, 0x88, 0xffff000000000000, 0xff }, 0xffff334455667788 },
	{ "swap-64-misses", 8, false, 5, { 9, 1ULL << 63 | 5, UINT64_MAX, UINT64_MAX }, 5 },
};

static void post_masked(struct raw *raw, const struct masked *row, uint32_t offset)
{
	struct end *a = raw->end, *b = a->peer;
	struct mlx5_wqe_raddr_seg remote = {
		.raddr = htobe64(address_of(b, offset)), .rkey = htobe32(b->mr->rkey),
	};
	uint8_t wqe[64] __attribute__((__aligned__(16))) = {};
	size_t data = sizeof(remote) + (row->adds ? 16 : 4 * row->size);

	memcpy(wqe, &remote, sizeof(remote));
	for (size_t i = 0; i < (row->adds ? 2 : 4); i++) {
		__be64 operand = htobe64(row->operands[i] << (64 - 8 * row->size));

		memcpy(wqe + sizeof(remote) + i * row->size, &operand, row->size);
	}
	mlx5dv_set_data_seg((void *)(wqe + data), row->size, a->mr->lkey, address_of(a, 0));
	raw_post(raw, row->adds ? MLX5_OPCODE_ATOMIC_MASKED_FA : MLX5_OPCODE_ATOMIC_MASKED_CS,
		 row->size == 8 ? 9 : 8, wqe, data + 16);
}

static void run_masked(const struct masked *row)
{
	struct raw *raw = raw_pair();
	struct end *a = raw->end, *b = a->peer;
	/* A word of 4 bytes comes back big-endian. */
	uint64_t original = row->size == 4 ? htobe32(row->before) : row->before;

	memcpy(b->buffer + AT_OFFSET, &row->before, row->size);
	memcpy(b->model + AT_OFFSET, &row->after, row->size);
	memcpy(a->model, &original, row->size);
	post_masked(raw, row, AT_OFFSET);
	EQUAL(be32toh(expect_cqe(raw, MLX5_CQE_REQ)->byte_cnt), row->size);
}

CASES(masked, rows, run_masked)

CASE(masked, a_word_must_be_aligned)
{
	struct raw *raw = raw_pair();
	struct end *b = raw->end->peer;

	post_masked(raw, &rows[0], AT_OFFSET + 2);
	EQUAL(((struct mlx5_err_cqe *)expect_cqe(raw, MLX5_CQE_REQ_ERR))->syndrome,
	      MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
	expect_event(b, IBV_EVENT_QP_ACCESS_ERR, b->qp);
}
