// SPDX-License-Identifier: GPL-2.0
/*
 * A random DEVX program. It builds sound commands and WQEs, over keys of every kind that name each
 * other at random, and damages some. No result is judged, except that a second context's memory,
 * whose numbers are among those tried, must stay as it was.
 */
#include "fuzz.h"

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "mlx5/commands.h"

#define LOG_DEPTH	4
#define DEPTH		(1 << LOG_DEPTH)
#define DATA_SIZE	(4 * PAGE)
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define QPS		3

struct rings {
	struct mlx5_cqe64 cqes[DEPTH];
	uint8_t receives[DEPTH][32];
	uint8_t sends[QPS][DEPTH][MLX5_SEND_WQE_BB];
	__be32 cq_record[2], rmp_record[2], qp_records[QPS][2];
};

struct object {
	struct mlx5dv_devx_obj *devx;
	uint32_t number;
	uint16_t posted;
	bool dci, broken;
};

static struct ibv_context *context;
static struct ibv_qp_attr attributes;
static struct ibv_pd *pd;
static struct mlx5dv_devx_umem *umem, *spare_umem;
static struct mlx5dv_devx_uar *uar;
static struct mlx5dv_devx_event_channel *channel;
static struct object cq, rmp, dct, spare, qps[QPS], mkeys[4];
static struct ibv_dm *dm;
static struct ibv_mr *pinned, *regions[2];
static struct rings *rings;
static uint8_t *data;
static uint32_t pdn, eqn, polled, foreign_key;
static unsigned int damage_one_in;

#define PLACE(ring, record) \
	((struct place){ umem->umem_id, uar->page_id, (uint8_t *)(ring) - (uint8_t *)rings, \
			 (uint8_t *)(record) - (uint8_t *)rings, LOG_DEPTH })

/* Most of a command is reserved, so the damage goes near a byte that is set. */
static bool damage(struct command *command)
{
	size_t at = random_below(command->size);

	if (!one_in(damage_one_in))
		return false;
	for (int tries = 0; tries < 20 && !command->in[at]; tries++)
		at = random_below(command->size);
	mutate_at(command->in, command->size, at);
	if (one_in(4))
		mutate(command->in, command->size);
	if (one_in(20))
		command->size = random_below(sizeof(command->in));
	return true;
}

static void count(bool damaged, bool accepted)
{
	if (damaged)
		++*(accepted ? &tally->accepted : &tally->refused);
}

static bool vacate(struct object *object)
{
	if (object->devx && !mlx5dv_devx_obj_destroy(object->devx))
		*object = (struct object){};
	return !object->devx;
}

static void create(struct object *object, struct command command)
{
	bool damaged;

	if (!vacate(object))
		return;
	damaged = damage(&command);
	object->devx = try_create(context, &command);
	object->number = number_made(&command);
	count(damaged, object->devx);
	remember(object->number);
}

static void modify(struct object *object, struct command command)
{
	bool damaged = damage(&command);

	if (object->devx)
		count(damaged, !try_modify(object->devx, &command));
}

static struct ibv_sge some_range(uint32_t length)
{
	struct ibv_sge range = { .addr = random_below(DATA_SIZE - length), .length = length };
	struct ibv_mr *region = PICK(regions);

	range.addr -= range.addr % 8;
	if (one_in(40)) {
		range.lkey = one_in(2) ? foreign_key : 0x700;
	} else if (one_in(3)) {
		range.addr %= 64;
		range.lkey = PICK(mkeys).number << 8;
	} else {
		region = region && one_in(3) ? region : pinned;
		range.addr += (uintptr_t)region->addr;
		range.lkey = region->lkey;
	}
	return range;
}

static void renew_qp(struct object *qp)
{
	size_t index = qp - qps;
	bool dci = one_in(3);

	if (!vacate(qp))
		return;
	memset(rings->qp_records[index], 0, sizeof(*rings->qp_records));
	create(qp, qp_command(PLACE(rings->sends[index], rings->qp_records[index]),
			      dci ? SERVICE_DCI : SERVICE_RC, pdn, cq.number, rmp.number));
	qp->dci = dci;
	attributes.dest_qp_num = qp->number;
	for (uint16_t opcode = RST2INIT; opcode <= RTR2RTS; opcode++)
		modify(qp, move_command(opcode, qp->number, &attributes));
}

static void renew_some_qp(void)
{
	renew_qp(&PICK(qps));
}

static void renew_dct(void)
{
	create(&dct, dct_command(pdn, cq.number, rmp.number, 1, &attributes));
}

/* The two queues that all else uses are never free, so these stand beside them. */
static void renew_spare(void)
{
	struct place place = one_in(2) ? PLACE(rings->cqes, rings->cq_record) :
					 PLACE(rings->receives, rings->rmp_record);

	if (spare_umem && one_in(2))
		place.umem_id = spare_umem->umem_id;
	create(&spare, one_in(2) ? cq_command(place, eqn) : rmp_command(place, pdn));
}

