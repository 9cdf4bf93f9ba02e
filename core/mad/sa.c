// SPDX-License-Identifier: GPL-2.0
/*
 * Requests to the subnet administrator, which answers on QP1 at the port's SM LID. IPoIB asks
 * from its transmit path, so making and sending one never needs to sleep.
 */
#include <rdma/ib_cache.h>

#include "core.h"
#include "mad.h"
#include "sa.h"

#define SA_TRIES 4

static struct ib_client sa_client;

/* NULL if the port has no subnet administrator. */
struct sa_port *sa_find_port(struct ib_device *device, u32 port_num)
{
	struct sa_port *ports = ib_get_client_data(device, &sa_client);

	if (!ports || !rdma_is_port_valid(device, port_num) || !ports[port_num].agent)
		return NULL;
	return &ports[port_num];
}

void ib_sa_register_client(struct ib_sa_client *client)
{
	atomic_set(&client->users, 1);
	init_completion(&client->comp);
}
EXPORT_SYMBOL(ib_sa_register_client);

void sa_client_get(struct ib_sa_client *client)
{
	atomic_inc(&client->users);
}

void sa_client_put(struct ib_sa_client *client)
{
	if (atomic_dec_and_test(&client->users))
		complete(&client->comp);
}

/* Waits until none of the client's callbacks can run any more. */
void ib_sa_unregister_client(struct ib_sa_client *client)
{
	sa_client_put(client);
	wait_for_completion(&client->comp);
}
EXPORT_SYMBOL(ib_sa_unregister_client);

static struct ib_ah *address_of_sa(struct ib_mad_agent *agent, gfp_t gfp)
{
	struct rdma_ah_attr ah = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = agent->port_num };
	const struct ib_port *port = ib_port_of(agent->device, agent->port_num);

	rdma_ah_set_dlid(&ah, READ_ONCE(port->sm_lid));
	rdma_ah_set_sl(&ah, READ_ONCE(port->sm_sl));
	return rdma_create_ah(agent->qp->pd, &ah,
			      gfpflags_allow_blocking(gfp) ? RDMA_CREATE_AH_SLEEPABLE : 0);
}

/* The caller fills in sa_request_record(). */
struct ib_mad_send_buf *sa_request_alloc(struct sa_port *port, u8 method, u16 attribute,
					 ib_sa_comp_mask mask, gfp_t gfp)
{
	struct ib_mad_send_buf *request;
	struct ib_sa_mad *mad;
	u16 pkey_index = 0;
	struct ib_ah *ah;

	/* A manager may put another partition first. */
	ib_find_cached_pkey(port->agent->device, port->agent->port_num, IB_DEFAULT_PKEY_FULL,
			    &pkey_index);
	request = ib_create_send_mad(port->agent, 1, pkey_index, false, IB_MGMT_SA_HDR,
				     IB_MGMT_SA_DATA, gfp, IB_MGMT_BASE_VERSION);
	if (IS_ERR(request))
		return request;
	ah = address_of_sa(port->agent, gfp);
	if (IS_ERR(ah)) {
		ib_free_send_mad(request);
		return ERR_CAST(ah);
	}
	request->ah = ah;

	mad = request->mad;
	mad->mad_hdr = (struct ib_mad_hdr) {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_SUBN_ADM,
		.class_version = IB_SA_CLASS_VERSION,
		.method = method,
		.tid = cpu_to_be64((u64)port->agent->hi_tid << 32 |
				   (u32)atomic_inc_return(&port->last_tid)),
		.attr_id = cpu_to_be16(attribute),
	};
	mad->sa_hdr.comp_mask = mask;
	return request;
}

void sa_request_free(struct ib_mad_send_buf *request)
{
	rdma_destroy_ah(request->ah, 0);
	ib_free_send_mad(request);
}

