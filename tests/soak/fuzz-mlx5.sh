#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A million fuzzed operations on mlx5, and its share of 1,000 kills and 200 unplugs.
# vm: --load none --timeout 300m
# shellcheck source=tests/fuzz/lib.sh
. "${0%/*}/../fuzz/lib.sh"

time_limit=3600
fuzz_cards 1000000 250 50 4 mlx5
finish