static void renew_umem(void)
{
	uint64_t args[3] = { (uintptr_t)data + random_below(64), 2 * PAGE, random_below(2) };
	bool damaged = one_in(damage_one_in);

	if (spare_umem && mlx5dv_devx_umem_dereg(spare_umem))
		return;
	/* Not the address: the library keeps a UMEM's pages from a child, and may write to it. */
	if (damaged)
		mutate(&args[1], 2 * sizeof(*args));
	spare_umem = mlx5dv_devx_umem_reg(context, (void *)args[0], args[1], args[2]);
	count(damaged, spare_umem);
	if (spare_umem)
		remember(spare_umem->umem_id);
}

static void renew_mkey(void)
{
	uint8_t mode = spare_umem && one_in(4) ? MODE_MTT : one_in(2) ? MODE_KLM : MODE_KSM;
	unsigned int entries = 1 + random_below(MAX_ENTRIES);
	struct command command = key_command(mode, pdn, 0, 256 * entries);
	struct ibv_sge list[MAX_ENTRIES];

	for (unsigned int i = 0; i < entries; i++)
		list[i] = some_range(256);
	if (mode == MODE_MTT)
		put_umem(&command, spare_umem->umem_id, random_below(PAGE));
	else
		put_entries(&command, list, entries);
	create(&PICK(mkeys), command);
}

static void renew_region(void)
{
	struct ibv_mr **region = &PICK(regions);

	if (*region && ibv_dereg_mr(*region))
		return;
	if (dm && one_in(2))
		*region = ibv_reg_dm_mr(pd, dm, 0, DATA_SIZE, ALL_ACCESS | IBV_ACCESS_ZERO_BASED);
	else
		*region = ibv_reg_mr(pd, data + DATA_SIZE, DATA_SIZE,
				     ALL_ACCESS | IBV_ACCESS_ON_DEMAND);
}

static void change_pages(void)
{
	struct ibv_sge range = some_range(random_below(DATA_SIZE));

	if (one_in(2))
		madvise(data + DATA_SIZE, DATA_SIZE, MADV_DONTNEED);
	else
		ibv_advise_mr(pd, random_below(4), random_below(2), &range, 1);
}

static struct object *some_object(void)
{
	struct object *all[] = { &cq, &rmp, &dct, &spare, &PICK(qps), &PICK(qps), &PICK(mkeys) };

	return PICK(all);
}

static void command_an_object(void)
{
	static const uint16_t changes[] = { MODIFY_CQ, MODIFY_RMP, RTS2RTS, TO_ERR, TO_RESET };
	static const uint16_t queries[] = { QUERY_CQ, QUERY_RMP, QUERY_QP, QUERY_DCT };
	struct object *object = some_object();
	struct command command = command_for(PICK(queries), object->number);
	bool damaged = damage(&command);

	if (one_in(2)) {
		command = move_command(PICK(changes), object->number, &attributes);
		put_bits(&command, 0x60, 64, random_u64() & 0x30000007f);
		modify(object, command);
		object->broken = true;
	} else if (object->devx) {
		count(damaged, !try_query(object->devx, &command));
	}
}

static void ask(void)
{
	static const uint16_t opcodes[] = { QUERY_HCA_CAP, QUERY_VPORT, QUERY_ROCE_ADDRESS };
	struct command c = command_for(one_in(4) ? random_below(0xb00) : PICK(opcodes), 0);

	put_bits(&c, 0x30, 16, random_below(12));
	c.size = 16;
	damage(&c);
	mlx5dv_devx_general_cmd(context, c.in, c.size, c.out, random_below(sizeof(c.out)));
}

static void subscribe(void)
{
	static const uint16_t types[] = { 0x00, 0x02, 0x04, 0x05, 0x10, 0x11, 0x13, 0x14, 0x99 };
	uint16_t type = PICK(types);
	uint64_t event[9];

	if (channel && one_in(8)) {
		mlx5dv_devx_destroy_event_channel(channel);
		channel = NULL;
	}
	channel = channel ?: mlx5dv_devx_create_event_channel(context, random_below(2));
	if (!channel)
		return;
	fcntl(channel->fd, F_SETFL, O_NONBLOCK);
	mlx5dv_devx_subscribe_devx_event(channel, some_object()->devx, sizeof(type), &type, 1);
	mlx5dv_devx_get_event(channel, (void *)event, sizeof(event));
	*(volatile __be64 *)((uint8_t *)uar->base_addr + MLX5_CQ_DOORBELL) = htobe64(cq.number);
}

