# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Two iWARP cards that only TCP joins, "near" and "far", on the cable of the RoCE suites.
# shellcheck source=tests/roce/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../roce/lib.sh"

# shellcheck disable=SC2034
settings=/sys/module/softhca_iwarp/parameters

needs_the_link() {
	if ! is_built softhca_iwarp || [ -z "$(cards cxgb3)" ]; then
		skip_all "this needs the link and cxgb3"
	fi
}

plug_both() {
	lay_cable "$@" && rdma link add near type cxgb3 netdev v0 &&
		"${far[@]}" rdma link add far type cxgb3 netdev v1
}

# cases PREFIX [OPTION...] ADDRESS PATTERN...: those of tests/iwarp.
cases() {
	relay "$1" "$programs/iwarp" --seed "${SEED:-1}" --lacking '' "${@:2}"
}

no_connections() {
	[[ $(</proc/net/tcp)$(</proc/net/tcp6) != *\ 0[1458A]\ 0* ]]
}

# The words that run a command where the server of rping_ends belongs.
server_side=()

# rping_ends ADDRESS COMMAND...: an endless rping hears that it is disconnected after the command.
rping_ends() {
	local server client

	"${server_side[@]}" timeout "$time_limit" rping -s -a "$1" >/dev/null 2>&1 &
	server=$!
	wait_for listening_via "${server_side[@]}"
	: >"$scratch/ping"
	timeout "$time_limit" rping -c -I 192.0.2.1 -a "$1" -v >"$scratch/ping" 2>&1 &
	client=$!
	wait_for grep -q "ping data" "$scratch/ping" && "${@:2}" &&
		wait_for grep -q "DISCONNECT EVENT" "$scratch/ping"
	set -- $?
	kill "$server" "$client" 2>/dev/null
	wait "$server" "$client"
	return "$1"
}
