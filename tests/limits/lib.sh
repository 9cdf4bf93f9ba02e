# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Helpers for the suites about limits.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

ask=$programs/limits

# has NAME REGEX...: for each, a line of the last command's output matches.
has() {
	local pattern line

	for pattern in "${@:2}"; do
		while IFS= read -r line; do
			[[ ! $line =~ $pattern ]] || continue 2
		done <<<"$output"
		fail "$1" "expected /$pattern/ in:" "$output"
		return
	done
	pass "$1"
}

# found REGEX: what its first group matches in the last command's output.
found() {
	[[ $output =~ $1 ]] && echo "${BASH_REMATCH[1]}"
}

# explained ARGUMENT...: ask a device for something, under "rdma-limits run".
explained() {
	capture rdma-limits run -- "$ask" "$@"
}

# is_edge NAME SETTING VALUE ARGUMENT...: without the tool, VALUE passes and one more does not.
is_edge() {
	local status=0

	if capture "$ask" "${@:4}" "$2=$3"; then
		capture "$ask" "${@:4}" "$2=$(($3 + 1))" || status=$?
	fi
	if [ $status = 1 ]; then pass "$1"; else fail "$1" "at $2=$3:" "$output"; fi
}

# with_memlock KIB COMMAND...: run it under "ulimit -l", without root's exemption.
with_memlock() {
	limited prlimit --memlock=$(($1 * 1024)) setpriv --bounding-set -ipc_lock "${@:2}"
}

# pool DEVICE POOL FIGURE
pool() {
	echo "$(<"/sys/class/infiniband/$1/resources/$2/$3")"
}

# reload_as_planned: load the module as the last plan's modprobe.d line says.
reload_as_planned() {
	local words

	read -ra words <<<"$(found $'\n +options ([^\n]*)')"
	[ ${#words[@]} -gt 1 ] && reload "${words[@]}"
}

# holds NAME FILTER: the last command's output is JSON, for which the jq filter is true.
holds() {
	local json=$output

	check "$1" jq -e "$2" <<<"$json" || note "$json"
	output=$json
}