static uint8_t *add_data(uint8_t *at, uint32_t length)
{
	struct ibv_sge range = some_range(length);

	mlx5dv_set_data_seg((void *)at, range.length, range.lkey, range.addr);
	return at + sizeof(struct mlx5_wqe_data_seg);
}

/* The entries may name the key itself, or one that names it. */
static uint8_t *add_umr(uint8_t *at)
{
	struct mlx5_wqe_umr_ctrl_seg *control = (void *)at;
	struct mlx5_wqe_mkey_context_seg *key = (void *)(control + 1);
	struct mlx5_wqe_umr_repeat_block_seg *repeat = (void *)(key + 1);

	control->flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE;
	control->klm_octowords = htobe16(4);
	control->mkey_mask = htobe64(MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE |
				     MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN);
	key->free = one_in(20) ? MLX5_WQE_MKEY_CONTEXT_FREE : 0;
	key->len = htobe64(768);
	at = (uint8_t *)repeat;
	for (int i = 0; i < 4; i++)
		at = add_data(at, 256);
	if (one_in(3)) {
		repeat->op = htobe32(0x400);
		repeat->repeat_count = htobe32(1 + random_below(4));
		repeat->num_ent = htobe16(3);
	}
	return at;
}

static uint8_t *add_request(uint8_t *at, const struct object *qp, uint8_t opcode, uint32_t size)
{
	bool masked = opcode >= MLX5_OPCODE_ATOMIC_MASKED_CS;
	uint32_t length = masked ? size : random_below(200);
	struct ibv_sge target = some_range(length);

	if (qp->dci) {
		*(struct mlx5_wqe_av *)at = (struct mlx5_wqe_av){
			.key.dc_key = htobe64(1),
			.dqp_dct = htobe32(dct.number),
			.rlid = htobe16(attributes.ah_attr.dlid),
		};
		at += 16;
	}
	if (opcode == MLX5_OPCODE_SEND) {
		uint32_t posted = be32toh(rings->rmp_record[0]);

		add_data(rings->receives[posted % DEPTH] + 16, 256);
		rings->rmp_record[0] = htobe32(posted + 1);
		return add_data(at, length);
	}
	*(struct mlx5_wqe_raddr_seg *)at = (struct mlx5_wqe_raddr_seg){
		.raddr = htobe64(target.addr), .rkey = htobe32(target.lkey),
	};
	at += 16;
	if (masked)
		at += opcode == MLX5_OPCODE_ATOMIC_MASKED_CS ? 4 * size : 16;
	return add_data(at, length);
}

static void post(void)
{
	static const uint8_t opcodes[] = {
		MLX5_OPCODE_SEND, MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_READ, MLX5_OPCODE_UMR,
		MLX5_OPCODE_ATOMIC_MASKED_CS, MLX5_OPCODE_ATOMIC_MASKED_FA,
	};
	uint8_t wqe[3 * MLX5_SEND_WQE_BB] __attribute__((__aligned__(16))) = {}, *end;
	uint8_t opcode = PICK(opcodes), wide = random_below(2);
	struct object *qp = &PICK(qps);

	if (qp->broken || !qp->devx)
		renew_qp(qp);
	end = opcode == MLX5_OPCODE_UMR ? add_umr(wqe + 16) :
					  add_request(wqe + 16, qp, opcode, 4 << wide);
	mlx5dv_set_ctrl_seg((void *)wqe, qp->posted, opcode, 8 + wide, qp->number,
			    MLX5_WQE_CTRL_CQ_UPDATE, (end - wqe) / 16, 0,
			    htobe32(PICK(mkeys).number << 8));
	if (one_in(2 * damage_one_in))
		mutate(wqe, end - wqe);
	for (uint8_t *block = wqe; block < end; block += MLX5_SEND_WQE_BB)
		memcpy(rings->sends[qp - qps][qp->posted++ % DEPTH], block, MLX5_SEND_WQE_BB);
	rings->qp_records[qp - qps][MLX5_SND_DBR] = htobe32(qp->posted);
	*(volatile uint64_t *)uar->reg_addr = *(uint64_t *)wqe;
}

static void poll_cq(void)
{
	for (int left = DEPTH; left; left--, polled++) {
		struct mlx5_cqe64 *cqe = &rings->cqes[polled % DEPTH];
		uint8_t opcode = mlx5dv_get_cqe_opcode(cqe);

		if (opcode == MLX5_CQE_INVALID || mlx5dv_get_cqe_owner(cqe) != polled / DEPTH % 2)
			break;
		++*(opcode >= MLX5_CQE_REQ_ERR ? &tally->errors : &tally->successes);
		for (int i = 0; i < QPS && opcode >= MLX5_CQE_REQ_ERR; i++)
			qps[i].broken |= qps[i].number == (be32toh(cqe->sop_drop_qpn) & 0xffffff);
	}
	rings->cq_record[0] = htobe32(polled);
}

