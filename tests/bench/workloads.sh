#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Real programs within one guest, on rxe and on an Ethernet mlx5 by turns.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/workloads.sh
. "$(dirname "$0")/../workloads.sh"
time_limit=120

# take FIGURE REGEX COMMAND...: the figure is the expression's last group in the output.
take() {
	if attempt "${@:3}" && [[ $output =~ $2 ]]; then
		record "$1" "${BASH_REMATCH[-1]}"
	else
		record_failure "$1"
	fi
}

# ucx TEST ITERATIONS
ucx() {
	local program=(env "UCX_NET_DEVICES=$device:1" UCX_TLS=rc "${ucx_perftest[@]}")

	ready=tcp_listening pair "${program[@]}" -- "${program[@]}" 127.0.0.1 -t "$1" -s 64 -n "$2" -w 200
}

# The kernel's own clients go with its own core.
load_clients() {
	if [ "$name" = rxe ]; then modprobe -a "$@"; else "$top/scripts/softhca-load" load "$@"; fi
}

# fio's terse form has the reads' rate in its eighth field.
read_disk() {
	limited fio --name bench --filename /dev/nvme0n1 --direct 1 --ioengine libaio --iodepth 16 \
		--rw randread --bs 64k --time_based --runtime 2 --minimal | awk -F ';' '{ print "reads", $8 }'
}

measure() {
	take tag_lat 'Final:( +([0-9.]+)){2}' ucx tag_lat 2000
	take tag_rate 'Final:( +([0-9.]+)){8}' ucx tag_bw 30000
	take all_reduce 'all-reduce ([0-9.]+)' \
		mpi "$device" localhost:2 /usr/bin/python3 "$top/tests/mpi/time_all_reduce.py"
	take registration 'figure registration ([0-9.]+)' "$programs/scale" -d "$device" measure/registration
	attempt nvme_serve && attempt nvme_connect
	take nvme 'reads ([0-9]+)' read_disk
	nvme_stop || exit
}

dummy_netdev
for ((run = 1; run <= runs; run++)); do
	echo "workloads: run $run of $runs" >&2
	name=rxe device=rxe0
	modprobe -a "${stock_modules[@]}" && rdma link add rxe0 type rxe netdev d0 || exit
	# As on mlx4, UCX cannot tell that a datagram came over IPv4.
	UCX_UD_ETH_DGID_CHECK=n measure
	rdma link delete rxe0 && rmmod "${stock_modules[@]}" || exit

	name=mlx5
	use_card roce_mlx5 || exit
	measure
	unload || exit
done
report "Real programs" -v peers=rxe -v cards=mlx5 -v table=workloads
