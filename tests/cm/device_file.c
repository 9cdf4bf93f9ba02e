// SPDX-License-Identifier: GPL-2.0
/* Commands that librdmacm would never write. Its header and the kernel's exclude each other. */
#include "host.h"
#include "runner/runner.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_user_cm.h>
#include <stddef.h>

#define CMD(name)	RDMA_USER_CM_CMD_##name
#define MAX_UNREAD	1024

static __thread union {
	uint32_t word;
	struct rdma_ucm_event_resp event;
	uint8_t room[1024];
} answer;

#define ANSWER ((uintptr_t)&answer)

/* Returns 0 or an errno. */
static int command(int fd, uint32_t number, const void *in, uint16_t in_size, uint16_t out_size)
{
	struct {
		struct rdma_ucm_cmd_hdr hdr;
		uint8_t body[512];
	} message = { .hdr = { number, in_size, out_size } };

	memcpy(message.body, in, in_size);
	return write(fd, &message, sizeof(message.hdr) + in_size) < 0 ? errno : 0;
}

#define CALL(fd, name, type, ...) ({						\
	struct rdma_ucm_##type in_ = { __VA_ARGS__ };				\
	command(fd, CMD(name), &in_, sizeof(in_), sizeof(answer));		\
})

static int open_channel(void)
{
	int fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);

	CHECK(fd >= 0);
	return fd;
}

static uint32_t create_id(int fd, uint16_t ps)
{
	OK(CALL(fd, CREATE_ID, create_id, .uid = 1, .response = ANSWER, .ps = ps));
	return answer.word;
}

static struct sockaddr_in6 host_at(uint16_t port)
{
	struct sockaddr_in6 addr;

	memcpy(&addr, &host, sizeof(addr));
	addr.sin6_port = htons(port);
	return addr;
}

static void await_event(int fd)
{
	EQUAL(poll(&(struct pollfd) { .fd = fd, .events = POLLIN }, 1, -1), 1);
}

CASE(file, malformed_commands)
{
	struct rdma_ucm_create_id create = { .response = ANSWER, .ps = RDMA_PS_TCP };
	struct rdma_ucm_cmd_hdr liar = { CMD(CREATE_ID), sizeof(create), 4 };
	int fd = open_channel();
	uint32_t id = create_id(fd, RDMA_PS_TCP);
	uint16_t timeout = 14;

	EQUAL(write(fd, &liar, 4), -1);
	EQUAL(write(fd, &liar, sizeof(liar)), -1);
	EQUAL(command(fd, 1000, &create, sizeof(create), 4), EINVAL);
	EQUAL(command(fd, CMD(CREATE_ID), &create, 8, 4), EINVAL);
	EQUAL(command(fd, CMD(CREATE_ID), &create, sizeof(create), 3), ENOSPC);
	EQUAL(CALL(fd, CREATE_ID, create_id, .response = ANSWER, .ps = 7), EINVAL);
	EQUAL(CALL(fd, BIND, bind, .id = id, .addr_size = 3, .addr.ss_family = AF_INET), EINVAL);
	EQUAL(CALL(fd, BIND_IP, bind_ip, .id = id, .addr.sin6_family = AF_IB), EINVAL);
	EQUAL(CALL(fd, CONNECT, connect, .id = id, .conn_param.valid = 1), EINVAL);
	EQUAL(CALL(fd, ACCEPT, accept, .id = id), EINVAL);
	EQUAL(CALL(fd, DISCONNECT, disconnect, .id = id), EINVAL);
	EQUAL(CALL(fd, INIT_QP_ATTR, init_qp_attr, .response = ANSWER, .id = id, .qp_state = 1),
	      EINVAL);
	EQUAL(CALL(fd, SET_OPTION, set_option, .optval = (uintptr_t)&timeout, .id = id,
		   .optname = RDMA_OPTION_ID_ACK_TIMEOUT, .optlen = 2), EINVAL);
	EQUAL(CALL(fd, GET_OPTION, set_option, .id = id), ENOSYS);
	EQUAL(CALL(fd, QUERY, query, .response = ANSWER, .id = id, .option = 77), ENOSYS);
	EQUAL(CALL(fd, MIGRATE_ID, migrate_id, .response = ANSWER, .id = id, .fd = 999), ENOENT);
	EQUAL(CALL(fd, MIGRATE_ID, migrate_id, .response = ANSWER, .id = id, .fd = 1), EINVAL);
	EQUAL(CALL(fd, GET_EVENT, get_event, .response = ANSWER), EAGAIN);
}

