/* SPDX-License-Identifier: GPL-2.0 */
/* A topology file's records, between reading them and writing the subnet. */
#ifndef FABRIC_H
#define FABRIC_H

#include <softhca/topology.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define MOST_NODES	(SOFTHCA_TOPOLOGY_SWITCHES + SOFTHCA_TOPOLOGY_CARDS)
#define EXIT_WRONG_FILE	1
#define EXIT_TROUBLE	2

/* A line of a record, which names the far end of one port's cable. */
struct cable {
	unsigned long line;	/* 0 if the port has none */
	char name[SOFTHCA_TOPOLOGY_TEXT + 1];
	unsigned int port;
	uint64_t near_guid, far_guid;
};

struct port {
	struct cable listed;
	uint64_t guid;
	struct node *peer;
	unsigned int peer_port;
	unsigned long line;	/* that gave it the peer, in either end's record */
};

struct node {
	unsigned long line;
	bool is_switch;
	unsigned int index;	/* among its kind */
	char name[SOFTHCA_TOPOLOGY_TEXT + 1];
	char description[SOFTHCA_TOPOLOGY_TEXT + 1];
	uint64_t guid, system_guid;
	uint32_t vendor_id;
	uint16_t device_id;
	unsigned int port_count;
	struct port ports[SOFTHCA_TOPOLOGY_SWITCH_PORTS + 1];
};

struct fabric {
	struct node nodes[MOST_NODES];
	unsigned int switches, cards, cables;
};

#define for_each_node(node, fabric) \
	for (node = (fabric)->nodes; \
	     node < (fabric)->nodes + (fabric)->switches + (fabric)->cards; node++)

/* text.c */
extern const char *file_name;
extern unsigned long line_number;

/* Ends the program. A @line of 0 blames the whole file. */
_Noreturn __attribute__((format(printf, 2, 3)))
void refuse_at(unsigned long line, const char *format, ...);
#define refuse(...) refuse_at(line_number, __VA_ARGS__)
/* Without its end, or NULL after the last. */
const char *read_line(FILE *file);

/* parse.c */
struct node *find_node(struct fabric *fabric, const char *name);
void parse(struct fabric *fabric, FILE *file);

/* resolve.c */
void resolve(struct fabric *fabric);

#endif /* FABRIC_H */
