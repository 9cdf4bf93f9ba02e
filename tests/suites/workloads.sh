#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One run each of UCX, libfabric and NVMe-oF. tests/soak/ has the rest.
# kernel: debian
# guest: programs
# vm: --cpus 1 --clients
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"

[ -n "$(cards mlx5)" ] || skip_all "this needs the mlx5 card"
dummy_netdev
reload mlx5_ib
check "UCX writes its own WQEs for RC, and for UD to connect" ucx_protocol mlx5_0 rc_x tag_lat
check "and for DC" ucx_protocol mlx5_0 dc_x ucp_fadd -s 4

check "an Ethernet card serves $address" serve_on mlx5
check "UCX does the same on RoCE" ucx_protocol roce_mlx5 rc_x tag_lat
check "libfabric's connected endpoint" fabric_pingpong msg
check "an NVMe target listens" nvme_serve
check "the NVMe host connects" nvme_connect && check "data makes the round trip" nvme_round_trip
check "both go away" nvme_stop
finish
