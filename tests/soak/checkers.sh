#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The suites about lifetimes that "make test" runs on Debian's kernel, under the checkers.
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=1800

for suite in devices faults reload verbs-deferred; do
	check "$suite" "$top/tests/run" "$suite"
done
finish
