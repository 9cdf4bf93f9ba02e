// SPDX-License-Identifier: GPL-2.0
/* The MT25208's identity, its module parameters and the limits that follow from them. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <rdma/ib_mad.h>
#include <rdma/mthca-abi.h>

#include "mthca.h"

#define FW_MAJOR	4
#define FW_MINOR	8
#define FW_PATCH	200
/* The chip and its PCI header count their revisions apart. */
#define CHIP_REVISION	0xa0
#define PCI_REVISION	0x20

/* What the firmware keeps of each table, and the tables that no parameter sizes. */
#define RESERVED_QPS	1024
#define RESERVED_CQS	128
#define RESERVED_SRQS	64
#define RESERVED_MPTS	16
#define RESERVED_MTTS	16
#define NUM_SRQS	1024
#define NUM_PDS		32768
#define QPS_PER_MCG	56

#define MAX_LOG_MTTS_PER_SEG	5

#define DEFAULT_PARAMS { \
	.num_qp = 65536, \
	.num_cq = 65536, \
	.num_mpt = 131072, \
	.num_mtt = 131072, \
	.num_mcg = 8192, \
	.rdb_per_qp = 4, \
	.log_mtts_per_seg = 3, \
}

static struct tavor_params module_params = DEFAULT_PARAMS;

module_param_named(num_qp, module_params.num_qp, int, 0444);
MODULE_PARM_DESC(num_qp, "number of QPs (a power of two, 2048 to 2^24, default 65536)");
module_param_named(num_cq, module_params.num_cq, int, 0444);
MODULE_PARM_DESC(num_cq, "number of CQs (a power of two, 256 to 2^24, default 65536)");
module_param_named(num_mpt, module_params.num_mpt, int, 0444);
MODULE_PARM_DESC(num_mpt, "number of memory regions (a power of two, 32 to 2^24, default 131072)");
module_param_named(num_mtt, module_params.num_mtt, int, 0444);
MODULE_PARM_DESC(num_mtt,
		 "number of translation segments (a power of two, 32 to 2^30, default 131072)");
module_param_named(num_mcg, module_params.num_mcg, int, 0444);
MODULE_PARM_DESC(num_mcg, "number of multicast groups (a power of two, 1 to 2^24, default 8192)");
module_param_named(rdb_per_qp, module_params.rdb_per_qp, int, 0444);
MODULE_PARM_DESC(rdb_per_qp,
		 "reads that a QP serves at once (a power of two, 1 to 128, default 4)");
module_param_named(log_mtts_per_seg, module_params.log_mtts_per_seg, int, 0444);
MODULE_PARM_DESC(log_mtts_per_seg,
		 "log2 of the pages that one segment translates (1 to 5, default 3)");

static unsigned int cards = 1;
module_param(cards, uint, 0444);
MODULE_PARM_DESC(cards, "InfiniBand cards to plug in (default 1)");

static int check_table(const char *name, int *value, int initial, int min, int max)
{
	long size = *value > 0 ? roundup_pow_of_two(*value) : initial;

	if (size < min || size > max) {
		pr_err("%s=%d is out of range: %d to %d\n", name, *value, min, max);
		return -EINVAL;
	}
	if (size != *value)
		pr_notice("%s=%d corrected to %s, %ld\n", name, *value,
			  *value > 0 ? "a power of two" : "the default", size);
	*value = size;
	return 0;
}

VISIBLE_IF_KUNIT int tavor_check_params(struct tavor_params *params)
{
	const struct tavor_params defaults = DEFAULT_PARAMS;

	if (params->log_mtts_per_seg < 1 || params->log_mtts_per_seg > MAX_LOG_MTTS_PER_SEG) {
		pr_notice("log_mtts_per_seg=%d is not 1 to %d: corrected to the default, %d\n",
			  params->log_mtts_per_seg, MAX_LOG_MTTS_PER_SEG,
			  defaults.log_mtts_per_seg);
		params->log_mtts_per_seg = defaults.log_mtts_per_seg;
	}
	/* Each table must be larger than its reserved part. */
	return check_table("num_qp", &params->num_qp, defaults.num_qp, 2048, SZ_16M) ?:
	       check_table("num_cq", &params->num_cq, defaults.num_cq, 256, SZ_16M) ?:
	       check_table("num_mpt", &params->num_mpt, defaults.num_mpt, 32, SZ_16M) ?:
	       check_table("num_mtt", &params->num_mtt, defaults.num_mtt, 32, SZ_1G) ?:
	       check_table("num_mcg", &params->num_mcg, defaults.num_mcg, 1, SZ_16M) ?:
	       check_table("rdb_per_qp", &params->rdb_per_qp, defaults.rdb_per_qp, 1, 128);
}
EXPORT_SYMBOL_IF_KUNIT(tavor_check_params);

