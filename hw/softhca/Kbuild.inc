# SPDX-License-Identifier: GPL-2.0
softhca-y += $(addprefix softhca/device/,pci.o slot.o device.o port.o netdev.o counters.o \
					 context.o limits.o table.o)
softhca-$(CONFIG_NET_DEVLINK) += softhca/device/devlink.o
softhca-y += $(addprefix softhca/doorbell/,uar.o store_$(SRCARCH).o poller.o roster.o record.o \
					   clock.o)
softhca-$(CONFIG_X86) += softhca/doorbell/decode_x86.o
softhca-y += $(addprefix softhca/memory/,buddy.o mem.o shared.o dm.o dmabuf.o odp.o pager.o \
					 key.o indirect.o mr.o fast_reg.o advise.o copy.o)
softhca-y += $(addprefix softhca/queue/,cq.o srq.o qp.o qp_state.o kernel_queue.o multicast.o)
softhca-y += $(addprefix softhca/transport/,owner.o requester.o retry.o backoff.o responder.o \
					    receive.o dc.o direct.o path.o migration.o)
softhca-y += $(addprefix softhca/debug/,debugfs.o rule.o rule_text.o verbs.o queues.o trace.o \
					report.o shake.o)

CFLAGS_softhca/debug/trace.o += -I$(src)/softhca/debug
