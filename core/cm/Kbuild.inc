# SPDX-License-Identifier: GPL-2.0

ib_core-y += $(addprefix mad/,agent.o port.o records.o reply.o rmpp.o sa.o send.o)
ib_core-y += umad/device.o umad/packets.o
ib_core-y += $(addprefix cm/,main.o names.o iw_cm.o)
ib_core-y += $(patsubst %,cm/ib_%.o,conn events port qp_attr receive send states tables)
ib_core-y += $(patsubst %,cm/cma_%.o,bind connect device ib id iw multicast qp resolve)
ib_core-y += $(patsubst %,cm/ucma_%.o,calls file ids query)
