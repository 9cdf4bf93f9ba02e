#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What rdma-check costs: perftest on mlx5 without it and under it, by turns.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
ready=tcp_listening options=(-d mlx5_0)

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

rmmod "${stock_modules[@]}" && reload mlx5_ib || exit
by_turns "Under rdma-check, on mlx5" plain checked
echo "Peak memory after 2 s of writes: $(peak_memory 2) KiB; after 8 s: $(peak_memory 8) KiB"
exit $status
