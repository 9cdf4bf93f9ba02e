# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The kernel's storage and socket clients. Each has three functions: NAME_start, NAME_traffic,
# which verifies what it moves, and NAME_stop, which must work also once a card has gone.
#
#   mlx5_0, ib0, 10.0.0.1  <---- switch ---->  mlx5_1, ib1, 10.0.0.2, the target
# shellcheck source=tests/workloads.sh
. "${BASH_SOURCE[0]%/*}/../workloads.sh"
PATH+=:$top/build/unpacked/sbin:$top/build/unpacked/usr/sbin
lio=/sys/kernel/config/target
address=10.0.0.2

# Both ends are in one namespace, so each netdev must take the other's address for a peer's.
two_cards() {
	reload mlx5_ib cards=2 && ipoib-up || return
	echo 1 | tee /proc/sys/net/ipv4/conf/all/{accept_local,arp_ignore} >/dev/null
	printf '%s\n' "address add $address/24 dev ib1" 'link set ib1 up' | ip -batch - &&
		wait_for grep -qx 1 /sys/class/net/ib1/carrier
}

# lio_export TPG-FOLDER: /dev/ram0 as its LUN 0.
lio_export() {
	mkdir -p $lio/core/iblock_0/ram "$1/lun/lun_0" &&
		echo udev_path=/dev/ram0 >$lio/core/iblock_0/ram/control &&
		echo 1 >$lio/core/iblock_0/ram/enable &&
		ln -s $lio/core/iblock_0/ram "$1/lun/lun_0/disk"
}

