# SPDX-License-Identifier: GPL-2.0
softhca-y += $(addprefix roce/,network.o gid.o route.o multicast.o)
