#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The kernel's NVMe-oF and NFS, both ends, on each card that has Ethernet.
# kernel: debian
# vm: --clients --load none --timeout 60m
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"
PATH+=:$top/build/unpacked/usr/sbin
time_limit=300

verified_fio() {
	limited fio --name verify --filename /dev/nvme0n1 --direct 1 --ioengine libaio --iodepth 16 \
		--rw randwrite --bsrange 512-256k --size 32M --verify crc32c --verify_state_save 0 \
		--randseed "${SEED:-1}"
}

controller_is() {
	[ "$(</sys/class/nvme/nvme0/state)" = "$1" ]
}

check_nvme() {
	check "$1: an NVMe target listens" nvme_serve
	if check "$1: the host connects" nvme_connect ,reconnect_delay=1; then
		check "$1: fio verifies random writes" verified_fio
		ip link set d0 down
		check "$1: the host notices that its port is down" wait_for controller_is connecting
		ip link set d0 up
		check "$1: and reconnects when it is up" wait_for controller_is live
		check "$1: data makes the round trip" nvme_round_trip
	fi
	check "$1: host and target go away" nvme_stop
}

nfs_serve() (
	set -e
	modprobe -a nfsd nfsv4
	load_clients rpcrdma
	mount -t tmpfs tmpfs /var/lib
	mkdir -p /var/lib/nfs/v4recovery /tmp/export /tmp/mount
	touch /var/lib/nfs/etab
	mount -t tmpfs tmpfs /tmp/export
	mount -t nfsd nfsd /proc/fs/nfsd
	exportfs -i -o rw,fsid=0,insecure,no_root_squash "$address:/tmp/export"
	rpc.nfsd -N 3 -G 10 -L 10 --rdma=20049 2
)

nfs_mount() {
	limited mount -i -t nfs4 "$address:/" /tmp/mount \
		-o "vers=4.2,proto=rdma,port=20049,addr=$address,clientaddr=$address"
}

# A second mount reads it, so that nothing comes from the client's cache.
nfs_copy_tree() {
	limited cp -r /tmp/tree /tmp/mount && umount /tmp/mount && diff -r /tmp/tree /tmp/export/tree &&
		nfs_mount && limited diff -r /tmp/tree /tmp/mount/tree
}

nfs_stop() {
	umount /tmp/mount
	rpc.nfsd 0 && exportfs -ua && kill "$mountd" && wait "$mountd"
	umount /proc/fs/nfsd /tmp/export /var/lib && wait_for rmmod rpcrdma
}

check_nfs() {
	check "$1: an NFS server listens" nfs_serve
	rpc.mountd -F -N 3 >/dev/null 2>&1 &
	mountd=$!
	check "$1: the client mounts it over RDMA" nfs_mount &&
		check "$1: a tree of files compares equal at both ends" nfs_copy_tree
	check "$1: client and server go away" nfs_stop
}

mkdir /tmp/tree
cp -r "$top/hw" /tmp/tree
head -c 9999999 /dev/urandom >/tmp/tree/large
dummy_netdev
for card in $(cards mlx5 mlx4 cxgb3); do
	check "$card serves $address" serve_on "$card" || continue
	check_nvme "$card"
	check_nfs "$card"
done
finish
