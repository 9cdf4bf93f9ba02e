#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every verb and every error on each InfiniBand card.
# guest: races
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

load_cards
# verbs-rings has bulk/counter-wrap, which is slow under the checkers.
# These concern only the core and the engine, so one card answers for all.
shared=()
for card in $(mellanox_cards); do
	on_infiniband "$card" "$card" "$card" -x 'bulk/counter-wrap*' "${shared[@]}"
	shared=(-x 'explain/*' -x 'counters/*' -x 'retry/*' -x 'drop/*' -x 'deferred/*'
		-x 'process/*giant*' -x 'process/*region*' -x 'process/huge*' -x 'process/exec*'
		-x 'doorbell/[aw]*' -x 'doorbell/from*' -x 'polled/no-arm*' -x 'polled/reset*'
		-x 'bulk/*' -x 'crowded/*')
	! in_full || shared=()
done
finish
