// SPDX-License-Identifier: GPL-2.0
/* The options and the steps around each case, for every program that uses the verbs fixture. */
#include "fixture.h"

#include <err.h>

static void take_option(int option)
{
	struct site *site = strchr("DPG", option) ? &options.far : &options.near;

	switch (option) {
	case 'd':
	case 'D':
		site->device = optarg;
		break;
	case 'p':
	case 'P':
		site->port = number_argument(option, 1, UINT8_MAX);
		break;
	case 'g':
	case 'G':
		site->gid_index = number_argument(option, 0, UINT8_MAX);
		break;
	case 'f':
		options.defer_us = number_argument(option, 0, SEC);
		break;
	case 'a':
		options.ack_timeout = number_argument(option, 1, 31);
		break;
	}
}

static void start(const char *unused)
{
	if (!options.near.device)
		errx(EXIT_USAGE, "name a card with -d; ibv_devices lists them");
	options.far.device = options.far.device ?: options.near.device;
	options.far.port = options.far.port ?: options.near.port;
	if (options.far.gid_index < 0)
		options.far.gid_index = options.near.gid_index;

	site_resolve(&options.near);
	site_resolve(&options.far);
	if (options.defer_us && !is_softhca(&options.near))
		errx(EXIT_USAGE, "%s has no deferred mode", options.near.device);
}

static void finish(void)
{
	options.defer_us = 0;
	restore_settings();
}

const struct program program = {
	.usage = "-d DEVICE [OPTION]... [PATTERN]...\n"
		 "  -d, --device NAME         the requester's card\n"
		 "  -p, --port N              its port (1)\n"
		 "  -g, --gid-index N         its GID (0; on Ethernet, the last RoCE v2 entry)\n"
		 "  -D, --peer-device NAME    the responder's card (the requester's)\n"
		 "  -P, --peer-port N         its port (the requester's)\n"
		 "  -G, --peer-gid-index N    its GID (the requester's)\n"
		 "  -f, --defer MICROSECONDS  run the cards in deferred mode (0)\n"
		 "  -a, --ack-timeout CODE    the QPs' timeout attribute (18, which is 1 s)\n",
	.options = (const struct option[]) {
		{ "device", required_argument, NULL, 'd' },
		{ "port", required_argument, NULL, 'p' },
		{ "gid-index", required_argument, NULL, 'g' },
		{ "peer-device", required_argument, NULL, 'D' },
		{ "peer-port", required_argument, NULL, 'P' },
		{ "peer-gid-index", required_argument, NULL, 'G' },
		{ "defer", required_argument, NULL, 'f' },
		{ "ack-timeout", required_argument, NULL, 'a' },
		{}
	},
	.take_option = take_option,
	.start = start,
	.set_up = restore_settings,
	.check = fixture_check,
	.release = fixture_release,
	.disown = fixture_disown,
	.finish = finish,
};
