#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Cards of different kinds talking, second ports, and Ethernet cards following their netdev.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/verbs/lib.sh
. "${0%/*}/../verbs/lib.sh"

sample=(data/{rc-mixed,rc-srq,uc,ud,xrc} 'ud/*route*' ud/reply-to-the-sender 'multicast/reach*'
	error/{write-stale-rkey,receive-too-short} counters/{traffic,wrong-rkey})

check_mixed_cards() {
	local all card peer

	mapfile -t all < <(mellanox_cards)
	peer=${all[-1]}
	for card in "${all[@]}"; do
		[ "$card" = "$peer" ] || on_infiniband "$card to $peer" "$card" "$peer" "${sample[@]}"
		peer=$card
	done
	for card in $(cards mlx4 mthca); do
		on_infiniband "$card port 2 to 1" "$card" "$card" -p 2 -P 1 data/{rc-grh,ud} \
			ud/local-route counters/traffic
	done
}

has_gid() {
	gid_pattern=${2:-} gid_index "$1" >/dev/null
}

lacks_gid() {
	! has_gid "$@"
}

port_shows() {
	[[ $(ibv_devinfo -d "$1") =~ $2 ]]
}

check_following() {
	local device=roce_$1 dir=/sys/class/infiniband/roce_$1 time_limit=30

	check "$1: sysfs names the netdev" test -d "$dir/device/net/d0"
	check_equal "$1: a GID's type and netdev" "RoCE v2 d0" \
		"$(cat "$dir"/ports/1/gid_attrs/{types,ndevs}/"$(gid_index "$device")" | xargs)"
	ip address add 198.51.100.7/24 dev d0
	check "$1: a new address gets a GID" wait_for has_gid "$device" ffff:c633:6407
	ip address del 198.51.100.7/24 dev d0
	check "$1: the GID goes with its address" wait_for lacks_gid "$device" ffff:c633:6407

	ip link set d0 mtu 1500
	check "$1: the MTU follows" wait_for port_shows "$device" 'active_mtu:[[:space:]]*1024'
	on_ethernet "$1 at MTU 1500" "$1" "$1" ud/whole-mtu error/ud-longer-than-mtu
	ip link set d0 down
	check "$1: the port goes down" wait_for port_shows "$device" PORT_DOWN
	check_equal "$1: and counts that" 1 "$(<"$dir/ports/1/counters/link_downed")"
	ip link set d0 up mtu 9000
	check "$1: and comes back" wait_for port_shows "$device" 'PORT_ACTIVE.*active_mtu:[[:space:]]*4096'
	wait_for has_gid "$device"
	on_ethernet "$1 after that" "$1" "$1" ud/whole-mtu
}

check_statistics() {
	local counter=/sys/class/infiniband/$1/ports/1/hw_counters/rx_write_requests

	check "$1 has counted writes" test "$(<"$counter")" -gt 0
	check_output "rdma statistic agrees with sysfs" "rx_write_requests $(<"$counter") " \
		rdma statistic show link "$1/1"
}

# The first card is on d0 and gets the long run; the second is on d1.
check_ethernet() {
	local all card number=0 addressing=('ud/*' 'multicast/*' 'isolation/route*' '*/*wrong-gid'
		'*/ethernet-needs-a-grh' 'modify/query*')

	mapfile -t all < <(cards mlx5 mlx4)
	[ ${#all[@]} != 0 ] || return 0
	for card in "${all[@]}"; do
		dummy_netdev "d$number" "192.0.2.$((number + 1))/24"
		ip address add "2001:db8::$((number + 1))/64" dev "d$number" nodad
		check "$card: an Ethernet card is added" add_roce "$card" "d$((number++))"
		check "$card: IPv6 gets a GID" wait_for has_gid "roce_$card" ^2001:0db8
		on_ethernet "$card on IPv4" "$card" "$card" "${addressing[@]}" data/{rc-mixed,uc,ud,xrc}
		gid_pattern=^2001:0db8 on_ethernet "$card on IPv6" "$card" "$card" 'ud/r*' \
			'multicast/reach*' data/rc-grh
	done
	# libmlx4 looks up a datagram's next hop itself, and a dummy netdev has no neighbours.
	[ ${#all[@]} = 1 ] || ip neigh add 192.0.2.1 dev d1 lladdr "$(</sys/class/net/d0/address)"
	on_ethernet "Ethernet, deferred" "${all[0]}" "${all[-1]}" --defer 50 "${sample[@]}" \
		'error/*-not-enabled' 'retry/*-psn' 'retry/rnr*' 'threads/two*'
	[ "${all[0]}" != mlx5 ] || check_statistics roce_mlx5
	check_following "${all[0]}"
	for card in "${all[@]}"; do
		check "$card: the Ethernet card is deleted" rdma link delete "roce_$card"
	done
}

load_cards
check_mixed_cards
check_ethernet
finish
