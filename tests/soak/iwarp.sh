#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# iWARP's seeded cases at length, and a million mutated inputs for each parser.
# vm: --load none --timeout 90m
# shellcheck source=tests/iwarp/lib.sh
. "$(dirname "$0")/../iwarp/lib.sh"
time_limit=1800

needs_the_link
reload iw_cxgb3 softhca_iwarp
check "two cards are plugged in" plug_both
add_addresses_on_lo
cases "in the host" -n 20 "$on_lo" data/seeded 'queue/scribbled*'
cases "over TCP" -n 20 -N far 192.0.2.2 data/seeded 'queue/scribbled*'
cases "" -n 30 192.0.2.1 'segment/mutations*'
on_a_bad_link cases netem -N far 192.0.2.2 'data/*' 'error/*'

if is_built iwarp_test; then
	"$top/scripts/softhca-load" load iwarp_test inputs=1000000 "seed=${SEED:-1}"
	check_output "the parsers survive a million inputs each" '^ok 1 iwarp' \
		cat /sys/kernel/debug/kunit/iwarp/results
else
	skip "the parsers survive a million inputs each" "this kernel has no KUnit"
fi
finish
