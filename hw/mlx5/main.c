// SPDX-License-Identifier: GPL-2.0
/* The ConnectX-5's identity and limits. */
#include <linux/module.h>
#include <rdma/ib_mad.h>
#include <softhca/devlink.h>

#include "mlx5.h"

#define PCI_DEVICE_CONNECTX5	0x1017
#define PCI_CLASS_INFINIBAND	0x0207

#define FW_MAJOR	16
#define FW_MINOR	23
#define FW_PATCH	1020

#define NUM_QPS		BIT(18)
#define NUM_MCGS	BIT(21)
#define QPS_PER_MCG	240
#define READS_PER_QP	16
#define MAX_SGE		CX5_RDMA_SGES(CX5_MAX_RDMA_WQE)
/* The driver lists what fits of the largest WQE that it sizes a kernel's QP for. */
#define LISTED_WQE	256
/* The firmware's own QPs come first. */
#define FIRST_QPN	0x80

#define PAGED_RDMA	(IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ | \
			 IB_ODP_SUPPORT_SRQ_RECV)

static unsigned int cards = 1;
module_param(cards, uint, 0444);
MODULE_PARM_DESC(cards, "InfiniBand cards to plug in (default 1)");

static const struct softhca_profile cx5_profile = {
	.attrs = {
		.fw_ver = (u64)FW_MAJOR << 32 | FW_MINOR << 16 | FW_PATCH,
		.vendor_id = MELLANOX_OUI,
		.vendor_part_id = PCI_DEVICE_CONNECTX5,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_XRC |
				    IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_MEM_WINDOW |
				    IB_DEVICE_MEM_WINDOW_TYPE_2B | IB_DEVICE_CHANGE_PHY_PORT,
		.kernel_cap_flags = IBK_BLOCK_MULTICAST_LOOPBACK | IBK_ON_DEMAND_PAGING |
				    IBK_SG_GAPS_REG,
		.max_mr_size = U64_MAX,
		.page_size_cap = ~(u64)(SZ_4K - 1),
		.max_qp = NUM_QPS,
		.max_qp_wr = CX5_MAX_QUEUE * MLX5_SEND_WQE_BB / LISTED_WQE,
		.max_send_sge = MAX_SGE,
		.max_recv_sge = CX5_MAX_RECV_WQE / MELLANOX_WQE_UNIT,
		.max_sge_rd = MAX_SGE,
		.max_cq = BIT(24),
		.max_cqe = BIT(22) - 1,
		.max_mr = BIT(24),
		.max_mw = BIT(24),
		.max_pd = BIT(24),
		.max_qp_rd_atom = READS_PER_QP,
		.max_qp_init_rd_atom = READS_PER_QP,
		.max_res_rd_atom = READS_PER_QP * NUM_QPS,
		.atomic_cap = IB_ATOMIC_HCA,
		.max_mcast_grp = NUM_MCGS,
		.max_mcast_qp_attach = QPS_PER_MCG,
		.max_total_mcast_qp_attach = NUM_MCGS * QPS_PER_MCG,
		.max_ah = INT_MAX,
		.max_srq = BIT(23),
		.max_srq_wr = CX5_MAX_QUEUE - 1,
		.max_srq_sge = CX5_MAX_RECV_WQE / MELLANOX_WQE_UNIT - 1,
		.max_fast_reg_page_list_len = BIT(16),
		.max_pkeys = 128,
		.local_ca_ack_delay = 16,
		.timestamp_mask = S64_MAX,
		.hca_core_clock = CX5_CLOCK_KHZ,
		.cq_caps = { MLX5_MAX_CQ_COUNT, MLX5_MAX_CQ_PERIOD },
		/* The kernel's own core takes none of the methods that allocate it. */
		.max_dm_size = IS_ENABLED(CONFIG_SOFTHCA_CORE) ? SZ_128K : 0,
		.odp_caps = {
			.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT,
			.per_transport_caps = {
				.rc_odp_caps = PAGED_RDMA | IB_ODP_SUPPORT_RECV,
				.ud_odp_caps = IB_ODP_SUPPORT_SEND,
				.xrc_odp_caps = PAGED_RDMA,
			},
		},
	},
	.port = {
		.port_cap_flags = IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_EXTENDED_SPEEDS_SUP,
		.max_mtu = IB_MTU_4096,
		.max_msg_sz = SZ_1G,
		.gid_tbl_len = 8,
		.pkey_tbl_len = 128,
		.max_vl_num = 3,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_EDR,
	},
	.ports = 1,
	.hca_type = "MT4119",
	.board_id = "MT_0000000008",
	.fw_version = __stringify(FW_MAJOR.FW_MINOR.FW_PATCH),
	.qp = { FIRST_QPN },
	/* Key 0x100, which ends a receive list, is among these too. */
	.mpt = { (CX5_NULL_KEY >> 8) + 1 },
	.null_key = CX5_NULL_KEY,
	.device_memory_unit = 64,
	.dc_odp_caps = PAGED_RDMA,
	.has_dc = true,
	.has_dma_buf = true,
	.has_masked_atomics = true,
	.min_ack_timeout_us = CONNECTX_MIN_ACK_TIMEOUT_US,
	.silent_bad_invalidate = true,
	.qp_create_flags = IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK,
	.cq_create_flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION |
			   IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN,
	.kernel_lacks = BIT(IB_WR_ATOMIC_CMP_AND_SWP) | BIT(IB_WR_ATOMIC_FETCH_AND_ADD),
	.rounds_read_depths = true,
};

