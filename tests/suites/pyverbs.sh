#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-core's own tests: those on each card's must-pass list.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=600

echo 16 >/proc/sys/vm/nr_hugepages
for card in $(mellanox_cards); do
	reload "${card_module[$card]}" && ipoib-up
	relay "$card" "$top/tests/pyverbs/run.py" listed "$card" "$(device_of "$card")"
done
finish
