/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The oracle makes seeded requests and prints one line for each. It judges nothing: the suite
 * runs it on our core and on the kernel's, and compares the transcripts.
 *
 * So a line must hold nothing that depends on timing, or on the kernel's own objects, as QP
 * numbers and keys do. Each request has a random sequence of its own.
 */
#ifndef ORACLE_H
#define ORACLE_H

#include "runner/runner.h"

#include <infiniband/verbs.h>
#include <linux/netlink.h>

enum kind { PD, CQ, MR, MW, XRCD, SRQ, QP, KINDS };

#define SLOTS		5
#define ROCE_DEVICE	"roce0"
#define PAGE		4096

/* An open device. Each is opened twice: libibverbs uses ioctl() on one and write() on the other. */
struct card {
	const char *name;
	bool by_write;
	bool roce;
	uint32_t index;			/* for netlink */
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_comp_channel *channel;
	void *objects[KINDS][SLOTS];
};

/* The one that the present request is for. */
extern struct card *card;

/* main.c */
void add_request(const char *name, unsigned int weight, void (*make)(void));

/* Defines a request, which is chosen in proportion to its @weight. */
#define REQUEST(name, weight)								\
	static void request_##name(void);						\
	static __constructor void add_##name(void)					\
	{										\
		add_request(#name, weight, request_##name);				\
	}										\
	static void request_##name(void)

/* Adds to the request's line. */
__printf(1, 2) void say(const char *fmt, ...);
/* Says "ok" or the errno's name, and returns whether @error is 0. */
bool outcome(int error);
/* The same for a call that returns NULL and sets errno. */
bool made(const void *object);
void say_bytes(const void *bytes, size_t length);

bool one_in(unsigned int n);
#define ANY(...) ({								\
	const int64_t choices_[] = { __VA_ARGS__ };				\
										\
	choices_[random_below(ARRAY_SIZE(choices_))];				\
})
#define ANY_TEXT(...) ({							\
	const char *const texts_[] = { __VA_ARGS__ };				\
										\
	texts_[random_below(ARRAY_SIZE(texts_))];				\
})
/* Mostly @good, and now and then one of the others. */
#define MOSTLY(good, ...)	(one_in(12) ? ANY(__VA_ARGS__) : (int64_t)(good))
/* Mostly 1 to @usual, and now and then 0, a value about @limit, or a huge one. */
uint32_t size_up_to(uint32_t usual, uint32_t limit);
uint8_t any_port(void);

/* objects.c */
/* One of the card's objects, or NULL. Now and then its handle is wrong until the request ends. */
void *pick(enum kind kind);
/* Empties a slot for a new object. Returns NULL if the old one cannot be destroyed. */
void **make_room(enum kind kind);
void restore_handles(void);

/* entrances.c */
extern bool without_methods;
/* Whether the request's next command or method is to be damaged on its way to the kernel. */
extern bool damage_next;
/* Writes a plain command without the library. Returns the errno. */
int write_command(uint32_t number, const void *request, size_t size, size_t reply_size);

/* address.c */
void any_address(struct ibv_ah_attr *attr);

/* message.c */
struct message {
	struct nlmsghdr header;
	uint8_t room[1024];
};

void message_start(struct message *message, int type, int flags, const void *fixed, size_t size);
struct nlattr *put(struct message *message, int type, const void *value, size_t size);
void put_u8(struct message *message, int type, uint8_t value);
void put_u32(struct message *message, int type, uint32_t value);
void put_text(struct message *message, int type, const char *text);
/* Makes @nest hold all that was put after it. */
void end_nest(struct message *message, struct nlattr *nest);
/* Hands each reply to @hear, which may be NULL. Returns the errno. */
int exchange(int protocol, struct message *message, void (*hear)(const struct nlmsghdr *reply));

/* network.c */
void network_create(void);
size_t read_roce_gids(struct ibv_gid_entry *entries, size_t room);
/* One of the few IP addresses that come and go, as a GID. */
union ibv_gid any_ip_address(void);
/* With @on, the card's netdev asks for its neighbours. Otherwise every address resolves. */
void set_arp(bool on);
int set_neighbour(const union ibv_gid *gid, int state);

/* nldev.c */
int add_roce_link(const char *name, const char *netdev);

#endif /* ORACLE_H */
