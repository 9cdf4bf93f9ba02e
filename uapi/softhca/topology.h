/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * An InfiniBand subnet, as softhca-topology writes it and softhca.ko reads it: a header, the
 * switches, and then the cards by slot. It passes between two parts of one version only.
 */
#ifndef SOFTHCA_UAPI_TOPOLOGY_H
#define SOFTHCA_UAPI_TOPOLOGY_H

#include <linux/types.h>

#define SOFTHCA_TOPOLOGY_MAGIC		"softhca subnet 1"
#define SOFTHCA_TOPOLOGY_SWITCHES	128
#define SOFTHCA_TOPOLOGY_CARDS		128
#define SOFTHCA_TOPOLOGY_SWITCH_PORTS	254
#define SOFTHCA_TOPOLOGY_CARD_PORTS	2
#define SOFTHCA_TOPOLOGY_TEXT		64

/* The first switch's, and that of the only one without a topology. */
#define SOFTHCA_TOPOLOGY_FIRST_GUID	0x0002c90300f70000ULL

/* The far end of a cable. Both ends name each other. */
struct softhca_topology_peer {
	__u8 node;
	__u8 port;		/* 0 if there is no cable */
};

struct softhca_topology_node {
	__be64 guid;
	__be64 system_guid;
	__be64 port_guids[SOFTHCA_TOPOLOGY_CARD_PORTS];	/* a card's */
	__be32 vendor_id;	/* these two are a switch's */
	__be16 device_id;
	__u8 ports;
	__u8 reserved;
	/* Padded with NULs, and without one if full. */
	char name[SOFTHCA_TOPOLOGY_TEXT];
	char description[SOFTHCA_TOPOLOGY_TEXT];
	struct softhca_topology_peer peers[SOFTHCA_TOPOLOGY_SWITCH_PORTS + 2];	/* by port */
};

struct softhca_topology {
	char magic[sizeof(SOFTHCA_TOPOLOGY_MAGIC) - 1];
	__be32 switches;
	__be32 cards;
	struct softhca_topology_node nodes[];
};

#endif /* SOFTHCA_UAPI_TOPOLOGY_H */
