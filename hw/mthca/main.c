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
#define REVISION	0xa0

/* What the firmware keeps of each table, and the tables that no parameter sizes. */
#define RESERVED_QPS	1024
#define RESERVED_CQS	128
#define RESERVED_SRQS	64
#define RESERVED_MPTS	16
#define RESERVED_MTTS	16
#define NUM_SRQS	1024
#define NUM_PDS		32768
#define QPS_PER_MCG	56

#define DEFAULT_LOG_MTTS_PER_SEG	3
#define MAX_LOG_MTTS_PER_SEG		5

/* Name, default, range and meaning. Each table is larger than its reserved part. */
#define TAVOR_TABLES(table)									\
	table(num_qp,	   65536, 2048,   16777216, "number of QPs")				\
	table(num_cq,	   65536,  256,   16777216, "number of CQs")				\
	table(num_mpt,	  131072,   32,   16777216, "number of memory regions")			\
	table(num_mtt,	  131072,   32, 1073741824, "number of memory translation segments")	\
	table(num_mcg,	    8192,    1,   16777216, "number of multicast groups")		\
	table(rdb_per_qp,      4,    1,	       128, "reads and atomics that a QP serves at once")

#define TABLE_DEFAULT(name, initial, min, max, text) .name = initial,
static struct tavor_params module_params = {
	.log_mtts_per_seg = DEFAULT_LOG_MTTS_PER_SEG,
	TAVOR_TABLES(TABLE_DEFAULT)
};

#define TABLE_DECLARE(name, initial, min, max, text)			\
	module_param_named(name, module_params.name, int, 0444);	\
	MODULE_PARM_DESC(name, text " (a power of two, " #min " to " #max ", default " #initial ")");
TAVOR_TABLES(TABLE_DECLARE)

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
	if (params->log_mtts_per_seg < 1 || params->log_mtts_per_seg > MAX_LOG_MTTS_PER_SEG) {
		pr_notice("log_mtts_per_seg=%d is not 1 to %d: corrected to the default, %d\n",
			  params->log_mtts_per_seg, MAX_LOG_MTTS_PER_SEG, DEFAULT_LOG_MTTS_PER_SEG);
		params->log_mtts_per_seg = DEFAULT_LOG_MTTS_PER_SEG;
	}
#define TABLE_CHECK(name, initial, min, max, text) \
	check_table(#name, &params->name, initial, min, max) ?:
	return TAVOR_TABLES(TABLE_CHECK) 0;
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
			.hw_ver = REVISION,
			.device_cap_flags = MELLANOX_TWO_PORT_CAPS,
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
		.infiniband_ports = 2,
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
	};
}
EXPORT_SYMBOL_IF_KUNIT(tavor_fill_profile);

void tavor_describe(struct softhca_profile *profile, bool ethernet)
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
	.pci_revision = REVISION,
	.pci_class = 0x0c06,	/* serial bus, InfiniBand */
	.ib_ops = &tavor_ib_ops,
	.ops = &tavor_ops,
	.codec = &tavor_codec,
};

static int __init tavor_init(void)
{
	return tavor_check_params(&module_params) ?: softhca_card_register(&tavor_card, cards);
}

static void __exit tavor_exit(void)
{
	softhca_card_unregister(&tavor_card);
}

module_init(tavor_init);
module_exit(tavor_exit);

MODULE_DESCRIPTION("Mellanox InfiniHost III Ex (MT25208, Tavor mode) in software");
MODULE_LICENSE("GPL");
