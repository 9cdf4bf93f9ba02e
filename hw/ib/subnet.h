/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The InfiniBand subnet as management sees it: one switch, with a port for each port that
 * a card could have. Its own port 0 has LID 1 and runs the subnet manager. Where a function
 * takes a card's port, NULL stands for the switch. All of it runs under RCU.
 */
#ifndef SOFTHCA_SUBNET_H
#define SOFTHCA_SUBNET_H

#include <rdma/ib_smi.h>
#include <softhca/network.h>
#include <softhca/sa_records.h>

#define SM_LID		1
#define LAST_UNICAST_LID 0xbfff
#define SUBNET_PREFIX	0xfe80000000000000ULL
#define SUBNET_TIMEOUT	18
#define SWITCH_PORTS	(SOFTHCA_SLOTS * SOFTHCA_MAX_PORTS)
#define SWITCH_GUID	cpu_to_be64(0x0002c90300f70000ULL)
/* 4.096 us << 16 for a packet's lifetime, and for an agent's answer. */
#define SUBNET_DELAY	16

#define MAD_STATUS(name) cpu_to_be16(IB_MGMT_MAD_STATUS_##name)

/* network.c */
extern u16 subnet_pkeys[SOFTHCA_PKEYS];
struct softhca_port *subnet_port_by_lid(u16 lid);
struct softhca_port *subnet_port_after_lid(u16 *lid);
/* The card at the far end of one of the switch's ports, or NULL. */
struct softhca_port *switch_peer(u32 number);

/* switch.c */
enum softhca_verdict switch_send(struct softhca_qp *qp, struct softhca_fragment *fragment);
enum softhca_verdict switch_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				  u32 offset);

/* Returns false if nothing has @lid. */
static inline bool subnet_find(u16 lid, struct softhca_port **port)
{
	*port = subnet_port_by_lid(lid);
	return *port || lid == SM_LID;
}

/* Moves *@lid on to the next one in use. Start from 0. */
static inline bool subnet_next(u16 *lid, struct softhca_port **port)
{
	if (*lid < SM_LID)
		return subnet_find(++*lid, port);
	*port = subnet_port_after_lid(lid);
	return *port;
}

/* The switch's port that leads to @port. */
static inline u8 switch_port_to(const struct softhca_port *port)
{
	return port ? softhca_port_index(port) + 1 : 0;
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
bool subnet_takes(struct softhca_port *from, const struct softhca_fragment *fragment);
void subnet_respond(const struct subnet_request *request, void *mad, __be16 status);

/* smp.c */
ib_smp_handler subnet_smp;
union ib_gid subnet_gid(struct softhca_port *port);
void subnet_node_info(struct softhca_port *port, u8 arrival, struct ib_node_info *info);
void subnet_node_description(struct softhca_port *port, u8 *text);
void subnet_port_info(struct softhca_port *port, struct ib_port_info *info);

/* performance.c */
void subnet_performance(struct subnet_request *request);

/* admin.c */
struct sa_table;
void subnet_admin(struct subnet_request *request);
void sa_table_add(struct sa_table *table, const void *record);

/* groups.c */
void sa_port_gone(struct softhca_port *port);
bool sa_port_receives(const struct softhca_port *port, u16 mlid);
__be16 sa_join(struct softhca_port *port, struct sa_member_record *record, ib_sa_comp_mask mask);
__be16 sa_leave(struct softhca_port *port, struct sa_member_record *record);
void sa_list_groups(struct sa_table *table, const void *wanted, ib_sa_comp_mask mask);

#endif /* SOFTHCA_SUBNET_H */
