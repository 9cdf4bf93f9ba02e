# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the suites that run the fuzzer.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

pinned_pages() {
	awk '/^nr_foll_pin_acquired/ { n += $2 } /^nr_foll_pin_released/ { n -= $2 } END { print n }' \
		/proc/vmstat
}

pinned_pages_are() {
	[[ -n $1 && $(pinned_pages) = "$1" ]]
}

# Verified traffic on DEVICE, until the file "stop" appears. It leaves the fuzzer most of the time.
bystander() {
	local seed=0 start rest

	until [[ $seed != 0 && -e $scratch/stop ]]; do
		start=$SECONDS
		nice -n 19 "$programs/verbs" -d "$1" --seed $((++seed)) --patience 300 \
			data/rc-mixed data/ud >"$scratch/bystander" 2>&1 || return
		for ((rest = 1 + 10 * (SECONDS - start); rest; rest--)); do
			[ -e "$scratch/stop" ] || nap 1
		done
	done
}

# fuzz CARD MODE COUNT: in rounds with a seed each, which show progress and are quick to replay.
fuzz() {
	local left count seed=${SEED:-1}

	for ((left = $3; left; left -= count, seed++)); do
		count=$((left < 100000 ? left : 100000))
		check "$1: $count $2, seed $seed" \
			"$programs/fuzz" "$(device_of "$1")" "$2" "$count" "$seed" || return
		note "$output"
	done
}

# fuzz_cards OPERATIONS KILLS UNPLUGS LIFE_CYCLES MESSAGES [CARD]: so many on that card, or on each.
fuzz_cards() {
	local all first card modules=() pinned pid

	mapfile -t all < <(cards "${@:6}")
	first=$(CARDS='' mellanox_cards | head -n 1)
	[[ -n $first && ${#all[@]} != 0 ]] || skip_all "the card, or one for the bystander, is left out"
	for card in "${all[@]}"; do
		[ "$card" = "$first" ] || modules+=("${card_module[$card]}")
	done
	reload "${card_module[$first]}" cards=2 "${modules[@]}"
	add_addresses_on_lo
	chmod a+rw /dev/udmabuf
	pinned=$(pinned_pages)
	bystander "$(device_of "$first" 1)" &
	pid=$!

	for card in "${all[@]}"; do
		fuzz "$card" operations "$1"
		[ "$card" != mlx5 ] || ! our_core || fuzz "$card" devx "${devx_operations:-$1}"
		fuzz "$card" kills "$2"
		fuzz "$card" unplugs "$3"
		# Its life cycle needs a connection, and so is in the cm suite.
		[ "$card" != cxgb3 ] || continue
		! can_fail_allocations || fuzz "$card" faults "$4"
	done

	if our_core && [ "${all[0]}" = "$first" ]; then
		fuzz "$first" netlink "$5"
		fuzz "$first" mads "$5"
		fuzz "$first" transfers "$5"
	fi

	touch "$scratch/stop"
	if wait $pid; then
		pass "the bystander's traffic is unharmed"
	else
		fail "the bystander's traffic is unharmed" "$(<"$scratch/bystander")"
	fi
	time_limit=30 check "no page stays pinned" wait_for pinned_pages_are "$pinned"
}
