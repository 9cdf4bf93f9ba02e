#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fails on purpose: it never ends.
# vm: --load none --timeout 15
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

pass "the suite starts"
sleep infinity
finish
