// SPDX-License-Identifier: GPL-2.0
/* softhca.ko: starts the engine, and then the network that exists without any card. */
#include <linux/module.h>

#include "ib/subnet.h"
#include "softhca/internal.h"

struct workqueue_struct *softhca_wq;

static int __init softhca_init(void)
{
	int err;

	/*
	 * Storage clients write memory back through this queue, and it stands in for
	 * silicon, which does not wait behind a program that spins on its CQ.
	 */
	softhca_wq = alloc_workqueue("softhca", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!softhca_wq)
		return -ENOMEM;
	err = softhca_backoff_init();
	if (err)
		goto err_workqueue;
	err = softhca_pci_init();
	if (err)
		goto err_backoff;
	err = softhca_slots_init();
	if (err)
		goto err_pci;
	err = softhca_debugfs_init();
	if (err)
		goto err_slots;
	err = subnet_init();
	if (err)
		goto err_debugfs;
	return 0;

err_debugfs:
	softhca_debugfs_exit();
err_slots:
	softhca_slots_exit();
err_pci:
	softhca_pci_exit();
err_backoff:
	softhca_backoff_exit();
err_workqueue:
	destroy_workqueue(softhca_wq);
	return err;
}

static void __exit softhca_exit(void)
{
	subnet_exit();
	softhca_debugfs_exit();
	softhca_slots_exit();
	softhca_pci_exit();
	softhca_backoff_exit();
	destroy_workqueue(softhca_wq);
}

module_init(softhca_init);
module_exit(softhca_exit);
MODULE_DESCRIPTION("Engine of the emulated RDMA adapters");
MODULE_LICENSE("GPL");
