# SPDX-License-Identifier: GPL-2.0
softhca-y += $(addprefix ib/,network.o switch.o gmp.o smp.o performance.o admin.o groups.o)
