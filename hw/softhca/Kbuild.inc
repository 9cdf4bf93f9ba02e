# SPDX-License-Identifier: GPL-2.0
softhca-y += softhca/main.o
softhca-y += $(addprefix softhca/device/,pci.o slot.o device.o port.o netdev.o counters.o \
					 context.o limits.o table.o)
softhca-y += $(addprefix softhca/doorbell/,uar.o decode_x86.o store_x86.o poller.o record.o)
softhca-y += $(addprefix softhca/memory/,buddy.o mem.o key.o mr.o copy.o shared.o)
softhca-y += $(addprefix softhca/queue/,cq.o srq.o qp.o qp_state.o kernel_queue.o multicast.o)
softhca-y += $(addprefix softhca/transport/,owner.o requester.o retry.o backoff.o responder.o \
					    receive.o direct.o path.o)
softhca-y += $(addprefix softhca/debug/,debugfs.o rule.o rule_text.o verbs.o queues.o trace.o \
					report.o shake.o)

CFLAGS_softhca/debug/trace.o += -I$(src)/softhca/debug
CFLAGS_softhca/device/pci.o += \
	$(shell sed -n '/^struct pci_dev {/,/^};/p' $(srctree)/include/linux/pci.h | \
		grep -q driver_override || echo -DHAVE_DEVICE_SET_DRIVER_OVERRIDE)
