/* SPDX-License-Identifier: GPL-2.0 */
/* The requests, replies and handlers of the provider's own methods. methods.c has their table. */
#ifndef SOFTHCA_MLX5_METHODS_H
#define SOFTHCA_MLX5_METHODS_H

#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "mlx5.h"

static inline struct cx5_context *cx5_context_of(const struct ib_call *call)
{
	return to_cx5_context(to_softhca_context(ib_call_ucontext(call)));
}

static inline struct softhca_dev *cx5_dev_of(const struct ib_call *call)
{
	return to_softhca_dev(ib_call_ucontext(call)->device);
}

#define cx5_refuse(call, err, ...) ib_refuse(ib_call_ucontext(call)->device, err, __VA_ARGS__)

/* Commands name a UAR or a UMEM by a number that is never 0, and means nothing elsewhere. */
#define CX5_ID_OF_HANDLE(handle)	((handle) + 1)
#define CX5_HANDLE_OF_ID(id)		((id) - 1)

extern const struct ib_handle_kind cx5_uar_kind, cx5_dm_kind, cx5_umem_kind;

/* dm.c */
struct cx5_dm_request {
	u32 dm_handle;
	u32 pd_handle;
	u32 type;
	u32 log_alignment;
	u32 access;
	u64 offset;
	u64 length;
};

struct cx5_dm_reply {
	u32 handle;
	u32 lkey;
	u32 rkey;
	u16 page_index;
	u64 start_offset;
	u64 length;
};

int cx5_alloc_dm(struct ib_call *call);
int cx5_query_dm(struct ib_call *call);
int cx5_reg_dm_mr(struct ib_call *call);
/* For both kinds of handle whose object is a struct softhca_mem. */
int cx5_check_mem_unused(struct ib_call *call, struct ib_handle *handle, const char *verb);

/* devx/umem.c */
struct cx5_umem_request {
	u64 addr;
	u64 length;
	u64 page_sizes;
	u32 access;
	int dmabuf_fd;
};

struct cx5_umem_reply {
	u32 handle;
	u32 id;
};

int cx5_reg_umem(struct ib_call *call);

/* devx/command.c. A request is the subject's handle, and a reply the new object's. */
int cx5_devx_other(struct ib_call *call);
int cx5_devx_create(struct ib_call *call);
int cx5_devx_modify(struct ib_call *call);
int cx5_devx_query(struct ib_call *call);
int cx5_check_devx(struct ib_call *call, const char *verb);

/* devx/events.c */
struct cx5_subscribe_request {
	u32 handle;
	int channel_fd;
	int eventfd;
	u64 cookie;
};

int cx5_query_eqn(struct ib_call *call);
int cx5_create_event_channel(struct ib_call *call);
int cx5_subscribe(struct ib_call *call);

#endif /* SOFTHCA_MLX5_METHODS_H */
