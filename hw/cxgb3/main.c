// SPDX-License-Identifier: GPL-2.0
/* The T3's identity, its limits and its module parameters. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/nsproxy.h>
#include <rdma/ib_mad.h>
#include <softhca/counters.h>

#include "cxgb3.h"

#define T3_PCI_DEVICE	0x0031
#define T3_GUID_BASE	0x000743f700000000ULL
#define T3_PORTS	2
#define FW_MAJOR	7
#define FW_MINOR	12
#define FW_PATCH	0
#define RXE_ABI_VERSION	2

#define TABLE_SIZE	32768
#define RESERVED_QPS	32
/* What the chip's 24-bit fields could count. Memory runs out long before. */
#define LISTED_DEPTH	16777215
#define MIN_WQ_SLOTS	32U
#define MAX_WQ_SLOTS	1048576U

unsigned int t3_wq_slots = 16384 + 1024;
module_param_named(wq_slots, t3_wq_slots, uint, 0444);
MODULE_PARM_DESC(wq_slots, "slots that a QP's sends and receives share (32 to 1048576, default 17408)");

static char *netdev[T3_PORTS] = { "lo" };
module_param_array(netdev, charp, NULL, 0444);
MODULE_PARM_DESC(netdev, "the netdevs of cxgb3_0's two ports (default lo,none)");

static unsigned int cards = 1;
module_param(cards, uint, 0444);
MODULE_PARM_DESC(cards, "0 leaves out cxgb3_0; \"rdma link add\" plugs in more (default 1)");

/* A real T3 lists its TCP engine's counters. Here the host's TCP has those. */
static const struct rdma_stat_desc port_counters[] = {
	SOFTHCA_STAT(rx_write_requests, SOFTHCA_RX_WRITES),
	SOFTHCA_STAT(rx_read_requests, SOFTHCA_RX_READS),
	SOFTHCA_STAT(out_of_buffer, SOFTHCA_OUT_OF_BUFFER),
	SOFTHCA_STAT(req_cqe_error, SOFTHCA_REQ_ERRORS),
	SOFTHCA_STAT(req_cqe_flush_error, SOFTHCA_REQ_FLUSHES),
	SOFTHCA_STAT(resp_cqe_error, SOFTHCA_RESP_ERRORS),
	SOFTHCA_STAT(resp_cqe_flush_error, SOFTHCA_RESP_FLUSHES),
	SOFTHCA_STAT(resp_local_length_error, SOFTHCA_RESP_LENGTH_ERRORS),
	SOFTHCA_STAT(resp_remote_access_errors, SOFTHCA_RESP_ACCESS_ERRORS),
	/* No real card has these, which explain what a link between hosts drops or repeats. */
	SOFTHCA_STAT(retransmitted_packets, SOFTHCA_RETRANSMISSIONS),
	SOFTHCA_STAT(rx_crc_errors, SOFTHCA_RX_BAD_CRC),
	SOFTHCA_STAT(rx_malformed_packets, SOFTHCA_RX_MALFORMED),
	SOFTHCA_STAT(rx_unmatched_packets, SOFTHCA_RX_UNMATCHED),
	SOFTHCA_STAT(rx_stale_responses, SOFTHCA_RX_STALE_RESPONSES),
};

