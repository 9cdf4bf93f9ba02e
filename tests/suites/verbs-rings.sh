#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What each card must answer for itself, but is slow under the checkers: wrapping counters, and
# every form of store to its doorbell.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

load_cards
for card in $(mellanox_cards); do
	on_infiniband "$card" "$card" "$card" bulk/counter-wrap 'doorbell/[aif]*'
done
finish
