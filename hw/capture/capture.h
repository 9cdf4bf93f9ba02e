/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Packet capture, from the bottom up:
 *
 *   pcapng.c     the buffer between those who record and the one who reads, in the file's format
 *   frame.c      the link and network headers around a packet
 *   transport.c  the packets that a fragment and its verdict stand for
 *   tap.c        the real frames on the cards' netdevs
 *   main.c       the file in debugfs
 */
#ifndef CAPTURE_H
#define CAPTURE_H

#include <softhca/capture.h>

#include "../roce/link/packet.h"

/* The file's interfaces. */
enum capture_link { CAPTURE_INFINIBAND, CAPTURE_ETHERNET };

/* Room for a frame that has yet to be segmented. */
#define CAPTURE_FRAME_MAX	SZ_128K

/* pcapng.c. Whoever records holds the lock, and builds the frame in capture_frame. */
extern spinlock_t capture_lock;
extern u8 *capture_frame;
int capture_begin(void);
void capture_add(enum capture_link link, const u8 *frame, u32 length, u32 original_length);
bool capture_is_full(void);
unsigned long capture_end(void);
ssize_t capture_read(char __user *to, size_t size, bool may_wait);
void capture_free(void);

/* The headers below the transport's, of all packets that go one way. */
struct capture_route {
	struct softhca_av av;
	struct softhca_gid sgid;
	enum capture_link link;
	u16 slid;
	u8 virtual_lane;
	u8 smac[ETH_ALEN];
	u16 source_port;
};

/* frame.c */
bool capture_packet(const struct capture_route *route, const struct roce_packet *packet,
		    struct softhca_cursor *payload);

/* transport.c */
extern const struct softhca_capture capture_hooks;
void capture_forget_reads(void);

/* tap.c */
int capture_tap_start(void);
void capture_tap_stop(void);

#endif /* CAPTURE_H */
