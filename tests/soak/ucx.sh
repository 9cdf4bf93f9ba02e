#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What UCX, Open MPI and perftest do with a ConnectX-5 by default: DEVX, DC and its atomics.
# A second UCX, such as conda-forge's, is tested too if build/ucx/bin has its programs.
# kernel: debian
# vm: --load none --cpus 1 --timeout 60m
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"
time_limit=300

check_listing() {
	local name=$1 transport listing

	for transport in rc_mlx5 dc_mlx5; do
		listing=$(ucx_info -d | sed -n "/Transport: $transport/,/error handling/p")
		check_equal "$name: $transport has ten atomics, of 32 and 64 bits" 10 \
			"$(grep -c 'atomic_.*: 32, 64 bit' <<<"$listing")"
	done
	check_output "$name: opens the card by DEVX" '(md open by|opened by|opened DEVX).*(devx|md)' \
		env UCX_LOG_LEVEL=debug ucx_info -d
}

# survives_peer DEVICE TRANSPORTS: prints what the client says once its server is killed.
survives_peer() {
	local program=(env UCX_NET_DEVICES="$1:1" UCX_TLS="$2" "${ucx_perftest[@]}") server client
	local log=$scratch/survivor

	"${program[@]}" >/dev/null 2>&1 &
	server=$!
	wait_for tcp_listening
	stdbuf -oL "${program[@]}" 127.0.0.1 -t tag_bw -e -n 1000000000 >"$log" 2>&1 &
	client=$!
	wait_for grep -q 'thread 0' "$log"
	kill -KILL "$server"
	wait_for grep -qi 'error' "$log"
	kill -KILL "$client"
	wait "$server" "$client"
	cat "$log"
} 2>/dev/null

# check_ucx NAME DEVICE
check_ucx() {
	local name=$1 device=$2 transport test words

	check_listing "$name"
	for transport in rc dc; do
		for test in tag_lat "tag_bw -s 100000" ucp_put_bw "ucp_get -s 4096" ucp_add \
			"ucp_fadd -s 4" "ucp_swap -s 8" "ucp_cswap -s 4"; do
			read -ra words <<<"$test"
			check "$name: ${transport}_mlx5, $test" \
				ucx_protocol "$device" "${transport}_x" "${words[@]}"
		done
		check_output "$name: ${transport}_mlx5 reports a killed peer" \
			'[Tt]imeout|timed out|retry count exceeded|reset by' \
			survives_peer "$device" "${transport}_x"
	done
}

# check_users NAME DEVICE [PERFTEST OPTION...]
check_users() {
	local test

	check_ucx "$1, Debian's UCX" "$2"
	[ ! -x "$top/build/ucx/bin/ucx_info" ] ||
		PATH=$top/build/ucx/bin:$PATH check_ucx "$1, the second UCX" "$2"
	check "$1: NetPIPE's integrity run over RC" netpipe "$2" localhost:2
	mpi_transports=dc,self check "$1: and over DC" netpipe "$2" localhost:2
	for test in send write read; do
		ready=tcp_listening check "$1: ib_${test}_bw -c DC" \
			pair_at localhost "ib_${test}_bw" -d "$2" -c DC -n 200 -F "${@:3}"
		ready=tcp_listening check "$1: ib_${test}_bw --odp" \
			pair_at localhost "ib_${test}_bw" -d "$2" --odp -n 200 -F "${@:3}"
	done
}

[ -n "$(cards mlx5)" ] || skip_all "this needs the mlx5 card"
dummy_netdev
reload mlx5_ib
check_users InfiniBand mlx5_0
check "an Ethernet card serves $address" serve_on mlx5
check_users RoCE roce_mlx5 -x "$(ipv4_gid roce_mlx5)"
finish