VISIBLE_IF_KUNIT void tavor_fill_profile(struct softhca_profile *profile,
					 const struct tavor_params *params)
{
	/* One figure serves all QP types, so it is UD's, whose WQEs have the least room. */
	int max_sge = (TAVOR_MAX_WQE - sizeof(struct tavor_header) -
		       sizeof(struct tavor_datagram)) / MELLANOX_WQE_UNIT;
	int max_qp = params->num_qp - RESERVED_QPS;

	*profile = (struct softhca_profile) {
		.attrs = {
			.fw_ver = (u64)FW_MAJOR << 32 | FW_MINOR << 16 | FW_PATCH,
			.vendor_id = MELLANOX_OUI,
			.vendor_part_id = PCI_DEVICE_ID_MELLANOX_ARBEL_COMPAT,
			.hw_ver = CHIP_REVISION,
			.device_cap_flags = MELLANOX_TWO_PORT_CAPS | IB_DEVICE_AUTO_PATH_MIG,
			.max_mr_size = U64_MAX,
			.page_size_cap = GENMASK(31, 12),
			.max_qp = max_qp,
			.max_qp_wr = U16_MAX,
			.max_send_sge = max_sge,
			.max_recv_sge = max_sge,
			.max_sge_rd = max_sge,
			.max_cq = params->num_cq - RESERVED_CQS,
			.max_cqe = BIT(17) - 1,
			.max_mr = params->num_mpt - RESERVED_MPTS,
			.max_pd = NUM_PDS,
			.max_qp_rd_atom = params->rdb_per_qp,
			.max_res_rd_atom = params->rdb_per_qp * max_qp,
			.max_qp_init_rd_atom = 128,
			.atomic_cap = IB_ATOMIC_HCA,
			.max_mcast_grp = params->num_mcg,
			.max_mcast_qp_attach = QPS_PER_MCG,
			.max_total_mcast_qp_attach = params->num_mcg * QPS_PER_MCG,
			.max_srq = NUM_SRQS - RESERVED_SRQS,
			.max_srq_wr = U16_MAX,
			/* An SRQ's WQEs have no size, so the card fetches a whole stride. */
			.max_srq_sge = (rounddown_pow_of_two(TAVOR_MAX_WQE) -
					sizeof(struct tavor_header)) / MELLANOX_WQE_UNIT,
			.max_pkeys = 64,
			.local_ca_ack_delay = 15,
		},
		.port = {
			.port_cap_flags = IB_PORT_SYS_IMAGE_GUID_SUP,
			.max_mtu = IB_MTU_2048,
			.max_msg_sz = SZ_2G,
			.gid_tbl_len = TAVOR_GIDS_PER_PORT,
			.pkey_tbl_len = 64,
			.max_vl_num = 4,
			.active_width = IB_WIDTH_4X,
			.active_speed = IB_SPEED_DDR,
		},
		.ports = 2,
		.hca_type = "MT25208 (MT23108 compat mode)",
		.board_id = "MT_0200000001",
		.fw_version = __stringify(FW_MAJOR.FW_MINOR.FW_PATCH),
		.qp = { RESERVED_QPS, KBUILD_MODNAME ".num_qp" },
		.cq = { RESERVED_CQS, KBUILD_MODNAME ".num_cq" },
		.srq = { RESERVED_SRQS },
		.mpt = { RESERVED_MPTS, KBUILD_MODNAME ".num_mpt" },
		.mcg = { 0, KBUILD_MODNAME ".num_mcg" },
		.mtt = { RESERVED_MTTS, KBUILD_MODNAME ".num_mtt" },
		.mtt_segments = params->num_mtt,
		.log_mtts_per_segment = params->log_mtts_per_seg,
		.rounds_read_depths = true,
	};
}
EXPORT_SYMBOL_IF_KUNIT(tavor_fill_profile);

void tavor_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer)
{
	tavor_fill_profile(profile, &module_params);
}

static const struct ib_device_ops tavor_ib_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MTHCA,
	.uverbs_abi_ver = MTHCA_UVERBS_ABI_VERSION,
	/* The provider goes by the PCI id, which also tells it the mode. */
	.uverbs_no_driver_id_binding = true,
	.mmap = mellanox_mmap_uar,

	INIT_RDMA_OBJ_SIZE(ib_cq, tavor_cq, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, tavor_qp, base.ib),
	INIT_RDMA_OBJ_SIZE(ib_srq, tavor_srq, base.ib),
};

static struct softhca_card tavor_card = {
	.name_format = "mthca%d",
	.pci_vendor = PCI_VENDOR_ID_MELLANOX,
	.pci_device = PCI_DEVICE_ID_MELLANOX_ARBEL_COMPAT,
	.pci_revision = PCI_REVISION,
	.pcie_generation = 1,
	.pcie_lanes = 8,
	.pci_class = 0x0c06,	/* serial bus, InfiniBand */
	.guid_base = MELLANOX_GUID_BASE,
	.ib_ops = &tavor_ib_ops,
	.ops = &tavor_ops,
	.codec = &tavor_codec,
};

static int __init tavor_init(void)
{
	int err = tavor_check_params(&module_params);

	if (err)
		return err;
	return softhca_card_register(&tavor_card, &softhca_infiniband, cards);
}

static void __exit tavor_exit(void)
{
	softhca_card_unregister(&tavor_card);
}

module_init(tavor_init);
module_exit(tavor_exit);

MODULE_DESCRIPTION("Mellanox InfiniHost III Ex (MT25208, Tavor mode) in software");
MODULE_LICENSE("GPL");
