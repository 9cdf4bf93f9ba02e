// SPDX-License-Identifier: GPL-2.0
/* The ConnectX-3's identity, its module parameters and the limits that follow from them. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <rdma/ib_mad.h>
#include <rdma/mlx4-abi.h>
#include <softhca/devlink.h>

#include "mlx4.h"

#define FW_MAJOR	2
#define FW_MINOR	33
#define FW_PATCH	5100

/* What the firmware keeps of each table, and the tables that no parameter sizes. */
#define RESERVED_QPS	72
#define RESERVED_CQS	128
#define RESERVED_SRQS	64
#define RESERVED_MPTS	256
#define RESERVED_MTTS	16
#define RESERVED_PDS	4
#define NUM_PDS		32768
#define NUM_MCGS	8192
#define QPS_PER_MCG	248
#define READS_PER_QP	16

#define DEFAULT_PARAMS { \
	.log_num_qp = 17, \
	.log_num_cq = 16, \
	.log_num_srq = 16, \
	.log_num_mpt = 19, \
	.log_num_mtt = 20, \
	.log_mtts_per_seg = 3, \
}

static struct cx3_params module_params = DEFAULT_PARAMS;

module_param_named(log_num_qp, module_params.log_num_qp, int, 0444);
MODULE_PARM_DESC(log_num_qp, "log2 of the number of QPs (8 to 23, default 17)");
module_param_named(log_num_cq, module_params.log_num_cq, int, 0444);
MODULE_PARM_DESC(log_num_cq, "log2 of the number of CQs (8 to 24, default 16)");
module_param_named(log_num_srq, module_params.log_num_srq, int, 0444);
MODULE_PARM_DESC(log_num_srq, "log2 of the number of SRQs (7 to 23, default 16)");
module_param_named(log_num_mpt, module_params.log_num_mpt, int, 0444);
MODULE_PARM_DESC(log_num_mpt, "log2 of the number of memory regions (9 to 24, default 19)");
module_param_named(log_num_mtt, module_params.log_num_mtt, int, 0444);
MODULE_PARM_DESC(log_num_mtt, "log2 of the number of translation segments (5 to 30, default 20)");
module_param_named(log_mtts_per_seg, module_params.log_mtts_per_seg, int, 0444);
MODULE_PARM_DESC(log_mtts_per_seg, "log2 of the pages in a segment (0 to 7, default 3)");

static unsigned int cards = 1;
module_param(cards, uint, 0444);
MODULE_PARM_DESC(cards, "InfiniBand cards to plug in (default 1)");

static int check_param(const char *name, int *value, int initial, int min, int max)
{
	/* Where 0 is no size, the vendor's driver takes it to mean the default. */
	if (!*value && min) {
		pr_info("%s=0 corrected to the default, %d\n", name, initial);
		*value = initial;
	}
	if (*value >= min && *value <= max)
		return 0;
	pr_err("%s=%d is out of range: %d to %d\n", name, *value, min, max);
	return -EINVAL;
}

VISIBLE_IF_KUNIT int cx3_check_params(struct cx3_params *params)
{
	const struct cx3_params defaults = DEFAULT_PARAMS;

	/* Each table must be larger than its reserved part. */
	return check_param("log_num_qp", &params->log_num_qp, defaults.log_num_qp, 8, 23) ?:
	       check_param("log_num_cq", &params->log_num_cq, defaults.log_num_cq, 8, 24) ?:
	       check_param("log_num_srq", &params->log_num_srq, defaults.log_num_srq, 7, 23) ?:
	       check_param("log_num_mpt", &params->log_num_mpt, defaults.log_num_mpt, 9, 24) ?:
	       check_param("log_num_mtt", &params->log_num_mtt, defaults.log_num_mtt, 5, 30) ?:
	       check_param("log_mtts_per_seg", &params->log_mtts_per_seg,
			   defaults.log_mtts_per_seg, 0, 7);
}
EXPORT_SYMBOL_IF_KUNIT(cx3_check_params);

