#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On each card, a million fuzzed operations and its share of 1,000 kills and 200 unplugs.
# vm: --load none --timeout 360m
# shellcheck source=tests/fuzz/lib.sh
. "${0%/*}/../fuzz/lib.sh"

time_limit=7200
fuzz_cards 1000000 250 50 4
finish
