#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make bench": in one stock guest, run perftest on rxe and siw, then on our cards.
#
#   tests/bench.sh MODULE-FOLDER [RUNS]
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/lib.sh"

export SOFTHCA_MODULES=$1
runs=${2:-5}
samples=$scratch/samples
status=0
time_limit=30

# Program, message size, iterations, and the figures to take as NAME=COLUMN of its result.
benchmarks=(
	"ib_write_lat 64 1000 write_lat=5 write_p99=8"
	"ib_send_lat 64 1000 send_lat=5 send_p99=8"
	"ib_read_lat 64 1000 read_lat=5 read_p99=8"
	"ib_write_bw 65536 2000 write_bw=4"
	"ib_read_bw 65536 2000 read_bw=4"
	"ib_write_bw 64 10000 rate=5"
)

record() {
	echo "$*" >>"$samples"
}

# perftest NAME DEVICE BENCHMARK [OPTION...]
perftest() {
	local name=$1 device=$2 program size count figures figure columns

	read -r program size count figures <<<"$3"
	shift 3
	[[ $program != *_bw ]] || set -- "$@" --noPeak
	# Every device takes this depth; siw stalls at its own maximum.
	[[ $program != ib_read_bw ]] || set -- "$@" --outs 4
	if ! capture pair_at 192.0.2.1 "$program" -d "$device" -F -s "$size" -n "$count" "$@"; then
		printf '%s failed on %s:\n%s\n' "$program" "$device" "$output" >&2
		status=1
		return
	fi
	read -ra columns < <(grep -Em 1 "^ *$size +$count " <<<"$output")
	for figure in $figures; do
		record "$name" "${figure%=*}" "${columns[${figure#*=} - 1]}"
	done
}

# busy_ticks VARIABLE
busy_ticks() {
	local user nice system irq softirq

	read -r _ user nice system _ _ irq softirq _ </proc/stat
	printf -v "$1" %d $((user + nice + system + irq + softirq))
}

# Percent of one CPU that the guest uses while a program holds a QP and waits.
idle_cpu() {
	local before after

	ibv_rc_pingpong -d "$1" >/dev/null &
	wait_for server_settled $!
	nap 0.5
	busy_ticks before
	nap 2
	busy_ticks after
	echo $(((after - before) / 2))
	kill $!
	wait
}

# measure NAME DEVICE [PERFTEST OPTION...]
measure() {
	local run benchmark

	echo "measuring $1" >&2
	for ((run = 0; run < runs; run++)); do
		for benchmark in "${benchmarks[@]}"; do
			perftest "$1" "$2" "$benchmark" "${@:3}"
		done
		record memcpy copy "$("$programs/memcpy")"
	done
	record "$1" idle "$(idle_cpu "$2")"
}

if [[ ! $runs =~ ^[1-9][0-9]*$ ]]; then
	echo "RUNS must be a number from 1, not '$runs'" >&2
	exit 2
fi

dummy_netdev
rdma link add rxe0 type rxe netdev d0 && measure rxe rxe0 -R || exit
rdma link delete rxe0
rdma link add siw0 type siw netdev d0 && measure siw siw0 -R || exit
rdma link delete siw0
rmmod rdma_rxe siw rdma_ucm rdma_cm iw_cm ib_cm ib_uverbs ib_core || exit

for card in $(mellanox_cards); do
	reload "${card_module[$card]}" || exit
	measure "$card" "$(device_of "$card")"
done
if is_built iw_cxgb3; then
	reload iw_cxgb3 netdev=d0 || exit
	measure cxgb3 cxgb3_0 -R
fi

echo
echo "Medians of $runs runs on $(nproc) CPUs:$(sed -n '/^model name/{s/.*://p;q}' /proc/cpuinfo)"
sort -k 3g "$samples" | awk -v cards="$(cards | xargs)" -f "$top/tests/bench.awk"
exit $status
