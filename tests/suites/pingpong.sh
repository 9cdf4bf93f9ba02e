#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-core's pingpong programs on each Mellanox card: InfiniBand, Ethernet, and between cards.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
ready=tcp_listening

# pingpong TYPE SERVER-DEVICE CLIENT-DEVICE [OPTION...]
pingpong() {
	# Few receives, so that the rings wrap.
	local options=(-n 40 -r 8 -c "${@:4}") last="40 iters" status=0

	[ "$1" != xsrq ] || options=(-n 40 "${@:4}") last=success
	[ "$1" != srq ] || options+=(-q 4)
	capture pair "ibv_$1_pingpong" -d "$2" "${options[@]}" -- \
		"ibv_$1_pingpong" -d "$3" "${options[@]}" 127.0.0.1 || status=$?
	echo "$output"
	# Wrong data is only printed.
	[[ $status = 0 && $output = *"$last"* && $output != *"invalid data"* ]]
}

# every_type CARD LINK DEVICE [OPTION...]
every_type() {
	local type

	for type in rc uc ud srq xsrq; do
		[[ $type != xsrq || $1 != mthca ]] || continue
		# Each card has its own address vector for Ethernet, and the rest is as on InfiniBand.
		[[ $2 = InfiniBand || $type = @(rc|ud) ]] || in_full || continue
		check "$1, $2: ibv_${type}_pingpong" pingpong $type "$3" "$3" "${@:4}"
	done
}

dummy_netdev
load_each cards=2
devices=()
for card in $(mellanox_cards); do
	device=$(device_of "$card")
	devices+=("$device")
	every_type "$card" InfiniBand "$device"
	check "$card: sleeping on events, with a GRH" pingpong rc "$device" "$device" -e -g 0
	! once two-cards ||
		check "$card: two cards" pingpong rc "$device" "$(device_of "$card" 1)" -e -s 70000
	if [ "$card" = mlx5 ]; then
		check "$card: the ibv_wr API" pingpong rc "$device" "$device" -N
		check "$card: completion timestamps" pingpong rc "$device" "$device" -t
	else
		! once second-port || check "$card: the second port" pingpong rc "$device" "$device" -e -i 2
	fi
	if [ "$card" != mthca ]; then
		check "$card: an Ethernet card plugs in" add_roce "$card"
		every_type "$card" Ethernet "roce_$card" -g "$(ipv4_gid "roce_$card")"
		rdma link delete "roce_$card"
	fi
done

for i in "${!devices[@]}"; do
	next=${devices[(i + 1) % ${#devices[@]}]}
	[ "$next" = "${devices[i]}" ] || ! once mixed ||
		check "${devices[i]} talks to $next" pingpong rc "${devices[i]}" "$next" -e
done
finish
