/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where the networks let softhca_capture.ko see what the one-copy link carries. While nothing is
 * captured, each hook tests one pointer. All of it runs under RCU.
 */
#ifndef SOFTHCA_CAPTURE_H
#define SOFTHCA_CAPTURE_H

#include <softhca/network.h>

struct softhca_capture {
	/* Whether a sender must wait for the reader, so that nothing is lost. */
	bool (*is_full)(void);
	/* Records one that nobody acknowledges. @port is at either end; an SMP has IB_QPT_SMI. */
	void (*datagram)(const struct softhca_port *port, const struct softhca_fragment *fragment);
	/* These stand in for softhca_path_deliver() and _serve(), and record both directions. */
	enum softhca_verdict (*deliver)(struct softhca_port *from, struct softhca_port *to,
					struct softhca_fragment *fragment);
	enum softhca_verdict (*serve)(struct softhca_port *from, struct softhca_port *to,
				      struct softhca_fragment *fragment, u32 offset);
};

extern const struct softhca_capture __rcu *softhca_capture;

static inline bool softhca_capturing(void)
{
	return rcu_access_pointer(softhca_capture);
}

static inline bool softhca_capture_is_full(void)
{
	const struct softhca_capture *capture = rcu_dereference(softhca_capture);

	return unlikely(capture) && capture->is_full();
}

static inline void softhca_capture_datagram(const struct softhca_port *port,
					    const struct softhca_fragment *fragment)
{
	const struct softhca_capture *capture = rcu_dereference(softhca_capture);

	if (unlikely(capture))
		capture->datagram(port, fragment);
}

static inline enum softhca_verdict softhca_capture_deliver(struct softhca_port *from,
							   struct softhca_port *to,
							   struct softhca_fragment *fragment)
{
	const struct softhca_capture *capture = rcu_dereference(softhca_capture);

	if (unlikely(capture))
		return capture->deliver(from, to, fragment);
	return softhca_path_deliver(to, fragment);
}

static inline enum softhca_verdict softhca_capture_serve(struct softhca_port *from,
							 struct softhca_port *to,
							 struct softhca_fragment *fragment,
							 u32 offset)
{
	const struct softhca_capture *capture = rcu_dereference(softhca_capture);

	if (unlikely(capture))
		return capture->serve(from, to, fragment, offset);
	return softhca_path_serve(from, to, fragment, offset);
}

#endif /* SOFTHCA_CAPTURE_H */
