#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The connection manager at length: every case on every link, many seeds, DAPL's transfer
# types, and thousands of connections at once.
# vm: --load none --timeout 90m --memory 3G
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/../cm/lib.sh"

our_core || skip_all "these cases hold our core to its reasons and its charges"
time_limit=900
dummy_netdev

for link in $(links); do
	check "$link: loads" use_link "$link" || continue
	note_idle

	label="$kind, $link" lacking=two-cards
	[ "$link" != mthca ] || lacking+=' XRC'
	cm_cases "$label" $ip
	! can_fail_allocations || cm_cases "$label" $ip alone/each-allocation-fails
	for seed in {1..10}; do
		SEED=$((${SEED:-0} + seed)) cm_cases "$label, round $seed" $ip 'file/random*' 'killed/*'
	done

	for size in 1 4096 262144; do
		for operation in RW RR; do
			check_with dapltest "$link: dapltest -T P $operation $size" \
				dapl -T P -i 100 $operation $size \
				"$read_sges"
		done
	done
	check_with dapltest "$link: dapltest -T T -V on 2 threads of 4 endpoints" \
		dapl -T T -V -t 2 -w 4 -i 100 \
		client RW 4096 1 server RR 2048 "$read_sges" client SR 1024 4 server SR 4096 2
	# Left to itself it makes 100,000 round trips of each small size.
	for size in 1 1000 65536 1000000; do
		stream=(rstream -T v -S "$size" -C $((size > 1000 ? 20 : 500)))
		check "$link: rstream, $size bytes" pair "${stream[@]}" -- "${stream[@]}" -s $ip
	done
	check "$link: 2,000 connections" cmtime_ms 2000
	check_idle "$link: nothing is left"
done

if is_built cm_mutation_test && [ -n "$(cards mlx5)" ]; then
	# KUnit gives a case five minutes.
	for round in {1..10}; do
		reload mlx5_ib && ipoib-up
		"$top/scripts/softhca-load" load cm_mutation_test inputs=100000 \
			seed=$((${SEED:-0} + round))
		check_output "100,000 mutated messages, round $round" "^ok 1 cm_mutation" \
			cat /sys/kernel/debug/kunit/cm_mutation/results
	done
fi
finish
