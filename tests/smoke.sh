#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make smoke": the programs, libraries and providers of any rdma-core installation, on each card.
# vm: --load none --timeout 30m
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/cm/lib.sh"

# Every provider, where tests/supervise has left a few.
umount /etc/libibverbs.d
prefix=${SMOKE_PREFIX:-/usr}
check "$prefix holds rdma-core's programs" test -x "$prefix/bin/ibv_devinfo" -a -x "$prefix/bin/rping" ||
	finish

# Runs one of its programs with its own libraries.
theirs=(env "LD_LIBRARY_PATH=$prefix/lib64:$prefix/lib" "PATH=$prefix/bin")

# check_pair NAME SERVER... -- CLIENT...
check_pair() {
	local words=("${theirs[@]}") word

	for word in "${@:2}"; do
		words+=("$word")
		[ "$word" != -- ] || words+=("${theirs[@]}")
	done
	check "$link: $1" pair "${words[@]}"
}

# check_pingpong KIND OPTION...
check_pingpong() {
	local command=("ibv_$1_pingpong" -d "$device" -n 50 -s 1024 "${gid[@]}" "${@:2}")

	check_pair "ibv_$1_pingpong ${*:2}" "${command[@]}" -- "${command[@]}" 127.0.0.1
}

note "$("${theirs[@]}" /usr/bin/ldd "$prefix/bin/rping" | grep -E 'libibverbs|librdmacm')"
dummy_netdev
for link in $(links); do
	check "$link: loads" use_link "$link" || continue
	check_output "$link: ibv_devinfo" PORT_ACTIVE "${theirs[@]}" ibv_devinfo -v -d "$device"
	check_pair rping rping -s -a $ip -C 10 -V -- rping -c -a $ip -C 10 -V
	check_pair ucmatose ucmatose -c 2 -- ucmatose -c 2 -s $ip
	[ "$link" != cxgb3 ] || continue

	gid=()
	[[ $link != roce_* ]] || gid=(-g "$(ipv4_gid "$device")")
	check_pingpong rc -c -e
	check_pingpong uc -c
	check_pingpong ud -c
	check_pingpong srq -c
	[ "$link" = mthca ] || check_pingpong xsrq
	[[ $link != *mlx5 ]] || check_pingpong rc -N -t
	check_pair udaddy udaddy -- udaddy -s $ip
done
finish
