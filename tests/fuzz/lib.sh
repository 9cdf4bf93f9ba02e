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
	[ "$(pinned_pages)" = "$1" ]
}

# Verified traffic on DEVICE, until the file "stop" appears. It yields to the fuzzer.
bystander() {
	local seed=0

	until [[ $seed != 0 && -e $scratch/stop ]]; do
		nice -n 19 "$programs/verbs" -d "$1" --seed $((++seed)) --patience 300 \
			data/rc-mixed data/ud >"$scratch/bystander" 2>&1 || return
		nap 2
	done
}

# fuzz CARD MODE COUNT
fuzz() {
	check "$1: $3 $2" "$programs/fuzz" "$(device_of "$1")" "$2" "$3" "${SEED:-1}" &&
		note "$output"
}

# fuzz_cards OPERATIONS KILLS UNPLUGS LIFE_CYCLES: so many on each card.
fuzz_cards() {
	local all card modules=() pinned pid

	mapfile -t all < <(mellanox_cards)
	[ ${#all[@]} != 0 ] || skip_all "no Mellanox card is built"
	mapfile -t -O ${#all[@]} all < <(cards cxgb3)
	for card in "${all[@]:1}"; do
		modules+=("${card_module[$card]}")
	done
	reload "${card_module[${all[0]}]}" cards=2 "${modules[@]}"
	pinned=$(pinned_pages)
	bystander "$(device_of "${all[0]}" 1)" &
	pid=$!

	for card in "${all[@]}"; do
		fuzz "$card" operations "$1"
		fuzz "$card" kills "$2"
		fuzz "$card" unplugs "$3"
		# Its life cycle needs a connection, and so is in the cm suite.
		[ "$card" != cxgb3 ] || continue
		! can_fail_allocations || fuzz "$card" faults "$4"
	done

	if our_core; then
		fuzz "${all[0]}" netlink $(($1 < 100000 ? 3 * $1 : 300000))
		fuzz "${all[0]}" mads $(($1 < 100000 ? 3 * $1 : 300000))
	fi

	touch "$scratch/stop"
	if wait $pid; then
		pass "the bystander's traffic is unharmed"
	else
		fail "the bystander's traffic is unharmed" "$(<"$scratch/bystander")"
	fi
	time_limit=30 check "no page stays pinned" wait_for pinned_pages_are "$pinned"
}
