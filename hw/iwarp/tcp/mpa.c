// SPDX-License-Identifier: GPL-2.0
/* MPA: the two frames that start a connection, and the framing of all that follows. */
#include <linux/crc32c.h>
#include <linux/unaligned.h>

#include "format.h"

#define FLAG_MARKERS		BIT(7)
#define FLAG_CRC		BIT(6)
#define FLAG_REJECTED		BIT(5)
#define FLAG_ENHANCED		BIT(4)

#define DEPTH			GENMASK(13, 0)
#define IRD_PEER_TO_PEER	BIT(15)
#define ORD_RTR_WRITE		BIT(15)
#define ORD_RTR_READ		BIT(14)

struct frame_header {
	u8 key[16];
	u8 flags;
	u8 revision;
	__be16 private_length;
} __packed;

static_assert(sizeof(struct frame_header) == MPA_FRAME_HEADER);

/* The start of an enhanced frame's private data. */
struct frame_depths {
	__be16 ird;
	__be16 ord;
} __packed;

static const char *key_of(bool reply)
{
	return reply ? "MPA ID Rep Frame" : "MPA ID Req Frame";
}

/* Returns the frame's size. */
u32 mpa_frame_encode(u8 *to, const struct mpa_frame *frame)
{
	struct frame_header *header = (struct frame_header *)to;
	u8 *data = to + sizeof(*header);
	u32 size;

	memcpy(header->key, key_of(frame->reply), sizeof(header->key));
	header->flags = (frame->crc ? FLAG_CRC : 0) | (frame->rejected ? FLAG_REJECTED : 0) |
			(frame->enhanced ? FLAG_ENHANCED : 0);
	header->revision = frame->revision;
	if (frame->enhanced) {
		*(struct frame_depths *)data = (struct frame_depths){
			cpu_to_be16(frame->params.ird |
				    (frame->peer_to_peer ? IRD_PEER_TO_PEER : 0)),
			cpu_to_be16(frame->params.ord |
				    (frame->rtr_write ? ORD_RTR_WRITE : 0) |
				    (frame->rtr_read ? ORD_RTR_READ : 0)),
		};
		data += sizeof(struct frame_depths);
	}
	memcpy(data, frame->params.data, frame->params.length);
	size = data + frame->params.length - to;
	header->private_length = cpu_to_be16(size - sizeof(*header));
	return size;
}
EXPORT_SYMBOL_IF_KUNIT(mpa_frame_encode);

static void decode_depths(struct mpa_frame *frame, const struct frame_depths *depths)
{
	u16 ird = be16_to_cpu(depths->ird), ord = be16_to_cpu(depths->ord);

	frame->params.ird = ird & DEPTH;
	frame->params.ord = ord & DEPTH;
	frame->peer_to_peer = ird & IRD_PEER_TO_PEER;
	frame->rtr_write = ord & ORD_RTR_WRITE;
	frame->rtr_read = ord & ORD_RTR_READ;
	/* Offered both, this end picks the write. */
	frame->params.rtr_read = frame->peer_to_peer && frame->rtr_read && !frame->rtr_write;
}

