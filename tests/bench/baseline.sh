#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a change costs: perftest on the modules in the folder BASELINE, and on these.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
declare -A folders=([before]=$BASELINE [now]=$SOFTHCA_MODULES)

begin_turn() {
	SOFTHCA_MODULES=${folders[$name]} use_card "$card" || exit
	options=(-d "$device")
	[ "$card" != cxgb3 ] || options+=(-R)
}

run_pair() {
	pair_at "$ip" "$@"
}

rmmod "${stock_modules[@]}" || exit
dummy_netdev
for card in $(cards); do
	by_turns "Against BASELINE, on $card" before now
done
exit $status
