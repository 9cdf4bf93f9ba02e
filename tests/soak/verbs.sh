#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every case on every card and link, in both modes, with the seeded ones running longer.
# vm: --load none --timeout 120m
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

time_limit=3600
load_cards
dummy_netdev
for delay in 0 50; do
	for card in $(mellanox_cards); do
		for peer in $(mellanox_cards); do
			on_infiniband "$card to $peer, delay $delay" "$card" "$peer" --defer $delay \
				--scale 3
		done
	done
	for card in $(cards mlx5 mlx4); do
		check "$card: an Ethernet card is added" add_roce "$card"
		on_ethernet "$card on Ethernet, delay $delay" "$card" "$card" --defer $delay
		check "$card: the Ethernet card is deleted" rdma link delete "roce_$card"
	done
done
finish
