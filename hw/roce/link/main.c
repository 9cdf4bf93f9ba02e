// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "link.h"

/* For softhca_capture.ko. Not in packet.c, which the tests compile into a module of their own. */
EXPORT_SYMBOL_GPL(roce_write_headers);

static const struct roce_remote remote = {
	.owner = THIS_MODULE,
	.attach = roce_attach,
	.send_datagram = roce_send_datagram,
	.receive_multicast = roce_receive_multicast,
};

static int __init roce_init(void)
{
	int err = roce_icrc_init();

	if (err)
		return err;
	err = roce_receive_init();
	if (err)
		goto err_icrc;
	err = roce_endpoints_init();
	if (err)
		goto err_receive;
	dev_add_pack(&roce_v1_packets);
	roce_set_remote(&remote);
	return 0;

err_receive:
	roce_receive_exit();
err_icrc:
	roce_icrc_exit();
	return err;
}

static void __exit roce_exit(void)
{
	roce_set_remote(NULL);
	dev_remove_pack(&roce_v1_packets);
	roce_endpoints_exit();
	roce_backlogs_drain();
	roce_receive_exit();
	roce_icrc_exit();
}

module_init(roce_init);
module_exit(roce_exit);
MODULE_DESCRIPTION("RoCE link of the emulated RDMA adapters");
MODULE_LICENSE("GPL");
