#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The RoCE link: packet by packet against a scripted peer, then between two cards.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/../roce/lib.sh"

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

refused_with "a remote address needs the module" "softhca_roce is not loaded"
perl -e 'socket(S, 2, 2, 0); bind(S, pack("Snx12", 2, 4791)); sleep' &
wait_for port_is_held
"$top/scripts/softhca-load" load softhca_roce
refused_with "and it needs UDP port 4791" "port 4791 is taken.*rdma_rxe"
kill $! && wait $!
check "the link takes the port once that is free" wait_for port_is_held

relay "" with_scripted_peer

check "a second card is plugged in" plug far "${kinds[0]}" v1 "${far[@]}"
relay IPv4 over ipv4 data/{rc-mixed,rc-small-mtu,uc,ud,xrc} 'error/*' 'retry/rnr*' \
	'multicast/reach*'
relay IPv6 over ipv6 data/{rc-grh,ud} 'ud/route*' 'multicast/reach*'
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
