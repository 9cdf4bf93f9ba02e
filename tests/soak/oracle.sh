#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# 20,000 seeded requests have the same outcomes on our core and on the kernel's.
# kernel: debian
# cores: both
# vm: --load none --timeout 60m
# shellcheck source=tests/oracle/lib.sh
. "$(dirname "$0")/../oracle/lib.sh"
time_limit=1500

compare_cores "${SEED:-2}" 20000
finish
