// SPDX-License-Identifier: GPL-2.0
/* Events of a device or port reach their handlers in order, after the caches have caught up. */
#include "core.h"

struct queued_event {
	struct work_struct work;
	struct ib_event event;
};

static struct workqueue_struct *event_wq;

static void deliver(struct work_struct *work)
{
	struct queued_event *queued = container_of(work, struct queued_event, work);
	struct ib_event *event = &queued->event;
	struct ib_device *device = event->device;
	struct ib_event_handler *handler;

	if (event->event != IB_EVENT_DEVICE_FATAL)
		ib_port_refresh(ib_port_of(device, event->element.port_num));
	scoped_guard(rwsem_read, &device->event_handler_rwsem)
		list_for_each_entry(handler, &device->event_handler_list, list)
			handler->handler(handler, event);
	ib_device_put(device);
	kfree(queued);
}

/* Any context. An event of a device that is not registered concerns nobody. */
void ib_dispatch_event(const struct ib_event *event)
{
	struct queued_event *queued = kmalloc(sizeof(*queued), GFP_ATOMIC);

	if (!queued || !ib_device_try_get(event->device)) {
		kfree(queued);
		return;
	}
	queued->event = *event;
	INIT_WORK(&queued->work, deliver);
	queue_work(event_wq, &queued->work);
}
EXPORT_SYMBOL_GPL(ib_dispatch_event);

void ib_register_event_handler(struct ib_event_handler *handler)
{
	guard(rwsem_write)(&handler->device->event_handler_rwsem);
	list_add_tail(&handler->list, &handler->device->event_handler_list);
}
EXPORT_SYMBOL_GPL(ib_register_event_handler);

void ib_unregister_event_handler(struct ib_event_handler *handler)
{
	guard(rwsem_write)(&handler->device->event_handler_rwsem);
	list_del(&handler->list);
}
EXPORT_SYMBOL_GPL(ib_unregister_event_handler);

int ib_events_init(void)
{
	event_wq = alloc_ordered_workqueue("ib-events", 0);
	return event_wq ? 0 : -ENOMEM;
}

void ib_events_exit(void)
{
	destroy_workqueue(event_wq);
}
