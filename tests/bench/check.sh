#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What rdma-check costs: perftest on mlx5 without it and under it, by turns.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=120 ready=tcp_listening options=(-d mlx5_0)

benchmarks=(
	"ib_write_lat 64 2000 write_lat=5"
	"ib_send_lat 64 2000 send_lat=5"
	"ib_read_lat 64 2000 read_lat=5"
	"ib_write_bw 64 2s rate=5"
	"ib_write_bw 65536 2s write_bw=4"
	"ib_read_bw 65536 2s read_bw=4"
)

run_pair() {
	if [ "$name" = checked ]; then set -- rdma-check "$@"; fi
	pair_at 127.0.0.1 "$@"
}

# peak_memory SECONDS: of the client, in KiB. In a timed run, perftest keeps nothing for each write.
peak_memory() {
	local server=(ib_write_bw -d mlx5_0 -F -s 64 -D "$1")

	attempt pair "${server[@]}" -- rdma-check /usr/bin/time -f 'peak %M' "${server[@]}" 127.0.0.1
	[[ $output =~ peak\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

median() {
	grep "^$1 $2 " "$samples" | sort -k 3g | awk '{ all[NR] = $3 } END { print all[int((NR + 1) / 2)] }'
}

rmmod "${stock_modules[@]}" && reload mlx5_ib || exit
for ((run = 0; run < runs; run++)); do
	for benchmark in "${benchmarks[@]}"; do
		for name in plain checked; do
			perftest "$benchmark"
		done
	done
done

printf '\nUnder rdma-check, on mlx5; medians of %s runs on %s CPUs\n' "$runs" "$(nproc)"
printf '%-22s %10s %10s %6s\n' "" plain checked cost
while read -r figure title; do
	echo "$(median plain "$figure") $(median checked "$figure")" | awk -v title="$title" '{
		printf "%-22s %10s %10s %5.2fx\n", title, $1, $2, title ~ /us$/ ? $2 / $1 : $1 / $2 }'
done <<'END'
write_lat 64 B write, us
send_lat 64 B send, us
read_lat 64 B read, us
rate 64 B writes, M/s
write_bw 64 KiB writes, MB/s
read_bw 64 KiB reads, MB/s
END
echo "Peak memory after 2 s of writes: $(peak_memory 2) KiB; after 8 s: $(peak_memory 8) KiB"
exit $status
