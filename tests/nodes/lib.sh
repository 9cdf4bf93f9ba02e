# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For suites in a guest of "scripts/vm --nodes".
# shellcheck source=tests/workloads.sh
. "${BASH_SOURCE[0]%/*}/../workloads.sh"

node2_listens() {
	listening_via on node2
}

# pair_between SERVER... -- CLIENT...: a pair whose server runs on node2.
pair_between() {
	ready=${ready:-node2_listens} pair on node2 "$@"
}

# counter NODE DEVICE NAME: of its first port.
counter() {
	on "$1" cat "/sys/class/infiniband/$2/ports/1/counters/$3"
}

# set_ipoib_mode datagram|connected: of ib0, on node1 and node2.
set_ipoib_mode() {
	local node

	for node in node1 node2; do
		on $node sh -c "echo $1 >/sys/class/net/ib0/mode" || return
	done
}
