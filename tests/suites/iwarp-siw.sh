#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Our iWARP card against siw in a stock guest, and tshark's opinion of what they exchange.
# The guests run tests/iwarp/against-siw.sh; tshark is too large to start in one.
# kernel: debian
# vm: none
# shellcheck source=tests/iwarp/lib.sh
. "$(dirname "$0")/../iwarp/lib.sh"
time_limit=3000

needs_the_link
capture_file=$scratch/iwarp.pcap

relay "" "$top/scripts/vm" --kernel "$KERNEL" --modules "$SOFTHCA_MODULES" \
	--peer stock --cpus 1 --load none --timeout 45m --share "$scratch" \
	--env "PATH=$top/scripts/guest:/usr/sbin:/usr/bin" \
	-- "$top/tests/supervise" "$top/tests/iwarp/against-siw.sh" "$capture_file" "${EXTENT:-sample}"

# tshark would guess that any payload is one of these, and then find fault with it.
dissect() {
	tshark -r "$capture_file" --disable-protocol={rpcordma,smb_direct} \
		-o tcp.try_heuristic_first:TRUE "$@" 2>"$scratch/errors"
}

ours='eth.src == 02:00:00:00:00:01 && tcp.len > 0'
dissect -O iwarp_mpa,iwarp_ddp_rdmap -Y "$ours" >"$scratch/dissected"
note "$(grep -c '^ *FPDU' "$scratch/dissected") FPDUs of ours"
check_equal "tshark finds nothing malformed and no bad CRC" "" \
	"$(grep -Ei 'malformed|bad crc' "$scratch/dissected" | head)"
check_silent "and no bytes that are not MPA" dissect -Y "$ours && data && !iwarp_mpa"
for kind in {Request,Reply}" frame header" "Revision: "{1,2} "Good CRC32" \
	"OpCode: "{Send,Write,"Read Request","Read Response"}; do
	check "it finds $kind" grep -q "$kind" "$scratch/dissected"
done
finish
