#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The test runner notices every kind of failure.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=3000

# check_run SUITE REASON SUMMARY: a suite of tests/harness/ fails the run, and says why.
check_run() {
	check_fails "the runner fails $1.sh" "$2" \
		env LOGS="$scratch" "$top/tests/run" "$top/tests/harness/$1.sh"
	check_output "and counts its results" "^$3\$" tail -n 1 <<<"$output"
}

check_run checks "not ok 1 - a command fails" "2 passed, 12 failed, 1 skipped"
check_run unfinished "missing results" "1 passed, 1 failed"
check_run hang "timed out after" "[01] passed, 1 failed"
check_run skipped "everything was skipped" "0 passed, 0 failed, 1 skipped"
if our_core; then
	check_fails "the runner fails a warning in a shared guest" "not ok - kernel warning" \
		env KERNEL=debug SOFTHCA_MODULES='' LOGS="$scratch" "$top/tests/run" \
		"$top"/tests/harness/{tidy,tidy,warning,tidy}.sh
	has "and blames only that suite, and gives the rest a clean guest" \
		"^Failed: warning\\. " "^10 passed, 1 failed$"
	KERNEL=debug SOFTHCA_MODULES='' check_run leak "not ok - kmemleak found" "1 passed, 1 failed"
else
	skip "the runner notices warnings and leaks" "this needs our core"
fi

for program in "verbs -d none" "cm ::1" "iwarp ::1"; do
	read -ra words <<<"$program"
	check_fails "${words[0]} refuses a pattern that matches nothing" "no case matches 'dat/\\*'" \
		"$programs/${words[0]}" "${words[@]:1}" '*' 'dat/*'
done
check_fails "and exclusions that leave nothing" "every case is excluded" "$programs/cm" -x '*' ::1

check_fails "the build refuses an unknown core" "unknown core 'mine'" \
	make -C "$top" modules CORE=mine
check_fails "the build refuses a folder without headers" "has no Module.symvers" \
	make -C "$top" modules KDIR="$scratch"
finish
