#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Within one guest: rxe and siw, then our cards.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=120

benchmarks=(
	"ib_write_lat 64 2000 write_lat=5 write_p99=8"
	"ib_send_lat 64 2000 send_lat=5 send_p99=8"
	"ib_read_lat 64 2000 read_lat=5 read_p99=8"
	"ib_write_bw 65536 2s write_bw=4"
	"ib_read_bw 65536 2s read_bw=4"
	"ib_write_bw 64 2s rate=5"
)

run_pair() {
	pair_at "$ip" "$@"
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
	record idle $(((after - before) / 2))
	kill $!
	wait
}

sweep_sizes() {
	local size

	for size in 64 1024 16384 262144; do
		perftest "ib_write_lat $size 200 lat_at_$size=5"
		perftest "ib_write_bw $size $((size < 16384 ? 10000 : 500)) bw_at_$size=4"
	done
}

# measure NAME DEVICE [PERFTEST OPTION...]
measure() {
	local run benchmark

	name=$1 options=(-d "$2" "${@:3}")
	echo "measuring $name" >&2
	for ((run = 0; run < runs; run++)); do
		for benchmark in "${benchmarks[@]}"; do
			perftest "$benchmark"
		done
		record memcpy "$("$programs/memcpy")"
	done
	sweep_sizes
	idle_cpu "$2"
}

# measure_connections COUNT...
measure_connections() {
	local run count

	for ((run = 0; run < runs; run++)); do
		for count; do
			attempt cmtime_ms "$count" && record "cmtime_$count" "$output"
		done
	done
}

own_figures() {
	attempt "$programs/scale" -d mlx5_0 "$1" || return
	sed -n "s/^figure /$name /p" <<<"$output" >>"$samples"
}

measure_scale() {
	local run line=

	echo 0 >/sys/class/infiniband/mlx5_0/polled_mode
	for ((run = 0; run < runs; run++)); do
		own_figures measure/pairs
		own_figures measure/creation
	done
	echo 1 >/sys/class/infiniband/mlx5_0/polled_mode

	coproc crowd { "$programs/scale" -d mlx5_0 hold/crowd; }
	until [ "$line" = holding ]; do
		read -ru "${crowd[0]}" line || { echo "the crowd of QPs did not come up" >&2 && exit 1; }
	done
	for ((run = 0; run < runs; run++)); do
		perftest "ib_write_lat 64 2000 crowded_lat=5"
	done
	run=${crowd[1]}
	exec {run}>&-
	wait
}

dummy_netdev
for type in rxe siw; do
	rdma link add ${type}0 type $type netdev d0 || exit
	measure $type ${type}0 -R
	[ $type != rxe ] || measure_connections 1000
	rdma link delete ${type}0
done
rmmod "${stock_modules[@]}" || exit

for card in $(cards); do
	use_link "$card" || exit
	if [ "$card" = cxgb3 ]; then measure "$card" "$device" -R; else measure "$card" "$device"; fi
	[ "$card" = mlx5 ] || continue
	measure_scale
	use_link roce_mlx5 || exit
	measure_connections 1000 10000
done
report "Within one guest" -v cards="$(cards | xargs)" -v table=host
