// SPDX-License-Identifier: GPL-2.0
/*
 * Trains: packets that cross the IP stack and the queueing discipline as one, and reach the driver
 * together, which then notifies its NIC once.
 *
 * A train has the form that UDP's receive offload gives to packets that are to be forwarded: the
 * rest hang on the first one's fragment list, each with its own headers. Plain segmentation
 * offload would copy one header, and fill in the checksum that RoCE leaves 0. Either kind numbers
 * the IPv4 headers, which the ICRC covers, so the sender numbers them alike beforehand.
 */
#include <linux/udp.h>

#include "link.h"

/* How many of @packets, which still lack their network headers, make the next train. */
u32 roce_train_length(const struct sk_buff_head *packets, const struct net_device *netdev)
{
	const struct sk_buff *first = skb_peek(packets), *skb;
	u32 count = 0, most;

	/* A veth and its like would pass a train on whole, and show a capture one huge packet. */
	if (skb_queue_len(packets) == 1 || netdev->features & NETIF_F_GSO_FRAGLIST)
		return 1;
	most = (GSO_LEGACY_MAX_SIZE - ROCE_HEADROOM) / (first->len + IB_ICRC_BYTES);
	most = clamp_t(u32, READ_ONCE(netdev->gso_max_segs), 1, min_t(u32, most, ROCE_BURST));

	/* The stack may cut a train by size after all, so only the last packet may be shorter. */
	skb_queue_walk(packets, skb)
		if (skb->len > first->len || ++count == most || skb->len < first->len)
			break;
	return count;
}

/* @packets are whole, from their IP headers on. Takes them all, and returns the train. */
struct sk_buff *roce_train_couple(struct sk_buff_head *packets)
{
	struct sk_buff *train = __skb_dequeue(packets), *skb;
	struct skb_shared_info *info = skb_shinfo(train);
	u32 headers = skb_transport_offset(train) + sizeof(struct udphdr);
	struct sk_buff **end = &info->frag_list;

	if (skb_queue_empty(packets))
		return train;
	info->gso_type = SKB_GSO_UDP_L4 | SKB_GSO_FRAGLIST;
	info->gso_size = train->len - headers;
	info->gso_segs = 1 + skb_queue_len(packets);
	train->ip_summed = CHECKSUM_UNNECESSARY;

	while ((skb = __skb_dequeue(packets))) {
		__skb_pull(skb, headers);
		train->len += skb->len;
		train->data_len += skb->len;
		train->truesize += skb->truesize;
		*end = skb;
		end = &skb->next;
	}
	udp_hdr(train)->len = htons(train->len - skb_transport_offset(train));
	return train;
}
