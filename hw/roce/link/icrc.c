// SPDX-License-Identifier: GPL-2.0
/* The invariant CRC: Ethernet's CRC-32 over all of a packet that no router may change. */
#include <crypto/hash.h>
#include <linux/crc32.h>
#include <linux/ip.h>
#include <linux/udp.h>
#include <net/ipv6.h>

#include "link.h"

/* The byte of the base transport header that holds the congestion marks. */
#define BTH_MARKS	4
/* Below this, the CPU's instructions gain less than it costs to reach them. */
#define SHORT_PAYLOAD	256

/* Unlike crc32_le(), this uses those instructions. */
static struct crypto_shash *crc32_hash;

int roce_icrc_init(void)
{
	crc32_hash = crypto_alloc_shash("crc32", 0, 0);
	if (IS_ERR(crc32_hash))
		pr_err("softhca_roce: the kernel has no crc32 hash (CONFIG_CRYPTO_CRC32)\n");
	return PTR_ERR_OR_ZERO(crc32_hash);
}

void roce_icrc_exit(void)
{
	crypto_free_shash(crc32_hash);
}

static u32 crc_payload(u32 crc, const u8 *bytes, u32 size)
{
	SHASH_DESC_ON_STACK(desc, crc32_hash);

	desc->tfm = crc32_hash;
	crypto_shash_import(desc, &crc);
	crypto_shash_update(desc, bytes, size);
	crypto_shash_export(desc, &crc);
	return crc;
}

/* @size runs from the GRH, or the IP header without options, up to the ICRC. */
u32 roce_icrc(const u8 *ip_header, u32 size)
{
	u8 masked[IB_LRH_BYTES + sizeof(struct ipv6hdr) + IB_UDP_BYTES + IB_BTH_BYTES] __aligned(8);
	bool ipv4 = ip_header[0] >> 4 == IPVERSION;
	u32 ip_size = ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	bool has_udp = ipv4 || ((const struct ipv6hdr *)ip_header)->nexthdr != IB_GRH_NEXT_HDR;
	u32 headers = ip_size + (has_udp ? IB_UDP_BYTES : 0) + IB_BTH_BYTES;
	void *ip = masked + IB_LRH_BYTES;
	struct udphdr *udp = ip + ip_size;
	u32 crc;

	/* Ones stand in for InfiniBand's local route header, and for every variant field. */
	memset(masked, 0xff, IB_LRH_BYTES);
	memcpy(ip, ip_header, headers);
	if (ipv4) {
		struct iphdr *header = ip;

		header->tos = 0xff;
		header->ttl = 0xff;
		header->check = CSUM_MANGLED_0;
	} else {
		*(__be32 *)ip |= IPV6_FLOWINFO_MASK;
		((struct ipv6hdr *)ip)->hop_limit = 0xff;
	}
	if (has_udp)
		udp->check = CSUM_MANGLED_0;
	masked[IB_LRH_BYTES + headers - IB_BTH_BYTES + BTH_MARKS] = 0xff;

	crc = crc32_le(~0, masked, IB_LRH_BYTES + headers);
	size -= headers;
	return ~(size < SHORT_PAYLOAD ? crc32_le(crc, ip_header + headers, size) :
					crc_payload(crc, ip_header + headers, size));
}
EXPORT_SYMBOL_GPL(roce_icrc);