void t3_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer)
{
	*profile = (struct softhca_profile) {
		.attrs = {
			.fw_ver = (u64)FW_MAJOR << 32 | FW_MINOR << 16 | FW_PATCH,
			.vendor_id = PCI_VENDOR_ID_CHELSIO,
			.vendor_part_id = T3_PCI_DEVICE,
			.device_cap_flags = IB_DEVICE_PORT_ACTIVE_EVENT |
					    IB_DEVICE_MEM_MGT_EXTENSIONS,
			.max_mr_size = SZ_4G,
			.page_size_cap = GENMASK(27, 12),
			.max_qp = TABLE_SIZE - RESERVED_QPS,
			.max_qp_wr = LISTED_DEPTH,
			.max_send_sge = T3_MAX_SGE,
			.max_recv_sge = T3_MAX_SGE,
			.max_sge_rd = 1,
			.max_cq = TABLE_SIZE - 1,
			.max_cqe = LISTED_DEPTH,
			.max_mr = TABLE_SIZE,
			.max_pd = TABLE_SIZE - 1,
			.max_qp_rd_atom = SOFTHCA_IWARP_MAX_IRD,
			.max_res_rd_atom = SOFTHCA_IWARP_MAX_IRD * (TABLE_SIZE - RESERVED_QPS),
			.max_qp_init_rd_atom = SOFTHCA_IWARP_MAX_IRD,
			.max_fast_reg_page_list_len = 256,
			.max_pkeys = 1,
		},
		.port = {
			.port_cap_flags = IB_PORT_CM_SUP,
			.max_mtu = IB_MTU_4096,
			.max_msg_sz = U32_MAX,
			.gid_tbl_len = 1,
			.pkey_tbl_len = 1,
			.max_vl_num = 1,
			.active_width = IB_WIDTH_4X,
			.active_speed = IB_SPEED_DDR,
		},
		.hca_type = "T320",
		.board_id = "1425.31",
		.fw_version = __stringify(FW_MAJOR.FW_MINOR.FW_PATCH),
		.port_stats = { port_counters, ARRAY_SIZE(port_counters) },
		.qp = { RESERVED_QPS },
		.cq = { 1 },
		.pd = { 1 },
		.mpt = { 1 },
	};
}

static const struct ib_device_ops t3_ib_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_CXGB3,
	.uverbs_abi_ver = RXE_ABI_VERSION,
	.mmap = t3_mmap,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, t3_context, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, t3_cq, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, t3_qp, base.ib),
};

static int t3_newlink(const char *name, struct net_device *first);

static struct softhca_card t3_card = {
	.name_format = "cxgb3_%d",
	.pci_vendor = PCI_VENDOR_ID_CHELSIO,
	.pci_device = T3_PCI_DEVICE,
	.pcie_generation = 1,
	.pcie_lanes = 8,
	.guid_base = T3_GUID_BASE,
	.provider_id = RDMA_DRIVER_RXE,
	.ib_ops = &t3_ib_ops,
	.ops = &t3_ops,
	.codec = &t3_codec,
	.link = { .type = "cxgb3", .newlink = t3_newlink },
};

static int t3_newlink(const char *name, struct net_device *first)
{
	struct net_device *ports[T3_PORTS] = { first };

	return softhca_card_plug(&t3_card, &softhca_iwarp, name, ports, T3_PORTS);
}

static int plug_first_card(void)
{
	struct net_device *ports[T3_PORTS] = {};
	int err = 0;

	for (unsigned int i = 0; i < T3_PORTS && !err; i++) {
		if (!netdev[i] || !*netdev[i] || !strcmp(netdev[i], "none"))
			continue;
		ports[i] = dev_get_by_name(current->nsproxy->net_ns, netdev[i]);
		if (!ports[i]) {
			pr_err("netdev: there is no network device \"%s\"\n", netdev[i]);
			err = -ENODEV;
		}
	}
	if (!err)
		err = softhca_card_plug(&t3_card, &softhca_iwarp, NULL, ports, T3_PORTS);
	for (unsigned int i = 0; i < T3_PORTS; i++)
		dev_put(ports[i]);
	return err;
}

static int __init t3_init(void)
{
	int err;

	if (t3_wq_slots < MIN_WQ_SLOTS || t3_wq_slots > MAX_WQ_SLOTS) {
		pr_err("wq_slots=%u is out of range: %u to %u\n", t3_wq_slots, MIN_WQ_SLOTS,
		       MAX_WQ_SLOTS);
		return -EINVAL;
	}
	if (cards > 1) {
		pr_err("cards=%u is out of range: 0 or 1; \"rdma link add\" plugs in more\n",
		       cards);
		return -EINVAL;
	}
	err = softhca_card_register(&t3_card, &softhca_iwarp, 0);
	if (err || !cards)
		return err;
	err = plug_first_card();
	if (err)
		softhca_card_unregister(&t3_card);
	return err;
}

static void __exit t3_exit(void)
{
	softhca_card_unregister(&t3_card);
}

module_init(t3_init);
module_exit(t3_exit);

MODULE_DESCRIPTION("Chelsio T3 in software");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("cxgb3");
