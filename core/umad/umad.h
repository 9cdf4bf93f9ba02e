/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/infiniband/umadN: management datagrams for libibumad and the diagnostics on it. */
#ifndef CORE_UMAD_H
#define CORE_UMAD_H

#include <linux/cdev.h>
#include <linux/semaphore.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_user_mad.h>

#define UMAD_AGENTS	32

enum umad_kind { UMAD_DATAGRAMS, UMAD_ISSM, UMAD_KINDS };

/* Holds its port. */
struct umad_node {
	struct device dev;
	struct cdev cdev;
	struct umad_port *port;
};

/* Outlives its RDMA device for as long as a file is open. */
struct umad_port {
	struct kref ref;
	struct umad_node nodes[UMAD_KINDS];
	int node_count;			/* only a port with QP0 has an issm */
	int index;			/* the N of their names */
	u32 number;
	struct semaphore manager;	/* held by the open issm file */

	struct mutex lock;		/* guards what follows, and the files' agents */
	struct ib_device *device;	/* NULL once it has gone */
	struct list_head files;
};

struct umad_agent {
	struct umad_file *file;		/* NULL while the slot is free */
	struct ib_mad_agent *mad;
};

struct umad_file {
	struct umad_port *port;
	struct list_head link;
	struct umad_agent agents[UMAD_AGENTS];
	size_t header_size;
	bool has_registered;		/* the first agent settles @header_size */
	struct mem_cgroup *memcg;	/* the opener's, which pays for what arrives */

	spinlock_t lock;		/* guards the two lists and their lengths */
	struct list_head sends;
	unsigned int sending;
	struct list_head arrivals;
	unsigned int waiting;
	wait_queue_head_t wait;
};

static inline struct umad_port *umad_port_of(const struct inode *inode)
{
	return container_of(inode->i_cdev, struct umad_node, cdev)->port;
}

/* file.c */
extern const struct file_operations umad_fops;
void umad_detach_files(struct umad_port *port);

/* issm.c */
extern const struct file_operations issm_fops;

/* packets.c */
void umad_sent(struct ib_mad_agent *mad, struct ib_mad_send_wc *wc);
void umad_received(struct ib_mad_agent *mad, struct ib_mad_send_buf *request,
		   struct ib_mad_recv_wc *received);
ssize_t umad_read(struct file *filp, char __user *buffer, size_t size, loff_t *position);
ssize_t umad_write(struct file *filp, const char __user *buffer, size_t size, loff_t *position);
void umad_drop_arrivals(struct umad_file *file);

#endif /* CORE_UMAD_H */
