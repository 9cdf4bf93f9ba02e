/* SPDX-License-Identifier: GPL-2.0 */
/* Cases, verdicts, time and seeded randomness. */
#ifndef RUNNER_H
#define RUNNER_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define BIT(n)			(1UL << (n))
#define KIB			1024
#define MIB			(1024 * KIB)
#define MSEC			1000	/* all times are in microseconds */
#define SEC			(1000 * MSEC)

#define EXIT_USAGE		2
#define EXIT_SKIP		77

#define __noreturn		__attribute__((__noreturn__))
#define __constructor		__attribute__((__constructor__))
#define __printf(fmt, first)	__attribute__((__format__(__printf__, fmt, first)))

/* Where one end of a connection lives. */
struct site {
	const char *device;
	int port;
	int gid_index;		/* negative: pick one */
};

struct options {
	struct site near, far;
	uint64_t seed;
	unsigned int defer_us;
	unsigned int scale;	/* multiplies the length of the seeded cases */
	unsigned int patience;	/* seconds to wait for what must happen */
	unsigned int ack_timeout;
	const char *lacking;	/* if set, the only features that may be missing */
	bool show_times;
};

extern struct options options;

/*
 * What a program of cases adds to the runner. A folder that defines none gets that of
 * tests/verbs, with its fixture. Every function but start() may be NULL.
 */
struct program {
	const char *usage;
	const struct option *options;		/* beyond those that all share */
	void (*take_option)(int option);
	bool takes_operand;			/* one word before the patterns */
	bool process_for_each_case;		/* whose exit is then its clean-up */
	void (*start)(const char *operand);	/* once, before any fork */
	void (*set_up)(void);			/* before each case */
	void (*check)(void);			/* after one that ran to its end */
	void (*release)(void);			/* after that, or after a skip */
	void (*disown)(void);			/* in a child, of its parent's objects */
	void (*finish)(void);			/* once, after the last case */
};

extern const struct program program;

struct test_case {
	char *name;
	void (*plain)(void);
	void (*body)(const void *row);
	const void *row;
};

extern struct test_case *cases;
extern size_t case_count;

/* Prints TAP. Returns whether some case ran and none failed. */
bool run_cases(void);
void add_case(const char *group, const char *name, void (*plain)(void),
	      void (*body)(const void *row), const void *row);
/* getopt's present argument */
uint64_t number_argument(int option, uint64_t least, uint64_t most);

/* Defines the case GROUP/NAME. Underscores are shown as hyphens. */
#define CASE(group, name)								\
	static void group##_##name(void);						\
	static __constructor void add_##group##_##name(void)				\
	{										\
		add_case(#group, #name, group##_##name, NULL, NULL);			\
	}										\
	static void group##_##name(void)

/* The same, for a case that needs fresh contexts or leaves its process unfit for the next. */
#define CASE_APART(group, name)								\
	static void group##_##name##_apart(void *unused);				\
	CASE(group, name)								\
	{										\
		join(spawn(group##_##name##_apart, NULL));				\
	}										\
	static void group##_##name##_apart(void *unused)

/* Makes a case of each row of @rows, which have a name and are handed to @body. */
#define CASES(group, rows, body)							\
	static void run_##rows(const void *row)						\
	{										\
		body(row);								\
	}										\
	static __constructor void add_##rows(void)					\
	{										\
		__auto_type table = &(rows);						\
											\
		for (size_t i = 0; i < ARRAY_SIZE(*table); i++)				\
			add_case(#group, (*table)[i].name, NULL, run_##rows, *table + i);	\
	}

/* A failure names the line that last said AT(), so that a helper blames its caller. */
void mark_line(const char *file, int line);
#define AT(call)	(mark_line(__FILE__, __LINE__), (call))

__noreturn __printf(1, 2) void fail(const char *fmt, ...);
/* Skips the case unless the set-up has @feature, which is one word. */
void need(bool present, const char *feature);

void check_true(const char *file, int line, const char *text, bool value);
void check_equal(const char *file, int line, const char *text, int64_t got, int64_t wanted);
void *check_made(const char *file, int line, const char *text, void *object);

#define CHECK(cond)		check_true(__FILE__, __LINE__, #cond, cond)
#define EQUAL(got, wanted)	check_equal(__FILE__, __LINE__, #got, got, wanted)
#define OK(call)		check_equal(__FILE__, __LINE__, #call, call, 0)
#define MADE(call)		((typeof(call))check_made(__FILE__, __LINE__, #call, call))

/* Runs @body in a child process, which starts with no fixture. */
pid_t spawn(void (*body)(void *arg), void *arg);
void join(pid_t child);
int wait_status(pid_t child);

uint64_t now_us(void);

/* Paces a polling loop, and fails the case once it has waited too long for @what. */
struct wait {
	const char *what;
	uint64_t since;
	unsigned int rounds;
};

void keep_waiting(struct wait *wait);
/* Gives what must not happen a brief chance to. */
void settle(void);

/* Each thread has its own sequence. */
void random_seed(uint64_t seed);
uint64_t random_u64(void);
uint32_t random_below(uint32_t limit);
/* 0 to @most, with every order of magnitude as likely as the next. */
uint32_t random_size(uint32_t most);
void random_fill(void *bytes, size_t length);

/* system.c: sysfs and the kernel log */
__printf(1, 2) bool file_exists(const char *path_fmt, ...);
__printf(1, 2) uint64_t read_number(const char *path_fmt, ...);
__printf(2, 3) void write_number(uint64_t value, const char *path_fmt, ...);

#define DEVICE_DIR	"/sys/class/infiniband/%s/"

bool is_softhca(const struct site *site);
bool has_softhca_core(void);
/* These two hold until the next case. The first sets both cards' execution mode. */
void set_deferral(unsigned int delay_us);
void set_strict_xrc_targets(bool strict);
/* Undoes them, and applies the mode that the options ask for. */
void restore_settings(void);

/* The sum over all of the card's pools. 0 on the distribution's core, which has none. */
uint64_t resources_in_use(const struct site *site);

struct doorbells {
	void *pages[64];
	unsigned int count;
};

/* Every doorbell page that this process has mapped. */
struct doorbells find_doorbells(void);

/* Returns a descriptor that reads what the kernel logs from now on. */
int log_open(void);
/* Consumes the log up to a line that holds @start and each of the NULL-terminated @words. */
bool log_find(int log, const char *start, const char *const *words);

#endif /* RUNNER_H */
