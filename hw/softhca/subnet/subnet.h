/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The InfiniBand subnet as management sees it: one switch, with a port for each port that
 * a card could have. Its own port 0 has LID 1 and runs the subnet manager. Where a function
 * takes a card's port, NULL stands for the switch. All of it runs under RCU.
 */
#ifndef SOFTHCA_SUBNET_H
#define SOFTHCA_SUBNET_H

#include <rdma/ib_smi.h>
#include <softhca/sa_records.h>

#include "../internal.h"

#define SWITCH_PORTS	ARRAY_SIZE(softhca_all_ports)
#define SWITCH_GUID	cpu_to_be64(0x0002c90300f70000ULL)
/* 4.096 us << 16 for a packet's lifetime, and for an agent's answer. */
#define SUBNET_DELAY	16

#define MAD_STATUS(name) cpu_to_be16(IB_MGMT_MAD_STATUS_##name)

/* Returns false if nothing has @lid. */
static inline bool subnet_find(u16 lid, struct softhca_port **port)
{
	*port = softhca_port_by_lid(lid);
	return *port || lid == SOFTHCA_SM_LID;
}

/* Moves *@lid on to the next one in use. Start from 0. */
static inline bool subnet_next(u16 *lid, struct softhca_port **port)
{
	if (*lid < SOFTHCA_SM_LID)
		return subnet_find(++*lid, port);
	*port = softhca_port_after_lid(lid);
	return *port;
}

/* The switch's port that leads to @port. */
static inline u8 switch_port_to(const struct softhca_port *port)
{
	return port ? softhca_port_index(port) + 1 : 0;
}

/* The card at the far end of one of the switch's ports, or NULL. */
static inline struct softhca_port *switch_peer(u32 number)
{
	struct softhca_port *port;

	if (!number || number > SWITCH_PORTS)
		return NULL;
	port = rcu_dereference(softhca_all_ports[number - 1]);
	return port && port->lid ? port : NULL;
}

/* A request that came to QP1, and where its answers go. */
struct subnet_request {
	struct ib_mad mad;
	struct softhca_port *from;
	struct softhca_port *to;
	u32 qpn;
	u16 pkey;
};

/* gmp.c */
void subnet_answer(const struct subnet_request *request, void *mad, __be16 status);

/* smp.c */
union ib_gid subnet_gid(struct softhca_port *port);
void subnet_node_info(struct softhca_port *port, u8 arrival, struct ib_node_info *info);
void subnet_node_description(struct softhca_port *port, u8 *text);

/* performance.c */
void subnet_performance(struct subnet_request *request);

/* admin.c */
struct sa_table;
void subnet_admin(struct subnet_request *request);
void sa_table_add(struct sa_table *table, const void *record);

/* groups.c */
__be16 sa_join(struct softhca_port *port, struct sa_member_record *record, ib_sa_comp_mask mask);
__be16 sa_leave(struct softhca_port *port, struct sa_member_record *record);
void sa_list_groups(struct sa_table *table, const void *wanted, ib_sa_comp_mask mask);

#endif /* SOFTHCA_SUBNET_H */
