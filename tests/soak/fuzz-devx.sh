#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A million damaged firmware commands and WQEs on mlx5, on one CPU.
# vm: --load none --cpus 1 --timeout 300m
# shellcheck source=tests/fuzz/lib.sh
. "${0%/*}/../fuzz/lib.sh"

time_limit=3600
devx_operations=1000000 fuzz_cards 0 0 0 0 0 mlx5
finish
