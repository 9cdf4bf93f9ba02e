#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Our RoCE cards against Soft-RoCE in a stock guest, and tshark's opinion of their packets.
# The guests run tests/roce/against-rxe.sh; tshark is too large to start in one.
# kernel: debian
# vm: none
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/../roce/lib.sh"
time_limit=3000

need_roce
capture_file=$scratch/roce.pcap

relay "" "$top/scripts/vm" --kernel "$KERNEL" --core "$CORE" --modules "$SOFTHCA_MODULES" \
	--peer stock --cpus 1 --load none --timeout 45m --share "$scratch" --env CARDS \
	--env "PATH=$top/scripts/guest:/usr/sbin:/usr/bin" \
	-- "$top/tests/supervise" "$top/tests/roce/against-rxe.sh" "$capture_file" \
	"${EXTENT:-sample}"

# tshark would guess that any payload is one of these, and then find fault with it.
guesses=(--disable-protocol={rpcordma,smb_direct,iser,nvme-rdma,infiniband_sdp,smc,fcoib,lnet}
	--disable-heuristic={eth_over_ib,mellanox_eoib})
tshark -r "$capture_file" "${guesses[@]}" -T fields -e _ws.malformed -e _ws.col.Protocol \
	-e _ws.col.Info -Y 'eth.src == 02:00:00:00:00:01' >"$scratch/dissected" 2>"$scratch/errors"
note "$(wc -l <"$scratch/dissected") packets of ours"
check_equal "tshark takes every packet for well-formed RoCE" "" \
	"$(grep -Ev $'^\t(RRoCE|InfiniBand)\t' "$scratch/dissected" | head)"
for kind in "RC Send "{First,Last,Only} "RC RDMA Write" "RC RDMA Read "{Request,Response} \
	"RC Acknowledge" "RC Atomic Acknowledge" "RC Fetch Add" "UC Send" "UD Send Only" \
	"CM: "{ConnectRequest,ConnectReply,ReadyToUse,DisconnectRequest}; do
	check "it finds $kind" grep -qi "$kind" "$scratch/dissected"
done
finish