/* Returns how many more bytes it needs, 0 once @frame is filled, or -EPROTO. */
int mpa_frame_decode(struct mpa_frame *frame, const u8 *bytes, u32 length, bool reply)
{
	const struct frame_header *header = (const struct frame_header *)bytes;
	u32 size, data_at = sizeof(*header);

	if (length < sizeof(*header))
		return sizeof(*header) - length;
	if (memcmp(header->key, key_of(reply), sizeof(header->key)) || !header->revision ||
	    header->revision > 2)
		return -EPROTO;
	*frame = (struct mpa_frame){
		/* Without depths of its own, a peer is taken to match any that the card has. */
		.params = { .ird = SOFTHCA_IWARP_MAX_IRD, .ord = SOFTHCA_IWARP_MAX_IRD },
		.revision = header->revision,
		.reply = reply,
		.markers = header->flags & FLAG_MARKERS,
		.crc = header->flags & FLAG_CRC,
		.rejected = reply && header->flags & FLAG_REJECTED,
		.enhanced = header->revision == 2 && header->flags & FLAG_ENHANCED,
	};

	size = sizeof(*header) + be16_to_cpu(header->private_length);
	if (frame->enhanced)
		data_at += sizeof(struct frame_depths);
	/* MPA allows 512 bytes, but the connection manager's events have room for fewer. */
	if (size < data_at || size - data_at > U8_MAX)
		return -EPROTO;
	if (length < size)
		return size - length;
	if (frame->enhanced)
		decode_depths(frame, (const struct frame_depths *)(header + 1));
	frame->params.data = bytes + data_at;
	frame->params.length = size - data_at;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mpa_frame_decode);

static u32 crc_offset(u32 segment_length)
{
	return MPA_FPDU_SIZE(segment_length) - MPA_CRC_BYTES;
}

static u32 crc_of(const u8 *fpdu, u32 segment_length)
{
	return ~crc32c(~0U, fpdu, crc_offset(segment_length));
}

/* Frames the segment that is already in place, and returns the FPDU's size. */
u32 mpa_seal(u8 *fpdu, u32 segment_length, bool crc)
{
	u32 end = MPA_LENGTH_BYTES + segment_length, crc_at = crc_offset(segment_length);

	put_unaligned_be16(segment_length, fpdu);
	/* The pad has up to three bytes, and the CRC's place takes the rest of these. */
	put_unaligned_le32(0, fpdu + end);
	put_unaligned_le32(crc ? crc_of(fpdu, segment_length) : 0, fpdu + crc_at);
	return crc_at + MPA_CRC_BYTES;
}
EXPORT_SYMBOL_IF_KUNIT(mpa_seal);

bool mpa_crc_is_right(const u8 *fpdu, u32 segment_length)
{
	return get_unaligned_le32(fpdu + crc_offset(segment_length)) ==
	       crc_of(fpdu, segment_length);
}
EXPORT_SYMBOL_IF_KUNIT(mpa_crc_is_right);

/* Returns whether the buffer now holds @wanted bytes. */
static bool collect(struct mpa_deframer *deframer, const u8 **bytes, u32 *length, u32 wanted)
{
	u32 taken = wanted > deframer->filled ? min(*length, wanted - deframer->filled) : 0;

	memcpy(deframer->buffer + deframer->filled, *bytes, taken);
	deframer->filled += taken;
	*bytes += taken;
	*length -= taken;
	return deframer->filled >= wanted;
}

/*
 * Takes from the *@length bytes at *@bytes until an FPDU is whole and returns it, good until
 * the next call, or returns NULL when they are used up. One that lies in them is not copied.
 */
const u8 *mpa_deframe(struct mpa_deframer *deframer, const u8 **bytes, u32 *length,
		      u32 *segment_length)
{
	const u8 *fpdu = *bytes;

	if (!deframer->filled && *length >= MPA_LENGTH_BYTES) {
		/* A sender on this host may still own the pages. */
		*segment_length = READ_ONCE(fpdu[0]) << 8 | READ_ONCE(fpdu[1]);
		if (MPA_FPDU_SIZE(*segment_length) <= *length) {
			*bytes += MPA_FPDU_SIZE(*segment_length);
			*length -= MPA_FPDU_SIZE(*segment_length);
			return fpdu;
		}
	}
	if (!collect(deframer, bytes, length, MPA_LENGTH_BYTES))
		return NULL;
	*segment_length = get_unaligned_be16(deframer->buffer);
	if (!collect(deframer, bytes, length, MPA_FPDU_SIZE(*segment_length)))
		return NULL;
	deframer->filled = 0;
	return deframer->buffer;
}
EXPORT_SYMBOL_IF_KUNIT(mpa_deframe);
