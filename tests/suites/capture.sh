#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# scripts/vm --pcap on each fabric, and tshark's opinion of the result.
# kernel: debian
# vm: none
# The quoted dollars are awk's.
# shellcheck disable=SC2016
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=600

[[ $(cards) = mlx5*cxgb3 ]] || skip_all "this needs mlx5 and cxgb3"
is_built softhca_capture || skip_all "this needs the capture"
traffic=$top/tests/nodes/traffic.sh
pcap=$scratch/capture.pcapng
# tshark would guess that any payload is one of these, and then find fault with it.
guesses=(--disable-protocol={rpcordma,smb_direct,iser,nvme-rdma,infiniband_sdp,smc,fcoib,lnet}
	--disable-heuristic={eth_over_ib,mellanox_eoib})
fields=(_ws.malformed _ws.col.Info infiniband.bth.{opcode,psn} infiniband.reth.dmalen
	infiniband.lrh.dlid iwarp_rdma.opcode data.data)

# record OPTION... -- COMMAND...: leaves a line for each packet, with the fields above.
record() {
	"$top/scripts/vm" --kernel "$KERNEL" --modules "$SOFTHCA_MODULES" --cpus 1 --timeout 8m \
		--pcap "$pcap" "$@" &&
		tshark -r "$pcap" "${guesses[@]}" -o tcp.try_heuristic_first:TRUE -T fields \
			"${fields[@]/#/-e}" >"$scratch/all"
}

# look_at AWK-CONDITION: the checks below see only those packets.
look_at() {
	awk -F '\t' "$1" "$scratch/all" >"$scratch/packets"
}

column() {
	awk -F '\t' "$1 { print \$$2 }" "$scratch/packets"
}

# rping's text: a heading, the characters from A to z over and over, and a NUL.
rping_text() {
	awk 'BEGIN {
		printf "72646d612d70696e672d303a20"
		for (i = 0; i < 9999 - 14; i++)
			printf "%02x", 65 + i % 58
		print "00"
	}'
}

check_payload() {
	check "$1" test "$(column "$2" 8 | tr -d '\n' | cut -c -19998)" = "$(rping_text)"
}

# From the start of the read on, the server's requests and their responses use one run of PSNs.
psns() {
	column '$3 >= 6 && $3 <= 15 && $3 != ""' 4 | awk 'NR == 1 { first = $1 }
		{ printf "%d ", ($1 - first + 2^24) % 2^24 }'
}

check_transport() {
	check_equal "$1: the CM's exchange" "ConnectRequest ConnectReply ReadyToUse DisconnectRequest" \
		"$(column '$2 ~ /CM: /' 2 | sed 's/.*CM: //; s/ .*//' | awk '!seen[$0]++' | head -n 4 | xargs)"
	check_equal "$1: a read request, its three responses and a write's three packets" \
		"12 13 14 15 6 7 8" "$(column '$3 >= 6 && $3 <= 15 && $3 != ""' 3 | xargs)"
	check_equal "$1: their PSNs, with a send between" "0 0 1 2 4 5 6 " "$(psns)"
	check_equal "$1: their lengths" "9999 9999" "$(column '$5 != ""' 5 | xargs)"
	check "$1: acknowledgments" test "$(column '$3 == 17' 3 | wc -l)" -ge 4
	check_payload "$1: the read's payload" '$3 >= 13 && $3 <= 15'
	check_payload "$1: the write's" '$3 >= 6 && $3 <= 8'
}

check_iwarp() {
	check_equal "$1: MPA's exchange" "Request Reply" \
		"$(grep -Eo 'MPA (Request|Reply)' "$scratch/packets" | cut -c 5- | xargs)"
	check_equal "$1: a write, a read, its response and sends" "0x00 0x01 0x02 0x03" \
		"$(column '$7 != ""' 7 | tr , '\n' | sort -u | xargs)"
	check_payload "$1: the read's payload" '$7 ~ /^0x02/'
}

check_well_formed() {
	check_equal "$1: no packet is malformed" "" "$(grep -v $'^\t' "$scratch/all" | cut -c -200 | head)"
}

check "one guest uses each fabric within itself" record -- bash -ec "
	$(printf '%q' "$traffic") 10.0.0.1
	smpquery -D nodeinfo 0,1
	. $(printf '%q' "$top/tests/lib.sh")
	add_addresses_on_lo && $(printf '%q' "$traffic") \$on_lo
	dummy_netdev && add_roce mlx5 && $(printf '%q' "$traffic") 192.0.2.1"
check_well_formed "within a guest"
look_at '$6 != ""'
check_transport InfiniBand
output=$(cut -f 2 "$scratch/packets")
has "InfiniBand: management datagrams, both ways" 'SubnAdmGet\(PathRecord' \
	'SubnAdmGetResp\(PathRecord' 'SubnGet\(NodeInfo' 'SubnGetResp\(NodeInfo'
look_at '$6 == "" && $3 != ""'
check_transport RoCE
look_at '$3 == ""'
check_iwarp iWARP

for fabric in ib roce iwarp; do
	in_full || [ $fabric = roce ] || continue
	check "two nodes talk on $fabric" record --nodes 2 --fabric $fabric -- "$traffic" 10.0.0.2 on node2
	check_well_formed "$fabric between nodes"
	look_at 1
	if [ $fabric = iwarp ]; then
		check_iwarp "$fabric between nodes"
	else
		check_transport "$fabric between nodes"
	fi
done
finish
