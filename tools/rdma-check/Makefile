# SPDX-License-Identifier: GPL-2.0
program := rdma-check
sources := $(addprefix rdma-check/,judge main print rules supervise suppress symbols) \
	   $(addprefix rdma-limits/,json run units)
libraries := -ldw

include ../common.mk