VISIBLE_IF_KUNIT void cx3_fill_profile(struct softhca_profile *profile,
				       const struct cx3_params *params)
{
	int max_qp = BIT(params->log_num_qp) - RESERVED_QPS;

	*profile = (struct softhca_profile) {
		.attrs = {
			.fw_ver = (u64)FW_MAJOR << 32 | FW_MINOR << 16 | FW_PATCH,
			.vendor_id = MELLANOX_OUI,
			.vendor_part_id = PCI_DEVICE_ID_MELLANOX_CONNECTX3,
			.hw_ver = 1,
			/* Windows share the regions' table, and the real card leaves max_mw 0. */
			.device_cap_flags = MELLANOX_TWO_PORT_CAPS | IB_DEVICE_XRC |
					    IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_MEM_WINDOW |
					    IB_DEVICE_MEM_WINDOW_TYPE_2B,
			.kernel_cap_flags = IBK_BLOCK_MULTICAST_LOOPBACK,
			.max_mr_size = U64_MAX,
			.page_size_cap = GENMASK(31, 9),
			.max_qp = max_qp,
			.max_qp_wr = BIT(CX3_LOG_MAX_WQES) -
				     CX3_SPARE_WQES(CX3_LOG_MIN_SEND_STRIDE),
			.max_send_sge = CX3_MAX_SCATTER_WQE / MELLANOX_WQE_UNIT,
			.max_recv_sge = CX3_MAX_SCATTER_WQE / MELLANOX_WQE_UNIT,
			.max_sge_rd = CX3_MAX_READ_SGE,
			.max_cq = BIT(params->log_num_cq) - RESERVED_CQS,
			.max_cqe = BIT(22) - 1,
			.max_mr = BIT(params->log_num_mpt) - RESERVED_MPTS,
			.max_pd = NUM_PDS - RESERVED_PDS,
			.max_qp_rd_atom = READS_PER_QP,
			.max_res_rd_atom = READS_PER_QP * max_qp,
			.max_qp_init_rd_atom = 128,
			.atomic_cap = IB_ATOMIC_HCA,
			.max_mcast_grp = NUM_MCGS,
			.max_mcast_qp_attach = QPS_PER_MCG,
			.max_total_mcast_qp_attach = NUM_MCGS * QPS_PER_MCG,
			.max_ah = INT_MAX,
			.max_srq = BIT(params->log_num_srq) - RESERVED_SRQS,
			.max_srq_wr = BIT(CX3_LOG_MAX_WQES) - 1,
			.max_srq_sge = CX3_MAX_SCATTER_WQE / MELLANOX_WQE_UNIT - 1,
			.max_fast_reg_page_list_len = MLX4_MAX_FAST_REG_PAGES,
			.max_pkeys = 128,
			.local_ca_ack_delay = 15,
			.timestamp_mask = CX3_CLOCK_MASK,
			.hca_core_clock = CX3_CLOCK_KHZ,
		},
		.port = {
			.port_cap_flags = IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_EXTENDED_SPEEDS_SUP,
			.max_mtu = IB_MTU_4096,
			.max_msg_sz = SZ_1G,
			.gid_tbl_len = 128,
			.pkey_tbl_len = 128,
			.max_vl_num = 4,
			.active_width = IB_WIDTH_4X,
			.active_speed = IB_SPEED_FDR,
		},
		.ports = 2,
		.hca_type = "MT4099",
		.board_id = "MT_1080120023",
		.fw_version = __stringify(FW_MAJOR.FW_MINOR.FW_PATCH),
		.qp = { RESERVED_QPS, KBUILD_MODNAME ".log_num_qp" },
		.cq = { RESERVED_CQS, KBUILD_MODNAME ".log_num_cq" },
		.srq = { RESERVED_SRQS, KBUILD_MODNAME ".log_num_srq" },
		.pd = { RESERVED_PDS },
		.mpt = { RESERVED_MPTS, KBUILD_MODNAME ".log_num_mpt" },
		.mtt = { RESERVED_MTTS, KBUILD_MODNAME ".log_num_mtt" },
		.mtt_segments = BIT(params->log_num_mtt),
		.log_mtts_per_segment = params->log_mtts_per_seg,
		.xrc_target_qpn_flag = CX3_XRC_TARGET_QPN,
		.min_ack_timeout_us = CONNECTX_MIN_ACK_TIMEOUT_US,
		.silent_bad_invalidate = true,
		.qp_create_flags = IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK,
		.cq_create_flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION,
		.rounds_read_depths = true,
		.ignores_early_doorbells = true,
	};
}
EXPORT_SYMBOL_IF_KUNIT(cx3_fill_profile);

void cx3_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer)
{
	cx3_fill_profile(profile, &module_params);
	cx3_describe_counters(profile, link_layer);
	if (link_layer == IB_LINK_LAYER_ETHERNET) {
		profile->port.port_cap_flags = IB_PORT_CM_SUP;
		/* 40 Gb/s, and no partitions. */
		profile->port.active_speed = IB_SPEED_QDR;
		profile->port.pkey_tbl_len = 1;
		profile->port.max_vl_num = 2;
	}
}

/* The provider reads all of this reply, and does not clear it first. */
static int cx3_query_device(struct ib_device *device, struct ib_device_attr *attrs,
			    struct ib_udata *udata)
{
	struct mlx4_uverbs_ex_query_device_resp reply = {};

	*attrs = to_softhca_dev(device)->profile.attrs;
	if (!udata)
		return 0;
	reply.response_length = min(sizeof(reply), udata->outlen);
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static const struct ib_device_ops cx3_ib_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MLX4,
	/* The version of a card with 32-byte CQEs. */
	.uverbs_abi_ver = MLX4_IB_UVERBS_NO_DEV_CAPS_ABI_VERSION,
	.enable_driver = PTR_IF(IS_ENABLED(CONFIG_NET_DEVLINK), softhca_devlink_add),
	.query_device = cx3_query_device,
	.mmap = mellanox_mmap_uar,

	INIT_RDMA_OBJ_SIZE(ib_cq, cx3_cq, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, cx3_qp, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_srq, cx3_srq, base.ib),
};

static int cx3_newlink(const char *name, struct net_device *netdev);

static struct softhca_card cx3_card = {
	.name_format = "mlx4_%d",
	.pci_vendor = PCI_VENDOR_ID_MELLANOX,
	.pci_device = PCI_DEVICE_ID_MELLANOX_CONNECTX3,
	.pci_revision = 1,
	.pcie_generation = 3,
	.pcie_lanes = 8,
	.pci_class = PCI_CLASS_NETWORK_OTHER,
	.guid_base = MELLANOX_GUID_BASE,
	.ib_ops = &cx3_ib_ops,
	.ops = &cx3_ops,
	.codec = &cx3_codec,
	.link = { .type = "mlx4", .newlink = cx3_newlink },
};

static int cx3_newlink(const char *name, struct net_device *netdev)
{
	return softhca_card_plug(&cx3_card, &softhca_roce, name, &netdev, 1);
}

static int __init cx3_init(void)
{
	int err = cx3_check_params(&module_params);

	if (err)
		return err;
	return softhca_card_register(&cx3_card, &softhca_infiniband, cards);
}

static void __exit cx3_exit(void)
{
	softhca_card_unregister(&cx3_card);
}

module_init(cx3_init);
module_exit(cx3_exit);

MODULE_DESCRIPTION("Mellanox ConnectX-3 in software");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("mlx4");
