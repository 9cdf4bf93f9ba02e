#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Cards in network namespaces: shared by all, or exclusive to one, as container plug-ins set them.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

[ -n "$(cards mlx5)" ] || skip_all "this needs mlx5"
class=/sys/class/infiniband

# sees [NAMESPACE]: the cards in sysfs, and then those that netlink lists.
sees() {
	${1:+ip netns exec "$1"} sh -c "ls $class; echo /; rdma dev | cut -d : -f 2" | xargs
}

pod_is_gone() {
	rdma system set netns "$1" 2>/dev/null
}

reload mlx5_ib cards=2
ip netns add pod
check_equal "by default a namespace sees every card" "mlx5_0 mlx5_1 / mlx5_0 mlx5_1" "$(sees pod)"
rdma dev set mlx5_1 name other
check_output "and follows a new name" "^0x4$" ip netns exec pod cat $class/other/ports/1/lid
check_fails "a card cannot move then" "not supported" rdma dev set other netns pod
check_fails "nor the mode change while a namespace exists" "busy" rdma system set netns exclusive
ip netns delete pod
check "it can once that has gone" wait_for pod_is_gone exclusive
check_output "and says so" "netns exclusive" rdma system

ipoib-up
ip netns add pod
check_equal "a new namespace then sees no card" / "$(sees pod)"
ibv_asyncwatch -d other >"$scratch/events" &
wait_for grep -q "async event FD" "$scratch/events"
check "a card that is in use moves there" rdma dev set other netns pod
check "its program is told" wait_for grep -q DEVICE_FATAL "$scratch/events"
kill $! 2>/dev/null
check_equal "each namespace sees its own" "mlx5_0 / mlx5_0, other / other" "$(sees), $(sees pod)"

ip link set ib1 netns pod
ip -netns pod -batch - <<-END
address add 10.0.0.2/24 dev ib1
link set ib1 up
link set lo up
END
check "IPoIB joins the two" ping -c 1 -w 60 10.0.0.2
check "and so does the RDMA CM" pair rping -s -C 2 -V -- \
	nsenter --net=/run/netns/pod rping -c -C 2 -V -a 10.0.0.1

ip netns delete pod
check "a deleted namespace gives its card back" wait_for test -e $class/other/ports/1/lid
check "with a new netdev" wait_for test -e /sys/class/net/ib1
check "the mode changes back" wait_for pod_is_gone shared
finish
