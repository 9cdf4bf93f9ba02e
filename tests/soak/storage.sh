#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The kernel's NVMe-oF and NFS, both ends, on each card that has Ethernet.
# kernel: debian
# vm: --clients --load none --timeout 60m
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"
PATH+=:$top/build/unpacked/usr/sbin
time_limit=300

controller_is() {
	[ "$(</sys/class/nvme/nvme0/state)" = "$1" ]
}

check_nvme() {
	check "$1: an NVMe target listens" nvme_serve
	if check "$1: the host connects" nvme_connect ,reconnect_delay=1; then
		check "$1: fio verifies random writes" verified_fio /dev/nvme0n1 32M
		ip link set d0 down
		check "$1: the host notices that its port is down" wait_for controller_is connecting
		ip link set d0 up
		check "$1: and reconnects when it is up" wait_for controller_is live
		check "$1: data makes the round trip" nvme_round_trip
	fi
	check "$1: host and target go away" nvme_stop
}

make_tree
dummy_netdev
for card in $(cards mlx5 mlx4 cxgb3); do
	check "$card serves $address" serve_on "$card" || continue
	check_nvme "$card"
	check_nfs "$card"
done
finish
