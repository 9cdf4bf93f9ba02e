#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-check finds nothing in stock programs, plain and shaken. And valgrind sees its marks.
# kernel: debian
# vm: --load none --memory 4G --timeout 60m
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"
time_limit=300

# clean NAME COMMAND...: a function of the suites, with all that it starts under rdma-check.
clean() {
	local seed

	for seed in "" "${SEED:-1}"; do
		# shellcheck disable=SC2016
		check "$1${seed:+, shaken}" rdma-check ${seed:+--shake "$seed" --no-loss} \
			-s "$top/tests/bugs/stock.suppressions" -- \
			bash -c '. "$0" && "$@"' "$top/tests/workloads.sh" "${@:2}"
	done
}

check_rdma_core() {
	local device=$1 program words

	export ready=tcp_listening
	for program in rc "rc -e" "rc -c" uc ud srq; do
		read -ra words <<<"$program"
		clean "$device: $program pingpong" pair_at 127.0.0.1 "ibv_${words[0]}_pingpong" \
			-d "$device" -n 100 "${words[@]:1}"
	done
	for program in ib_{send,write,read,atomic}_{lat,bw} "ib_send_bw -b" "ib_write_bw -b" \
		"ib_send_lat -c UD" "ib_send_bw --use-srq"; do
		read -ra words <<<"$program"
		clean "$device: $program" pair_at 127.0.0.1 "${words[@]}" -d "$device" -F -n 200
	done
	unset ready
}

check_cm_users() {
	clean "$1: rping" pair rping -s -a "$2" -C 20 -V -- rping -c -a "$2" -C 20 -V
	clean "$1: ib_write_bw -R" pair_at "$2" ib_write_bw -R -F -n 200
}

check_middleware() {
	local device=$1 flavour=$2

	clean "$device: UCX rc_$flavour, am_lat" ucx_transport "$device" "rc_$flavour" am_lat
	clean "$device: UCX on rc_$flavour, tag_bw" ucx_protocol "$device" \
		"rc_$flavour,ud_$flavour" tag_bw -s 100000
}

for card in $(mellanox_cards); do
	device=$(device_of "$card")
	reload "${card_module[$card]}"
	check_rdma_core "$device"
	[ "$card" = mthca ] || clean "$device: xsrq pingpong" pair_at 127.0.0.1 ibv_xsrq_pingpong -n 100
	ipoib-up
	check_cm_users "$device" 10.0.0.1
	[ "$card" != mlx5 ] || clean "$device: rc -N pingpong" pair_at 127.0.0.1 ibv_rc_pingpong -N -n 100
	[ "$card" != mlx5 ] || check_middleware "$device" mlx5
	check_middleware "$device" verbs
	clean "$device: NetPIPE under Open MPI" netpipe "$device" localhost:2

	once valgrind || continue
	under_valgrind=(rdma-check -- valgrind -q --error-exitcode=9 --undef-value-errors=no
		"$programs/bugs" "$device" result_used_early)
	check_fails "valgrind stops at a result that is used early" \
		"buffer that an RDMA card still owns" "${under_valgrind[@]}" buggy
	check "and not in its twin" "${under_valgrind[@]}" sound
done

dummy_netdev
for card in $(cards mlx5 cxgb3); do
	settings_for "$card"
	check "$card serves $address" serve_on "$card"
	check_cm_users "$card, Ethernet" $address
	for type in msg rdm; do
		clean "$card, Ethernet: libfabric $type" fabric_pingpong $type
	done
done
finish
