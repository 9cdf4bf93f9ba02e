# SPDX-License-Identifier: GPL-2.0
program := rdma-limits
sources = $(devices) $(addprefix rdma-limits/,main plan run show workload)
libraries := -libverbs

include ../common.mk
