/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The InfiniBand subnet: a graph of switches and of a node for each slot, joined by cables. The
 * graph is fixed while the module is loaded. Cards come and go in it, and a subnet manager writes
 * its ports' settings and its switches' tables: the built-in one directly, and any other by SMPs.
 *
 * All of that changes under RTNL, and ends with subnet_changed(). Packets read it under RCU, and
 * may meet a change half done, as they would on a real fabric.
 *
 * An end port is one with addresses: a card's, or port 0 of a switch.
 */
#ifndef SOFTHCA_SUBNET_H
#define SOFTHCA_SUBNET_H

#include <linux/rtnetlink.h>
#include <rdma/ib_smi.h>
#include <softhca/network.h>
#include <softhca/sa_records.h>
#include <softhca/topology.h>

#define SM_LID			1
#define FIRST_MULTICAST_LID	0xc000
#define NO_ROUTE		0xff
#define SUBNET_PREFIX		0xfe80000000000000ULL
#define SUBNET_GROUPS		1024
#define SUBNET_CARD_PORTS	(SOFTHCA_SLOTS * SOFTHCA_MAX_PORTS)
#define SWITCH_PKEYS		32
/* 4.096 us << 16 for a packet's lifetime, and for an agent's answer. */
#define SUBNET_DELAY		16

#define MAD_STATUS(name) cpu_to_be16(IB_MGMT_MAD_STATUS_##name)

/* Of the bytes that struct ib_port_info shares between fields. */
#define PORT_INFO_HIGH		GENMASK(7, 4)
#define PORT_INFO_LOW		GENMASK(3, 0)
#define PORT_INFO_PROTECTION	GENMASK(7, 6)
#define PORT_INFO_LMC		GENMASK(2, 0)
#define PORT_INFO_CHECKS_IN	BIT(3)
#define PORT_INFO_CHECKS_OUT	BIT(2)
#define PORT_INFO_REREGISTER	BIT(7)
#define PORT_INFO_TIMEOUT	GENMASK(4, 0)
/* In the fields that count virtual lanes. */
#define ONE_DATA_VL		1

enum subnet_counter {
	SUBNET_XMIT_DATA,
	SUBNET_XMIT_PACKETS,
	SUBNET_XMIT_MULTICAST,
	SUBNET_XMIT_DISCARDS,
	SUBNET_XMIT_CONSTRAINT_ERRORS,
	SUBNET_RCV_CONSTRAINT_ERRORS,
	SUBNET_RELAY_ERRORS,
	SUBNET_LINK_DOWNED,
	SUBNET_RCV_ERRORS,
	/* What the far end has sent, in the same order. */
	SUBNET_RCV_DATA,
	SUBNET_RCV_PACKETS,
	SUBNET_RCV_MULTICAST,
	SUBNET_COUNTERS
};

struct subnet_counters {
	u64 value[SUBNET_RCV_DATA];
};

struct subnet_port {
	struct subnet_node *node;
	struct subnet_port *peer;	/* at the far end of its cable, if it has one */
	struct subnet_counters __percpu *counters;
	u16 index;			/* in subnet.ports */
	u8 number;

	struct softhca_port __rcu *card;
	bool pulled;			/* its cable; both ends say so */
	bool disabled;			/* by an SMP */
	u8 state;			/* an ib_port_state */
	bool in_tree;			/* the built-in manager sends multicast over its link */

	struct ib_port_info settings;	/* only the fields that a manager writes */
	struct softhca_gid gid;
	u16 pkeys[SWITCH_PKEYS];	/* a switch's; a card has its own */
	unsigned long m_key_expires;	/* 0 unless a wrong key has been seen since the right one */

	__be64 trap_id;
	u8 trap_tries;			/* that are left of a trap that nobody has repressed */
	u64 cleared[SUBNET_COUNTERS];	/* a switch's counters at their last resets */
};

struct switch_tables {
	u8 unicast[FIRST_MULTICAST_LID];	/* a port for each LID up to @top */
	DECLARE_BITMAP(multicast[SUBNET_GROUPS], U8_MAX + 1);
	u16 top;
	u8 life_time;
	bool port_state_changed;
};

struct subnet_node {
	const struct softhca_topology_node *record;
	struct switch_tables *tables;	/* NULL for a slot's */
	struct subnet_port *ports;	/* by number; a slot's port 0 is unused */
	u8 port_count;
	u8 index;			/* among the switches, or the slots */
};

