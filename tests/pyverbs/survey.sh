#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In a guest: run all of rdma-core's tests on each kind of card, or on rxe in a stock guest.
#
#   tests/pyverbs/survey.sh PREFIX     leaves the outcomes in PREFIX.KIND
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
set -e
run=$top/tests/pyverbs/run.py

echo 16 >/proc/sys/vm/nr_hugepages
dummy_netdev
if ! is_built softhca; then
	rdma link add rxe0 type rxe netdev d0
	"$run" outcomes rxe0 --gid "$(ipv4_gid rxe0)" >"$1.rxe"
fi
for card in $(mellanox_cards); do
	reload "${card_module[$card]}"
	ipoib-up
	"$run" outcomes "$(device_of "$card")" >"$1.$card"
done
! is_built softhca || reload
for card in $(cards mlx5 mlx4); do
	add_roce "$card"
	"$run" outcomes "roce_$card" --gid "$(ipv4_gid "roce_$card")" >"$1.$card-roce"
	rdma link delete "roce_$card"
done
