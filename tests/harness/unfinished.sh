#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fails on purpose: it ends, successfully, before its plan.
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

pass "the suite starts"
