/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A scripted peer: a plain UDP socket at the far end of the cable that tests/roce/lib.sh lays,
 * with which a case says and hears single packets. It shares no code with the link.
 */
#ifndef PEER_H
#define PEER_H

#include "verbs/fixture.h"

#define MTU		1024
#define PEER_QPN	0x4242
#define BTH_SIZE	12

enum {
	OP_SEND_FIRST, OP_SEND_MIDDLE, OP_SEND_LAST, OP_SEND_LAST_IMM,
	OP_SEND_ONLY, OP_SEND_ONLY_IMM,
	OP_WRITE_FIRST, OP_WRITE_MIDDLE, OP_WRITE_LAST, OP_WRITE_LAST_IMM,
	OP_WRITE_ONLY, OP_WRITE_ONLY_IMM,
	OP_READ, OP_DATA_FIRST, OP_DATA_MIDDLE, OP_DATA_LAST, OP_DATA_ONLY,
	OP_ACK, OP_ATOMIC_ACK, OP_SWAP, OP_ADD,
	OP_SEND_LAST_INV = 0x16, OP_SEND_ONLY_INV,
	OP_UC = 0x20, OP_UD = 0x60, OP_CNP = 0x81, OP_XRC = 0xa0,
};

enum { ACK = 0x1f, NAK_RNR, NAK_SEQUENCE = 0x60, NAK_INVALID, NAK_ACCESS };

/* From the base transport header up to the ICRC. */
struct packet {
	uint32_t size;
	uint8_t bytes[2 * PAGE];
};

/* An end in RESET, whose attributes lead to the scripted peer. */
struct end *facing_peer(const struct shape *shape);
/* The same, in RTS. */
struct end *connected_to_peer(void);

/* A packet for @a that asks for an ACK. @index counts from the first PSN of its direction. */
struct packet *packet_for(const struct end *a, uint8_t opcode, int index);
void put(struct packet *packet, uint64_t value, unsigned int size);
void put_bytes(struct packet *packet, const void *bytes, uint32_t size);
/* The address and the key of that place in @a's buffer. */
void put_target(struct packet *packet, const struct end *a, uint32_t offset);
uint64_t get(const struct packet *packet, uint32_t at, unsigned int size);

void say(const struct packet *packet);
/* Packets of one size, which the card takes before it can answer any. */
void say_together(const struct packet *packets, unsigned int count);
void say_with_bad_crc(const struct packet *packet);
void say_as_stranger(const struct packet *packet);
/* The ICRC covers this, and a socket does not show it. It counts the packets of a train. */
extern uint16_t expected_ip_id;
/* The next packet, whose ICRC is right; or NULL if none is waiting. */
const struct packet *overhear(void);
const struct packet *await_packet(const struct end *a, uint8_t opcode, int index);
#define hear(...)	AT(await_packet(__VA_ARGS__))
void await_count(const struct end *a, const char *name, uint64_t value);
#define expect_count(...)	AT(await_count(__VA_ARGS__))
void plug_cable(bool plugged);

#endif /* PEER_H */
