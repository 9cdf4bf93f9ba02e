// SPDX-License-Identifier: GPL-2.0
/* The capture as a pcapng stream, which can hold InfiniBand and Ethernet together. */
#include <linux/kfifo.h>
#include <linux/vmalloc.h>

#include "capture.h"

/* The one-copy link waits at the lower mark. The rest is for frames, which cannot. */
#define BUFFER_SIZE	SZ_32M
#define FULL_AT		SZ_2M

enum { BLOCK_INTERFACE = 1, BLOCK_PACKET = 6, BLOCK_SECTION = 0x0a0d0d0a };
/* InfiniBand has a link type of its own, but Wireshark reads it only as ERF, as ibdump writes. */
enum { LINKTYPE_ETHERNET = 1, LINKTYPE_ERF = 197 };

/* The bodies of the blocks, in the writer's byte order. */
struct section {
	u32 byte_order;
	u16 major, minor;
	s64 length;
};

struct interface {
	u16 link_type;
	u16 reserved;
	u32 snap_length;
};

struct packet {
	u32 interface;
	u32 time_high, time_low;	/* in microseconds */
	u32 length, original_length;
};

DEFINE_SPINLOCK(capture_lock);
u8 *capture_frame;

static struct kfifo stream;
static void *buffer;
static unsigned long lost;
static bool ended;
static DECLARE_WAIT_QUEUE_HEAD(readable);

static void add_block(u32 type, const void *body, u32 body_size, const u8 *frame, u32 frame_size)
{
	static const u8 padding[3];
	u32 padded = ALIGN(frame_size, 4);
	u32 head[] = { type, 3 * sizeof(u32) + body_size + padded };

	lockdep_assert_held(&capture_lock);
	if (kfifo_avail(&stream) < head[1]) {
		lost++;
		return;
	}
	kfifo_in(&stream, head, sizeof(head));
	kfifo_in(&stream, body, body_size);
	kfifo_in(&stream, frame, frame_size);
	kfifo_in(&stream, padding, padded - frame_size);
	kfifo_in(&stream, &head[1], sizeof(head[1]));
	if (wq_has_sleeper(&readable))
		wake_up_interruptible(&readable);
}

void capture_add(enum capture_link link, const u8 *frame, u32 length, u32 original_length)
{
	u64 now = ktime_to_us(ktime_get_real());
	struct packet packet = { link, upper_32_bits(now), lower_32_bits(now), length,
				 original_length };

	add_block(BLOCK_PACKET, &packet, sizeof(packet), frame, length);
}

bool capture_is_full(void)
{
	/* A stale answer costs one fragment of the reserve, or one wait. */
	return data_race(kfifo_len(&stream)) >= FULL_AT;
}

int capture_begin(void)
{
	static const struct section section = { 0x1a2b3c4d, 1, 0, -1 };
	static const struct interface interfaces[] = {
		[CAPTURE_INFINIBAND] = { LINKTYPE_ERF, 0, CAPTURE_FRAME_MAX },
		[CAPTURE_ETHERNET] = { LINKTYPE_ETHERNET, 0, CAPTURE_FRAME_MAX },
	};

	buffer = __vmalloc(BUFFER_SIZE + CAPTURE_FRAME_MAX, GFP_KERNEL_ACCOUNT);
	if (!buffer)
		return -ENOMEM;

	guard(spinlock_bh)(&capture_lock);
	capture_frame = buffer + BUFFER_SIZE;
	lost = 0;
	ended = false;
	WARN_ON(kfifo_init(&stream, buffer, BUFFER_SIZE));
	add_block(BLOCK_SECTION, &section, sizeof(section), NULL, 0);
	for (unsigned int i = 0; i < ARRAY_SIZE(interfaces); i++)
		add_block(BLOCK_INTERFACE, &interfaces[i], sizeof(interfaces[i]), NULL, 0);
	return 0;
}

/* Once nobody records any more. Returns how many frames found no room. */
unsigned long capture_end(void)
{
	WRITE_ONCE(ended, true);
	wake_up_interruptible(&readable);
	return lost;
}

static bool has_news(void)
{
	guard(spinlock_bh)(&capture_lock);
	return READ_ONCE(ended) || !kfifo_is_empty(&stream);
}

/* Returns 0 once the capture has ended and all of it has been read. */
ssize_t capture_read(char __user *to, size_t size, bool may_wait)
{
	static DEFINE_MUTEX(reader_lock);
	unsigned int copied;
	int err;

	scoped_cond_guard(mutex_intr, return -ERESTARTSYS, &reader_lock) {
		if (!may_wait && !has_news())
			return -EAGAIN;
		err = wait_event_interruptible(readable, has_news());
		if (!err)
			err = kfifo_to_user(&stream, to, min_t(size_t, size, BUFFER_SIZE), &copied);
	}
	return err ?: copied;
}

void capture_free(void)
{
	vfree(buffer);
}
