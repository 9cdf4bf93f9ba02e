// SPDX-License-Identifier: GPL-2.0
/* The open files of /dev/infiniband/umadN, and their agents. */
#include <linux/memcontrol.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/unaligned.h>

#include "core.h"
#include "umad.h"

static int add_agent(struct umad_file *file, u32 qpn, struct ib_mad_reg_req *requests,
		     u8 rmpp_version, u32 flags, u32 __user *id)
{
	struct umad_port *port = file->port;
	struct ib_mad_agent *mad;
	u32 slot;

	lockdep_assert_held(&port->lock);
	if (qpn > 1)
		return ib_refuse(port->device, -EINVAL, "umad_register", "QP %u is neither 0 nor 1",
				 qpn);
	for (slot = 0; slot < UMAD_AGENTS && file->agents[slot].file; slot++)
		;
	if (slot == UMAD_AGENTS)
		return ib_refuse(port->device, -ENOMEM, "umad_register",
				 "a file has at most %d agents", UMAD_AGENTS);
	if (put_user(slot, id))
		return -EFAULT;

	/* A request may come in before registration has returned. */
	file->agents[slot].file = file;
	mad = ib_register_mad_agent(port->device, port->number, qpn ? IB_QPT_GSI : IB_QPT_SMI,
				    requests->mgmt_class ? requests : NULL, rmpp_version, umad_sent,
				    umad_received, &file->agents[slot], flags);
	if (IS_ERR(mad))
		file->agents[slot].file = NULL;
	else
		file->agents[slot].mad = mad;
	return PTR_ERR_OR_ZERO(mad);
}

static int register_agent(struct umad_file *file, struct ib_user_mad_reg_req __user *user)
{
	struct ib_user_mad_reg_req asked;
	struct ib_mad_reg_req requests;
	int err;

	if (copy_from_user(&asked, user, sizeof(asked)))
		return -EFAULT;
	requests.mgmt_class = asked.mgmt_class;
	requests.mgmt_class_version = asked.mgmt_class_version;
	memcpy(requests.oui, asked.oui, sizeof(requests.oui));
	memcpy(requests.method_mask, asked.method_mask, sizeof(requests.method_mask));
	err = add_agent(file, asked.qpn, &requests, asked.rmpp_version, 0, &user->id);
	if (!err)
		file->has_registered = true;
	return err;
}

static int register_agent2(struct umad_file *file, struct ib_user_mad_reg_req2 __user *user)
{
	struct ib_user_mad_reg_req2 asked;
	struct ib_mad_reg_req requests;
	int err;

	if (copy_from_user(&asked, user, sizeof(asked)))
		return -EFAULT;
	/* The library learns from this which flags there are. */
	if (asked.qpn <= 1 && (asked.flags & ~IB_USER_MAD_REG_FLAGS_CAP)) {
		if (put_user(IB_USER_MAD_REG_FLAGS_CAP, &user->flags))
			return -EFAULT;
		return ib_refuse(file->port->device, -EINVAL, "umad_register",
				 "flags %#x has unknown bits", asked.flags);
	}
	if (asked.mgmt_class && asked.oui > GENMASK(23, 0))
		return ib_refuse(file->port->device, -EINVAL, "umad_register",
				 "OUI %#x has more than 24 bits", asked.oui);
	requests.mgmt_class = asked.mgmt_class;
	requests.mgmt_class_version = asked.mgmt_class_version;
	put_unaligned_be24(asked.oui, requests.oui);
	memcpy(requests.method_mask, asked.method_mask, sizeof(requests.method_mask));
	err = add_agent(file, asked.qpn, &requests, asked.rmpp_version, asked.flags, &user->id);
	if (err || file->has_registered)
		return err;
	file->has_registered = true;
	WRITE_ONCE(file->header_size, sizeof(struct ib_user_mad_hdr));
	return 0;
}

