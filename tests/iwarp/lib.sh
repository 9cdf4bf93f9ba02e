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
	relay "$1" "$programs/iwarp" -s "${SEED:-1}" "${@:2}"
}

no_connections() {
	[[ $(</proc/net/tcp)$(</proc/net/tcp6) != *\ 0[1458A]\ 0* ]]
}
