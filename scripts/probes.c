// SPDX-License-Identifier: GPL-2.0
/*
 * scripts/build-modules compiles this once with each HAVE_ macro, and defines those that compile
 * for <softhca/compat.h>. Distributions backport interfaces, so a version number would not do.
 */

#ifdef HAVE_A_COMPILER
#include <linux/types.h>
#endif

#ifdef HAVE_DEVICE_SET_DRIVER_OVERRIDE
#include <linux/device.h>
static_assert(__same_type(device_set_driver_override, device_set_driver_override));
#endif

#ifdef HAVE_SYSFS_NS_COMMON
#include <linux/device.h>
static_assert(__same_type(((struct class *)0)->namespace(NULL), const struct ns_common *));
#endif

#ifdef HAVE_DEBUGFS_CHANGE_NAME
#include <linux/debugfs.h>
static_assert(__same_type(debugfs_change_name, debugfs_change_name));
#endif

#ifdef HAVE_HRTIMER_SETUP
#include <linux/hrtimer.h>
static_assert(__same_type(hrtimer_setup, hrtimer_setup));
#endif

#ifdef HAVE_WQ_PERCPU
#include <linux/workqueue.h>
static_assert(WQ_PERCPU);
#endif

#ifdef HAVE_SYSTEM_PERCPU_WQ
#include <linux/workqueue.h>
static_assert(sizeof(system_percpu_wq) && sizeof(system_dfl_wq));
#endif

#ifdef HAVE_CPUID_API
#include <asm/cpuid/api.h>
#endif

#ifdef HAVE_THREAD_FPU
#include <linux/sched.h>
static_assert(sizeof_field(struct thread_struct, fpu.fpstate));
#endif

#ifdef HAVE_RTNL_GUARD
#include <linux/rtnetlink.h>
static_assert(sizeof(class_rtnl_t));
#endif

#ifdef HAVE_SOCKADDR_UNSIZED
#include <linux/net.h>
static_assert(__same_type(kernel_bind, int (struct socket *, struct sockaddr_unsized *, int)));
#endif

#ifdef HAVE_UDP_TUNNEL_SOCK
#include <net/udp_tunnel.h>
static_assert(__same_type(udp_tunnel_sock_release, void (struct sock *)));
#endif

#ifdef HAVE_FLOWI4_DSCP
#include <net/flow.h>
static_assert(sizeof_field(struct flowi4, flowi4_dscp));
#endif

#ifdef HAVE_IB_ALLOC_DEVICE_NET
#include <rdma/ib_verbs.h>
static_assert(sizeof(_ib_alloc_device(0, NULL)));
#endif

#ifdef HAVE_IB_DMAH
#include <rdma/ib_verbs.h>
static_assert(sizeof(struct ib_dmah));
#endif

#ifdef HAVE_RESIZE_USER_CQ
#include <rdma/ib_verbs.h>
static_assert(sizeof_field(struct ib_device, ops.resize_user_cq));
#endif

#ifdef HAVE_RESIZE_CQ_UNSIGNED
#include <rdma/ib_verbs.h>
static_assert(__same_type(((struct ib_device *)0)->ops.resize_user_cq,
			  int (*)(struct ib_cq *, unsigned int, struct ib_udata *)));
#endif

#ifdef HAVE_IB_UMEM_GET_VA
#include <rdma/ib_umem.h>
static_assert(__same_type(ib_umem_get_va, ib_umem_get_va));
#endif
