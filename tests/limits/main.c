// SPDX-License-Identifier: GPL-2.0
/*
 * Asks a device for one thing, as a user's program did, and prints the outcome. It knows
 * nothing of rdma-limits, so the same command shows both the outcome and its explanation.
 *
 *   limits DEVICE ACTION [NAME=VALUE...]
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "limits.h"

static const struct {
	const char *name;
	int (*perform)(struct card *card);
} actions[] = {
	{ "qp", ask_qps },
	{ "cq", ask_cq },
	{ "srq", ask_srq },
	{ "regions", ask_regions },
	{ "bad-region", ask_bad_region },
	{ "fragment", ask_after_fragmenting },
	{ "time-regions", time_regions },
	{ "transition", ask_transition },
	{ "read-depths", use_read_depths },
};

static char **settings;

const char *text_setting(const char *name, const char *otherwise)
{
	size_t length = strlen(name);

	for (char **word = settings; *word; word++)
		if (!strncmp(*word, name, length) && (*word)[length] == '=')
			return *word + length + 1;
	return otherwise;
}

uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *text = text_setting(name, NULL);
	uint64_t value;
	char *end;

	if (!text)
		return otherwise;
	value = strtoull(text, &end, 0);
	if (end == text || *end)
		errx(2, "%s=%s is not a number", name, text);
	return value;
}

int say_refusal(int error)
{
	printf("refused: %s\n", error ? strerrorname_np(error) : "no errno");
	return 1;
}

void *must(void *object, const char *what)
{
	if (!object)
		err(2, "cannot get %s", what);
	return object;
}

static void open_card(struct card *card, const char *name)
{
	struct ibv_device **device = must(ibv_get_device_list(NULL), "the devices");

	while (*device && strcmp((*device)->name, name))
		device++;
	if (!*device)
		errx(2, "there is no %s", name);
	card->context = must(ibv_open_device(*device), "a context");
	card->pd = must(ibv_alloc_pd(card->context), "a PD");
	if (ibv_query_device(card->context, &card->attr))
		errx(2, "cannot query %s", name);
}

int main(int argc, char **argv)
{
	struct card card;

	for (size_t i = 0; argc >= 3 && i < sizeof(actions) / sizeof(*actions); i++) {
		if (strcmp(actions[i].name, argv[2]))
			continue;
		settings = argv + 3;
		open_card(&card, argv[1]);
		return actions[i].perform(&card);
	}
	errx(2, "usage: limits DEVICE ACTION [NAME=VALUE...]");
}
