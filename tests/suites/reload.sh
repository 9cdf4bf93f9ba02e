#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Loading and unloading leaves nothing behind.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
ready=tcp_listening

# All that a module could leave registered. kmemleak looks for its memory afterwards.
traces() {
	cat /proc/{devices,iomem,ioports,misc}
	cut -d ' ' -f 1 /proc/modules
	find /dev /sys/{bus,class,devices,kernel/debug} -maxdepth 3 -path '*/tracing' -prune -o \
		-path '*/slab' -prune -o -print | sort
	awk '{ print $2 }' /proc/net/netlink | sort -u
	ps -o comm= --ppid 2 | sed '/^kworker.[0-9u]/d' | sort
}

cycle() {
	local round module

	for ((round = 0; round < $1; round++)); do
		for module in "${order[@]}"; do
			/.vm/busybox insmod "$scratch/$module.ko" || return
		done
		[ -e "/sys/class/infiniband/$device" ] || return
		/.vm/busybox rmmod "${reverse[@]}" || return
	done
}

card=$(mellanox_cards | head -n 1)
[ -n "$card" ] || skip_all "no Mellanox card is built"
device=$(device_of "$card")

# The first load brings in what ours need of the kernel's modules, and those stay.
reload
mapfile -t reverse < <(awk '/\(O/ { print $1 }' /proc/modules)
mapfile -t order < <(printf '%s\n' "${reverse[@]}" | tac)
for module in "${order[@]}"; do cp "$SOFTHCA_MODULES/$module.ko" "$scratch"; done
unload
traces >"$scratch/before"
in_full && rounds=20 || rounds=2
check "insmod and rmmod of ${order[*]}, $rounds times" cycle "$rounds"
reload
check "modprobe takes the core's parts as loaded" modprobe -a rdma_cm ib_uverbs rdma_ucm ib_umad
check_output "the card still works" "^10 iters" pair_at 127.0.0.1 ibv_rc_pingpong -d "$device" -n 10 -e
unload
traces >"$scratch/after"
check "nothing is left behind" diff "$scratch"/{before,after}
finish
