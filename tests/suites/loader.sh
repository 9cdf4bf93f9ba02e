#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The loader takes parameters, serves modprobe, and keeps the two cores apart.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
loader=$top/scripts/softhca-load

card=$(mellanox_cards | head -n 1)
[ -n "$card" ] || skip_all "no Mellanox card is built"
device=$(device_of "$card")

reload
check_fails "the loader does not ignore new parameters" "use 'reload'" \
	"$loader" load "${card_module[$card]}" cards=2
check_fails "the loader names a module that it lacks" "no mlx6_ib.ko" "$loader" reload mlx6_ib
check "and has unloaded nothing" test -e "/sys/class/infiniband/$device"
check "modprobe has what set-up scripts ask for" \
	modprobe -a rdma_cm ib_uverbs rdma_ucm ib_umad ib_cm iw_cm ib_core
check "also with the others as its parameters" modprobe rdma_cm ib_uverbs rdma_ucm ib_umad

module=${card_module[$card]}
echo "options ${module//_/-} cards=3" >/etc/modprobe.d/test.conf
reload "$module"
check_equal "options in modprobe.d apply" 3 "$(<"/sys/module/$module/parameters/cards")"
reload "$module" cards=2
check_equal "and give way to the command line" 2 "$(<"/sys/module/$module/parameters/cards")"
rm /etc/modprobe.d/test.conf
unload
check "modprobe is left as it was" test ! -e /run/modprobe.d/softhca.conf

our_core || finish
rdma dev
check_fails "the loader refuses while the kernel's core is loaded" "rmmod .*ib_core" "$loader" load
dummy_netdev
modprobe -a crc32_generic rdma_rxe
rdma link add real0 type rxe netdev d0
check_fails "it names the adapter that uses that core" "serves real0" "$loader" reload
check_output "and points to the cards for it" "CORE=stock" echo "$output"
check "the adapter is left alone" test -e /sys/class/infiniband/real0
rdma link delete real0
read -ra remedy < <("$loader" load 2>&1 | grep -o 'rmmod .*')
check "the loader's remedy works" "${remedy[@]}"
check "and then our core loads" "$loader" load
finish
