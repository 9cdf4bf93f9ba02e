// SPDX-License-Identifier: GPL-2.0
/* Starts the layers of connection management, each a client of those before it. */
#include "cm.h"
#include "core.h"
#include "mad/mad.h"
#include "mad/sa.h"

struct workqueue_struct *cm_wq;

static const struct {
	int (*init)(void);
	void (*exit)(void);
} layers[] = {
	{ mad_init, mad_exit },
	{ umad_init, umad_exit },
	{ sa_init, sa_exit },
	{ cm_init, cm_exit },
	{ cma_init, cma_exit },
#if IS_ENABLED(CONFIG_CONFIGFS_FS)
	{ cma_configfs_init, cma_configfs_exit },
#endif
	{ ucma_init, ucma_exit },
};

static void stop_layers(unsigned int count)
{
	while (count--)
		layers[count].exit();
	destroy_workqueue(cm_wq);
}

int ib_connections_init(void)
{
	cm_wq = alloc_workqueue("rdma_cm", WQ_PERCPU, 0);
	if (!cm_wq)
		return -ENOMEM;

	for (unsigned int i = 0; i < ARRAY_SIZE(layers); i++) {
		int err = layers[i].init();

		if (err) {
			stop_layers(i);
			return err;
		}
	}
	return 0;
}

void ib_connections_exit(void)
{
	stop_layers(ARRAY_SIZE(layers));
}
