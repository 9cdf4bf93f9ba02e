// SPDX-License-Identifier: GPL-2.0
/* A plain TCP socket stands in for the peer of our own listener, and spells each byte out. */
#include "iwarp.h"

#include <poll.h>

#define HALF_OPEN_FILE	"/sys/module/softhca_iwarp/parameters/half_open"
#define FPDU_MAX	256
#define BYTES(...)	{ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ })
#define WORD(value)	0, 0, 0, value
#define REQUEST_KEY \
	'M', 'P', 'A', ' ', 'I', 'D', ' ', 'R', 'e', 'q', ' ', 'F', 'r', 'a', 'm', 'e'
/* The control bytes, a key to invalidate, then queue, message and offset. */
#define UNTAGGED(ddp, rdmap, queue, msn, offset) \
	ddp, rdmap, WORD(0), WORD(queue), WORD(msn), WORD(offset)
#define TAGGED(ddp, rdmap)	ddp, rdmap, WORD(0x55), WORD(0), WORD(0)

static const uint8_t request_v1[] = { REQUEST_KEY, 0x40, 1, 0, 0 };

struct mock {
	struct rdma_cm_id *listener;
	struct end server;
	int fd;
};

static int dial(struct rdma_cm_id *listener)
{
	struct sockaddr_storage address = server_at(rdma_get_src_port(listener));
	struct timeval patience = { .tv_sec = options.patience };
	int fd = socket(address.ss_family, SOCK_STREAM, 0);

	OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
	OK(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static void put(int fd, const void *bytes, size_t length)
{
	EQUAL(send(fd, bytes, length, MSG_NOSIGNAL), length);
}

static void get(int fd, void *bytes, size_t length)
{
	EQUAL(recv(fd, bytes, length, MSG_WAITALL), length);
}

static void expect_close(int fd)
{
	char byte;
	ssize_t got = recv(fd, &byte, 1, 0);

	CHECK(!got || (got < 0 && errno == ECONNRESET));
	close(fd);
}

static uint32_t crc32c(const uint8_t *bytes, size_t length)
{
	uint32_t crc = UINT32_MAX;

	while (length--) {
		crc ^= *bytes++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
	}
	return ~crc;
}

static size_t frame(uint8_t *fpdu, const uint8_t *segment, size_t length)
{
	size_t end = roundup(2 + length, 4);
	uint32_t crc;

	memset(fpdu, 0, end);
	fpdu[1] = length;
	memcpy(fpdu + 2, segment, length);
	crc = htole32(crc32c(fpdu, end));
	memcpy(fpdu + end, &crc, sizeof(crc));
	return end + sizeof(crc);
}

static void open_mock(struct mock *mock)
{
	uint8_t reply[20];

	mock->listener = mock->listener ?: listen_somewhere();
	mock->fd = dial(mock->listener);
	put(mock->fd, request_v1, sizeof(request_v1));
	mock->server.id = AT(expect_event(mock->listener, RDMA_CM_EVENT_CONNECT_REQUEST)).id;
	equip(&mock->server);
	post_receive(&mock->server, 0, piece(&mock->server, 0, 16));
	accept_request(&mock->server, NULL);
	get(mock->fd, reply, sizeof(reply));
	CHECK(!memcmp(reply, "MPA ID Rep Frame\x40\x01\0\0", sizeof(reply)));
}

static uint64_t counter(struct rdma_cm_id *id, const char *name)
{
	return read_number(DEVICE_DIR "ports/1/%s", id->verbs->device->name, name);
}

static void expect_terminate(struct mock *mock, uint16_t cause)
{
	const uint8_t segment[] = { UNTAGGED(0x41, 0x47, 2, 1, 0), cause >> 8, cause, 0, 0 };
	uint8_t wanted[FPDU_MAX], got[FPDU_MAX];
	size_t size = frame(wanted, segment, sizeof(segment));

	get(mock->fd, got, size);
	EQUAL(got[20] << 8 | got[21], cause);
	CHECK(!memcmp(got, wanted, size));
	expect_close(mock->fd);
	AT(expect_disconnect(&mock->server, -ECONNRESET));
}

enum delivery { ONCE, TWICE, WRONG_CRC, CUT_SHORT };

static const struct bad_segment {
	const char *name;
	uint8_t bytes[64];
	size_t length;
	enum delivery delivery;
	uint16_t cause;
	const char *counter;
} bad_segments[] = {
#define MALFORMED	"counters/port_rcv_errors"
#define NO_ACCESS	"hw_counters/resp_remote_access_errors"
	{ "wrong_crc", BYTES(UNTAGGED(0x41, 0x43, 0, 1, 0), 1), WRONG_CRC, 0x2002, MALFORMED },
	{ "truncated", BYTES(UNTAGGED(0x41, 0x43, 0, 1, 0), 1), CUT_SHORT, 0x2001, MALFORMED },
	{ "replayed", BYTES(UNTAGGED(0x41, 0x43, 0, 1, 0)), TWICE, 0x1203, MALFORMED },
	{ "half_a_header", BYTES(0x41, 0x43, WORD(0)), ONCE, 0x02ff, MALFORMED },
	{ "ddp_version", BYTES(UNTAGGED(0x42, 0x43, 0, 1, 0), 1), ONCE, 0x1206, MALFORMED },
	{ "rdmap_version", BYTES(UNTAGGED(0x41, 0x83, 0, 1, 0), 1), ONCE, 0x0205, MALFORMED },
	{ "opcode", BYTES(UNTAGGED(0x41, 0x4c, 0, 1, 0), 1), ONCE, 0x0206, MALFORMED },
	{ "queue", BYTES(UNTAGGED(0x41, 0x43, 1, 1, 0), 1), ONCE, 0x1201, MALFORMED },
	{ "offset", BYTES(UNTAGGED(0x41, 0x43, 0, 1, 4), 1), ONCE, 0x1204, MALFORMED },
	{ "unasked_answer", BYTES(TAGGED(0xc1, 0x42), 1), ONCE, 0x0206, MALFORMED },
	{ "write_key", BYTES(TAGGED(0xc1, 0x40), 1), ONCE, 0x1100, NO_ACCESS },
	{ "read_key", BYTES(UNTAGGED(0x41, 0x41, 1, 1, 0), WORD(1), WORD(0), WORD(0), WORD(8),
			    WORD(0x55), WORD(0), WORD(0)), ONCE, 0x01ff, NO_ACCESS },
};

static void is_terminated_and_counted(const struct bad_segment *bad)
{
	struct mock mock = {};
	uint8_t fpdu[FPDU_MAX];
	size_t size = frame(fpdu, bad->bytes, bad->length);
	uint64_t before;

	open_mock(&mock);
	before = counter(mock.listener, bad->counter);
	fpdu[size - 1] ^= bad->delivery == WRONG_CRC;
	put(mock.fd, fpdu, size - (bad->delivery == CUT_SHORT));
	if (bad->delivery == TWICE)
		put(mock.fd, fpdu, size);
	if (bad->delivery == CUT_SHORT)
		OK(shutdown(mock.fd, SHUT_WR));
	AT(expect_terminate(&mock, bad->cause));
	EQUAL(counter(mock.listener, bad->counter), before + 1);
	CHECK(!memchr(mock.server.bytes, 1, BUFFER_BYTES));
}

CASES(segment, bad_segments, is_terminated_and_counted)

CASE(segment, may_come_a_byte_at_a_time)
{
	const uint8_t first[] = { UNTAGGED(0x01, 0x43, 0, 1, 0), 'a', 'b', 'c' };
	const uint8_t last[] = { UNTAGGED(0x41, 0x43, 0, 1, 3), 'd' };
	uint8_t fpdus[FPDU_MAX];
	struct mock mock = {};
	size_t size;

	open_mock(&mock);
	size = frame(fpdus, first, sizeof(first));
	size += frame(fpdus + size, last, sizeof(last));
	for (size_t i = 0; i < size; i++) {
		put(mock.fd, &fpdus[i], 1);
		usleep(500);
	}
	EQUAL(expect_completion(&mock.server, IBV_WC_SUCCESS).byte_len, 4);
	CHECK(!strcmp((char *)mock.server.bytes, "abcd"));
}

static void put_be(uint8_t *to, uint64_t value, int size)
{
	while (size--)
		*to++ = value >> 8 * size;
}

/* Sound segments, changed in a few bits and then framed rightly, so that they get far. */
CASE(segment, mutations_stay_within_the_keys)
{
	enum { OPEN_AT = 4 * KIB, OPEN_BYTES = 64 };
	/* Only the receive's buffer and a small region are the peer's to write. */
	struct mock mock = { .server.access = IBV_ACCESS_LOCAL_WRITE };

	for (unsigned int round = 0; round < 30 * options.scale; round++) {
		uint8_t segments[][64] = {
			{ UNTAGGED(0x41, 0x43, 0, 1, 0) },
			{ TAGGED(0xc1, 0x40) },
			{ UNTAGGED(0x41, 0x41, 1, 1, 0), [33] = 32 },
		}, fpdu[FPDU_MAX];
		const size_t lengths[] = { 18 + 16, 14 + 32, 18 + 28 };
		struct ibv_mr *open;

		open_mock(&mock);
		open = MADE(ibv_reg_mr(mock.server.pd, mock.server.bytes + OPEN_AT, OPEN_BYTES,
				       ALL_ACCESS));
		memset(segments[0] + 18, 1, 46);
		memset(segments[1] + 14, 1, 50);
		put_be(segments[1] + 2, open->rkey, 4);
		put_be(segments[1] + 6, (uintptr_t)open->addr + 16, 8);
		put_be(segments[2] + 34, open->rkey, 4);
		put_be(segments[2] + 38, (uintptr_t)open->addr, 8);
		for (int i = 0, first = random_below(3); i < 3; i++) {
			int kind = (first + i) % 3;
			size_t length = random_below(4) ? lengths[kind] : random_below(65);

			for (int flips = random_below(3); flips; flips--)
				segments[kind][random_below(lengths[kind])] ^= BIT(random_below(8));
			put(mock.fd, fpdu, frame(fpdu, segments[kind], length));
		}
		shutdown(mock.fd, SHUT_WR);
		AT(expect_event(mock.server.id, RDMA_CM_EVENT_DISCONNECTED));
		close(mock.fd);
		for (size_t at = 16; at < 2 * OPEN_AT; at++)
			CHECK(!mock.server.bytes[at] || at - OPEN_AT < OPEN_BYTES);
		OK(ibv_dereg_mr(open));
		release(&mock.server);
	}
}

static const struct bad_request {
	const char *name;
	uint8_t bytes[32];
	size_t length;
	bool rejected;		/* by a reply, and not just closed */
} bad_requests[] = {
	{ "another_protocol", "GET /index.html HTTP/1.0\r\n\r\n", 28, false },
	{ "revision_3", BYTES(REQUEST_KEY, 0, 3, 0, 0), false },
	{ "too_much_private_data", BYTES(REQUEST_KEY, 0, 1, 0xff, 0xff), false },
	{ "enhanced_without_depths", BYTES(REQUEST_KEY, 0x10, 2, 0, 2, 0, 0), false },
	{ "markers", BYTES(REQUEST_KEY, 0x80, 1, 0, 0), true },
};

static void is_turned_away(const struct bad_request *bad)
{
	struct rdma_cm_id *listener = listen_somewhere();
	uint64_t before = counter(listener, MALFORMED);
	int fd = dial(listener);
	uint8_t reply[20];

	put(fd, bad->bytes, bad->length);
	if (bad->rejected) {
		get(fd, reply, sizeof(reply));
		EQUAL(reply[16] & 0xa0, 0x20);
	}
	expect_close(fd);
	EQUAL(counter(listener, MALFORMED), before + 1);
	EQUAL(poll(&(struct pollfd){ .fd = listener->channel->fd, .events = POLLIN }, 1, 0), 0);
}

CASES(request, bad_requests, is_turned_away)

CASE(request, a_read_as_first_message_gets_a_resource)
{
	/* Peer to peer, with depths of 1 and an empty read as the ready-to-receive message. */
	const uint8_t request[] = { REQUEST_KEY, 0x50, 2, 0, 4, 0x80, 1, 0x40, 1 };
	const uint8_t empty_read[] = {
		UNTAGGED(0x41, 0x41, 1, 1, 0), WORD(1), WORD(0), WORD(0), WORD(0), WORD(1), WORD(0),
		WORD(0),
	};
	struct mock mock = { .listener = listen_somewhere() };
	uint8_t reply[sizeof(request)], fpdu[FPDU_MAX];

	mock.fd = dial(mock.listener);
	put(mock.fd, request, sizeof(request));
	mock.server.id = AT(expect_event(mock.listener, RDMA_CM_EVENT_CONNECT_REQUEST)).id;
	equip(&mock.server);
	accept_request(&mock.server, &(struct rdma_conn_param){ .responder_resources = 0 });
	get(mock.fd, reply, sizeof(reply));
	EQUAL(reply[21], 1);
	put(mock.fd, fpdu, frame(fpdu, empty_read, sizeof(empty_read)));
	get(mock.fd, fpdu, 20);
	EQUAL(fpdu[3], 0x42);
	close(mock.fd);
}

CASE(request, a_silent_peer_is_dropped_in_time)
{
	uint64_t usual = read_number(TIMEOUT_FILE);
	struct rdma_cm_id *listener = listen_somewhere();
	struct pollfd peer = { .events = POLLIN };
	int closed;

	write_number(1, TIMEOUT_FILE);
	peer.fd = dial(listener);
	put(peer.fd, request_v1, 10);
	closed = poll(&peer, 1, usual * 1000 / 2);
	write_number(usual, TIMEOUT_FILE);
	CHECK(closed);
	expect_close(peer.fd);
}

CASE(request, the_oldest_silent_peer_gives_way)
{
	uint64_t usual = read_number(HALF_OPEN_FILE);
	struct mock mock = { .listener = listen_somewhere() };
	struct pollfd peers[4];
	int closed;

	write_number(ARRAY_SIZE(peers), HALF_OPEN_FILE);
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		peers[i] = (struct pollfd){ .fd = dial(mock.listener), .events = POLLIN };
	open_mock(&mock);
	closed = poll(peers, ARRAY_SIZE(peers), read_number(TIMEOUT_FILE) * 1000 / 2);
	write_number(usual, HALF_OPEN_FILE);
	EQUAL(closed, 1);
	CHECK(peers[0].revents);
}
