// SPDX-License-Identifier: GPL-2.0
/* oracle SEED COUNT DEVICE...: the RoCE card that it plugs in itself is always among them. */
#include "oracle.h"

#include <execinfo.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define MAX_CARDS	16
#define MAX_REQUESTS	128

struct card *card;
static struct card cards[MAX_CARDS];
static unsigned int card_count;

static struct request {
	const char *name;
	unsigned int weight;
	void (*make)(void);
} requests[MAX_REQUESTS];
static unsigned int request_count, total_weight;

void add_request(const char *name, unsigned int weight, void (*make)(void))
{
	CHECK(request_count < MAX_REQUESTS);
	requests[request_count++] = (struct request){ name, weight, make };
	total_weight += weight;
}

void say(const char *fmt, ...)
{
	va_list args;

	putchar(' ');
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
}

bool outcome(int error)
{
	const char *name = error ? strerrorname_np(error) : "ok";

	if (name)
		say("-> %s", name);
	else
		say("-> errno %d", error);
	return !error;
}

bool made(const void *object)
{
	if (object || errno)
		return outcome(object ? 0 : errno);
	say("-> NULL");
	return false;
}

void say_bytes(const void *bytes, size_t length)
{
	putchar(' ');
	for (size_t i = 0; i < length; i++)
		printf("%02x", ((const uint8_t *)bytes)[i]);
}

bool one_in(unsigned int n)
{
	return !random_below(n);
}

uint32_t size_up_to(uint32_t usual, uint32_t limit)
{
	return MOSTLY(1 + random_below(usual), 0, limit + 1, 2 * limit + 2, INT32_MAX, UINT32_MAX,
		      limit < 4096 ? limit : usual);
}

uint8_t any_port(void)
{
	return MOSTLY(1, 0, 2, 2, 3, UINT8_MAX);
}

/* Without these, the memlock limit binds, and some QPs and Q_Keys are forbidden. */
static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	OK(syscall(SYS_capget, &header, sets));
	sets[0].effective &= ~(BIT(CAP_NET_RAW) | BIT(CAP_IPC_LOCK));
	OK(syscall(SYS_capset, &header, sets));
}

static void open_card(const char *name, bool by_write)
{
	struct ibv_device **list = MADE(ibv_get_device_list(NULL)), **device = list;

	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!*device || card_count == MAX_CARDS)
		fail("there is no device %s, or there are too many", name);
	card = &cards[card_count++];
	card->name = name;
	card->by_write = by_write;
	card->roce = !strcmp(name, ROCE_DEVICE);
	card->index = ibv_get_device_index(*device);
	without_methods = by_write;
	card->context = MADE(ibv_open_device(*device));
	card->channel = MADE(ibv_create_comp_channel(card->context));
	OK(ibv_query_device(card->context, &card->limits));
	/* On our core, mlx5's doorbell page is an object. This takes its handle on the other. */
	if (mlx5dv_is_supported(*device) && !has_softhca_core())
		MADE(ibv_open_xrcd(card->context, &(struct ibv_xrcd_init_attr){
			IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT }));
	ibv_free_device_list(list);
}

static const struct request *request_named(const char *name)
{
	const struct request *request = requests;

	while (strcmp(request->name, name))
		request++;
	return request;
}

static const struct request *any_request(void)
{
	const struct request *request = requests;
	unsigned int lot = random_below(total_weight);

	for (; lot >= request->weight; request++)
		lot -= request->weight;
	return request;
}

static void make_request(uint64_t seed, unsigned int number)
{
	/* Each card starts with these, so that the later ones find objects. */
	static const char *const first[] = {
		"alloc_pd", "alloc_pd", "create_cq", "create_cq", "create_cq", "open_xrcd",
		"reg_mr", "create_srq", "create_qp", "create_qp", "create_qp", "create_qp",
	};
	const struct request *request;

	random_seed(seed << 32 | number);
	if (number <= card_count * ARRAY_SIZE(first)) {
		card = &cards[number % card_count];
		request = request_named(first[(number - 1) / card_count]);
	} else {
		/* The RoCE card has most of the core's checks to pass. */
		card = &cards[one_in(5) ? 0 : random_below(card_count)];
		request = any_request();
	}
	printf("%u %s%s %s", number, card->name, card->by_write ? "/write" : "", request->name);

	without_methods = card->by_write;
	damage_next = one_in(10);
	errno = 0;
	request->make();
	damage_next = false;
	restore_handles();
	putchar('\n');
}

/* The transcript's last line names the request. */
static void crashed(int number)
{
	void *frames[16];

	fflush(stdout);
	backtrace_symbols_fd(frames, backtrace(frames, ARRAY_SIZE(frames)), STDERR_FILENO);
	_exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	unsigned int count;

	if (argc < 3) {
		fputs("usage: oracle SEED COUNT [DEVICE...]\n", stderr);
		return EXIT_USAGE;
	}
	options.patience = 60;
	count = strtoul(argv[2], NULL, 0);
	signal(SIGSEGV, crashed);
	drop_capabilities();
	network_create();
	for (int by_write = 0; by_write <= 1; by_write++) {
		open_card(ROCE_DEVICE, by_write);
		for (int i = 3; i < argc; i++)
			open_card(argv[i], by_write);
	}
	for (unsigned int number = 1; number <= count; number++)
		make_request(strtoull(argv[1], NULL, 0), number);
	return 0;
}
