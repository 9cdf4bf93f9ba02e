// SPDX-License-Identifier: GPL-2.0
/* The CM's agent on each port. */
#include <kunit/visibility.h>

#include "ib_conn.h"

typeof(cm_intercept) cm_intercept;
EXPORT_SYMBOL_IF_KUNIT(cm_intercept);

static void cm_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			struct ib_mad_recv_wc *received)
{
	typeof(cm_intercept) intercept = READ_ONCE(cm_intercept);

	if (IS_ENABLED(CONFIG_KUNIT) && intercept) {
		intercept(agent, received);
		return;
	}
	cm_receive(agent, received);
	ib_free_recv_mad(received);
}

/* The subnet's tools learn from the port's capabilities that it has a CM. */
static void advertise(struct ib_device *device, u32 port, bool present)
{
	struct ib_port_modify change = {
		.set_port_cap_mask = present ? IB_PORT_CM_SUP : 0,
		.clr_port_cap_mask = present ? 0 : IB_PORT_CM_SUP,
	};

	if (rdma_protocol_ib(device, port))
		ib_modify_port(device, port, 0, &change);
}

static struct ib_mad_agent *open_port(struct ib_device *device, u32 port)
{
	struct ib_mad_reg_req requests = {
		.mgmt_class = IB_MGMT_CLASS_CM,
		.mgmt_class_version = CM_CLASS_VERSION,
	};
	struct cm_counters *counters;
	struct ib_mad_agent *agent;

	counters = cm_counters_create(device, port);
	if (IS_ERR(counters))
		return ERR_CAST(counters);
	__set_bit(IB_MGMT_METHOD_SEND, requests.method_mask);
	agent = ib_register_mad_agent(device, port, IB_QPT_GSI, &requests, 0, cm_transmitted,
				      cm_received, counters, 0);
	if (IS_ERR(agent))
		cm_counters_destroy(counters);
	else
		advertise(device, port, true);
	return agent;
}

static void close_port(struct ib_mad_agent *agent)
{
	struct cm_counters *counters = agent->context;

	advertise(agent->device, agent->port_num, false);
	ib_unregister_mad_agent(agent);
	cm_counters_destroy(counters);
}

static struct ib_client cm_client;

static void cm_remove_device(struct ib_device *device, void *data)
{
	struct cm_device *cm_device = data;
	u32 port;

	cm_end_orphans(cm_device);
	rdma_for_each_port(device, port)
		if (cm_device->agents[port])
			close_port(cm_device->agents[port]);
	cm_unlist_device(device);
	kfree(cm_device);
}

static int cm_add_device(struct ib_device *device)
{
	struct cm_device *cm_device;
	struct ib_mad_agent *agent;
	u32 port;
	int err;

	cm_device = kzalloc(struct_size(cm_device, agents, rdma_end_port(device) + 1), GFP_KERNEL);
	if (!cm_device)
		return -ENOMEM;
	err = cm_list_device(device, cm_device);
	if (err) {
		kfree(cm_device);
		return err;
	}

	rdma_for_each_port(device, port) {
		if (!rdma_cap_ib_cm(device, port))
			continue;
		agent = open_port(device, port);
		if (IS_ERR(agent)) {
			cm_remove_device(device, cm_device);
			return PTR_ERR(agent);
		}
		cm_device->agents[port] = agent;
	}
	ib_set_client_data(device, &cm_client, cm_device);
	return 0;
}

static struct ib_client cm_client = {
	.name = "cm",
	.add = cm_add_device,
	.remove = cm_remove_device,
};

int cm_init(void)
{
	int err;

	err = cm_caches_init();
	if (err)
		return err;
	err = cm_tables_init();
	if (err)
		goto exit_caches;
	err = ib_register_client(&cm_client);
	if (err)
		goto exit_tables;
	return 0;

exit_tables:
	cm_tables_exit();
exit_caches:
	cm_caches_exit();
	return err;
}

void cm_exit(void)
{
	ib_unregister_client(&cm_client);
	cm_tables_exit();
	cm_caches_exit();
}
