/* SPDX-License-Identifier: GPL-2.0 */
/* What the engine's iWARP files share. */
#ifndef SOFTHCA_INTERNAL_IWARP_H
#define SOFTHCA_INTERNAL_IWARP_H

#include <softhca/iwarp.h>

#include "internal.h"

/* An answer is a tagged write like any other, so its buffer must admit the peer. */
#define SOFTHCA_READ_SINK_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

/* iwarp_stream.c */
/* Guards the listeners, the wire, every stream's state and every QP's link_state. */
extern struct mutex softhca_control_lock;

void softhca_stream_start(struct softhca_stream *stream);
void softhca_stream_bind(struct softhca_stream *stream, struct iw_cm_id *id, struct softhca_qp *qp);
void softhca_stream_open(struct softhca_stream *stream, const struct softhca_hello *peer);
void softhca_stream_answer(struct softhca_stream *stream, const struct softhca_hello *peer,
			   bool accepted);
void softhca_stream_shutdown(struct softhca_stream *stream);
void softhca_stream_close(struct softhca_stream *stream, enum softhca_ending ending);
void softhca_streams_reset(const struct softhca_carrier *carrier);
int softhca_stream_notify(struct softhca_stream *stream, struct iw_cm_id *id,
			  enum iw_cm_event_type type, int status, const struct softhca_hello *peer);

/* iwarp_data.c */
extern const struct softhca_link softhca_stream_link;

/* iwarp_qp.c */
extern const struct ib_device_ops softhca_iwarp_qp_ops;
bool softhca_qp_is_idle(const struct softhca_qp *qp);

/* iwarp_listen.c */
extern const struct softhca_tcp *softhca_tcp;
int softhca_listen(struct iw_cm_id *id, int backlog);
int softhca_unlisten(struct iw_cm_id *id);
int softhca_listener_offer(struct softhca_stream *stream, struct net *net,
			   const struct softhca_hello *hello);
struct softhca_port *softhca_port_by_address(struct softhca_dev *dev,
					     const struct sockaddr_storage *address);
bool softhca_port_has_wire(const struct softhca_port *port);

/* iwarp_cm.c */
extern const struct ib_device_ops softhca_iwarp_cm_ops;

/* iwarp_local.c */
int softhca_local_connect(struct softhca_stream *stream, const struct softhca_hello *hello);

#endif /* SOFTHCA_INTERNAL_IWARP_H */