CASE(file, ids_are_private_to_their_channel)
{
	int fd = open_channel(), other = open_channel();
	uint32_t id = create_id(fd, RDMA_PS_TCP);

	EQUAL(CALL(other, LISTEN, listen, .id = id), EINVAL);
	EQUAL(CALL(other, DESTROY_ID, destroy_id, .response = ANSWER, .id = id), EINVAL);
	EQUAL(CALL(other, MIGRATE_ID, migrate_id, .response = ANSWER, .id = id, .fd = other),
	      EINVAL);
	OK(CALL(fd, DESTROY_ID, destroy_id, .response = ANSWER, .id = id));
	EQUAL(CALL(fd, DESTROY_ID, destroy_id, .response = ANSWER, .id = id), ENOENT);
}

CASE(file, bad_pointer_loses_nothing)
{
	int fd = open_channel();
	uint32_t id = create_id(fd, RDMA_PS_TCP);

	OK(CALL(fd, RESOLVE_IP, resolve_ip, .id = id, .dst_addr = host_at(7), .timeout_ms = 1000));
	await_event(fd);
	EQUAL(CALL(fd, GET_EVENT, get_event, .response = 8), EFAULT);
	EQUAL(CALL(fd, DESTROY_ID, destroy_id, .response = 8, .id = id), EFAULT);
	OK(CALL(fd, GET_EVENT, get_event, .response = ANSWER));
	EQUAL(answer.event.id, id);
	OK(CALL(fd, DESTROY_ID, destroy_id, .response = ANSWER, .id = id));
	EQUAL(answer.word, 1);
}

/* The suite leaves the next address on the card's link unanswered, so each try ends in an event. */
CASE(alone, unread_events_are_bounded)
{
	struct rdma_ucm_resolve_ip in = { .dst_addr = host_at(7) };
	int fd = open_channel(), unread = 0, error;

	((struct sockaddr_in *)&in.dst_addr)->sin_addr.s_addr += htonl(1);
	in.id = create_id(fd, RDMA_PS_TCP);
	while ((error = command(fd, CMD(RESOLVE_IP), &in, sizeof(in), 0)) != ENOBUFS) {
		unread += !error;
		CHECK(unread <= MAX_UNREAD + 1 && (!error || error == EINVAL));
		sched_yield();
	}
	CHECK(unread >= MAX_UNREAD);
	while (!CALL(fd, GET_EVENT, get_event, .response = ANSWER))
		unread--;
	CHECK(unread <= 1);
	create_id(fd, RDMA_PS_TCP);
}

#define SLOTS 6

static int channels[2];
static struct slot {
	_Atomic uint32_t id;
	_Atomic int fd;
} slots[SLOTS];
static _Atomic unsigned int requests;

static void renew(struct slot *slot, int fd, uint32_t id)
{
	CALL(slot->fd, DESTROY_ID, destroy_id, .response = ANSWER, .id = slot->id);
	slot->fd = fd;
	slot->id = id;
}

