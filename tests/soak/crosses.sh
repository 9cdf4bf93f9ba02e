#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The suites that "make test" runs only a sample of, with every program on every card and link.
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=3600
unset KERNEL SOFTHCA_MODULES

mapfile -t suites < <(grep -lE '(^\s*|[!|&] |if )once |in_full' "$top"/tests/suites/*.sh)
check "${#suites[@]} suites in full" env EXTENT=all JOBS=1 LOGS="$top/build/logs/crosses" \
	"$top/tests/run" "${suites[@]}"
note "$output"
finish