struct subnet {
	struct subnet_node *switches, *slots;
	unsigned int switch_count, slot_count;
	struct subnet_port *ports;
	unsigned int port_count;
	struct subnet_port **ends;	/* up to a NULL */
	unsigned long epoch;		/* counts the changes */
};

extern struct subnet subnet;

static inline void subnet_changed(void)
{
	ASSERT_RTNL();
	/* Pairs with the routes' caches: whoever sees the new epoch sees the change. */
	smp_store_release(&subnet.epoch, subnet.epoch + 1);
}

static inline bool subnet_is_switch(const struct subnet_port *port)
{
	return port->node->tables;
}

static inline struct softhca_port *subnet_card(const struct subnet_port *port)
{
	return rcu_dereference_rtnl(port->card);
}

/* A slot's port is there only while its card is. */
static inline bool subnet_is_present(const struct subnet_port *port)
{
	return subnet_is_switch(port) || rcu_access_pointer(port->card);
}

static inline unsigned int subnet_card_index(const struct subnet_port *port)
{
	return port->node->index * SOFTHCA_MAX_PORTS + port->number - 1;
}

static inline struct subnet_port *subnet_end_port(struct subnet_port *port)
{
	return subnet_is_switch(port) ? port->node->ports : port;
}

static inline u16 subnet_lid(const struct subnet_port *port)
{
	return be16_to_cpu(READ_ONCE(port->settings.lid));
}

static inline u16 subnet_sm_lid(const struct subnet_port *port)
{
	return be16_to_cpu(READ_ONCE(port->settings.sm_lid));
}

static inline u8 subnet_lmc(const struct subnet_port *port)
{
	return FIELD_GET(PORT_INFO_LMC, READ_ONCE(port->settings.mkeyprot_resv_lmc));
}

/* The bits that choose among a port's LIDs. */
static inline u16 subnet_path_mask(const struct subnet_port *port)
{
	return BIT(subnet_lmc(port)) - 1;
}

static inline bool subnet_has_lid(const struct subnet_port *port, u16 lid)
{
	return lid && !((lid ^ subnet_lid(port)) & ~subnet_path_mask(port));
}

static inline enum ib_mtu subnet_mtu(const struct subnet_port *port)
{
	return FIELD_GET(PORT_INFO_HIGH, READ_ONCE(port->settings.neighbormtu_mastersmsl));
}

static inline void subnet_count(struct subnet_port *port, enum subnet_counter counter, u32 amount)
{
	this_cpu_add(port->counters->value[counter], amount);
}

#define for_each_switch(node) \
	for (node = subnet.switches; node < subnet.switches + subnet.switch_count; node++)

static inline struct subnet_port **subnet_skip_absent(struct subnet_port **end)
{
	while (*end && !subnet_is_present(*end))
		end++;
	return end;
}

/* Those that are present. */
#define for_each_end_port(port) \
	for (struct subnet_port **end_ = subnet_skip_absent(subnet.ends); (port = *end_); \
	     end_ = subnet_skip_absent(end_ + 1))

/* network.c */
int subnet_init(void);
void subnet_exit(void);
void subnet_raise(struct subnet_port *port, enum ib_event_type type);

/* graph.c */
int subnet_graph_init(void);
void subnet_graph_exit(void);
struct subnet_port *subnet_port_by_lid(u16 lid);
const char *subnet_node_name(const struct subnet_port *port);

/* For printing a port. A name that fills its field has no NUL. */
#define SUBNET_PORT_FORMAT	"%.64s[%u]"
#define SUBNET_PORT_ARGS(port)	subnet_node_name(port), (port)->number

/* link.c */
void subnet_links_init(void);
void subnet_port_reset(struct subnet_port *port);
void subnet_port_set_state(struct subnet_port *port, enum ib_port_state state);
void subnet_port_set_mtu(struct subnet_port *port, enum ib_mtu mtu);
enum ib_mtu subnet_port_max_mtu(const struct subnet_port *port);
enum ib_port_phys_state subnet_phys_state(const struct subnet_port *port);
void subnet_link_update(struct subnet_port *port);
void subnet_link_retrain(struct subnet_port *port);

/* cables.c */
extern const struct softhca_control subnet_cables;