lio_start() {
	modprobe brd rd_nr=1 rd_size=32768 && modprobe -a target_core_iblock sd_mod || return
	[ -e $lio ] || mount -t configfs configfs ${lio%/*}
}

# lio_remove FABRIC: links go first, and then folders from the innermost. Not all of them can.
lio_remove() {
	tee "$lio/$1"/*/*/enable <<<0 >/dev/null
	find "$lio/$1" -path '*/acls/*' -type l -delete
	find "$lio/$1" -type l -delete
	find "$lio/$1" $lio/core/iblock_0 -depth -type d -exec rmdir {} + 2>/dev/null
	[[ ! -e $lio/$1 && ! -e $lio/core/iblock_0 ]]
}

scsi_disk() {
	local disks=(/sys/block/sd?)

	[[ -e ${disks[0]} && -b ${disk:=/dev/${disks[0]##*/}} ]]
}

scsi_traffic() {
	local disk=

	wait_for scsi_disk && verified_fio "$disk" 8M
}

srp_start() (
	set -e
	lio_start
	load_clients ib_srpt ib_srp
	group=$lio/srpt/$(</sys/class/infiniband/mlx5_1/node_guid)/tpgt_1
	acl=$group/acls/$(</sys/class/infiniband/mlx5_0/node_guid)
	lio_export "$group"
	mkdir -p "$acl/lun_0"
	ln -s "$group/lun/lun_0" "$acl/lun_0/disk"
	echo 1 >"$group/enable"
	# Each card has a target, and only this one has a disk.
	target=$(ibsrpdm -c -d /dev/infiniband/umad0 | grep 'dgid=fe80.*f70020')
	echo "ibsrpdm finds $target"
	echo "$target" >/sys/class/infiniband_srp/srp-mlx5_0-1/add_target
)

srp_traffic() {
	scsi_traffic
}

srp_stop() {
	rmmod ib_srp && lio_remove srpt && rmmod ib_srpt
}

iqn=iqn.2001-04.test:disk

# open-iscsi keeps its records in /etc, which the guest cannot write.
# shellcheck disable=SC2016
with_iscsi_records() {
	unshare --mount sh -c 'mount --bind "$0" /etc && exec "$@"' "$scratch/etc" "$@"
}

iser_start() (
	set -e
	lio_start
	load_clients ib_isert ib_iser
	group=$lio/iscsi/$iqn/tpgt_1
	lio_export "$group"
	echo 0 | tee "$group"/attrib/{authentication,demo_mode_write_protect} >/dev/null
	echo 1 | tee "$group"/attrib/{generate_node_acls,cache_dynamic_acls} >/dev/null
	mkdir "$group/np/$address:3260"
	echo 1 >"$group/np/$address:3260/iser"
	echo 1 >"$group/enable"

	mkdir -p "$scratch/etc/iscsi" /run/lock/iscsi
	cp /etc/passwd "$scratch/etc"
	echo "InitiatorName=iqn.2001-04.test:host" >"$scratch/etc/iscsi/initiatorname.iscsi"
	echo "node.session.timeo.replacement_timeout = 30" >"$scratch/etc/iscsi/iscsid.conf"
	with_iscsi_records iscsid
	with_iscsi_records iscsiadm -m node -T $iqn -p $address -I iser -o new
	with_iscsi_records iscsiadm -m node -T $iqn --login
)

iser_traffic() {
	scsi_traffic
}

iser_stop() {
	with_iscsi_records iscsiadm -m node -T $iqn --logout
	kill "$(</run/iscsid.pid)"
	lio_remove iscsi && wait_for rmmod ib_iser && rmmod ib_isert
}

rnbd_start() {
	modprobe brd rd_nr=1 rd_size=32768 && load_clients rnbd_server rnbd_client &&
		echo "sessname=test path=ip:10.0.0.1,ip:$address device_path=/dev/ram0" \
			>/sys/class/rnbd-client/ctl/map_device
}

rnbd_traffic() {
	verified_fio /dev/rnbd0 8M
}

rnbd_stop() {
	echo force >/sys/block/rnbd0/rnbd/unmap_device
	wait_for rmmod rnbd_client && rmmod rnbd_server rtrs_client rtrs_server rtrs_core
}

nvme_start() {
	nvme_serve && nvme_connect ,host_traddr=10.0.0.1,reconnect_delay=1
}

nvme_traffic() {
	verified_fio /dev/nvme0n1 8M
}

# socket_traffic KIND FROM TO [WORD...]: the words run the receiver.
socket_traffic() {
	local files=$scratch/$1.$BASHPID receiver status=0

	head -c 4M /dev/urandom >"$files.sent"
	: >"$files.log"
	"${@:4}" "$programs/sockets" "$1" "$3" >"$files.received" 2>"$files.log" &
	receiver=$!
	wait_for test -s "$files.log" && limited "$programs/sockets" "$1" "$2" "$3" <"$files.sent" &&
		cmp "$files.sent" "$files.received" || status=$?
	kill $receiver 2>/dev/null
	wait $receiver
	cat "$files.log"
	rm "$files".*
	return $status
}

rds_start() {
	load_clients rds_rdma
}

rds_traffic() {
	socket_traffic rds 10.0.0.1 $address
}

rds_stop() {
	wait_for rmmod rds_rdma
}

# SMC-R runs on RoCE, and finds its card by the netdev of a TCP connection.
smc_start() {
	reload mlx5_ib cards=0 softhca_roce && load_clients smc && ip -batch - <<-END || return
	netns add far
	link add v0 up mtu 9000 type veth peer name v1 mtu 9000 netns far
	address add 192.0.2.1/24 dev v0
	END
	printf '%s\n' 'address add 192.0.2.2/24 dev v1' 'link set v1 up' | ip -netns far -batch - &&
		rdma link add mlx5_0 type mlx5 netdev v0 &&
		ip netns exec far rdma link add mlx5_1 type mlx5 netdev v1 && wait_for ipv4_gid mlx5_1
}

smc_traffic() {
	socket_traffic smc 192.0.2.1 192.0.2.2 nsenter --net=/run/netns/far
}

smc_stop() {
	wait_for rmmod smc && printf '%s\n' 'link delete v0' 'netns delete far' | ip -batch -
}

ipoib_start() {
	echo connected | tee /sys/class/net/ib[01]/mode >/dev/null
}

ipoib_traffic() {
	limited ping -q -I ib0 -f -c 100 -s 60000 -w 100 $address
}

ipoib_stop() {
	rmmod ib_ipoib
}