/* Without a @waiter it is sent once. It stays the caller's only if this fails. */
int sa_request_send(struct ib_mad_send_buf *request, unsigned long timeout_ms,
		    struct sa_waiter *waiter)
{
	request->context[0] = waiter;
	request->timeout_ms = clamp_val(timeout_ms / SA_TRIES, 100, 60 * MSEC_PER_SEC);
	request->retries = waiter ? SA_TRIES - 1 : 0;
	return ib_post_send_mad(request, NULL);
}

static void sa_answered(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			struct ib_mad_recv_wc *response)
{
	struct ib_sa_mad *mad = (struct ib_sa_mad *)response->recv_buf.mad;
	struct sa_waiter *waiter = request->context[0];

	if (waiter)
		waiter->done(waiter, mad->mad_hdr.status ? -EINVAL : 0, mad->data);
	ib_free_recv_mad(response);
}

static int errno_of(enum ib_wc_status status)
{
	if (status == IB_WC_RESP_TIMEOUT_ERR)
		return -ETIMEDOUT;
	return status == IB_WC_WR_FLUSH_ERR ? -EINTR : -EIO;
}

static void sa_request_over(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct sa_waiter *waiter = wc->send_buf->context[0];

	if (waiter && wc->status != IB_WC_SUCCESS)
		waiter->done(waiter, errno_of(wc->status), NULL);
	sa_request_free(wc->send_buf);
}

/* After these, the administrator may have forgotten the port. */
static void sa_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct sa_port *port = container_of(handler, struct sa_port, events);

	if ((event->event == IB_EVENT_PORT_ERR || event->event == IB_EVENT_LID_CHANGE ||
	     event->event == IB_EVENT_CLIENT_REREGISTER || event->event == IB_EVENT_SM_CHANGE) &&
	    event->element.port_num == port->agent->port_num)
		sa_reset_members(port);
}

static void sa_remove_device(struct ib_device *device, void *data)
{
	struct sa_port *ports = data;
	u32 num;

	/* The members' owners have gone, but one that its callback gave up may still be leaving. */
	flush_workqueue(sa_multicast_wq);
	rdma_for_each_port(device, num) {
		if (!ports[num].agent)
			continue;
		ib_unregister_event_handler(&ports[num].events);
		ib_unregister_mad_agent(ports[num].agent);
	}
	kfree(ports);
}

static int sa_add_device(struct ib_device *device)
{
	struct sa_port *ports = kcalloc(rdma_end_port(device) + 1, sizeof(*ports), GFP_KERNEL);
	struct ib_mad_agent *agent;
	u32 num;

	if (!ports)
		return -ENOMEM;

	rdma_for_each_port(device, num) {
		if (!rdma_cap_ib_sa(device, num))
			continue;
		agent = ib_register_mad_agent(device, num, IB_QPT_GSI, NULL, 0, sa_request_over,
					      sa_answered, NULL, 0);
		if (IS_ERR(agent)) {
			sa_remove_device(device, ports);
			return PTR_ERR(agent);
		}
		ports[num].agent = agent;
		INIT_IB_EVENT_HANDLER(&ports[num].events, device, sa_port_event);
		ib_register_event_handler(&ports[num].events);
	}
	ib_set_client_data(device, &sa_client, ports);
	return 0;
}

static struct ib_client sa_client = {
	.name = "sa",
	.add = sa_add_device,
	.remove = sa_remove_device,
};

int sa_init(void)
{
	int err;

	/* IPoIB waits for it from a queue that memory reclaim depends on. */
	sa_multicast_wq = alloc_ordered_workqueue("ib-mcast", WQ_MEM_RECLAIM);
	if (!sa_multicast_wq)
		return -ENOMEM;
	err = ib_register_client(&sa_client);
	if (err)
		destroy_workqueue(sa_multicast_wq);
	return err;
}

void sa_exit(void)
{
	ib_unregister_client(&sa_client);
	destroy_workqueue(sa_multicast_wq);
}
