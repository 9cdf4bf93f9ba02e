// SPDX-License-Identifier: GPL-2.0
/* The commands that pass straight on to the CMA, once their arguments are checked. */
#include <linux/moduleparam.h>
#include <linux/sysctl.h>
#include <net/net_namespace.h>

#include "ucma.h"

static unsigned int cm_max_backlog = 1024;
module_param(cm_max_backlog, uint, 0644);
MODULE_PARM_DESC(cm_max_backlog, "Most connection requests that a process may leave unread on one listener (default: 1024)");

/* Linux's name for the same setting. */
static struct ctl_table backlog_sysctl[] = {
	{
		.procname = "max_backlog",
		.data = &cm_max_backlog,
		.maxlen = sizeof(cm_max_backlog),
		.mode = 0644,
		.proc_handler = proc_douintvec,
	},
};

static struct ctl_table_header *sysctl_header;

int ucma_sysctl_init(void)
{
	sysctl_header = register_net_sysctl(&init_net, "net/rdma_ucm", backlog_sysctl);
	return sysctl_header ? 0 : -ENOMEM;
}

void ucma_sysctl_exit(void)
{
	unregister_net_sysctl_table(sysctl_header);
}

/* The older commands have room for an IP address of either family. */
static int check_ip(struct ucma_call *call, const struct sockaddr_in6 *addr)
{
	if (addr->sin6_family == AF_INET || addr->sin6_family == AF_INET6)
		return 0;
	return ucma_refuse(call, -EINVAL, "address family %u is neither AF_INET nor AF_INET6",
			   addr->sin6_family);
}

static int check_sized(struct ucma_call *call, const struct __kernel_sockaddr_storage *addr,
		       u16 size)
{
	if (size && size == rdma_addr_size((const struct sockaddr *)addr))
		return 0;
	return ucma_refuse(call, -EINVAL, "there is no address of family %u and %u bytes",
			   addr->ss_family, size);
}

int ucma_bind_ip(struct ucma_call *call)
{
	struct sockaddr_in6 *addr = &call->in.bind_ip.addr;

	if (check_ip(call, addr))
		return -EINVAL;
	return rdma_bind_addr(call->id->cm, (struct sockaddr *)addr);
}

int ucma_bind(struct ucma_call *call)
{
	struct rdma_ucm_bind *in = &call->in.bind;

	if (in->reserved)
		return ucma_refuse(call, -EINVAL, "a reserved field is set");
	if (check_sized(call, &in->addr, in->addr_size))
		return -EINVAL;
	return rdma_bind_addr(call->id->cm, (struct sockaddr *)&in->addr);
}

int ucma_resolve_ip(struct ucma_call *call)
{
	struct rdma_ucm_resolve_ip *in = &call->in.resolve_ip;

	if ((in->src_addr.sin6_family && check_ip(call, &in->src_addr)) ||
	    check_ip(call, &in->dst_addr))
		return -EINVAL;
	return rdma_resolve_addr(call->id->cm, (struct sockaddr *)&in->src_addr,
				 (struct sockaddr *)&in->dst_addr, in->timeout_ms);
}

int ucma_resolve_addr(struct ucma_call *call)
{
	struct rdma_ucm_resolve_addr *in = &call->in.resolve_addr;

	if (in->reserved)
		return ucma_refuse(call, -EINVAL, "a reserved field is set");
	if ((in->src_size && check_sized(call, &in->src_addr, in->src_size)) ||
	    check_sized(call, &in->dst_addr, in->dst_size))
		return -EINVAL;
	return rdma_resolve_addr(call->id->cm, (struct sockaddr *)&in->src_addr,
				 (struct sockaddr *)&in->dst_addr, in->timeout_ms);
}

int ucma_resolve_route(struct ucma_call *call)
{
	return rdma_resolve_route(call->id->cm, call->in.resolve_route.timeout_ms);
}

int ucma_listen(struct ucma_call *call)
{
	unsigned int most = clamp(READ_ONCE(cm_max_backlog), 1, INT_MAX);
	unsigned int backlog = min_not_zero(call->in.listen.backlog, most);

	/* The backlog is set first, for a request that comes at once. */
	ucma_set_backlog(call->id, backlog);
	return rdma_listen(call->id->cm, backlog);
}

static struct rdma_conn_param conn_param(struct rdma_cm_id *cm,
					 const struct rdma_ucm_conn_param *in)
{
	return (struct rdma_conn_param) {
		.private_data = in->private_data,
		.private_data_len = in->private_data_len,
		.responder_resources = in->responder_resources,
		.initiator_depth = in->initiator_depth,
		.flow_control = in->flow_control,
		.retry_count = in->retry_count,
		.rnr_retry_count = in->rnr_retry_count,
		.srq = in->srq,
		.qp_num = in->qp_num & GENMASK(23, 0),
		/* librdmacm leaves this unset, except for AF_IB. */
		.qkey = cm->route.addr.src_addr.ss_family == AF_IB ? in->qkey : 0,
	};
}

int ucma_connect(struct ucma_call *call)
{
	struct rdma_ucm_connect *in = &call->in.connect;
	struct rdma_conn_param param = conn_param(call->id->cm, &in->conn_param);

	if (!in->conn_param.valid)
		return ucma_refuse(call, -EINVAL, "there are no connection parameters");
	return rdma_connect_ece(call->id->cm, &param, &in->ece);
}

