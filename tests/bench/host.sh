#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Within one guest: rxe, siw and our cards. They take turns, since a host's speed drifts.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=120

benchmarks=(
	"ib_write_lat 64 2000 write_lat=5 write_p99=8"
	"ib_send_lat 64 2000 send_lat=5 send_p99=8"
	"ib_read_lat 64 2000 read_lat=5 read_p99=8"
	"ib_write_bw 64 2s rate=5"
	"ib_write_bw 65536 2s write_bw=4"
	"ib_read_bw 65536 2s read_bw=4"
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

# measure NAME DEVICE [PERFTEST OPTION...]: one run.
measure() {
	local benchmark

	name=$1 options=(-d "$2" "${@:3}")
	for benchmark in "${benchmarks[@]}"; do
		perftest "$benchmark"
	done
	[[ $name != @(rxe|mlx5) ]] || perftest "ib_write_bw,-q256,-t16 64 2s rate_256=5"
	record memcpy "$("$programs/memcpy")"
	((run == 1)) || return
	sweep_sizes
	idle_cpu "$2"
}

# measure_connections COUNT...
measure_connections() {
	local count

	for count; do
		if attempt cmtime_ms "$count"; then
			record "cmtime_$count" "$output"
		else
			record_failure "cmtime_$count"
		fi
	done
}

own_figures() {
	attempt "$programs/scale" -d mlx5_0 "$1" || return
	sed -n "s/^figure /$name /p" <<<"$output" >>"$samples"
}

measure_scale() {
	echo 0 >/sys/class/infiniband/mlx5_0/polled_mode
	own_figures measure/pairs
	own_figures measure/creation
	own_figures measure/groups
	echo 0 >/sys/devices/system/cpu/cpu1/online
	own_figures measure/waiting-sends
	own_figures measure/qps-in-error
	echo 1 >/sys/devices/system/cpu/cpu1/online
	echo 1 >/sys/class/infiniband/mlx5_0/polled_mode
}

measure_in_crowd() {
	local run input line=

	name=mlx5 options=(-d mlx5_0)
	for ((run = 1; run <= runs; run++)); do
		perftest "ib_write_lat 64 2000 lone_lat=5"
	done
	coproc crowd { "$programs/scale" -d mlx5_0 hold/crowd; }
	until [ "$line" = holding ]; do
		read -ru "${crowd[0]}" line || { echo "the crowd of QPs did not come up" >&2 && exit 1; }
	done
	for ((run = 1; run <= runs; run++)); do
		perftest "ib_write_lat 64 2000 crowded_lat=5"
	done
	input=${crowd[1]}
	exec {input}>&-
	wait
}

measure_peers() {
	local type

	modprobe -a "${stock_modules[@]}" || exit
	for type in rxe siw; do
		rdma link add ${type}0 type $type netdev d0 || exit
		measure $type ${type}0 -R
		[ $type != rxe ] || measure_connections 1000
		rdma link delete ${type}0
	done
	rmmod "${stock_modules[@]}" || exit
}

measure_cards() {
	local card

	for card in $(cards); do
		use_card "$card" || exit
		if [ "$card" = cxgb3 ]; then measure "$card" "$device" -R; else measure "$card" "$device"; fi
		[ "$card" = mlx5 ] || continue
		measure_scale
		((run != 1)) || measure_in_crowd
		use_card roce_mlx5 || exit
		measure_connections 1000 10000
	done
	unload || exit
}

dummy_netdev
for ((run = 1; run <= runs; run++)); do
	echo "within one guest: run $run of $runs" >&2
	measure_peers
	measure_cards
done
report "Within one guest" -v peers='rxe siw' -v cards="$(cards | xargs)" -v table=host
