#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The RoCE link: packet by packet against a scripted peer, then between two cards.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/../roce/lib.sh"

tracing=/sys/kernel/debug/tracing

need_roce
load_cards
lay_cable
plug near "${kinds[-1]}" v0

# refused_with NAME REGEX
refused_with() {
	dmesg -C
	check_fails "$1" "unreachable" with_scripted_peer responder/one-ack-covers-many
	check_logged "and the log says why" "$2"
}

port_is_held() {
	[[ $(</proc/net/udp) = *:12B7\ * ]]
}

port_is_free() {
	! port_is_held
}

# offload_lists on|off
offload_lists() {
	ethtool -K v0 tx-gso-list "$1" && "${far[@]}" ethtool -K v1 tx-gso-list "$1"
}

# How often a netdev was given more than a packet of the largest MTU at once.
trains() {
	grep -c net_dev_queue $tracing/trace
}

refused_with "a remote address needs the module" "softhca_roce is not loaded"
perl -e 'socket(S, 2, 2, 0); bind(S, pack("Snx12", 2, 4791)); sleep' &
wait_for port_is_held
"$top/scripts/softhca-load" load softhca_roce
refused_with "and it needs UDP port 4791" "port 4791 is taken.*rdma_rxe"
kill $! && wait $!
check "the link takes the port once that is free" wait_for port_is_held

relay "" with_scripted_peer
offload_lists off
relay "" with_scripted_peer 'alone/a-train*'
offload_lists on

check "a second card is plugged in" plug far "${kinds[0]}" v1 "${far[@]}"
: >$tracing/trace
queueing=$tracing/events/net/net_dev_queue
echo 'len > 4300' >$queueing/filter
echo 1 >$queueing/enable
relay IPv4 over ipv4 data/{rc-small-mtu,ud,xrc} 'error/*' 'retry/rnr*' 'multicast/reach*'
check_equal "a veth gets each packet by itself" 0 "$(trains)"

check "the veths are made to look like NICs" offload_lists off
relay "IPv4 trains" over ipv4 data/{rc-mixed,uc}
check "their packets cross the stack together" test "$(trains)" -gt 0
: >$tracing/trace
relay "IPv6 trains" over ipv6 data/{rc-grh,ud} 'ud/route*' 'multicast/reach*'
check "over IPv6 too" test "$(trains)" -gt 0
check_equal "and each has the right ICRC" 0 "$(counter far rx_crc_errors)"
offload_lists on
echo 0 >$queueing/enable

on_a_bad_link relay netem over ipv4 --ack-timeout 13 data/{rc-atomic,rc-one-sge}
check_counted near retransmitted_packets rx_stale_responses
if [ "${kinds[0]}" = mlx5 ]; then
	check_counted far out_of_sequence duplicate_request
else
	check_counted far rq_num_oos rq_num_dup
fi

rdma link delete near
check "the port is given up with the namespace's last card" wait_for port_is_free
ip netns delete far
check "a card goes with its namespace" wait_for test ! -e /sys/class/infiniband/far
finish
