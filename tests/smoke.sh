#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make smoke": the programs, libraries and providers of any rdma-core installation, on each card.
# This machine's perftest, middleware and DAPL run on those libraries too.
# vm: --load none --memory 4G --timeout 60m
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/cm/lib.sh"
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/workloads.sh"
time_limit=300

# Every provider, where tests/supervise has left a few.
umount /etc/libibverbs.d
prefix=${SMOKE_PREFIX:-/usr}
check "$prefix holds rdma-core's programs" test -x "$prefix/bin/ibv_devinfo" -a -x "$prefix/bin/rping" ||
	finish

# Runs one of its programs with its own libraries.
libraries=$prefix/lib64:$prefix/lib
theirs=(env "LD_LIBRARY_PATH=$libraries" "PATH=$prefix/bin:$prefix/sbin")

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

qperf_pair() {
	ready=tcp_listening pair qperf -- qperf "$ip" -cm1 -to 100 -t 1 rc_lat quit
}

check_clients() {
	local -x LD_LIBRARY_PATH=$libraries
	local address=$ip type flavour

	settings_for "${link#roce_}"
	[[ $kind != InfiniBand || $link != mlx4 ]] || unset UCX_UD_ETH_DGID_CHECK
	for type in write_bw read_bw send_lat; do
		check_with "ib_$type" "$link: ib_$type" pair_at $ip "ib_$type" -d "$device" -F -R -n 20 -s 4096
	done
	check_with dapltest "$link: dapltest" dapl -T P -i 20 RR 4096 "$read_sges"
	check_with qperf "$link: qperf" qperf_pair
	for type in msg rdm; do
		[[ $link = mlx5 || $kind != InfiniBand ]] || break
		check_with fi_pingpong "$link: libfabric $type" fabric_pingpong $type
	done
	[ "$kind" != iWARP ] || return 0
	[[ $link = *mlx5 ]] && flavour=mlx5 || flavour=verbs
	check_with ucx_perftest "$link: UCX on rc_$flavour" \
		ucx_protocol "$device" "rc_$flavour,ud_$flavour" tag_bw -s 100000
	check_with NPopenmpi "$link: NetPIPE under Open MPI" netpipe "$device" localhost:2
}

note "$("${theirs[@]}" /usr/bin/ldd "$prefix/bin/rping" | grep -E 'libibverbs|librdmacm')"
note "$(LD_LIBRARY_PATH=$libraries ldd /usr/bin/ib_write_bw | grep -E 'libibverbs|librdmacm|libmlx5')"
dummy_netdev
for link in $(links); do
	check "$link: loads" use_link "$link" || continue
	check_output "$link: ibv_devinfo" PORT_ACTIVE "${theirs[@]}" ibv_devinfo -v -d "$device"
	check_pair rping rping -s -a $ip -C 10 -V -- rping -c -a $ip -C 10 -V
	check_pair ucmatose ucmatose -c 2 -- ucmatose -c 2 -s $ip
	check_pair rdma_client rdma_server -- rdma_client -s $ip
	check_pair rstream rstream -T v -S 4096 -C 20 -- rstream -T v -S 4096 -C 20 -s $ip
	check_clients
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
	[[ $link != *mlx* ]] || check_pair rdma_xclient rdma_xserver -c x -- rdma_xclient -c x -s $ip
	rm -f "$scratch"/server.*
	ready=has_joined check_pair mckey /usr/bin/stdbuf -oL mckey -m 239.1.1.1 -b $ip -- \
		mckey -m 239.1.1.1 -b $ip -s
	[ "$kind" != InfiniBand ] || check_output "$link: ibnetdiscover" "^Switch" "${theirs[@]}" ibnetdiscover
done
finish
