#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The command line of rdma-check, and its list of rules. Nothing here gets as far as a device.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
PATH=$top/build/bin:$PATH

while IFS='|' read -r message arguments; do
	read -ra arguments <<<"$arguments"
	check_fails "'${arguments[*]}' is refused" "$message" rdma-check "${arguments[@]}"
done <<'END'
needs a program|--json
takes a seed.*not 'true'|--shake true
takes a seed|--shake 5-2 true
takes a seed|--shake 4294967296 true
cannot run no-such-program|no-such-program
/nowhere/file: No such file|-o /nowhere/file true
/nowhere/file: No such file|-s /nowhere/file true
END

known=$(mktemp -p "$scratch")
while IFS='|' read -r message text; do
	printf '%b' "$text" >"$known"
	check_fails "suppressions '$text' are refused" "$message" rdma-check -s "$known" true
done <<'END'
:2: expected RULE:PATTERN|\nleak\n
:1: there is no rule 'laek'|laek:main
:1: has a NUL byte|l\0e\0a\0k\0
:1: lines must end in LF|leak:a\rleak:b\r
END
rm "$known"

capture rdma-check -- sh -c 'exit 42'
check_equal "it passes on the status, and is silent" "42 " "$? $output"
capture rdma-check -- sh -c 'kill -USR1 $$'
check_equal "and a death by a signal" 138 $?
# shellcheck disable=SC2016
check_output "the program gets the signals that it is sent" "^got it$" \
	rdma-check -- sh -c 'trap "echo got it; exit" TERM; kill $PPID; while sleep 0.1; do :; done'
check_output "a range runs each seed" "^3$" sh -c 'rdma-check --shake 0x1-03 echo | wc -l'
check_fails "and names the one that fails" "seed 7 failed" rdma-check --shake 7-9 false

for rule in $(rdma-check --rules | cut -d ' ' -f 1); do
	grep -q "\`$rule\`" "$top/docs/rules.md" || undocumented+=" $rule"
done
check_equal "each rule is in docs/rules.md" "" "${undocumented:-}"
finish