static void *map(size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(bytes != MAP_FAILED);
	return bytes;
}

static void set_up(struct ibv_pd *domain)
{
	struct command command;

	pd = domain;
	context = pd->context;
	pdn = pd_number(pd);
	attributes = usual_attributes(context);
	rings = map(2 * PAGE);
	data = map(2 * DATA_SIZE);
	for (int i = 0; i < DEPTH; i++)
		rings->cqes[i].op_own = MLX5_CQE_INVALID << 4;
	pinned = MUST(ibv_reg_mr(pd, data, DATA_SIZE, ALL_ACCESS));
	umem = MUST(mlx5dv_devx_umem_reg(context, rings, 2 * PAGE, IBV_ACCESS_LOCAL_WRITE));
	uar = MUST(mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC));
	dm = MUST(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = DATA_SIZE }));
	MUST(!mlx5dv_devx_query_eqn(context, 0, &eqn));

	command = cq_command(PLACE(rings->cqes, rings->cq_record), eqn);
	put_bits(&command, CONTEXT_AT + 0x0e, 1, 1);	/* ignore overruns */
	create(&cq, command);
	create(&rmp, rmp_command(PLACE(rings->receives, rings->rmp_record), pdn));
	renew_dct();
	MUST(cq.devx && rmp.devx && dct.devx);
}

/* Returns its memory, which is all 0x5a and stays so. */
static const uint8_t *set_up_bystander(const char *name)
{
	struct ibv_pd *other = MUST(ibv_alloc_pd(MUST(open_device(name))));
	uint8_t *bytes = memset(map(DATA_SIZE), 0x5a, DATA_SIZE);

	foreign_key = MUST(ibv_reg_mr_iova(other, bytes, DATA_SIZE, 0, ALL_ACCESS))->lkey;
	remember(pd_number(other));
	return bytes;
}

void run_devx_episode(const char *name, unsigned int operations)
{
	static void (*const choices[])(void) = {
		post, post, post, post, post, post, post, post, post, post, renew_some_qp,
		renew_dct, renew_spare, renew_umem, renew_mkey, renew_mkey, renew_mkey,
		renew_region, change_pages, command_an_object, ask, subscribe,
	};
	const uint8_t *bystander = set_up_bystander(name);

	set_up(MUST(ibv_alloc_pd(MUST(open_device(name)))));
	damage_one_in = 3 + random_below(12);
	command_policy.damage_one_in = one_in(2) ? 40 : 0;
	while (operations--) {
		PICK(choices)();
		poll_cq();
		tally->operations++;
		if (operations % 100)
			continue;
		for (size_t i = 0; i < DATA_SIZE; i += sizeof(uint32_t))
			tally->breaches += *(const uint32_t *)(bystander + i) != 0x5a5a5a5a;
	}
}

static void cycle_dmabuf(void)
{
	int memory = memfd_create("dma-buf", MFD_ALLOW_SEALING);
	int device = open("/dev/udmabuf", O_RDWR);
	struct udmabuf_create request = { .memfd = memory, .size = PAGE };
	int fd, fail_nth = command_policy.fail_nth;

	MUST(!ftruncate(memory, PAGE) && !fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
	fd = ioctl(device, UDMABUF_CREATE, &request);
	/* Linux 6.12 warns if the exporter fails to map it, and asks only for the first user. */
	command_policy.fail_nth = 0;
	MUST(ibv_reg_dmabuf_mr(pd, 0, PAGE, 0, fd, ALL_ACCESS));
	command_policy.fail_nth = fail_nth;
	ibv_dereg_mr(MUST(ibv_reg_dmabuf_mr(pd, 0, PAGE, 0, fd, ALL_ACCESS)));
}

/* What is left goes with the context. */
void cycle_devx(struct ibv_pd *domain)
{
	struct ibv_sge range;
	uint16_t type = 0;

	set_up(MUST(ibv_alloc_pd(domain->context)));
	renew_qp(qps);
	renew_umem();
	MUST(qps->devx && spare_umem);
	for (int i = 0; i < 4; i++)
		renew_mkey();
	MUST(ibv_reg_dm_mr(pd, dm, 0, PAGE, IBV_ACCESS_ZERO_BASED));
	range = (struct ibv_sge){ .addr = (uintptr_t)data, .length = DATA_SIZE };
	range.lkey = MUST(ibv_reg_mr(pd, data, DATA_SIZE, IBV_ACCESS_ON_DEMAND))->lkey;
	MUST(!ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH, &range,
			    1));
	channel = MUST(mlx5dv_devx_create_event_channel(context, 0));
	MUST(!mlx5dv_devx_subscribe_devx_event(channel, cq.devx, sizeof(type), &type, 1));
	cycle_dmabuf();
}
