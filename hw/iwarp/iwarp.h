/* SPDX-License-Identifier: GPL-2.0 */
/* What iWARP's files in softhca.ko share. */
#ifndef IWARP_H
#define IWARP_H

#include "stream.h"

/* A read response is a tagged write like any other, so its buffer must admit the peer. */
#define IWARP_READ_SINK_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

/* stream.c */
/* Guards the listeners, the TCP LLP, every stream's state and every QP's link_state. */
extern struct mutex iwarp_control_lock;

void iwarp_stream_start(struct iwarp_stream *stream);
void iwarp_stream_bind(struct iwarp_stream *stream, struct iw_cm_id *id, struct softhca_qp *qp);
void iwarp_stream_open(struct iwarp_stream *stream, const struct iwarp_conn_params *peer);
void iwarp_stream_answer(struct iwarp_stream *stream, const struct iwarp_conn_params *peer,
			 bool accepted);
void iwarp_stream_shutdown(struct iwarp_stream *stream);
void iwarp_stream_close(struct iwarp_stream *stream, enum iwarp_ending ending);
void iwarp_streams_reset(const struct iwarp_llp *llp);
int iwarp_stream_notify(struct iwarp_stream *stream, struct iw_cm_id *id,
			enum iw_cm_event_type type, int status,
			const struct iwarp_conn_params *peer);

/* data.c */
extern const struct softhca_link iwarp_stream_link;

/* qp.c */
int iwarp_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
void iwarp_qp_disconnect(struct softhca_qp *qp);
bool iwarp_qp_is_idle(const struct softhca_qp *qp);

/* listen.c */
extern const struct iwarp_llp *iwarp_tcp;
int iwarp_create_listen(struct iw_cm_id *id, int backlog);
int iwarp_destroy_listen(struct iw_cm_id *id);
int iwarp_listener_offer(struct iwarp_stream *stream, struct net *net,
			 const struct iwarp_conn_params *params);
struct softhca_port *iwarp_port_by_address(struct softhca_dev *dev,
					   const struct sockaddr_storage *address);
bool iwarp_port_has_tcp(const struct softhca_port *port);

/* cm.c */
extern const struct ib_device_ops iwarp_verbs;

/* local.c */
int iwarp_local_connect(struct iwarp_stream *stream, const struct iwarp_conn_params *params);
enum softhca_verdict iwarp_local_send(struct softhca_qp *qp, struct softhca_fragment *fragment);
enum softhca_verdict iwarp_local_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				       u32 offset);

#endif /* IWARP_H */
