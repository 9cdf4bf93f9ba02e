// SPDX-License-Identifier: GPL-2.0
/* /dev/infiniband/issmN: while its one holder has it open, the port says that it has a manager. */
#include "core.h"
#include "umad.h"

static int announce(struct umad_port *port)
{
	struct ib_port_modify change = { .set_port_cap_mask = IB_PORT_SM };

	guard(mutex)(&port->lock);
	if (!port->device)
		return -ENXIO;
	if (!rdma_dev_access_netns(port->device, current->nsproxy->net_ns))
		return ib_refuse(port->device, -EPERM, "issm_open",
				 "the device belongs to another network namespace");
	return ib_modify_port(port->device, port->number, 0, &change);
}

static int issm_open(struct inode *inode, struct file *filp)
{
	struct umad_port *port = umad_port_of(inode);
	int err;

	if (filp->f_flags & O_NONBLOCK)
		err = down_trylock(&port->manager) ? -EAGAIN : 0;
	else
		err = down_interruptible(&port->manager) ? -ERESTARTSYS : 0;
	if (err)
		return err;
	err = announce(port);
	if (!err)
		return nonseekable_open(inode, filp);
	up(&port->manager);
	return err;
}

static int issm_release(struct inode *inode, struct file *filp)
{
	struct ib_port_modify change = { .clr_port_cap_mask = IB_PORT_SM };
	struct umad_port *port = umad_port_of(inode);

	scoped_guard(mutex, &port->lock)
		if (port->device)
			ib_modify_port(port->device, port->number, 0, &change);
	up(&port->manager);
	return 0;
}

const struct file_operations issm_fops = {
	.owner = THIS_MODULE,
	.open = issm_open,
	.release = issm_release,
};
