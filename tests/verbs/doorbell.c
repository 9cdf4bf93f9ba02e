// SPDX-License-Identifier: GPL-2.0
/*
 * Whichever instruction stores a doorbell, it rings, and the thread goes on as after a store to
 * memory. The provider's store is caught in a decoy page, and made again in another form.
 */
#include "doorbell.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#define LENGTH		64

/* The provider's doorbell for one write, which the card has not seen. */
struct held {
	uint8_t *word;		/* in the real page */
	uint64_t value;
};

static struct doorbells decoys, real;
static bool wants_one_trap;

static void *reachable_page(void)
{
	void *page = mmap(NULL, page_size(), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | reachable_mapping, -1, 0);

	CHECK(page != MAP_FAILED);
	return page;
}

static void move_page(void *from, void *to)
{
	CHECK(mremap(from, page_size(), page_size(), MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

static struct end *pair_with_decoys(void)
{
	struct end *a = pair_open(SHAPE());

	need(is_softhca(a->site), "softhca");
	decoys = find_doorbells();
	for (unsigned int i = 0; i < decoys.count; i++) {
		void *decoy = reachable_page();

		real.pages[i] = reachable_page();
		move_page(decoys.pages[i], real.pages[i]);
		move_page(decoy, decoys.pages[i]);
	}
	return a;
}

static bool take_from_decoys(struct held *held)
{
	for (unsigned int i = 0; i < decoys.count; i++) {
		uint64_t *words = decoys.pages[i];

		for (size_t at = 0; at < page_size() / sizeof(*words); at++) {
			if (!words[at])
				continue;
			*held = (struct held){ real.pages[i] + at * sizeof(*words), words[at] };
			words[at] = 0;
			return true;
		}
	}
	return false;
}

/* mlx4's register is the upper half of a word. */
static uint32_t register_size(const struct held *held)
{
	return (uint32_t)held->value ? 8 : 4;
}

static struct held hold_write(struct end *a)
{
	struct held held;

	/* mthca also tells its card what it has polled. */
	while (take_from_decoys(&held))
		*(volatile uint64_t *)held.word = held.value;
	refill(a, 0, LENGTH);
	post(a, WRITE, 0, LENGTH);
	CHECK(take_from_decoys(&held));
	check_idle(a);
	return held;
}

static void expect_write(struct end *a)
{
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(a->peer, 0, a, 0, LENGTH);
}

/* Runs the form on memory and then on the doorbell page, and wants the same registers of both. */
static void store(const struct form *form, uint8_t *to, const uint8_t *from)
{
	static _Alignas(WIDEST) uint8_t memory[WIDEST];
	struct registers wanted, got;
	struct rusage before, after;

	memset(memory, 0, sizeof(memory));
	wanted = run_form(form, memory, from);
	OK(memcmp(memory, from, form->size));
	OK(getrusage(RUSAGE_THREAD, &before));
	got = run_form(form, to, from);
	OK(getrusage(RUSAGE_THREAD, &after));
	for (size_t i = 0; i < ARRAY_SIZE(got.values); i++)
		EQUAL(got.values[i], wanted.values[i]);
	/* A thread that was switched out amid its trap takes another. */
	if (wants_one_trap && after.ru_nivcsw == before.ru_nivcsw &&
	    after.ru_nvcsw == before.ru_nvcsw)
		EQUAL(after.ru_minflt - before.ru_minflt, 1);
}

/* A narrow form takes several stores. A wide one has the doorbell at each place that it can. */
static void ring_by(struct end *a, const struct form *form)
{
	static _Alignas(WIDEST) uint8_t source[WIDEST];
	struct held held = hold_write(a);
	uint32_t size = register_size(&held);

	printf("%s\n", form->text);
	if (form->size <= size) {
		memcpy(source, &held.value, sizeof(held.value));
		for (uint32_t at = sizeof(held.value) - size; at < 8; at += form->size)
			store(form, held.word + at, source + at);
		expect_write(a);
		return;
	}

	need(size == 8, "64-bit-doorbells");
	for (uint32_t place = 0; place < form->size; place += 8) {
		uintptr_t offset = (uintptr_t)held.word % page_size();

		if (place > offset || (form->aligned && (offset - place) % form->size))
			continue;
		if (!held.value)
			held = hold_write(a);
		memset(source, 0, sizeof(source));
		memcpy(source + place, &held.value, sizeof(held.value));
		store(form, held.word - place, source);
		expect_write(a);
		held.value = 0;
	}
	CHECK(!held.value);
}

void ring_by_each(const struct form *forms, size_t count)
{
	struct end *a = pair_with_decoys();

	for (size_t i = 0; i < count; i++)
		ring_by(a, &forms[i]);
}

void ring_in_one_trap_by_each(const struct form *forms, size_t count)
{
	wants_one_trap = true;
	ring_by_each(forms, count);
}

struct step {
	uint64_t ip;
	int64_t si_code;
};

struct journey {
	const struct form *form;
	void *to;
	const void *from;
	struct step steps[10];
};

static void travel(void *arg)
{
	const struct journey *journey = arg;
	sigset_t all;

	/* As in many a library's progress thread */
	sigfillset(&all);
	OK(sigprocmask(SIG_BLOCK, &all, NULL));
	OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	run_form(journey->form, journey->to, journey->from);
}

static void step_through(struct journey *journey, bool is_reference)
{
	pid_t child = spawn(travel, journey);
	struct step *step = journey->steps;
	int signal;

	while ((signal = WSTOPSIG(wait_status(child))) == SIGTRAP) {
		siginfo_t info;

		CHECK(step < journey->steps + ARRAY_SIZE(journey->steps));
		OK(ptrace(PTRACE_GETSIGINFO, child, NULL, &info));
		if (!is_reference || !is_emulators_stop(child))
			*step++ = (struct step){ stopped_at(child, &info), info.si_code };
		OK(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
	}
	EQUAL(signal, SIGILL);
	OK(kill(child, SIGKILL));
	wait_status(child);
}

void step_through_each(const struct form *forms, size_t count)
{
	struct end *a = pair_with_decoys();

	for (size_t i = 0; i < count; i++) {
		struct held held = hold_write(a);
		uint64_t memory[WIDEST / 8], source[WIDEST / 8] = { held.value };
		struct journey wanted = { &forms[i], memory, source, {} };
		struct journey got = { &forms[i], held.word, source, {} };

		need(forms[i].size <= 8 || register_size(&held) == 8, "64-bit-doorbells");
		step_through(&wanted, true);
		step_through(&got, false);
		for (size_t step = 0; step < ARRAY_SIZE(got.steps); step++) {
			EQUAL(got.steps[step].ip, wanted.steps[step].ip);
			EQUAL(got.steps[step].si_code, wanted.steps[step].si_code);
		}
		expect_write(a);
	}
}

static void misuse(void *form)
{
	static _Alignas(WIDEST) uint8_t source[WIDEST];

	run_form(form, real.pages[0] + page_size() - 8, source);
}

void expect_refusal_of_each(const struct form *forms, size_t count)
{
	struct end *a = pair_with_decoys();
	int log = log_open(), zero = open("/dev/zero", O_RDONLY);

	/* The page after it must be there, or the CPU itself refuses what runs over the end. */
	real.pages[1] = mmap(NULL, 2 * page_size(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	move_page(real.pages[0], real.pages[1]);
	real.pages[0] = real.pages[1];
	for (size_t i = 0; i < count; i++) {
		printf("%s\n", forms[i].text);
		EQUAL(WTERMSIG(wait_status(spawn(misuse, (void *)&forms[i]))), SIGBUS);
		CHECK(log_find(log, "softhca: verbs[", (const char *[]){ "takes only", NULL }));
	}
	EQUAL(read(zero, real.pages[0], 8), -1);
	CHECK(log_find(log, "softhca: verbs[", (const char *[]){ "system call", NULL }));
	check_idle(a);
}
