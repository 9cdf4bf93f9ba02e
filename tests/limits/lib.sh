# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Helpers for the suites about limits.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

ask=$programs/limits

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

# reload_as_planned: put the last plan's line in modprobe.d, as it says, and reload the module.
reload_as_planned() {
	local line module status=0

	line=$(found $'\n +(options [^\n]*)') || return
	read -r _ module _ <<<"$line"
	echo "$line" >"/etc/modprobe.d/$module.conf"
	reload "$module" || status=$?
	rm "/etc/modprobe.d/$module.conf"
	return $status
}

# holds NAME FILTER: the last command's output is JSON, for which the jq filter is true.
holds() {
	local json=$output

	check "$1" jq -e "$2" <<<"$json" || note "$json"
	output=$json
}
