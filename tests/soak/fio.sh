#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# fio's rdma engine. Its sends have no RNR retry and no flow control, so the receiver must keep ahead.
# kernel: debian
# vm: --load none
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/../cm/lib.sh"

# fio_pair VERB [RECEIVER'S OPTION...]: 64 messages.
fio_pair() {
	local job=(fio --name=job --ioengine=rdma --port=8998 --bs=64k --size=4m --iodepth=4)

	pair "${job[@]}" --rw=read "${@:2}" -- "${job[@]}" --rw=write --hostname="$ip" --verb="$1"
}

[ -n "$(cards mlx5)" ] || skip_all "this needs mlx5"
dummy_netdev
use_link mlx5
check "writes" fio_pair write
check "sends, to a receiver with room for all" fio_pair send --iodepth=64
# Long enough for an emulated receiver on a busy host to post again.
echo 100000 >"/sys/class/infiniband/$device/defer_us"
check "sends, in deferred mode" fio_pair send
echo 0 >"/sys/class/infiniband/$device/defer_us"
# Last, because this receiver outlives its peer and keeps the port.
check_fails "but not to a receiver that stops posting" "RNR retry counter exceeded" \
	fio_pair send --thinktime=5s
finish
