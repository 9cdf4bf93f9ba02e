#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The RDMA CM, case by case, on each kind of link.
#
#   ib0         10.0.0.1, 2001:db8:1::1  the InfiniBand card's address
#   d0 (dummy)  192.0.2.1, 2001:db8::1   the Ethernet card's
#   v0 (veth)   203.0.113.1              a link on which no neighbour answers
#   m0 (VLAN)   198.51.100.1             above d0
#   e0 (dummy)  198.18.0.1               with no card
# guest: races
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/../cm/lib.sh"

our_core || skip_all "these cases hold our core to its reasons and its charges"
dummy_netdev
ip address add 2001:db8::1/64 dev d0 nodad

cases() {
	note_idle
	cm_cases "$@"
	check_idle "$1: nothing is left"
}

fail_allocations() {
	! can_fail_allocations || ! once allocations || cases "$1" $ip alone/each-allocation-fails
}

listener_is_shown() {
	rping -s -a "$ip" -p 7000 &
	wait_for listening && rdma resource show cm_id
	kill $!
	wait $! || true
}

wildcard_follows_cards() {
	local status=0

	rping -s -C 1 -a 0.0.0.0 &
	wait_for listening && add_roce mlx5 && limited rping -c -C 1 -V -a 192.0.2.1 || status=$?
	((status == 0)) || kill $!
	wait $! && rdma link delete roce_mlx5 && return "$status"
}

if [ -n "$(cards mlx5)" ]; then
	reload mlx5_ib cards=2
	use_ipoib
	ip address add 2001:db8:1::1/64 dev ib0 nodad
	cases InfiniBand $ip
	fail_allocations InfiniBand
	cases InfiniBand $ip alone/slow-listener 'alone/ipoib*'
	use_ipoib
	cases "InfiniBand, IPv6" 2001:db8:1::1 'connect/private*' 'datagram/lookup' 'multicast/mem*'
	check_output "rdma resource shows a listener" \
		"link mlx5_0/1 .*state LISTEN ps TCP pid [0-9]+ comm rping src-addr $ip:7000" \
		listener_is_shown
	check_equal "the backlog has Linux's limit, under Linux's name" 1024 \
		"$(</proc/sys/net/rdma_ucm/max_backlog)"
	check "a wildcard listener takes to a new card" wildcard_follows_cards
	echo Y >/sys/module/ib_core/parameters/xrc_tgt_strict
	cm_cases "InfiniBand, strict" $ip 'xrc/*'
	cm_cases InfiniBand $ip alone/card-is-pulled

	use_link roce_mlx5
	# The same CM serves it as InfiniBand. cm-roce has the rest, without the checkers.
	in_full && selection=() || selection=('multicast/*')
	cases RoCE $ip "${selection[@]}"
	cases "RoCE, IPv6" 2001:db8::1 'connect/private*' 'datagram/lookup'
	cases "RoCE, defaults" $ip 'alone/defaults*'

	ip -batch - <<-END
	link add v0 type veth peer name v1
	address add 203.0.113.1/24 dev v0
	link set v0 up
	link set v1 up
	link add m0 link d0 up type vlan id 5
	address add 198.51.100.1/24 dev m0
	link add e0 up type dummy
	address add 198.18.0.1/24 dev e0
	END
	rdma link add roce_veth type mlx5 netdev v0
	cases RoCE 203.0.113.1 'alone/neighbour*' 'alone/route*' 'alone/unread*'
	cm_cases "RoCE, VLAN" 198.51.100.1 'connect/private*' 'datagram/lookup'
	cm_cases RoCE $ip alone/card-is-pulled
fi

if [ -n "$(cards cxgb3)" ]; then
	use_link cxgb3
	cases iWARP $ip
	fail_allocations iWARP
	cases "iWARP, IPv6" 2001:db8::1 'connect/private*'
	cm_cases iWARP $ip alone/card-is-pulled
fi
finish
