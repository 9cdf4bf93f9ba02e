#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Three nodes on InfiniBand, each with an mlx5 card and an mthca of two ports.
# kernel: debian
# vm: --cpus 1 --nodes 3 --cards mlx5,mthca --load softhca --load pkeys=0xffff,0x8001
# shellcheck source=tests/nodes/lib.sh
. "$(dirname "$0")/../nodes/lib.sh"

pings() {
	limited ping -q -c 2 -i 0.01 -w 30 -M "do" "$@"
}

add_child() {
	on "node$1" ip -batch - <<-END
	link add link ib0 name ib0.$2 type ipoib pkey 0x$2
	address add 10.$3.0.$1/24 dev ib0.$2
	link set ib0.$2 up
	END
}

check_equal "each node has its name" "node1 node3" "$HOSTNAME $(on 3 uname -n)"
check_equal "and sees only its own cards" "mlx5_1 mthca1" "$(on node2 ls /sys/class/infiniband | xargs)"
check_equal "through libibverbs too" "mlx5_2 mthca2" \
	"$(on node3 ibv_devices | awk 'NR > 2 { print $1 }' | sort | xargs)"
check_output "it has a netdev for each port" "^ib2 +UP +10.0.2.3/24" on node3 ip -brief address
check_fails "another node's card cannot be opened" "not permitted" \
	on node2 dd if=/dev/infiniband/uverbs0 count=0
# shellcheck disable=SC2016
check_equal "a command keeps its folder, words, input and status" "$PWD a  b in 7" \
	"$(on node2 sh -c 'echo "$(pwd -P) $1 $(cat)"; exit 7' sh 'a  b' <<<in | tr '\n' ' '; echo "${PIPESTATUS[0]}")"
check_fails "an unknown node is refused" "no node 'node4'" on node4 true

check "a datagram of the whole MTU reaches a node by name" pings -s 2016 node2
check "and its second card's second port" pings 10.0.2.3
check_output "multicast reaches the other nodes" "DUP!|duplicates" on node2 ping -6 -c 3 -i 0.5 -w 30 ff02::1%ib0
check "connected mode is turned on" set_ipoib_mode connected
check "and carries 65,520 bytes at once" pings -s 65492 node2

check "two nodes get a netdev in another partition" add_child 1 8001 1
add_child 2 8001 1
check "which carries datagrams" pings 10.1.0.2
check "and connections" pair_between rping -s -C 2 -V -- rping -c -C 2 -V -a 10.1.0.2
add_child 1 8002 2
check_equal "a partition that the port lacks has no carrier" 0 "$(</sys/class/net/ib0.8002/carrier)"

before=$(counter node2 mlx5_1 port_rcv_data)
check "rping finds a node by name" pair_between rping -s -C 10 -S 4000 -V -- \
	rping -c -C 10 -S 4000 -V -a node2
check "and goes through its card" test "$(counter node2 mlx5_1 port_rcv_data)" -gt $((before + 10000))
check "a datagram service answers" pair_between udaddy -- udaddy -s 10.0.1.2

echo down >/sys/kernel/debug/softhca/mlx5_0/port1/link
check "a pulled cable takes the carrier" wait_for grep -qx 0 /sys/class/net/ib0/carrier
echo up >/sys/kernel/debug/softhca/mlx5_0/port1/link
check "which comes back with it" pings node3
finish