/* Takes the next step towards a connection, or towards its end. */
static void follow_event(int fd)
{
	struct rdma_ucm_conn_param param = { .qp_num = 0xa00000 + random_below(64), .valid = 1 };
	int error = CALL(fd, GET_EVENT, get_event, .response = ANSWER);
	uint32_t id = answer.event.id;

	if (error)
		return;
	error = CALL(fd, RESOLVE_ROUTE, resolve_route, .id = id, .timeout_ms = 1000) &&
		CALL(fd, CONNECT, connect, .id = id, .conn_param = param);
	if (!error)
		return;
	error = CALL(fd, ACCEPT, accept, .uid = 1, .id = id, .conn_param = param);
	if (!error) {
		requests++;
		renew(&slots[random_below(SLOTS)], fd, id);
	} else {
		CALL(fd, ACCEPT, accept, .id = id);
	}
}

static void random_call(void)
{
	struct sockaddr_in6 addr = host_at(20000 + random_below(2));
	struct slot *slot = &slots[random_below(SLOTS)];
	int fd = slot->fd, other = channels[random_below(2)];
	uint32_t id = slot->id, value = random_below(4);
	uint16_t ps = value ? RDMA_PS_TCP : RDMA_PS_UDP;

	switch (random_below(16)) {
	case 0:
		renew(slot, other, create_id(other, ps));
		CALL(other, RESOLVE_IP, resolve_ip, .id = slot->id, .dst_addr = addr);
		break;
	case 1:
		renew(slot, other, create_id(other, ps));
		CALL(other, BIND_IP, bind_ip, .id = slot->id, .addr = addr);
		break;
	case 2:
		CALL(fd, LISTEN, listen, .id = id, .backlog = value);
		break;
	case 3:
		CALL(fd, REJECT, reject, .id = id, .private_data_len = random_u64());
		break;
	case 4:
		CALL(fd, DISCONNECT, disconnect, .id = id);
		break;
	case 5:
		value = CALL(other, MIGRATE_ID, migrate_id, .response = ANSWER, .id = id, .fd = fd);
		if (!value)
			slot->fd = other;
		break;
	case 6:
		CALL(fd, QUERY, query, .response = ANSWER, .id = id, .option = value);
		CALL(fd, QUERY_ROUTE, query, .response = ANSWER, .id = id);
		CALL(fd, INIT_QP_ATTR, init_qp_attr, .response = ANSWER, .id = id,
		     .qp_state = value);
		break;
	case 7:
		CALL(fd, NOTIFY, notify, .id = id, .event = random_below(8));
		CALL(fd, SET_OPTION, set_option, .optval = (uintptr_t)&value, .id = id,
		     .optname = random_below(5), .optlen = random_below(2) ? 1 : 4);
		break;
	case 8:
		CALL(fd, JOIN_IP_MCAST, join_ip_mcast, .response = ANSWER, .id = id, .addr = addr);
		CALL(other, LEAVE_MCAST, destroy_id, .response = ANSWER, .id = value);
		break;
	default:
		follow_event(other);
	}
}

static void *call_at_random(void *seed)
{
	random_seed(options.seed + (uintptr_t)seed);
	for (int i = 0; i < 1500; i++)
		random_call();
	return NULL;
}

/* The kernel's checkers are the judge of the calls; what is checked here is that nothing stays. */
CASE(file, random_calls_from_two_threads)
{
	pthread_t thread;
	int fd;

	for (int i = 0; i < 2; i++)
		channels[i] = open_channel();
	for (int i = 0; i < SLOTS; i++) {
		slots[i].fd = channels[0];
		slots[i].id = create_id(channels[0], RDMA_PS_TCP);
	}
	OK(pthread_create(&thread, NULL, call_at_random, (void *)1));
	call_at_random(NULL);
	OK(pthread_join(thread, NULL));
	printf("%u requests were accepted\n", requests);
	close(channels[0]);
	close(channels[1]);

	fd = open_channel();
	for (int port = 20000; port < 20002; port++)
		OK(CALL(fd, BIND_IP, bind_ip, .id = create_id(fd, RDMA_PS_TCP),
			.addr = host_at(port)));
}
