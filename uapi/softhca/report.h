/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* Lets a process read what the kernel reports about it, and have its own QPs disturbed. */
#ifndef SOFTHCA_UAPI_REPORT_H
#define SOFTHCA_UAPI_REPORT_H

#include <linux/ioctl.h>
#include <linux/types.h>
#include <rdma/rdma_user_ioctl_cmds.h>

/* The strings end in a NUL. A number that does not apply is 0. */
struct softhca_report {
	char rule[32];		/* docs/core.md lists them */
	char device[64];	/* empty for an RDMA CM ID that is bound to none */
	__u32 thread;		/* the reader's thread that was in the call, if one was */
	__u32 qp_num;
	__u32 wr;		/* the QP's nth send WR since RESET, from 1 */
	__u32 code;		/* a refusal's errno, a WR's status, or a responder's bad key */
	__u32 lost;		/* reports before this one for which there was no memory */
	char text[396];		/* as in the kernel's log */
};

/* The most that wait to be read. */
#define SOFTHCA_REPORTS_MAX	65536

/*
 * On any uverbs descriptor, with or without a context: returns a descriptor from which the
 * calling process, and no other, can read() its reports from now on, of every device, whole
 * and one at a time. It can be polled, never blocks, and is closed on exec. A process has one
 * such descriptor: an older one gets no further reports.
 */
#define SOFTHCA_IOCTL_OPEN_REPORTS	_IO(RDMA_IOCTL_MAGIC, 0xc2)

#define SOFTHCA_SHAKE_DELAY	0x1	/* WRs start late, and complete late */
#define SOFTHCA_SHAKE_LOSE	0x2	/* UD QPs lose some of what they send */

struct softhca_shake {
	__u32 seed;
	__u32 flags;
};

/*
 * On ibv_context.cmd_fd: disturbs the QPs that the context creates from now on, in ways that
 * the specification allows. The same seed gives its nth QP's nth WR the same treatment.
 */
#define SOFTHCA_IOCTL_SHAKE	_IOW(RDMA_IOCTL_MAGIC, 0xc3, struct softhca_shake)

#endif /* SOFTHCA_UAPI_REPORT_H */
