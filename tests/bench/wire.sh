#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Between two guests: rxe, siw and our cards in turn. Both ends are of one kind, on the same cable.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=30

benchmarks=(
	"ib_write_lat 64 500 write_lat=5"
	"ib_send_lat 64 500 send_lat=5"
	"ib_read_lat 64 500 read_lat=5"
	"ib_write_bw 65536 2s write_bw=4"
)

both() {
	"$@" && on-peer "$@"
}

run_pair() {
	pair_across "$@" -- "$@" 198.51.100.2
}

# measure NAME [TYPE]: one run, with a device of that type on each end of the cable.
measure() {
	local benchmark

	# A guest that waits for a CPU of the host must not look like a lost packet.
	name=$1 options=(-d wire -u 18)
	both rdma link add wire type "${2:-$name}" netdev eth0 || exit
	if [[ $name = rxe || $name = mlx* ]]; then
		# Left to itself, perftest would give a ConnectX-3 half the others' path MTU.
		options+=(-x "$(wait_for ipv4_gid wire)" -m 4096)
	else
		options+=(-R)
	fi
	for benchmark in "${benchmarks[@]}"; do
		perftest "$benchmark"
	done
	both rdma link delete wire
}

measure_peers() {
	both modprobe -a "${stock_modules[@]}" || exit
	[ -z "$(cards mlx5 mlx4)" ] || measure rxe
	[ -z "$(cards cxgb3)" ] || measure siw
	both rmmod "${stock_modules[@]}" || exit
}

measure_cards() {
	local card loader=("$top/scripts/softhca-load" -d "$SOFTHCA_MODULES")

	for card in $(cards mlx5 mlx4); do
		both "${loader[@]}" reload "${card_module[$card]}" softhca_roce || exit
		measure "$card"
	done
	for card in $(cards cxgb3); do
		both "${loader[@]}" reload iw_cxgb3 softhca_iwarp || exit
		measure cxgb3
		# siw does without MPA's CRC, and cannot be told to ask for it.
		both "${loader[@]}" reload iw_cxgb3 softhca_iwarp crc=0 || exit
		measure cxgb3,crc=0 cxgb3
	done
	both "${loader[@]}" unload || exit
}

both ip link set eth0 mtu 9000 || exit
for ((run = 1; run <= runs; run++)); do
	echo "between two guests: run $run of $runs" >&2
	measure_peers
	measure_cards
done
report "Between two guests, MTU 9000" -v peers='rxe siw' -v table=wire \
	-v cards="$(cards mlx5 mlx4 cxgb3 | sed 's/cxgb3/& &,crc=0/' | xargs)"
