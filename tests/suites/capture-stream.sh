#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The capture within a guest: its one reader, and cards that come and go under it.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

[[ $(cards) = mlx5*cxgb3 ]] || skip_all "this needs mlx5 and cxgb3"
is_built softhca_capture || skip_all "this needs the capture"
file=$scratch/part.pcapng
recorder=$top/scripts/guest/capture
traffic=$top/tests/nodes/traffic.sh

reload mlx5_ib iw_cxgb3
ipoib-up
add_addresses_on_lo
check "a capture starts" "$recorder" start "$file"
check_fails "a second one is refused" "running already" "$recorder" start "$scratch/other"
check "its module stays while it runs" sh -c '! rmmod softhca_capture'
check "rping runs on InfiniBand" "$traffic" 10.0.0.1
check "and on iWARP" "$traffic" "$on_lo"
dummy_netdev
check "a card is plugged in" add_roce mlx5
check "and used" "$traffic" 192.0.2.1
check "and unplugged" rdma link delete roce_mlx5
relay "" "$programs/verbs" -d mlx5_0 data/{rc-atomic,uc,ud} error/write-stale-rkey 'retry/rnr*'
check "the capture ends complete" "$recorder" stop
check_equal "its file is pcapng" " 0a 0d 0d 0a" "$(od -An -N 4 -t x1 "$file")"
check_equal "with the text of each rping's read and write" 6 "$(grep -ao rdma-ping-0: "$file" | wc -l)"
check_fails "and it cannot end twice" "no capture is running" "$recorder" stop
check "the module unloads" rmmod softhca_capture
finish
