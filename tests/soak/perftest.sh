#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perftest at every size, on every transport, link and Mellanox card.
# kernel: debian
# vm: --timeout 60m
# shellcheck source=tests/perftest.sh
. "$(dirname "$0")/../perftest.sh"

rows=(
	ib_{send,write,read}_{lat,bw}" -a"
	ib_atomic_{lat,bw}" -A "{FETCH_AND_ADD,CMP_AND_SWAP}
	ib_{send,write}_{lat,bw}" -c UC"
	ib_send_{lat,bw}" -a -c UD"
	ib_{send,write,read,atomic}_{lat,bw}" -c XRC"
	ib_send_{lat,bw}" --use-srq"
	ib_{send,write,read}_bw" -b"
	ib_{send,read}_lat" -e"
	"ib_write_bw -l 5 -Q 5"
	"ib_write_bw -s 64 -I 64"
)

dummy_netdev
for card in $(mellanox_cards); do
	run_rows "$card" InfiniBand "${rows[@]}"
	run_rows "$card" Ethernet "${rows[@]}"
done
finish
