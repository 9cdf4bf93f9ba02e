# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the scripts of "make bench", which run in a stock guest: SCRIPT MODULE-FOLDER [RUNS].
# They leave lines of "DEVICE FIGURE VALUE" in $samples.
# shellcheck source=tests/cm/lib.sh
. "${BASH_SOURCE[0]%/*}/../cm/lib.sh"

export SOFTHCA_MODULES=$1
runs=${2:-5}
samples=$top/build/bench-$(basename "$0" .sh).samples
# shellcheck disable=SC2034
stock_modules=(rdma_rxe siw rdma_ucm rdma_cm iw_cm ib_cm ib_uverbs ib_core)
status=0 name='' options=()

if [[ ! $runs =~ ^[1-9][0-9]*$ ]]; then
	echo "RUNS must be a number from 1, not '$runs'" >&2
	exit 2
fi
: >"$samples"

# record FIGURE VALUE: of the device called $name.
record() {
	echo "$name $*" >>"$samples"
}

record_failure() {
	record "failed_$1" 1
}

# attempt COMMAND...: a failure is shown. One of our cards' fails the benchmark at its end.
attempt() {
	capture "$@" && return
	printf '%s failed on %s:\n%s\n' "$*" "$name" "$output" >&2
	[[ $name = @(rxe|siw) ]] || status=1
	return 1
}

# perftest "PROGRAM[,OPTION...] SIZE LENGTH FIGURE=COLUMN...": run by "run_pair", with $options.
# LENGTH is a number of iterations, or a time such as 2s.
perftest() {
	local program size count figures figure columns=() command

	read -r program size count figures <<<"$1"
	IFS=, read -ra command <<<"$program"
	program=${command[0]}
	command+=(-F -s "$size" "${options[@]}")
	if [[ $count = *s ]]; then command+=(-D "${count%s}"); else command+=(-n "$count"); fi
	[[ $program != *_bw ]] || command+=(--noPeak)
	# Every device takes this depth; siw stalls at its own maximum.
	[[ $program != ib_read_bw ]] || command+=(--outs 4)
	attempt run_pair "${command[@]}" && read -ra columns < <(grep -Em 1 "^ *$size +[0-9]+ " <<<"$output")
	for figure in $figures; do
		if [ ${#columns[@]} != 0 ]; then
			record "${figure%=*}" "${columns[${figure#*=} - 1]}"
		else
			record_failure "${figure%=*}"
		fi
	done
}

# median DEVICE FIGURE
median() {
	grep "^$1 $2 " "$samples" | sort -k 3g |
		awk '{ all[NR] = $3 } END { print (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'
}

begin_turn() {
	:
}

# by_turns TITLE NAME NAME: the same benchmarks under each name, and what the second costs.
by_turns() {
	local run benchmark figure title benchmarks=(
		"ib_write_lat 64 5000 write_lat=5"
		"ib_send_lat 64 5000 send_lat=5"
		"ib_read_lat 64 5000 read_lat=5"
		"ib_write_bw 64 2s rate=5"
		"ib_write_bw 65536 2s write_bw=4"
		"ib_read_bw 65536 2s read_bw=4"
	)

	: >"$samples"
	for ((run = 0; run < runs; run++)); do
		for name in "$2" "$3"; do
			begin_turn
			for benchmark in "${benchmarks[@]}"; do
				perftest "$benchmark"
			done
		done
	done

	printf '\n%s; medians of %s runs on %s CPUs\n' "$1" "$runs" "$(nproc)"
	printf '%-22s %10s %10s %6s\n' "" "$2" "$3" cost
	while read -r figure title; do
		echo "$(median "$2" "$figure") $(median "$3" "$figure")" | awk -v title="$title" '{
			printf "%-22s %10s %10s %5.2fx\n", title, $1, $2, title ~ /us$/ ? $2 / $1 : $1 / $2 }'
	done <<-'END'
	write_lat 64 B write, us
	send_lat 64 B send, us
	read_lat 64 B read, us
	rate 64 B writes, M/s
	write_bw 64 KiB writes, MB/s
	read_bw 64 KiB reads, MB/s
	END
}

# report TITLE AWK-OPTION...
report() {
	printf '\n%s; medians of %s runs on %s CPUs:%s\n' "$1" "$runs" "$(nproc)" \
		"$(sed -n '/^model name/{s/.*://p;q}' /proc/cpuinfo)"
	sort -k 3g "$samples" | awk "${@:2}" -f "$top/tests/bench/table.awk"
	exit $status
}
