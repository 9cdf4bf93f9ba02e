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
	--peer stock --load none --timeout 45m --share "$scratch" \
	--env "PATH=$top/scripts/guest:/usr/sbin:/usr/bin" \
	-- "$top/tests/supervise" "$top/tests/iwarp/against-siw.sh" "$capture_file" "${EXTENT:-sample}"

# tshark would guess that any payload is one of these, and then find fault with it.
guesses=(--disable-protocol{=rpcordma,=smb_direct})
tshark -r "$capture_file" "${guesses[@]}" -o tcp.try_heuristic_first:TRUE -O iwarp_mpa,iwarp_ddp_rdmap \
	-Y 'eth.src == 02:00:00:00:00:01 && tcp.len > 0' >"$scratch/dissected" 2>"$scratch/errors"
note "$(grep -c '^ *FPDU' "$scratch/dissected") FPDUs of ours"
check_equal "tshark finds nothing malformed, no bad CRC and no bytes that are not MPA" "" \
	"$(grep -Ei 'malformed|bad crc|^Data \(' "$scratch/dissected" | head)"
for kind in {Request,Reply}" frame header" "Revision: "{1,2} "Good CRC32" \
	"OpCode: "{Send,Write,"Read Request","Read Response"}; do
	check "it finds $kind" grep -q "$kind" "$scratch/dissected"
done
finish
