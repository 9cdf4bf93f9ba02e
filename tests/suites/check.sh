#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-check names the line of each bug in tests/bugs, and finds nothing in its sound twin.
# kernel: debian
# guest: programs
# shellcheck source=tests/bugs/lib.sh
. "$(dirname "$0")/../bugs/lib.sh"

bugs=$programs/bugs

check_card() {
	local card=$1 device address=10.0.0.1

	device=$(device_of "$card")
	check "$card loads" reload "${card_module[$card]}"
	if [ "$card" = cxgb3 ]; then address=$on_lo && add_addresses_on_lo; else ipoib-up; fi
	all_bugs "$card" -a $address "$device"
	if [[ $card = mlx5 || $card = cxgb3 ]] && once wr_api; then
		all_bugs "$card, ibv_wr_*" --wr -a $address "$device"
	fi
}

check_options() {
	local name

	twins --leaks --leaks -- "$bugs" "$1" region_leaked
	twins "a port's failure" -- "$bugs" "$1" port_goes_down
	for name in retry_count_cut much_memory_pinned datagram_without_a_receive zero_based_region \
		long_message_finds_its_cq_full; do
		twins --portability --portability -- "$bugs" "$1" $name
	done
	check_silent "neither is on unasked" quietly rdma-check "$bugs" "$1" retry_count_cut buggy

	check_silent "a reply never comes first" quietly rdma-check "$bugs" "$1" reply_first buggy
	check_fails "unless it is shaken" "sq-full at" \
		rdma-check --shake 1-10 "$bugs" "$1" reply_first buggy
	has "which says why, and with what seed" "a reply frees no slot" "seed [0-9]+ failed"
	check_silent "its twin bears that" quietly rdma-check --shake 1 "$bugs" "$1" reply_first sound
	check_output "a lost datagram is a note" "shaken-loss" \
		rdma-check --shake 4 "$bugs" "$1" many_datagrams sound
	check_silent "unless none is lost" \
		quietly rdma-check --shake 4 --no-loss "$bugs" "$1" many_datagrams sound
	check_fails "a user can shake" "seed [0-9]+ failed" \
		setpriv --reuid 65534 rdma-check --shake 1-10 "$bugs" "$1" reply_first buggy

	export ASAN_OPTIONS=symbolize=0
	twins AddressSanitizer -- "$bugs-asan" "$1" result_used_early
	twins --mark-sends --mark-sends -- "$bugs-asan" "$1" source_written_early
	relay AddressSanitizer judged -- "$bugs-asan" "$1" receive_buffer_freed buggy
}

check_findings() {
	local buggy=("$bugs" "$1" changed_before_completion buggy) pattern

	capture rdma-check -- "${buggy[@]}"
	check_equal "a finding makes the status 66" 66 $?
	has "and is told with its request and what to do" "buffer-changed at tests/bugs/rig.c:[0-9]+$" \
		"on: +$1, QP 0x[0-9a-f]+, wr_id 77 " "advice: +leave" \
		"#[0-9] changed_before_completion tests/bugs/memory.c:[0-9]+$" "^rdma-check: 1 finding$"
	for pattern in 'buffer-*:changed_before_*' '*:memory.c'; do
		printf '\xef\xbb\xbf# known\r\n\r\n  %s # why\r\n' "$pattern" >"$scratch/known"
		check_silent "$pattern suppresses it" quietly rdma-check -s "$scratch/known" "${buggy[@]}"
	done
	printf 'fork:*\nbuffer-changed:elsewhere\n' >"$scratch/known"
	check_fails "other lines do not" buffer-changed rdma-check -s "$scratch/known" "${buggy[@]}"
}

for card in $(cards); do
	[ "$card" = cxgb3 ] || once infiniband || continue
	check_card "$card"
	[ "$card" != mlx5 ] || twins --portability --portability -- "$bugs" mlx5_0 xrc_target_without_psn
	if [ "$card" != cxgb3 ] && once options; then
		check_options "$(device_of "$card")"
		check_findings "$(device_of "$card")"
	fi
done
if [ -n "$(cards mlx4)" ]; then
	check "mlx4 loads" reload "${card_module[mlx4]}"
	twins "a doorbell before RTS" -- "$bugs" mlx4_0 own_doorbell_before_rts
fi
finish
