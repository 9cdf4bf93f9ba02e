/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What differs between the kernels from 6.12 on. The code uses the newest kernel's names, and
 * this supplies them to older ones. The HAVE_ macros come from scripts/probes.c.
 */
#ifndef SOFTHCA_COMPAT_H
#define SOFTHCA_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

/* Newer kernels publish their core's structure of this name. Ours has its own. */
struct ib_stock_uverbs_file;
#define ib_uverbs_file ib_stock_uverbs_file
#include <rdma/uverbs_types.h>
#undef ib_uverbs_file

#include <probes.h>

#ifdef HAVE_CPUID_API
#include <asm/cpuid/api.h>
#endif

/* Newer kernels want the name as a string, and older ones refuse that. */
#undef MODULE_IMPORT_NS
#define MODULE_IMPORT_NS(name)	MODULE_INFO(import_ns, #name)

#ifndef HAVE_DEVICE_SET_DRIVER_OVERRIDE
#define device_set_driver_override(dev, name)	\
	driver_set_override(dev, &to_pci_dev(dev)->driver_override, name, strlen(name))
#endif

/* How sysfs names a network namespace */
#ifdef HAVE_SYSFS_NS_COMMON
#define sysfs_ns_tag		struct ns_common
#define sysfs_tag_of(net)	(&(net)->ns)
#else
#define sysfs_ns_tag		void
#define sysfs_tag_of(net)	(net)
#endif

#ifndef HAVE_DEBUGFS_CHANGE_NAME
#define debugfs_change_name(dentry, fmt, name)	\
	debugfs_rename((dentry)->d_parent, dentry, (dentry)->d_parent, name)
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU		0
#endif

#ifndef HAVE_SYSTEM_PERCPU_WQ
#define system_percpu_wq	system_wq
#define system_dfl_wq		system_unbound_wq
#endif

#ifndef HAVE_RTNL_GUARD
DEFINE_LOCK_GUARD_0(rtnl, rtnl_lock(), rtnl_unlock())
#endif

#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized	sockaddr
#endif

/* What setup_udp_tunnel_sock() and udp_tunnel_sock_release() take for a struct socket */
#ifdef HAVE_UDP_TUNNEL_SOCK
#define udp_tunnel_of(socket)	((socket)->sk)
#else
#define udp_tunnel_of(socket)	(socket)
#endif

/* x86_task_fpu(), which a kernel with CONFIG_X86_DEBUG_FPU keeps from modules */
#ifdef HAVE_THREAD_FPU
#define current_fpu()		(&current->thread.fpu)
#else
#define current_fpu()		((struct fpu *)(current + 1))
#endif

/* An initialiser for a struct flowi4 */
#ifdef HAVE_FLOWI4_DSCP
#define FLOWI4_DSFIELD(field)	.flowi4_dscp = inet_dsfield_to_dscp(field)
#else
#define FLOWI4_DSFIELD(field)	.flowi4_tos = (field) & INET_DSCP_MASK
#endif

/* These stand for a parameter or an argument, with its comma, that older kernels lack. */
#ifdef HAVE_IB_ALLOC_DEVICE_NET
#define AND_IB_DEVICE_NET(net)	, net
#else
#define AND_IB_DEVICE_NET(net)
#endif

#ifdef HAVE_IB_DMAH
#define AND_IB_DMAH(dmah)	, dmah
#else
#define AND_IB_DMAH(dmah)
#endif

#ifndef HAVE_RESIZE_USER_CQ
#define resize_user_cq		resize_cq
#endif

#ifdef HAVE_RESIZE_CQ_UNSIGNED
#define ib_resize_count		unsigned int
#else
#define ib_resize_count		int
#endif

#ifndef HAVE_IB_UMEM_GET_VA
#define ib_umem_get_va		ib_umem_get
#endif

/* The rdma tool's view of the CM, which newer kernels no longer declare */
struct rdma_cm_id *rdma_res_to_id(struct rdma_restrack_entry *res);

#endif /* SOFTHCA_COMPAT_H */
