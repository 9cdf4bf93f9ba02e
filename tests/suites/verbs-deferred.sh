#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Data, errors and races on each InfiniBand card in deferred mode.
# guest: races
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

load_cards
for card in $(mellanox_cards); do
	if once engine; then
		selection=('data/*' 'error/*' 'state/*' 'threads/*' 'bulk/rc*' 'retry/*' 'window/type2*')
	else
		selection=(data/rc-mixed 'state/*')
	fi
	on_infiniband "$card" "$card" "$card" --defer 50 "${selection[@]}"
done
finish
