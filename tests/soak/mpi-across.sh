#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Open MPI on UCX between two guests, over RoCEv2.
# kernel: debian
# vm: --peer same --memory 3G --timeout 30m
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"
time_limit=600

is_built softhca_roce || skip_all "this needs the RoCEv2 link"
for card in $(cards mlx5 mlx4); do
	settings_for "$card"
	check "$card: a card in this guest" add_roce "$card" eth0
	check "$card: and in the other" on-peer bash -c ". $(printf %q "$top/tests/lib.sh"); add_roce $card eth0"
	check "$card: NetPIPE's integrity run" netpipe "roce_$card" primary:1,peer:1
	check "$card: an all-reduce of four ranks" all_reduce "roce_$card" primary:2,peer:2
	rdma link delete "roce_$card"
	on-peer rdma link delete "roce_$card"
done
finish
