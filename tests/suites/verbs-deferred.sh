#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Data, errors and races on each InfiniBand card in deferred mode.
# kernel: debian
# vm: --load none
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

load_cards
shared=('bulk/rc*' 'retry/*' 'window/type2*')
for card in $(mellanox_cards); do
	on_infiniband "$card" "$card" "$card" --defer 50 'data/*' 'error/*' 'state/*' 'threads/*' \
		"${shared[@]}"
	shared=()
done
finish
