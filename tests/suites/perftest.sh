#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each perftest program, transport and card at least once. tests/soak/perftest.sh crosses them,
# at every size.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/perftest.sh
. "$(dirname "$0")/../perftest.sh"

load_each
dummy_netdev
rows=(ib_write_lat "ib_read_bw -s 1048576" "ib_atomic_bw -A CMP_AND_SWAP" "ib_send_bw -c XRC"
	"ib_write_bw -c UC" "ib_send_bw --use-srq" "ib_send_lat -c UD" ib_read_lat)
mapfile -t all < <(mellanox_cards)
for turn in "${!all[@]}"; do
	for i in "${!rows[@]}"; do
		in_full || ((i % ${#all[@]} == turn)) || continue
		run_rows "${all[turn]}" InfiniBand "${rows[i]}"
	done
	! once Ethernet || run_rows "${all[turn]}" Ethernet ib_atomic_lat
done
finish
