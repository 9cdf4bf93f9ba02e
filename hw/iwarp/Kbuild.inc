# SPDX-License-Identifier: GPL-2.0
softhca-y += $(addprefix iwarp/,network.o stream.o data.o qp.o listen.o cm.o local.o)
