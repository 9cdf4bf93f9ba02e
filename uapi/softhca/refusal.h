/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* Lets a thread ask why the kernel refused its last verb. */
#ifndef SOFTHCA_UAPI_REFUSAL_H
#define SOFTHCA_UAPI_REFUSAL_H

#include <linux/ioctl.h>
#include <linux/types.h>
#include <rdma/rdma_user_ioctl_cmds.h>

struct softhca_refusal {
	__u32 error;		/* the positive errno */
	char call[28];		/* "create_qp"; both strings end in a NUL */
	char reason[224];	/* as in the kernel's log, but never rate-limited */
};

/*
 * On a uverbs descriptor (ibv_context.cmd_fd): takes the record of the last command that
 * was refused to the calling thread on this descriptor. A record stays until it is taken
 * or replaced, so take it before a call too, to be sure of what the next one is about.
 *
 * ENOENT: there is none. Any other error: this is not softhca's core.
 */
#define SOFTHCA_IOCTL_TAKE_REFUSAL	_IOR(RDMA_IOCTL_MAGIC, 0xc0, struct softhca_refusal)

/*
 * With a non-zero argument, this descriptor's refusals are recorded but neither logged nor
 * counted in a pool's "refused": for a tool that searches for the largest value that passes.
 */
#define SOFTHCA_IOCTL_SET_PROBING	_IO(RDMA_IOCTL_MAGIC, 0xc1)

#endif /* SOFTHCA_UAPI_REFUSAL_H */
