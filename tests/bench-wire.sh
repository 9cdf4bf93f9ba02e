#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make bench": perftest between two stock guests, on rxe and siw and then on our cards.
# Both ends are of one kind, and all use the same cable.
#
#   tests/bench-wire.sh MODULE-FOLDER [RUNS]
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/lib.sh"

export SOFTHCA_MODULES=$1
runs=${2:-5}
samples=$scratch/samples
status=0
time_limit=120

# Program, message size, iterations, and the column of its result.
benchmarks=(
	"ib_write_lat 64 1000 5"
	"ib_send_lat 64 1000 5"
	"ib_read_lat 64 1000 5"
	"ib_write_bw 65536 1000 4"
	"ib_read_bw 65536 1000 4"
)

both() {
	"$@" && on-peer "$@"
}

# perftest NAME DEVICE BENCHMARK OPTION...
perftest() {
	local name=$1 program size count column columns command

	read -r program size count column <<<"$3"
	# A guest that waits for a CPU of the host must not look like a lost packet.
	command=("$program" -d "$2" -F -s "$size" -n "$count" -u 18 "${@:4}")
	[[ $program != *_bw ]] || command+=(--noPeak)
	[[ $program != ib_read_bw ]] || command+=(--outs 4)
	if ! capture pair_across "${command[@]}" -- "${command[@]}" 198.51.100.2; then
		printf '%s failed on %s:\n%s\n' "$program" "$name" "$output" >&2
		status=1
		return
	fi
	read -ra columns < <(grep -Em 1 "^ *$size +$count " <<<"$output")
	echo "$name $program ${columns[column - 1]}" >>"$samples"
}

# measure TYPE: a device of that type on each end of the cable.
measure() {
	local run benchmark options=(-R)

	echo "measuring $1 on the wire" >&2
	both rdma link add wire type "$1" netdev eth0 || exit
	if [[ $1 = rxe || $1 = mlx* ]]; then
		options=(-x "$(wait_for ipv4_gid wire)")
	fi
	for ((run = 0; run < runs; run++)); do
		for benchmark in "${benchmarks[@]}"; do
			perftest "$1" wire "$benchmark" "${options[@]}"
		done
	done
	both rdma link delete wire
}

both ip link set eth0 mtu 9000 || exit
[ -z "$(cards mlx5 mlx4)" ] || measure rxe
[ -z "$(cards cxgb3)" ] || measure siw
both rmmod rdma_rxe siw rdma_ucm rdma_cm iw_cm ib_cm ib_uverbs ib_core || exit

for card in $(cards mlx5 mlx4 cxgb3); do
	link=softhca_roce
	[ "$card" != cxgb3 ] || link=softhca_iwarp
	is_built $link || continue
	both "$top/scripts/softhca-load" -d "$SOFTHCA_MODULES" reload \
		"${card_module[$card]}" $link || exit
	measure "$card"
done

echo
echo "Between two guests, MTU 9000; medians of $runs runs."
sort -k 3g "$samples" | awk -f "$top/tests/bench-wire.awk"
exit $status
