// SPDX-License-Identifier: GPL-2.0
/* Holds back the provider's doorbells, so that a queue entry can be damaged before it is rung. */
#include "fuzz.h"

#include <rdma/ib_user_verbs.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define UNWRITTEN	0x5aa55aa5

struct store {
	uint32_t offset;
	uint32_t size;
	uint64_t value;
};

struct ring_command {
	struct ib_uverbs_cmd_hdr header;
	struct ib_uverbs_post_send body;
};

/* Every register of every card */
static const struct store registers[] = {
	{ 0x10, 8, 0 }, { 0x14, 4, 0 }, { 0x18, 8, 0 }, { 0x20, 8, 0 }, { 0x800, 8, 0 },
};

static uint8_t *real, *decoys[32];
static unsigned int decoy_count, history_count;
static struct store history[16];
static struct ring_command held;
static bool is_held;
static int command_fd = -1;

static void divert(void *page)
{
	uint32_t *words = mmap(page, PAGE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	if (words == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	for (size_t i = 0; i < PAGE / sizeof(*words); i++)
		words[i] = UNWRITTEN;
	decoys[decoy_count++] = page;
}

void doorbells_divert(struct ibv_context *context)
{
	char line[PATH_MAX];
	FILE *maps;

	if (context->device->transport_type == IBV_TRANSPORT_IWARP) {
		command_fd = context->cmd_fd;
		return;
	}
	maps = fopen("/proc/self/maps", "r");
	while (maps && fgets(line, sizeof(line), maps) && decoy_count < ARRAY_SIZE(decoys))
		if (strstr(line, " -w-s ") && strstr(line, "/uverbs"))
			divert((void *)strtoul(line, NULL, 16));
	real = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, context->cmd_fd, 0);
	if (real == MAP_FAILED || !decoy_count)
		errx(EXIT_FAILURE, "cannot map the doorbell page");
	fclose(maps);
}

bool doorbells_hold(int fd, const void *command, size_t size)
{
	static struct ib_uverbs_post_send_resp reply;
	const struct ring_command *doorbell = command;

	if (fd != command_fd || size != sizeof(held) ||
	    doorbell->header.command != IB_USER_VERBS_CMD_POST_SEND)
		return false;
	held = *doorbell;
	held.body.response = (uintptr_t)&reply;
	is_held = true;
	return true;
}

static void ring_by_command(bool damage)
{
	struct ring_command command = held;

	if (damage)
		mutate(&command, sizeof(command));
	syscall(SYS_write, command_fd, &command, sizeof(command));
}

static void ring(struct store store, bool damage)
{
	if (damage && one_in(4)) {
		store.size = one_in(2) ? 4 : 8;
		store.offset = one_in(2) ? PICK(registers).offset : random_below(PAGE);
		store.offset -= store.offset % store.size;
	} else if (damage) {
		mutate(&store.value, store.size);
	}

	if (store.size == 4)
		*(volatile uint32_t *)(real + store.offset) = store.value;
	else
		*(volatile uint64_t *)(real + store.offset) = store.value;
}

static void forward(uint8_t *decoy, struct store store, bool damage)
{
	uint32_t *words = (uint32_t *)(decoy + store.offset);

	if (words[0] == UNWRITTEN)
		return;
	memcpy(&store.value, words, store.size);
	for (size_t i = 0; i < store.size / sizeof(*words); i++)
		words[i] = UNWRITTEN;
	history[history_count++ % ARRAY_SIZE(history)] = store;
	ring(store, damage);
}

void doorbells_forward(bool damage)
{
	if (is_held)
		ring_by_command(damage);
	is_held = false;
	for (unsigned int page = 0; page < decoy_count; page++)
		for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
			forward(decoys[page], registers[i], damage);
}

void doorbells_replay(void)
{
	struct store store = PICK(history);

	if (store.size)
		ring(store, one_in(2));
	else if (command_fd >= 0)
		ring_by_command(one_in(2));
}
