// SPDX-License-Identifier: GPL-2.0
/*
 * Traps. A switch tells its manager that a link has changed, and a card that its capabilities
 * have. Each repeats that a few times until it is repressed; a manager's sweep finds the rest.
 */
#include "subnet.h"

#define TRIES			8
#define TRAP_LINK_STATE_CHANGE	cpu_to_be16(128)

struct notice {
	u8 type;
	u8 producer_high;
	__be16 producer;
	__be16 number;
	__be16 issuer;
	__be16 count;
	union {
		__be16 switch_lid;
		struct {
			__be16 reserved;
			__be16 lid;
			__be16 local_changes;
			__be32 cap_mask;
		} __packed card;
	};
} __packed;

static void send_trap(struct subnet_port *port)
{
	struct ib_smp smp = {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = IB_MGMT_METHOD_TRAP,
		.tid = port->trap_id,
		.attr_id = IB_SMP_ATTR_NOTICE,
		.mkey = port->settings.mkey,
	};
	struct notice *notice = (struct notice *)smp.data;

	notice->issuer = port->settings.lid;
	if (subnet_is_switch(port)) {
		notice->type = IB_NOTICE_TYPE_URGENT;
		notice->producer = IB_NOTICE_PROD_SWITCH;
		notice->number = TRAP_LINK_STATE_CHANGE;
		notice->switch_lid = notice->issuer;
	} else {
		notice->type = IB_NOTICE_TYPE_INFO;
		notice->producer = IB_NOTICE_PROD_CA;
		notice->number = IB_NOTICE_TRAP_CAP_MASK_CHG;
		notice->card.lid = notice->issuer;
		notice->card.cap_mask = subnet_cap_mask(port);
	}
	subnet_send_smp(port, subnet_sm_lid(port), &smp);
}

static void send_traps(struct work_struct *work)
{
	struct subnet_port *port;

	rtnl_lock();
	for_each_end_port(port) {
		if (!port->trap_tries)
			continue;
		port->trap_tries--;
		send_trap(port);
		queue_delayed_work(system_dfl_wq, to_delayed_work(work), HZ);
	}
	rtnl_unlock();
}

static DECLARE_DELAYED_WORK(trap_work, send_traps);

/* @port is an end port. The built-in manager knows already. */
void subnet_trap(struct subnet_port *port)
{
	u16 manager = subnet_sm_lid(port);

	ASSERT_RTNL();
	if (!manager || (subnet_has_manager && manager == SM_LID))
		return;
	be64_add_cpu(&port->trap_id, 1);
	port->trap_tries = TRIES;
	mod_delayed_work(system_dfl_wq, &trap_work, 0);
}

void subnet_trap_repressed(struct subnet_port *port, __be64 id)
{
	ASSERT_RTNL();
	if (id == port->trap_id)
		port->trap_tries = 0;
}

void subnet_traps_exit(void)
{
	cancel_delayed_work_sync(&trap_work);
}
