#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Our core against the kernel's: seeded requests, and the GIDs of a container and of a bond.
# kernel: debian
# cores: both
# vm: --load none
# shellcheck source=tests/oracle/lib.sh
. "$(dirname "$0")/../oracle/lib.sh"

# has_gids DEVICE TABLE: its first GIDs, each as "last group/version/netdev", or "-" if empty.
has_gids() {
	local port=/sys/class/infiniband/$1/ports/1 index gid type netdev table=''

	for index in {0..5}; do
		if read -r type 2>/dev/null <"$port/gid_attrs/types/$index"; then
			read -r gid <"$port/gids/$index"
			read -r netdev <"$port/gid_attrs/ndevs/$index"
			table+=" ${gid##*:}/${type##* }/$netdev"
		else
			table+=" -"
		fi
	done
	[ "$table" = " $2" ] || { echo "$1 has$table" && false; }
}

check_stacked_netdevs() {
	local time_limit=10 default="00b0/v1/b0 00b0/v2/b0" address="0201/v1/b0 0201/v2/b0"

	echo 1 >/proc/sys/net/ipv6/conf/default/addr_gen_mode
	ip -batch - <<-END
	link add b0 address 02:00:00:00:00:b0 up type bond mode active-backup
	link add d0 type dummy
	link add d1 type dummy
	address add 192.0.2.1/24 dev b0
	END
	rdma link add first type mlx5 netdev d0
	rdma link add second type mlx5 netdev d1
	printf 'link set %s master b0\n' d0 d1 | ip -batch -
	check "$1: a bond's active port has its addresses" \
		wait_for has_gids first "$default $address - -"
	check "$1: the backup has only its default GID" wait_for has_gids second "$default - - - -"
	ip link set b0 type bond active_slave d1
	check "$1: they move at a failover" wait_for has_gids second "$default $address - -"
	check "$1: and leave the first port" wait_for has_gids first "$default - - - -"

	ip -batch - <<-END
	netns add pod
	link add net1 link b0 netns pod type macvlan mode bridge
	END
	ip -n pod address add 192.0.2.12/24 dev net1
	check "$1: a container's macvlan adds its address" \
		wait_for has_gids second "$default $address 020c/v1/net1 020c/v2/net1"
	ip netns delete pod
	check "$1: and takes it along" wait_for has_gids second "$default $address - -"
	printf 'link delete %s\n' b0 d0 d1 | ip -batch -

	ip -batch - <<-END
	link add b1 up type bond mode active-backup fail_over_mac active
	link add d1 master b1 type dummy
	link add d2 master b1 type dummy
	address add 192.0.2.1/24 dev b1
	END
	rdma link add bonded type mlx5 netdev b1
	check "$1: a new MAC address at a failover is reported" \
		"$programs/cm" 192.0.2.1 alone/bond-fails-over
	printf 'link delete %s\n' b1 d1 d2 | ip -batch -
}

compare_cores "${SEED:-1}" 1500 check_stacked_netdevs

# The kernel's core is still loaded. Its SA client asks more of a card than ours does.
modprobe ib_ipoib
check "stock: IPoIB joins its broadcast group" ipoib-up
check "stock: rping finds a path on InfiniBand" \
	pair rping -s -a 10.0.0.1 -C 3 -V -- rping -c -a 10.0.0.1 -C 3 -V

loader=(env SOFTHCA_MODULES= "$top/scripts/softhca-load" --core stock)
check_fails "stock: the loader does not ignore the core's parameters" "ib_core is already loaded" \
	"${loader[@]}" reload ib_core netns_mode=0
rmmod ib_ipoib ib_umad rdma_ucm rdma_cm iw_cm ib_cm ib_uverbs ib_core
check "stock: it passes them on, as --nodes needs" "${loader[@]}" load ib_core netns_mode=0 mlx5_ib
check_output "stock: and they hold" '^netns exclusive' rdma system
finish
