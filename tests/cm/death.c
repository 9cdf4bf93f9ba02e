// SPDX-License-Identifier: GPL-2.0
/* What one side is told when the other is killed, or when the card is pulled. */
#include "cm.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

/* How far the victim gets. */
enum step { SENT, UNREAD, READ, ANSWERED, CONNECTED, HUNG_UP };

static const struct death {
	const char *name;
	bool client_dies;
	enum step step;
} deaths[] = {
	{ "client-after-its-request", true, SENT },
	{ "client-before-reading-the-response", true, UNREAD },
	{ "client-when-connected", true, CONNECTED },
	{ "client-while-disconnecting", true, HUNG_UP },
	{ "server-before-reading-the-request", false, UNREAD },
	{ "server-before-answering", false, READ },
	{ "server-after-answering", false, ANSWERED },
	{ "server-when-connected", false, CONNECTED },
	{ "server-while-disconnecting", false, HUNG_UP },
};

/* The victim reports its port, and later that it has come to its step, through a pipe. */
static int reports[2];

static void report(uint16_t value)
{
	EQUAL(write(reports[1], &value, sizeof(value)), sizeof(value));
}

static uint16_t await_report(void)
{
	uint16_t value;

	EQUAL(read(reports[0], &value, sizeof(value)), sizeof(value));
	return value;
}

static void stop_at(const struct death *row, enum step step)
{
	if (row->step != step)
		return;
	report(0);
	pause();
}

static void be_client(const struct death *row, uint16_t port)
{
	struct rdma_cm_id *id = resolve(new_id(RDMA_PS_TCP), with_port(&host, port));

	add_qp(id);
	OK(rdma_connect(id, NULL));
	stop_at(row, SENT);
	CHECK(has_event(id, TIMEOUT_MS));
	stop_at(row, UNREAD);
	expect(id, ESTABLISHED);
	stop_at(row, CONNECTED);
	expect(id, DISCONNECTED);
	stop_at(row, HUNG_UP);
}

static void be_server(const struct death *row)
{
	struct connection c = { .listener = listen_at(new_id(RDMA_PS_TCP), host, 0) };

	report(port_of(c.listener));
	CHECK(has_event(c.listener, TIMEOUT_MS));
	stop_at(row, UNREAD);
	take_request(&c);
	stop_at(row, READ);
	OK(rdma_accept(c.server, NULL));
	stop_at(row, ANSWERED);
	expect(c.server, ESTABLISHED);
	stop_at(row, CONNECTED);
	expect(c.server, DISCONNECTED);
	stop_at(row, HUNG_UP);
}

static void kill_at_its_step(pid_t victim)
{
	await_report();
	OK(kill(victim, SIGKILL));
	EQUAL(waitpid(victim, NULL, 0), victim);
}

static void outlive_connection(const struct death *row, struct rdma_cm_id *id, pid_t victim)
{
	int status;

	expect(id, ESTABLISHED);
	if (row->step == HUNG_UP)
		OK(rdma_disconnect(id));
	kill_at_its_step(victim);
	status = expect(id, DISCONNECTED).status;
	CHECK(!status || (link_kind == IWARP && status == -ECONNRESET));
}

/* The peer's death may become known before an accept, which then fails, or after it. */
static void accept_from_the_dead(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;

	if (rdma_accept(id, NULL))
		return;
	if (link_kind != IWARP) {
		expect(id, REJECTED);
		return;
	}
	do
		OK(rdma_get_cm_event(id->channel, &event));
	while (event->event == EVENT(ESTABLISHED));
	EQUAL(event->event, EVENT(DISCONNECTED));
}

static void outlive_client(const struct death *row, pid_t victim, int port_pipe)
{
	struct connection c = { .listener = listen_at(new_id(RDMA_PS_TCP), host, 0) };
	uint16_t port = port_of(c.listener);

	EQUAL(write(port_pipe, &port, sizeof(port)), sizeof(port));
	take_request(&c);
	if (row->step == SENT) {
		kill_at_its_step(victim);
		accept_from_the_dead(c.server);
		return;
	}

	OK(rdma_accept(c.server, NULL));
	if (row->step == UNREAD && link_kind != IWARP) {
		kill_at_its_step(victim);
		EQUAL(expect(c.server, REJECTED).status, REJ_BY_PROGRAM);
	} else {
		outlive_connection(row, c.server, victim);
	}
}

static void outlive_server(const struct death *row, pid_t victim)
{
	struct rdma_cm_id *id = resolve(new_id(RDMA_PS_TCP), with_port(&host, await_report()));
	struct rdma_cm_event *event;

	add_qp(id);
	OK(rdma_connect(id, NULL));
	if (row->step >= CONNECTED || (row->step == ANSWERED && link_kind == IWARP)) {
		outlive_connection(row, id, victim);
		return;
	}

	kill_at_its_step(victim);
	if (row->step != ANSWERED) {
		EQUAL(expect(id, REJECTED).status,
		      link_kind == IWARP ? -ECONNREFUSED : REJ_BY_PROGRAM);
		return;
	}
	/* librdmacm completes the connection as it reads the response, if it still can. */
	OK(rdma_get_cm_event(id->channel, &event));
	if (event->event == EVENT(ESTABLISHED))
		expect(id, REJECTED);
	else
		EQUAL(event->event, EVENT(CONNECT_ERROR));
}

static void die(const struct death *row)
{
	int port_pipe[2];
	uint16_t port;
	pid_t victim;

	OK(pipe(reports));
	OK(pipe(port_pipe));
	victim = fork();
	if (!victim) {
		alarm(options.patience);
		if (row->client_dies && read(port_pipe[0], &port, sizeof(port)) > 0)
			be_client(row, port);
		else
			be_server(row);
		fail("the victim was not killed");
	}

	close(reports[1]);
	if (row->client_dies)
		outlive_client(row, victim, port_pipe[1]);
	else
		outlive_server(row, victim);
}

CASES(killed, deaths, die);

CASE(alone, card_is_pulled)
{
	struct rdma_cm_id *wildcard = listen_at(new_id(RDMA_PS_TCP), address("::", 0), 0);
	struct connection c = prepare(RDMA_PS_TCP);
	struct rdma_cm_event *event;
	char path[128];
	int removed = 0;

	establish(&c);
	sprintf(path, DEVICE_DIR "device/remove", c.client->verbs->device->name);
	EQUAL(write(open(path, O_WRONLY), "1", 1), 1);

	/* The second end to be evicted may first hear the other's goodbye. */
	for (struct rdma_cm_id *id = c.client; removed < 3; id = removed ? c.listener : c.client) {
		OK(rdma_get_cm_event(id->channel, &event));
		CHECK(event->event == EVENT(DEVICE_REMOVAL) || event->event == EVENT(DISCONNECTED));
		removed += event->event == EVENT(DEVICE_REMOVAL);
		OK(rdma_ack_cm_event(event));
	}
	FAILS(rdma_listen(c.client, 0), ENXIO);
	FAILS(rdma_reject(c.server, NULL, 0), ENXIO);
	CHECK(!has_event(wildcard, 0));
	OK(rdma_destroy_id(c.listener));
}
