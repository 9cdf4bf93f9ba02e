#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The verbs and errors on the other InfiniBand cards.
# kernel: debian
# guest: threads
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

others=$(mellanox_cards | tail -n +2)
[ -n "$others" ] || skip_all "the verbs suite has the only card"
load_cards
# These concern only the core and the engine, so the first card answers for all.
shared=(-x 'explain/*' -x 'counters/*' -x 'retry/*' -x 'drop/*' -x 'deferred/*'
	-x 'process/*giant*' -x 'process/*region*' -x 'process/huge*' -x 'process/exec*'
	-x 'doorbell/[aw]*' -x 'doorbell/from*' -x 'polled/no-arm*' -x 'polled/reset*'
	-x 'bulk/*' -x 'crowded/*')
for card in $others; do
	on_infiniband "$card" "$card" "$card" "${shared[@]}"
done
finish
