#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every verb and every error on each InfiniBand card.
# guest: races
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

load_cards
# These concern only the core and the engine, so one card answers for all.
shared=()
for card in $(mellanox_cards); do
	on_infiniband "$card" "$card" "$card" -x 'bulk/counter-wrap-srq' "${shared[@]}"
	shared=(-x 'explain/*' -x 'counters/*' -x 'retry/*' -x 'drop/*' -x 'deferred/*'
		-x 'process/*giant*' -x 'process/*region*' -x 'process/huge*' -x 'process/exec*'
		-x 'bulk/rc*' -x 'bulk/uc')
done
finish
