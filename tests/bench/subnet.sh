#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What switches cost: perftest from mlx5_0 across one to mlx5_2, and across three to mlx5_1.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
ready=tcp_listening
declare -A servers=([one]=mlx5_2 [three]=mlx5_1)

run_pair() {
	pair "$@" -d "${servers[$name]}" -- "$@" -d mlx5_0 127.0.0.1
}

softhca-topology -o "$scratch/subnet" "$top/tests/subnet/diamond.net" >/dev/null &&
	rmmod "${stock_modules[@]}" && reload softhca "topology=$scratch/subnet" mlx5_ib cards=3 || exit
by_turns "Across switches" one three
exit $status
