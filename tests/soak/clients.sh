#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each kernel client moves verified data, and survives a port flap, an unplug and unloading.
# Names of clients, if any are given, choose among them.
# vm: --clients --load none --cpus 1 --timeout 60m
# shellcheck source=tests/clients/lib.sh
. "$(dirname "$0")/../clients/lib.sh"
time_limit=180

our_core || skip_all "Debian has no RNBD for its own core"
[ -n "$(cards mlx5)" ] || skip_all "this needs mlx5"
declare -A victims=([iser]=mlx5_1)

count_sent() {
	read -r sent <"/sys/class/infiniband/$victim/ports/1/counters/port_xmit_data"
}

has_sent() {
	count_sent && ((sent >= $1))
}

# in_traffic CLIENT COMMAND...: once a quarter of a MiB has gone. The traffic may fail.
in_traffic() {
	count_sent || return
	local goal=$((sent + 65536))

	time_limit=60 "$1_traffic" >/dev/null 2>&1 &
	traffic=$!
	wait_for has_sent "$goal" && "${@:2}"
}

flap() {
	echo down >"/sys/kernel/debug/softhca/$victim/port1/link" && nap 1 &&
		echo up >"/sys/kernel/debug/softhca/$victim/port1/link"
}

# iscsiadm needs its session in sysfs, where it lies below the PCI function. So for iSER that stays.
unplug() {
	local function

	function=$(realpath "/sys/class/infiniband/$victim/device")
	if [ "$1" = iser ]; then
		echo "${function##*/}" >"$function/driver/unbind"
	else
		echo 1 >"$function/remove"
	fi
}

# Data that has not gone by RDMA, as when SMC falls back to TCP, proves nothing.
check_traffic() {
	count_sent || return
	local goal=$((sent + 500000))

	check "$2" "$1_traffic" && check "$1: through the card" has_sent "$goal"
}

[ $# != 0 ] || set -- ipoib srp rnbd nvme rds smc iser
for client; do
	# The initiator's card. Left to choose its source, iSER's takes the target's.
	victim=${victims[$client]:-mlx5_0}
	[ "$client" = smc ] || two_cards
	check "$client starts" "${client}_start" || finish
	[ "$client" != srp ] || has "ibsrpdm finds the target" "^ibsrpdm finds id_ext=.*service_id="
	check_traffic "$client" "$client: data compares equal" || finish

	check "$client: its port flaps in traffic" in_traffic "$client" flap
	wait "$traffic"
	check_traffic "$client" "$client: data compares equal afterwards"

	check "$client: its card is pulled in traffic" in_traffic "$client" unplug "$client"
	pkill -P "$traffic"
	check "$client: it stops and unloads" "${client}_stop" || finish
	wait "$traffic"
done

reload mlx5_ib
check "9p's transport loads" load_clients 9pnet_rdma
check "and unloads" rmmod 9pnet_rdma
finish
