# SPDX-License-Identifier: GPL-2.0
program := softhca-topology
sources := $(addprefix softhca-topology/,main parse resolve text)
library :=

include ../common.mk
