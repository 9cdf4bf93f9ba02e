#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fuzzing on two CPUs, with 1,000 kills and 200 unplugs shared among the cards.
# vm: --load none --timeout 120m
# shellcheck source=tests/fuzz/lib.sh
. "${0%/*}/../fuzz/lib.sh"

time_limit=3600
fuzz_cards 10000 250 50 4 30000
finish
