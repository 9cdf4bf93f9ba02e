// SPDX-License-Identifier: GPL-2.0
/*
 * The one-copy link makes no packets, so these are the ones that a card would have made: a
 * fragment cut to the path MTU, and then the responder's verdict as one ACK or NAK.
 */
#include <linux/hashtable.h>

#include "capture.h"

#define SMP_VIRTUAL_LANE 15

/* A read or an atomic that has been granted. Only its request told the PSN of its response. */
struct granted {
	struct hlist_node node;
	const struct softhca_port *port;
	u32 qpn;
	u32 psn;
};

/* Under capture_lock. Those of one QP are in order, the newest first. */
static DEFINE_HASHTABLE(reads, 8);

static bool is_of(const struct granted *read, const struct softhca_port *port, u32 qpn)
{
	return read->port == port && read->qpn == qpn;
}

static void forget(struct granted *read)
{
	lockdep_assert_held(&capture_lock);
	hash_del(&read->node);
	kfree(read);
}

static void note_granted(const struct softhca_port *port, const struct softhca_fragment *fragment)
{
	struct hlist_node *next;
	struct granted *read;

	guard(spinlock_bh)(&capture_lock);
	/* What is left when none is pending was never served, as its QP failed or went. */
	hash_for_each_possible_safe(reads, read, next, node, fragment->src_qpn)
		if (!fragment->rd_atomic_pending && is_of(read, port, fragment->src_qpn))
			forget(read);
	read = kmalloc(sizeof(*read), GFP_ATOMIC | __GFP_NOWARN);
	if (!read)
		return;
	*read = (struct granted){ .port = port, .qpn = fragment->src_qpn, .psn = fragment->psn };
	hash_add(reads, &read->node, read->qpn);
}

/* The PSN of the QP's oldest, or -ENOENT if it was granted before the capture began. */
static int granted_psn(const struct softhca_port *port, u32 qpn, bool is_over)
{
	struct granted *read, *oldest = NULL;
	int psn;

	guard(spinlock_bh)(&capture_lock);
	hash_for_each_possible(reads, read, node, qpn)
		if (is_of(read, port, qpn))
			oldest = read;
	if (!oldest)
		return -ENOENT;
	psn = oldest->psn;
	if (is_over)
		forget(oldest);
	return psn;
}

void capture_forget_reads(void)
{
	struct hlist_node *next;
	struct granted *read;
	unsigned int bucket;

	guard(spinlock_bh)(&capture_lock);
	hash_for_each_safe(reads, bucket, next, read, node)
		forget(read);
}

static struct capture_route route_of(const struct softhca_port *from,
				     const struct softhca_fragment *fragment)
{
	struct capture_route route = {
		.av = *fragment->av,
		.sgid = fragment->sgid,
		.link = from->netdev ? CAPTURE_ETHERNET : CAPTURE_INFINIBAND,
		.slid = fragment->slid,
		.virtual_lane = fragment->type == IB_QPT_SMI ? SMP_VIRTUAL_LANE : 0,
		.source_port = rdma_get_udp_sport(fragment->av->flow_label, fragment->src_qpn,
						  fragment->dest_qpn),
	};

	if (from->netdev)
		memcpy(route.smac, from->netdev->dev_addr, ETH_ALEN);
	return route;
}

static struct capture_route route_back(const struct softhca_port *from,
				       const struct softhca_fragment *fragment)
{
	struct capture_route route = route_of(from, fragment);

	swap(route.slid, route.av.dlid);
	swap(route.sgid.gid, route.av.dgid);
	memcpy(route.av.dmac, route.smac, ETH_ALEN);
	memcpy(route.smac, fragment->av->dmac, ETH_ALEN);
	return route;
}

/* Records @length bytes as packets like @packet, whose first and last are those of the whole. */
static void record_run(const struct capture_route *route, struct roce_packet packet,
		       struct softhca_cursor payload, u32 length, u32 mtu)
{
	bool last = packet.last, wants_ack = packet.wants_ack;

	do {
		packet.length = min(length, mtu);
		length -= packet.length;
		packet.last = last && !length;
		packet.wants_ack = wants_ack && !length;
		if (!capture_packet(route, &packet, &payload))
			return;
		packet.first = false;
		packet.psn = psn_add(packet.psn, 1);
	} while (length);
}

static void record_request(const struct softhca_port *from, const struct softhca_fragment *fragment)
{
	struct capture_route route = route_of(from, fragment);
	struct roce_packet packet = {
		.kind = ROCE_REQUEST,
		.type = fragment->type <= IB_QPT_GSI ? IB_QPT_UD : fragment->type,
		.first = fragment->first,
		.last = fragment->last,
		.wants_ack = softhca_is_reliable(fragment->type),
		.pkey = fragment->pkey,
		.dest_qpn = fragment->dest_qpn,
		.psn = fragment->psn,
		.request = *fragment->request,
		.src_qpn = fragment->src_qpn,
	};

	record_run(&route, packet, *fragment->payload, fragment->length, fragment->mtu);
}

