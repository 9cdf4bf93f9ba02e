// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "roce.h"

static const struct softhca_wire roce_wire = {
	.owner = THIS_MODULE,
	.attach = roce_attach,
	.send_datagram = roce_send_datagram,
};

static int __init roce_init(void)
{
	int err = roce_icrc_init();

	if (err)
		return err;
	err = roce_endpoints_init();
	if (err) {
		roce_icrc_exit();
		return err;
	}
	softhca_wire_set(&roce_wire);
	return 0;
}

static void __exit roce_exit(void)
{
	softhca_wire_set(NULL);
	roce_endpoints_exit();
	roce_backlogs_drain();
	roce_icrc_exit();
}

module_init(roce_init);
module_exit(roce_exit);
MODULE_DESCRIPTION("RoCEv2 link of the emulated RDMA adapters");
MODULE_LICENSE("GPL");
