# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Helpers for the suites about rdma-check.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

# judged [OPTION...] -- PROGRAM...: holds what it expects against rdma-check's findings, as TAP.
judged() {
	local findings=$scratch/findings.$BASHPID expected=$scratch/expected.$BASHPID status

	: >"$findings"
	limited rdma-check --json -o "$findings" "$@" >"$expected" 2>"$scratch/errors"
	status=$?
	jq -rs --slurpfile findings "$findings" -f "$top/tests/bugs/judge.jq" "$expected"
	grep '^bugs: ' "$scratch/errors"
	# Anything else, such as the time limit, has cut the cases short.
	((status == 66))
}

# all_bugs NAME [OPTION...] DEVICE: each case that applies, and its twin.
all_bugs() {
	relay "$1" judged -- "$programs/bugs" "${@:2}"
}

# twins NAME [OPTION...] -- PROGRAM...: a case that runs only when it is named, and its twin.
twins() {
	relay "$1" judged "${@:2}" buggy
	check_silent "$1: its twin" quietly rdma-check "${@:2}" sound
}

quietly() {
	limited "$@" >/dev/null
}
