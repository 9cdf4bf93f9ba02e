/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LIMITS_H
#define LIMITS_H

#include <infiniband/verbs.h>
#include <stdbool.h>

struct card {
	struct ibv_context *context;
	struct ibv_device_attr attr;
	struct ibv_pd *pd;
};

/* The value of a NAME=VALUE argument. */
const char *text_setting(const char *name, const char *otherwise);
uint64_t setting(const char *name, uint64_t otherwise);

/* Prints "refused: ERRNO", and returns the program's exit status. */
int say_refusal(int error);
/* For the steps that lead up to the one under test. */
void *must(void *object, const char *what);

void *map_pages(size_t length);
struct ibv_qp *small_qp(struct card *card);

int ask_qps(struct card *card);
int ask_cq(struct card *card);
int ask_srq(struct card *card);
int ask_regions(struct card *card);
int ask_bad_region(struct card *card);
int ask_after_fragmenting(struct card *card);
int time_regions(struct card *card);
int ask_transition(struct card *card);
int use_read_depths(struct card *card);

#endif
