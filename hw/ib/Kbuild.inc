# SPDX-License-Identifier: GPL-2.0
softhca-y += $(addprefix ib/,network.o graph.o link.o cables.o route.o switch.o)
softhca-y += $(addprefix ib/,smp.o sma.o port_info.o trap.o gmp.o performance.o)
softhca-y += $(addprefix ib/,manager.o admin.o table.o groups.o)
