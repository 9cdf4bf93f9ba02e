#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Between two guests: rxe and siw, then our cards. Both ends are of one kind, on the same cable.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=120

benchmarks=(
	"ib_write_lat 64 500 write_lat=5"
	"ib_send_lat 64 500 send_lat=5"
	"ib_read_lat 64 500 read_lat=5"
	"ib_write_bw 65536 500 write_bw=4"
)

both() {
	"$@" && on-peer "$@"
}

run_pair() {
	pair_across "$@" -- "$@" 198.51.100.2
}

# measure TYPE: a device of that type on each end of the cable.
measure() {
	local run benchmark

	# A guest that waits for a CPU of the host must not look like a lost packet.
	name=$1 options=(-d wire -u 18)
	echo "measuring $name on the wire" >&2
	both rdma link add wire type "$name" netdev eth0 || exit
	if [[ $name = rxe || $name = mlx* ]]; then
		options+=(-x "$(wait_for ipv4_gid wire)")
	else
		options+=(-R)
	fi
	for ((run = 0; run < runs; run++)); do
		for benchmark in "${benchmarks[@]}"; do
			perftest "$benchmark"
		done
	done
	both rdma link delete wire
}

both ip link set eth0 mtu 9000 || exit
[ -z "$(cards mlx5 mlx4)" ] || measure rxe
[ -z "$(cards cxgb3)" ] || measure siw
both rmmod "${stock_modules[@]}" || exit

for card in $(cards mlx5 mlx4 cxgb3); do
	link=softhca_roce
	[ "$card" != cxgb3 ] || link=softhca_iwarp
	is_built $link || continue
	both "$top/scripts/softhca-load" -d "$SOFTHCA_MODULES" reload \
		"${card_module[$card]}" $link || exit
	measure "$card"
done
report "Between two guests, MTU 9000" -v cards="$(cards mlx5 mlx4 cxgb3 | xargs)" -v table=wire
