// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "connection.h"

unsigned int iwarp_mpa_revision = 2;
unsigned int iwarp_max_orphans = 1024;
bool iwarp_crc = true;

static int set_revision(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, 2);
}

static int set_max_orphans(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, 65536);
}

module_param_call(mpa_rev, set_revision, param_get_uint, &iwarp_mpa_revision, 0644);
MODULE_PARM_DESC(mpa_rev, "MPA revision to connect with; both are accepted (1 or 2, default 2)");
module_param_call(half_open, set_max_orphans, param_get_uint, &iwarp_max_orphans, 0644);
MODULE_PARM_DESC(half_open, "connections that may be opening or closing without a QP (1 to 65536, default 1024)");
module_param_named(crc, iwarp_crc, bool, 0644);
MODULE_PARM_DESC(crc, "ask for MPA's CRC, which is also used if the peer asks (default Y)");

struct workqueue_struct *iwarp_wq;

const struct iwarp_llp tcp_llp = {
	.link = { .issue = conn_issue, .finish = conn_finish },
	.reply = conn_reply,
	.shutdown = conn_shutdown,
	.close = conn_close,
	.connect = conn_connect,
	.listen = iwarp_listen,
	.unlisten = iwarp_unlisten,
};

static int __init iwarp_init(void)
{
	/* Bound, so that a read is answered on the CPU that received it. */
	iwarp_wq = alloc_workqueue(KBUILD_MODNAME, WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!iwarp_wq)
		return -ENOMEM;
	iwarp_tcp_register(&tcp_llp);
	return 0;
}

static void __exit iwarp_exit(void)
{
	iwarp_tcp_unregister(&tcp_llp);
	conn_drop_all();
	destroy_workqueue(iwarp_wq);
	/* A listening socket calls back without its lock, and may still be doing so. */
	synchronize_net();
}

module_init(iwarp_init);
module_exit(iwarp_exit);
MODULE_DESCRIPTION("iWARP over TCP for the emulated RDMA adapters");
MODULE_LICENSE("GPL");
