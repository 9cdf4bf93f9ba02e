#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The core: its commands and accounting, sysfs and GID tables.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/lib.sh
. "${0%/*}/../lib.sh"

if ! our_core || ! is_built mlx5_ib || ! is_built ib_mthca; then
	skip_all "needs our core, mlx5 and mthca"
fi
time_limit=600
class=/sys/class/infiniband
cgroup=/sys/fs/cgroup

check_commands() {
	mountpoint -q $cgroup || mount -t cgroup2 none $cgroup
	echo +rdma >$cgroup/cgroup.subtree_control
	mkdir $cgroup/uverbs
	echo "mlx5_0 hca_handle=1 hca_object=3" >$cgroup/uverbs/rdma.max
	relay "" "$programs/uverbs" -d mlx5_0 -x 'pool/*' -x 'neighbour/*' -x 'write-alone/*' \
		-x 'listing/*'
	relay mthca "$programs/uverbs" -d mthca0 'pool/*'
	check_output "the cgroup gets everything back" "^mlx5_0 hca_handle=0 hca_object=0" \
		cat $cgroup/uverbs/rdma.current
	check_logged "a refusal names process, call, value and limit" \
		'mlx5_0: uverbs\[[0-9]+\]: query_port refused: port 9 is out of range \(1 to 1\)'
	# Linux 6.12 keeps a pointer into a cgroup that is removed while it has a limit.
	echo "mlx5_0 hca_handle=max hca_object=max" >$cgroup/uverbs/rdma.max
	rmdir $cgroup/uverbs
}

# holds FILE REGEX...: each file below $class has such a line.
holds() {
	while [ $# != 0 ]; do
		[[ $(<"$class/$1") =~ ^$2$ ]] || { echo "$1: $(<"$class/$1")" && return 1; }
		shift 2
	done
}

check_sysfs() {
	local port=mlx5_0/ports/1

	check "sysfs: the device" holds mlx5_0/node_type '1: CA' mlx5_0/fw_ver '[0-9.]+' \
		mlx5_0/node_guid '(....:){3}....' mlx5_0/board_id '.+' mlx5_0/uevent NAME=mlx5_0 \
		../infiniband_verbs/abi_version 6 ../infiniband_verbs/uverbs0/ibdev mlx5_0 \
		../infiniband_verbs/uverbs0/abi_version 1
	check "sysfs: the port" holds $port/state '4: ACTIVE' $port/phys_state '5: LinkUp' \
		$port/rate '100 Gb/sec \(4X EDR\)' $port/link_layer InfiniBand $port/lid '0x[1-9a-f].*' \
		$port/pkeys/0 0xffff $port/gids/0 'fe80(:....){7}' $port/gids/1 '0000(:0000){7}' \
		$port/gid_attrs/types/0 'IB/RoCE v1' $port/counters/port_xmit_packets '[1-9][0-9]*' \
		$port/hw_counters/out_of_buffer 0
	check "sysfs: the rest" holds mlx5_0/sys_image_guid '(....:){3}....' mlx5_0/hw_rev '[0-9a-fx]+' \
		mlx5_0/hca_type 'MT[0-9]+' mlx5_0/polled_mode 1 ../infiniband_mad/abi_version 5 \
		../infiniband_mad/umad0/ibdev mlx5_0 ../infiniband_mad/umad0/port 1
	echo 1000 >$class/$port/hw_counters/lifespan
	check_fails "sysfs: a lifespan is bounded" "Invalid" tee $class/$port/hw_counters/lifespan <<<10001
	check "sysfs: and can be set" holds $port/hw_counters/lifespan 1000
	echo 0 >$class/$port/hw_counters/lifespan
	echo "rack 7" >$class/mlx5_0/node_desc
	check "sysfs: the description can be set" holds mlx5_0/node_desc "rack 7"
}

check_gids() {
	local types=eth/ports/1/gid_attrs/types
	local port=eth/ports/1 empty='0000(:0000){7}' mapped=0000:0000:0000:0000:0000:ffff

	ip -batch - <<-END
	link add d0 address 02:00:00:00:00:01 type dummy
	address add 192.0.2.1/24 dev d0
	link set d0 up arp on
	neighbour add 192.0.2.2 lladdr 02:00:00:00:00:22 dev d0
	END
	check "rdma link add" rdma link add eth type mlx5 netdev d0
	check_fails "a netdev takes one card" 'already carries' rdma link add b type mlx5 netdev d0
	check_output "rdma link names the netdev" 'eth/1 state ACTIVE .*netdev d0' rdma link
	check "GIDs: the default, then the address, each for both versions" holds \
		$port/gids/0 fe80:0000:0000:0000:0000:00ff:fe00:0001 $port/gids/1 'fe80:.*:fe00:0001' \
		$port/gids/2 $mapped:c000:0201 $port/gids/3 $mapped:c000:0201 $port/gids/4 "$empty" \
		$types/0 'IB/RoCE v1' $types/1 'RoCE v2' $types/2 'IB/RoCE v1' $types/3 'RoCE v2' \
		$port/gid_attrs/ndevs/3 d0
	relay "" "$programs/uverbs" -d eth -g 3 'neighbour/*'

	ip -batch - <<-END
	address add 2001:db8::1/64 dev d0 nodad
	link add v5 link d0 type vlan id 5
	address add 198.51.100.7/24 dev v5
	END
	check "GIDs: addresses come in order, and a VLAN's too" holds \
		$port/gids/5 '2001:0db8(:0000){5}:0001' $port/gids/7 $mapped:c633:6407 \
		$port/gid_attrs/ndevs/7 v5
	check_output "GIDs: as libibverbs lists them" 'GID\[ +5\]:\s+2001:db8::1, RoCE v2' \
		ibv_devinfo -v -d eth
	printf 'address delete %s dev d0\n' 192.0.2.1/24 2001:db8::1/64 | ip -batch -
	check "GIDs: addresses go, and the others stay put" wait_for holds $port/gids/2 "$empty" \
		$port/gids/3 "$empty" $port/gids/5 "$empty" $port/gids/7 $mapped:c633:6407
	ip link set d0 address 02:00:00:00:00:02
	check "GIDs: the default follows the MAC address" holds $port/gids/1 'fe80:.*:fe00:0002'

	check "the netdev can be deleted under the card" ip link delete d0
	check "and takes the card along" wait_for test ! -e $class/eth
}

reload mlx5_ib ib_mthca num_cq=256
check_commands
check "traffic for the counters" pair_at localhost ibv_rc_pingpong -n 1 -d mlx5_0
check_sysfs
check_gids
# The mlx5 provider gets its doorbell pages by ioctl, as on a real card.
if is_built mlx4_core; then
	reload mlx4_core
	relay mlx4 "$programs/uverbs" -d mlx4_0 'write-alone/*'
fi
finish