void cx5_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer)
{
	*profile = cx5_profile;
	cx5_describe_counters(profile, link_layer);
	if (link_layer == IB_LINK_LAYER_ETHERNET) {
		profile->port.port_cap_flags = IB_PORT_CM_SUP;
		profile->port.gid_tbl_len = SOFTHCA_MAX_GIDS;
		profile->port.pkey_tbl_len = 1;
		profile->port.max_vl_num = 0;
	} else {
		profile->attrs.device_cap_flags |= IB_DEVICE_AUTO_PATH_MIG;
	}
}

static const struct ib_device_ops cx5_ib_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MLX5,
	.uverbs_abi_ver = MLX5_IB_UVERBS_ABI_VERSION,
	.enable_driver = PTR_IF(IS_ENABLED(CONFIG_NET_DEVLINK), softhca_devlink_add_with_versions),
	.mmap = cx5_mmap,
	.modify_qp = cx5_modify_qp,
	.query_qp = cx5_query_qp,
	.query_ucontext = PTR_IF(IS_ENABLED(CONFIG_SOFTHCA_CORE), cx5_query_context),

	INIT_RDMA_OBJ_SIZE(ib_ucontext, cx5_context, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, cx5_cq, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, cx5_qp, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_srq, cx5_srq, base.ib),
};

static int cx5_newlink(const char *name, struct net_device *netdev);

static struct softhca_card cx5_card = {
	.name_format = "mlx5_%d",
	.pci_vendor = PCI_VENDOR_ID_MELLANOX,
	.pci_device = PCI_DEVICE_CONNECTX5,
	.pcie_generation = 3,
	.pcie_lanes = 16,
	.pci_class = PCI_CLASS_INFINIBAND,
	.guid_base = MELLANOX_GUID_BASE,
	.ib_ops = &cx5_ib_ops,
	.methods = PTR_IF(IS_ENABLED(CONFIG_SOFTHCA_CORE), cx5_methods),
	.ops = &cx5_ops,
	.codec = &cx5_codec,
	.link = { .type = "mlx5", .newlink = cx5_newlink },
};

static int cx5_newlink(const char *name, struct net_device *netdev)
{
	return softhca_card_plug(&cx5_card, &softhca_roce, name, &netdev, 1);
}

static int __init cx5_init(void)
{
	int err = cx5_clock_init();

	if (err)
		return err;
	err = softhca_card_register(&cx5_card, &softhca_infiniband, cards);
	if (err)
		cx5_clock_exit();
	return err;
}

static void __exit cx5_exit(void)
{
	softhca_card_unregister(&cx5_card);
	cx5_clock_exit();
}

module_init(cx5_init);
module_exit(cx5_exit);

MODULE_DESCRIPTION("Mellanox ConnectX-5 in software");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("mlx5");
