#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The ConnectX-5's own features, within one machine and over a wire.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/../roce/lib.sh"
time_limit=600

[ -n "$(cards mlx5)" ] || skip_all "this needs the mlx5 card"
lacking=none
our_core || lacking=softhca-core

features() {
	limited "$programs/mlx5" --seed "${SEED:-1}" --lacking "$lacking" "$@"
}

add_swap() {
	modprobe brd rd_nr=1 rd_size=8192 && mkswap /dev/ram0 && swapon /dev/ram0
}

check "the guest gets some swap" add_swap
reload mlx5_ib
relay InfiniBand features -d mlx5_0
relay deferred features -d mlx5_0 --defer 50 'dc/an-init*' 'odp-shaken/dc' 'odp/an-address*'

if is_built softhca_roce; then
	reload mlx5_ib cards=0 softhca_roce
	check "two cards are joined by a wire" wire_up mlx5 mlx5
	ends=(-d near -g "$(ipv4_gid near)" -D far -G "$(ipv4_gid far)")
	relay wire features "${ends[@]}" 'dc/*' 'masked/*in-*' 'devx/a-[qd]*' 'odp-shaken/[dr]c' \
		'odp/a-fault*' 'odp/an-address*'
	on_a_bad_link relay netem over ipv6 --ack-timeout 13 data/dc
	check "the cards are unplugged" unplug
fi
swapoff /dev/ram0 && rmmod brd
finish
