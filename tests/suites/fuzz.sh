#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A short seeded run of the fuzzer on each card.
# guest: races
# shellcheck source=tests/fuzz/lib.sh
. "${0%/*}/../fuzz/lib.sh"

time_limit=300
fuzz_cards 700 2 1 1 2100
finish
