# SPDX-License-Identifier: GPL-2.0

ib_core-y += $(addprefix mad/,agent.o port.o qp0.o records.o reply.o rmpp.o segments.o send.o)
ib_core-y += $(addprefix mad/,sa.o sa_multicast.o sa_path.o)
ib_core-y += $(addprefix umad/,device.o file.o issm.o packets.o)
ib_core-y += $(addprefix cm/,main.o names.o iw_cm.o)
ib_core-y += $(patsubst %,cm/ib_%.o,states tables counters address compose machine events conn \
				    qp_attr send receive port)
ib_core-y += $(patsubst %,cm/cma_%.o,explain addr port device work id bind resolve qp multicast \
				     path request ib iw connect client)
ib_core-$(if $(CONFIG_CONFIGFS_FS),y) += cm/cma_configfs.o
ib_core-y += $(patsubst %,cm/ucma_%.o,ids calls query file)