int ucma_accept(struct ucma_call *call)
{
	struct rdma_ucm_accept *in = &call->in.accept;
	struct rdma_cm_id *cm = call->id->cm;
	struct rdma_conn_param param = conn_param(cm, &in->conn_param);
	int err;

	/* The ID gets its name before the next event can be told. */
	rdma_lock_handler(cm);
	err = rdma_accept_ece(cm, in->conn_param.valid ? &param : NULL, &in->ece);
	if (!err && in->conn_param.valid)
		ucma_set_uid(call->id, in->uid);
	rdma_unlock_handler(cm);
	return err;
}

int ucma_reject(struct ucma_call *call)
{
	const struct rdma_ucm_reject *in = &call->in.reject;
	u8 reason = in->reason ?: IB_CM_REJ_CONSUMER_DEFINED;

	if (reason != IB_CM_REJ_CONSUMER_DEFINED && reason != IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED)
		return ucma_refuse(call, -EINVAL, "reason %u is neither %d nor %d", reason,
				   IB_CM_REJ_CONSUMER_DEFINED,
				   IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED);
	return rdma_reject(call->id->cm, in->private_data, in->private_data_len, reason);
}

int ucma_disconnect(struct ucma_call *call)
{
	return rdma_disconnect(call->id->cm);
}

int ucma_notify(struct ucma_call *call)
{
	/* A process's ID can lose its device at any time. */
	guard(mutex)(&to_cma_id(call->id->cm)->lock);
	return rdma_notify(call->id->cm, call->in.notify.event);
}

#define USABLE_PATH	(IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL)

static int use_path(struct rdma_cm_id *cm, struct ib_path_rec_data *data)
{
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_ROUTE_RESOLVED };
	struct sa_path_rec path;
	int err;

	ib_sa_unpack_path(data->path_rec, &path);
	rdma_lock_handler(cm);
	err = rdma_set_ib_path(cm, &path);
	cma_deliver_and_unlock(to_cma_id(cm), err ? NULL : &event);
	return err;
}

static int set_path(struct ucma_call *call, const struct ib_path_rec_data __user *paths, u32 size)
{
	struct ib_path_rec_data data;

	if (size % sizeof(data))
		return ucma_refuse(call, -EINVAL, "%u bytes are no whole number of paths", size);
	for (; size; size -= sizeof(data)) {
		if (copy_from_user(&data, paths++, sizeof(data)))
			return -EFAULT;
		if (data.flags == USABLE_PATH)
			return use_path(call->id->cm, &data);
	}
	return ucma_refuse(call, -EINVAL, "no path has the flags GMP, PRIMARY and BIDIRECTIONAL");
}

int ucma_set_option(struct ucma_call *call)
{
	const struct rdma_ucm_set_option *in = &call->in.set_option;
	bool is_byte =
		in->optname == RDMA_OPTION_ID_TOS || in->optname == RDMA_OPTION_ID_ACK_TIMEOUT;
	size_t size = is_byte ? sizeof(u8) : sizeof(int);
	void __user *address = u64_to_user_ptr(in->optval);
	struct rdma_cm_id *cm = call->id->cm;
	int value;

	if (in->optlen > KMALLOC_MAX_SIZE)
		return ucma_refuse(call, -EINVAL, "no option has %u bytes", in->optlen);
	if (in->level == RDMA_OPTION_IB && in->optname == RDMA_OPTION_IB_PATH)
		return set_path(call, address, in->optlen);
	if (in->level != RDMA_OPTION_ID || in->optname > RDMA_OPTION_ID_ACK_TIMEOUT)
		return ucma_refuse(call, -ENOSYS, "level %u has no option %u", in->level,
				   in->optname);
	if (in->optlen != size)
		return ucma_refuse(call, -EINVAL, "option %u takes %zu bytes, not %u", in->optname,
				   size, in->optlen);
	if (is_byte ? get_user(value, (u8 __user *)address) :
		      get_user(value, (int __user *)address))
		return -EFAULT;

	switch (in->optname) {
	case RDMA_OPTION_ID_TOS:
		rdma_set_service_type(cm, value);
		return 0;
	case RDMA_OPTION_ID_REUSEADDR:
		return rdma_set_reuseaddr(cm, value);
	case RDMA_OPTION_ID_AFONLY:
		return rdma_set_afonly(cm, value);
	default:
		return rdma_set_ack_timeout(cm, value);
	}
}

int ucma_join_ip_mcast(struct ucma_call *call)
{
	struct rdma_ucm_join_ip_mcast *in = &call->in.join_ip_mcast;

	if (check_ip(call, &in->addr))
		return -EINVAL;
	return ucma_join(call->id, (struct sockaddr *)&in->addr, BIT(FULLMEMBER_JOIN), in->uid,
			 &call->out.word);
}

int ucma_join_mcast(struct ucma_call *call)
{
	struct rdma_ucm_join_mcast *in = &call->in.join_mcast;
	bool full = in->join_flags == RDMA_MC_JOIN_FLAG_FULLMEMBER;

	if (check_sized(call, &in->addr, in->addr_size))
		return -EINVAL;
	if (in->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return ucma_refuse(call, -EINVAL, "unknown join flags %#x", in->join_flags);
	return ucma_join(call->id, (struct sockaddr *)&in->addr,
			 BIT(full ? FULLMEMBER_JOIN : SENDONLY_FULLMEMBER_JOIN), in->uid,
			 &call->out.word);
}