/* Returns false if the responder has gone, or if @verdict is no packet. */
static bool start_response(struct roce_packet *packet, struct softhca_port *to,
			   const struct softhca_fragment *fragment, enum softhca_verdict verdict)
{
	static const u8 syndromes[] = {
		[SOFTHCA_ACK] = ROCE_ACK,
		[SOFTHCA_DUPLICATE] = ROCE_ACK,
		[SOFTHCA_NAK_SEQUENCE] = IB_NAK_PSN_ERROR,
		[SOFTHCA_NAK_RNR] = IB_RNR_NAK,
		[SOFTHCA_NAK_INVALID] = IB_NAK_INVALID_REQUEST,
		[SOFTHCA_NAK_ACCESS] = IB_NAK_REMOTE_ACCESS_ERROR,
		[SOFTHCA_NAK_OPERATION] = IB_NAK_REMOTE_OPERATIONAL_ERROR,
	};
	struct softhca_qp *responder;

	if (verdict >= ARRAY_SIZE(syndromes) || verdict == SOFTHCA_DROP)
		return false;
	responder = softhca_port_get_qp(to, fragment->dest_qpn);
	if (!responder)
		return false;
	*packet = (struct roce_packet){
		.kind = ROCE_ACKNOWLEDGE,
		.type = fragment->type,
		.first = true,
		.last = true,
		.dest_qpn = fragment->src_qpn,
		.syndrome = syndromes[verdict] |
			    (verdict == SOFTHCA_NAK_RNR ? fragment->rnr_timer : 0),
	};
	scoped_guard(spinlock_bh, &responder->lock) {
		packet->pkey = softhca_port_pkey(to, responder->attrs.pkey_index);
		packet->psn = responder->rq.psn;
		packet->messages = responder->rq.messages;
	}
	/* A NAK names the packet that is expected, and an ACK the one before. */
	if (roce_is_ack(packet->syndrome))
		packet->psn = psn_add(packet->psn, -1);
	softhca_put(responder);
	return true;
}

static enum softhca_verdict deliver(struct softhca_port *from, struct softhca_port *to,
				    struct softhca_fragment *fragment)
{
	enum softhca_verdict verdict;
	struct capture_route route;
	struct roce_packet ack;

	/* First, since the responder's program may answer as soon as it has the message. */
	record_request(from, fragment);
	verdict = softhca_path_deliver(to, fragment);
	if (!softhca_is_reliable(fragment->type))
		return verdict;

	if (verdict == SOFTHCA_ACK && softhca_is_rd_atomic(fragment->request->opcode)) {
		note_granted(from, fragment);
	} else if (start_response(&ack, to, fragment, verdict)) {
		route = route_back(from, fragment);
		capture_packet(&route, &ack, NULL);
	}
	return verdict;
}

static bool read_original(struct roce_packet *packet, struct softhca_cursor *result)
{
	struct softhca_cursor sink = softhca_cursor_flat(&packet->original, sizeof(u64));
	bool done;

	local_bh_disable();
	done = softhca_copy(&sink, result, sizeof(u64), false);
	local_bh_enable();
	return done;
}

/* A response is read back from where it has landed, before its completion gives that up. */
static enum softhca_verdict serve(struct softhca_port *from, struct softhca_port *to,
				  struct softhca_fragment *fragment, u32 offset)
{
	struct softhca_cursor landed = *fragment->payload;
	enum softhca_verdict verdict;
	struct capture_route route;
	struct roce_packet packet;
	int psn;

	verdict = softhca_path_serve(from, to, fragment, offset);
	if (!start_response(&packet, to, fragment, verdict))
		return verdict;
	psn = granted_psn(from, fragment->src_qpn, fragment->last || verdict != SOFTHCA_ACK);
	if (psn < 0)
		return verdict;
	packet.psn = psn_add(psn, offset / fragment->mtu);
	route = route_back(from, fragment);

	if (verdict != SOFTHCA_ACK) {
		capture_packet(&route, &packet, NULL);
	} else if (softhca_is_atomic(fragment->request->opcode)) {
		packet.kind = ROCE_ATOMIC_RESPONSE;
		if (read_original(&packet, &landed))
			capture_packet(&route, &packet, NULL);
	} else {
		packet.kind = ROCE_READ_RESPONSE;
		packet.first = !offset;
		packet.last = fragment->last;
		record_run(&route, packet, landed, fragment->length, fragment->mtu);
	}
	return verdict;
}

const struct softhca_capture capture_hooks = {
	.is_full = capture_is_full,
	.datagram = record_request,
	.deliver = deliver,
	.serve = serve,
};
