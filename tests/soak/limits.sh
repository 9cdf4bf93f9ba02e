#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The registration limits at the sizes that users met, and what a full table costs in time.
# kernel: debian
# vm: --load none --memory 3G --timeout 60m
# shellcheck source=tests/limits/lib.sh
. "$(dirname "$0")/../limits/lib.sh"
time_limit=1200

our_core || skip_all "only our core shows how full the tables are"

# registered_within NAME LEAST MOST
registered_within() {
	local count

	count=$(found 'registered ([0-9]+)')
	note "registered $count"
	check "$1" test "$count" -ge "$2" -a "$count" -le "$3"
}

full_tables_mthca() {
	reload ib_mthca
	explained mthca0 regions size=102400 count=131056
	has "mthca: regions of 100K run out of MTT entries" "refused: ENOMEM" \
		"MTT table binds, not max_mr" "kernel: +MTT table exhausted"
	registered_within "a little under 32768 of them fit" 32600 32767
	capture "$ask" mthca0 regions size=32768 count=131056
	registered_within "page-aligned regions of 32K come close to max_mr" 131000 131056

	capture rdma-limits plan 131056 regions of 100K
	check "the module loads with the plan's line" reload_as_planned
	check "then all 131056 regions of 100K fit" "$ask" mthca0 regions size=102400 count=131056
}

full_tables_mlx4() {
	local regions=(mlx4_0 regions size=$((256 << 20)) count=256)

	reload mlx4_core
	explained "${regions[@]}"
	has "mlx4: half of 64 GiB can be registered" "^registered 127$" "raise mlx4_core's log_num_mtt"
	capture rdma-limits plan register 64G
	check "the module loads with the plan's line" reload_as_planned
	check "then all 64 GiB can" "$ask" "${regions[@]}"
}

for card in $(mellanox_cards); do
	[ "$card" = mlx5 ] || "full_tables_$card"
	reload "${card_module[$card]}"
	capture "$ask" "$(device_of "$card")" time-regions early=1000 late=131000
	note "$output"
	check "$card: region 131000 takes at most twice the time of region 1000" \
		test "$(found 'percent: ([0-9]+)')" -le 200
done
finish
