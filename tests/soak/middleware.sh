#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# UCX, Open MPI, libfabric and qperf, on every card and link that they run on.
# kernel: debian
# vm: --load none --memory 4G --timeout 90m
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"
time_limit=300

# check_ucx NAME DEVICE FLAVOUR: mlx5 for the transports that write WQEs themselves, or verbs.
check_ucx() {
	local name="$1: UCX" device=$2 rc=rc_$3 ud=ud_$3 test words

	for test in am_lat "put_bw -D zcopy -s 65536" "get -D zcopy -s 4096" fadd; do
		read -ra words <<<"$test"
		check "$name $rc, $test" ucx_transport "$device" "$rc" "${words[@]}"
	done
	check "$name $ud, am_lat" ucx_transport "$device" "$ud" am_lat
	for test in "tag_bw -s 8" "tag_bw -s 100000" ucp_put_bw ucp_fadd; do
		read -ra words <<<"$test"
		check "$name protocols on $rc, $test" ucx_protocol "$device" "$rc,$ud" "${words[@]}"
	done
}

# check_qperf NAME "SERVER OPTION..." TEST...
check_qperf() {
	local name="$1: qperf" test words

	read -ra words <<<"$2"
	qperf >/dev/null 2>&1 &
	wait_for tcp_listening
	for test in "${@:3}"; do
		check_output "$name $test" '(bw|latency|msg_rate) += +[1-9]' \
			qperf "${words[@]}" -to 100 -t 1 "$test"
	done
	kill $!
	wait $!
}

# check_verbs_users NAME CARD DEVICE
check_verbs_users() {
	[ "$2" != mlx5 ] || check_ucx "$1" "$3" mlx5
	check_ucx "$1" "$3" verbs
	check "$1: NetPIPE's integrity run under Open MPI" netpipe "$3" localhost:2
	check "$1: an all-reduce of four ranks" all_reduce "$3" localhost:4
}

dummy_netdev
for card in $(mellanox_cards); do
	device=$(device_of "$card")
	reload "${card_module[$card]}"
	check_verbs_users "$card, InfiniBand" "$card" "$device"
	check_qperf "$card" "127.0.0.1 -i $device" {rc,uc,ud}_lat rc_bw rc_rdma_{read,write}_bw \
		rc_fetch_add_mr ver_rc_compare_swap
	check "$card, InfiniBand: libfabric dgram" fabric_pingpong dgram
done

for card in $(cards mlx5 mlx4 cxgb3); do
	settings_for "$card"
	check "$card serves $address" serve_on "$card"
	for type in msg rdm dgram; do
		[[ $card != cxgb3 || $type != dgram ]] || continue
		check "$card, Ethernet: libfabric $type" fabric_pingpong $type
	done
	check_qperf "$card, Ethernet" "$address -cm1" rc_lat rc_rdma_read_bw
	[ "$card" = cxgb3 ] || check_verbs_users "$card, Ethernet" "$card" "roce_$card"
done
finish
