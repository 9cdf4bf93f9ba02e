#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every verb and every error on the first InfiniBand card, or with EXTENT=all on each.
# guest: races
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

load_cards
for card in $(mellanox_cards); do
	# verbs-rings has bulk/counter-wrap, which is slow under the checkers.
	! once card || on_infiniband "$card" "$card" "$card" -x 'bulk/counter-wrap*'
done
finish