static void drop_agent(struct umad_agent *agent)
{
	if (agent->mad)
		ib_unregister_mad_agent(agent->mad);
	*agent = (struct umad_agent){};
}

static void drop_agents(struct umad_file *file)
{
	lockdep_assert_held(&file->port->lock);
	for (u32 id = 0; id < UMAD_AGENTS; id++)
		drop_agent(&file->agents[id]);
}

void umad_detach_files(struct umad_port *port)
{
	struct umad_file *file;

	lockdep_assert_held(&port->lock);
	list_for_each_entry(file, &port->files, link) {
		drop_agents(file);
		wake_up_interruptible_all(&file->wait);
	}
}

static int unregister_agent(struct umad_file *file, const u32 __user *user)
{
	u32 id;

	lockdep_assert_held(&file->port->lock);
	if (get_user(id, user))
		return -EFAULT;
	if (id >= UMAD_AGENTS)
		return -EINVAL;
	id = array_index_nospec(id, UMAD_AGENTS);
	if (!file->agents[id].file)
		return -EINVAL;
	drop_agent(&file->agents[id]);
	return 0;
}

static long umad_ioctl(struct file *filp, unsigned int command, unsigned long argument)
{
	struct umad_file *file = filp->private_data;
	void __user *user = (void __user *)argument;

	guard(mutex)(&file->port->lock);
	if (!file->port->device)
		return -EPIPE;

	switch (command) {
	case IB_USER_MAD_REGISTER_AGENT:
		return register_agent(file, user);
	case IB_USER_MAD_REGISTER_AGENT2:
		return register_agent2(file, user);
	case IB_USER_MAD_UNREGISTER_AGENT:
		return unregister_agent(file, user);
	case IB_USER_MAD_ENABLE_PKEY:
		if (file->has_registered)
			return -EINVAL;
		WRITE_ONCE(file->header_size, sizeof(struct ib_user_mad_hdr));
		return 0;
	default:
		return -ENOIOCTLCMD;
	}
}

static __poll_t umad_poll(struct file *filp, poll_table *table)
{
	struct umad_file *file = filp->private_data;

	poll_wait(filp, &file->wait, table);
	if (!READ_ONCE(file->port->device))
		return EPOLLERR;
	return EPOLLOUT | EPOLLWRNORM | (READ_ONCE(file->waiting) ? EPOLLIN | EPOLLRDNORM : 0);
}

static int umad_open(struct inode *inode, struct file *filp)
{
	struct umad_port *port = umad_port_of(inode);
	struct umad_file *file;

	guard(mutex)(&port->lock);
	if (!port->device)
		return -ENXIO;
	if (!rdma_dev_access_netns(port->device, current->nsproxy->net_ns))
		return ib_refuse(port->device, -EPERM, "umad_open",
				 "the device belongs to another network namespace");
	file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	if (!file)
		return -ENOMEM;
	file->port = port;
	file->header_size = sizeof(struct ib_user_mad_hdr_old);
	file->memcg = get_mem_cgroup_from_mm(current->mm);
	spin_lock_init(&file->lock);
	INIT_LIST_HEAD(&file->sends);
	INIT_LIST_HEAD(&file->arrivals);
	init_waitqueue_head(&file->wait);
	list_add(&file->link, &port->files);
	filp->private_data = file;
	return stream_open(inode, filp);
}

static int umad_release(struct inode *inode, struct file *filp)
{
	struct umad_file *file = filp->private_data;

	scoped_guard(mutex, &file->port->lock) {
		drop_agents(file);
		list_del(&file->link);
	}
	umad_drop_arrivals(file);
	mem_cgroup_put(file->memcg);
	kfree(file);
	return 0;
}

const struct file_operations umad_fops = {
	.owner = THIS_MODULE,
	.open = umad_open,
	.release = umad_release,
	.read = umad_read,
	.write = umad_write,
	.poll = umad_poll,
	.unlocked_ioctl = umad_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
