// SPDX-License-Identifier: GPL-2.0
/* Slow links and silent neighbours. */
#include "peer.h"

#define SILENT		6
#define DATAGRAMS	400
#define FIRST_SILENT	100

static uint64_t packets_for(struct end *a, enum ibv_wr_opcode opcode, const struct end *sender)
{
	uint64_t before = port_counter(sender, "counters/port_xmit_packets");

	refill(a, 0, a->shape.buffer_size);
	transfer(a, opcode, 0, a->shape.buffer_size);
	return port_counter(sender, "counters/port_xmit_packets") - before;
}

/* Between two cards, on a cable that the suite has slowed. The scale is in MiB. */
CASE(alone, a_read_is_paced_as_a_write)
{
	struct end *a = pair_in_reset(SHAPE(.buffer_size = options.scale * MIB));
	uint64_t write, read;

	a->attr.path_mtu = IBV_MTU_1024;
	a->peer->attr.path_mtu = IBV_MTU_1024;
	connect_pair(a);
	write = packets_for(a, WRITE, a);
	read = packets_for(a, READ, a->peer);
	if (2 * read > 3 * write)
		fail("the read took %" PRIu64 " packets, and the write %" PRIu64, read, write);
}

/* Runs "ip neigh" for each silent address. */
static void each_neighbour(const char *verb, const char *rest)
{
	FILE *ip = MADE(popen("ip -batch -", "w"));

	for (int i = 0; i < SILENT; i++)
		fprintf(ip, "neigh %s 192.0.2.%d dev v0 %s\n", verb, FIRST_SILENT + i, rest);
	OK(pclose(ip));
}

static void send_unsignalled(struct end *a, struct ibv_ah *ah, unsigned int count)
{
	struct request request;

	prepare(&request, a, SEND, 0, 0);
	request.wr.wr.ud.ah = ah;
	request.wr.send_flags = 0;
	while (count--)
		submit(a, &request, 1);
}

/* The suite makes ARP so patient that the silent neighbours outlast the case. */
CASE(alone, silent_neighbours_hold_up_no_other)
{
	struct end *a = facing_peer(SHAPE(.type = UD, .depth = 4096, .sges = 1));
	struct ibv_ah_attr address = a->attr.ah_attr;
	struct ibv_ah *silent[SILENT];

	bring_up(a, IBV_QPS_RTS);
	each_neighbour("replace", "lladdr 02:00:00:00:00:99");
	for (int i = 0; i < SILENT; i++) {
		address.grh.dgid.raw[15] = FIRST_SILENT + i;
		silent[i] = OWN(AH, ibv_create_ah(a->pd, &address));
	}
	each_neighbour("delete", "");

	for (int i = 0; i < SILENT; i++)
		send_unsignalled(a, silent[i], DATAGRAMS);
	post(a, SEND, 0, 8);
	expect_send(a, 0, IBV_WC_SUCCESS);
	for (struct wait wait = { .what = "the live peer's datagram" }; !overhear();)
		keep_waiting(&wait);
	each_neighbour("delete", "");
}