/* route.c */
enum subnet_loss {
	SUBNET_ARRIVED,
	SUBNET_NO_ROUTE,
	SUBNET_LINK_DOWN,
	SUBNET_PKEY_OUT,
	SUBNET_PKEY_IN,
	SUBNET_WRONG_PORT,
	SUBNET_LOOP,
};

struct subnet_trace {
	struct subnet_port *at;		/* where the packet has arrived, or been lost */
	enum subnet_loss loss;
	u8 length;
	u16 exits[SOFTHCA_TOPOLOGY_SWITCHES + 1];	/* the ports that it has left by */
};

/* In place of a P_Key: the packet needs no partition, and no link that is more than up. */
#define SUBNET_VL15	(-1)

enum subnet_loss subnet_cross(struct subnet_port **at, int pkey);
bool subnet_trace(struct subnet_trace *trace, struct subnet_port *from, u16 dlid, int pkey);
struct subnet_port *subnet_reach(struct subnet_port *from, u16 dlid, int pkey);
void subnet_count_loss(struct subnet_port *at, enum subnet_loss loss, u32 packets);
const char *subnet_explain(const struct subnet_trace *trace, struct softhca_fragment *fragment,
			   bool back);

/* switch.c */
enum softhca_verdict switch_send(struct softhca_qp *qp, struct softhca_fragment *fragment);
enum softhca_verdict switch_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				  u32 offset);

/* smp.c */
ib_smp_sender subnet_card_sends_smp;
void subnet_send_smp(struct subnet_port *from, u16 dlid, struct ib_smp *smp);

/* Gets an attribute into zeroed @data, or sets it, for an SMP that came in by @at. */
typedef __be16 sma_method(struct subnet_port *at, u32 modifier, void *data);

/* sma.c */
sma_method subnet_get_node_info, subnet_get_description;
bool subnet_sma_admits(struct subnet_port *at, const struct ib_smp *smp);
void subnet_sma(struct subnet_port *at, struct ib_smp *smp);

/* port_info.c */
sma_method subnet_get_port_info, subnet_set_port_info;
__be32 subnet_cap_mask(const struct subnet_port *port);

/* trap.c */
void subnet_trap(struct subnet_port *port);
void subnet_trap_repressed(struct subnet_port *port, __be64 id);
void subnet_traps_exit(void);

/* A request that came to QP1, and where its answers go. */
struct subnet_request {
	struct ib_mad mad;
	struct subnet_port *from;
	struct subnet_port *to;		/* NULL for the administrator */
	u16 slid, dlid;
	u32 qpn;
	u16 pkey;
};

/* gmp.c */
bool subnet_takes(struct subnet_port *from, const struct softhca_fragment *fragment);
void subnet_respond(const struct subnet_request *request, void *mad, __be16 status);

/* performance.c */
void subnet_performance(struct subnet_request *request);

/* manager.c */
extern bool subnet_has_manager;
extern u16 subnet_pkeys[16];
void manager_start(void);
void manager_adopt(struct subnet_port *port);
void manager_link_changed(struct subnet_port *port);
void manager_route(u16 lid);
int manager_set_lid(struct softhca_port *card, u16 lid);

/* admin.c */
void subnet_admin(struct subnet_request *request);

/* table.c */
struct sa_table {
	const struct subnet_request *request;
	u8 *data;		/* NULL while records are only counted */
	u32 record_size;	/* a multiple of 8 */
	u32 limit;		/* no more are kept, and a lister may stop once it is past this */
	u32 records;
};

typedef void sa_lister(struct sa_table *table, const void *wanted, ib_sa_comp_mask mask);

void sa_table_add(struct sa_table *table, const void *record);
struct ib_sa_mad sa_reply_to(const struct subnet_request *request, u32 record_size);
bool sa_table_send(const struct subnet_request *request, sa_lister *list, u32 record_size);
void sa_table_answered(const struct subnet_request *answer);
void sa_tables_exit(void);

/* groups.c */
void sa_port_gone(struct subnet_port *port);
void sa_route_groups(void);
__be16 sa_join(struct subnet_port *port, struct sa_member_record *record, ib_sa_comp_mask mask);
__be16 sa_leave(struct subnet_port *port, struct sa_member_record *record);
sa_lister sa_list_groups;

#endif /* SOFTHCA_SUBNET_H */
