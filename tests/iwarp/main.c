// SPDX-License-Identifier: GPL-2.0
/* Where the cases' servers listen. */
#include "iwarp.h"

#include <err.h>

struct sockaddr_storage server_address;
const char *server_netns;

static void take_option(int option)
{
	server_netns = optarg;
}

static void start(const char *address)
{
	struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST };

	if (getaddrinfo(address, NULL, &hints, &found))
		errx(EXIT_USAGE, "'%s' is not an IP address", address);
	memcpy(&server_address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	/* This loads the providers, once for all cases. */
	ibv_free_device_list(MADE(ibv_get_device_list(NULL)));
}

const struct program program = {
	.usage = "[OPTION]... ADDRESS [PATTERN]...\n"
		 "  ADDRESS                   where the servers listen\n"
		 "  -N, --netns NAME          their network namespace (this one)\n",
	.options = (const struct option[]) {
		{ "netns", required_argument, NULL, 'N' },
		{}
	},
	.take_option = take_option,
	.takes_operand = true,
	.process_for_each_case = true,
	.start = start,
};
