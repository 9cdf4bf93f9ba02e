#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each perftest program, transport and card at least once. tests/soak/perftest.sh crosses them.
# kernel: debian
# shellcheck source=tests/perftest.sh
. "$(dirname "$0")/../perftest.sh"

dummy_netdev
for card in $(mellanox_cards); do
	run_rows "$card" InfiniBand ib_write_lat "ib_read_bw -s 1048576" \
		"ib_atomic_bw -A CMP_AND_SWAP" "ib_send_bw --use-srq" "ib_write_bw -c UC" \
		"ib_send_lat -c UD" "ib_send_bw -c XRC"
	run_rows "$card" Ethernet ib_atomic_lat
done
for card in $(cards mlx5); do
	run_rows "$card" InfiniBand "ib_write_bw -a" ib_read_lat
done
finish
