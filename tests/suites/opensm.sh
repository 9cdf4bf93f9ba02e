#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stock OpenSM on a fat tree, and what its tools and running traffic then see.
# With EXTENT=all the tree has 32 cards, and each routing engine takes a turn.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/subnet/lib.sh
. "$(dirname "$0")/../subnet/lib.sh"

[ -n "$(cards mlx5)" ] || skip_all "a topology's cards are mlx5"
our_core || skip_all "the kernel's core has no way to the subnet without a QP0"

leaves=2 on_each=2 spines=2 engines=(minhop)
! in_full || leaves=4 on_each=8 spines=4 engines=(ftree updn minhop)
count=$((leaves * on_each)) links=$((leaves * (on_each + spines)))
last=mlx5_$((count - 1))
time_limit=60
! in_full || time_limit=200

cables_are() {
	[ "$(grep -c " $1\$" "$cables")" = "$links" ]
}

# switch_counter END NAME
switch_counter() {
	local port=${1#*[}

	perfquery -x "$(switch_lid "${1%[*}")" "${port%]}" | sed -n "s/^$2:\\.*//p"
}

switch_lid() {
	ibswitches | sed -En "s/.*\"$1\".* lid ([0-9]+) .*/\\1/p"
}

is_master() {
	[[ $(sminfo -C "$last" 2>&1) = *"sm lid $(lid_of "$1") "*SMINFO_MASTER ]]
}

check_engine() {
	local options=(--routing_engine "$1,no_fallback")

	check "$1: the tree loads" load_subnet "$scratch/tree" sm=none || finish
	check "$1: its links wait in Initializing" cables_are initializing
	if [ "$1" = updn ]; then
		ibswitches | awk '/"spine/ { print $3 }' >"$scratch/roots"
		options+=(--root_guid_file "$scratch/roots")
	fi
	check "$1: OpenSM brings the subnet up" bring_up mlx5_1 "${options[@]}" || finish
	check "$1: with that engine" has_logged mlx5_1 "$1 tables configured on all switches"
	check "$1: every link is active" cables_are active
	check_silent "$1: and it logs no error" opensm_errors mlx5_1
	relay "$1" "$programs/verbs" -d mlx5_0 -D "$last" data/ud data/rc-grh
}

check_tools() {
	local exits

	ibnetdiscover >"$scratch/discovered"
	discover >"$scratch/first"
	check_output "ibnetdiscover finds the whole tree" \
		"^cards $count, switches $((leaves + spines)), cables $links\$" \
		softhca-topology "$scratch/discovered"
	check "iblinkinfo runs" iblinkinfo
	check_equal "and shows both ends of each cable active" $((2 * links)) \
		"$(grep -c 'Active/ *LinkUp' <<<"$output")"
	check_output "ibqueryerrors finds no error" "$((count + leaves + spines)) nodes checked, 0 bad" \
		ibqueryerrors
	check "saquery lists the nodes" saquery -N
	check_equal "all of them" $((count + leaves + spines)) "$(grep -c 'NodeRecord dump' <<<"$output")"
	check "saquery lists the links" saquery LR
	check_equal "each from both ends" $((2 * links)) "$(grep -c 'LinkRecord dump' <<<"$output")"

	read -ra exits <<<"$(switch_exits mlx5_0 "$last")"
	check_output "ibtracert goes up to a spine and down again" \
		"^leaf1\\[[0-9]+\\] spine[0-9]\\[$leaves\\] leaf$leaves\\[$on_each\\]\$" echo "${exits[*]}"
	before=$(switch_counter "${exits[1]}" PortXmitData)
	check "a pingpong crosses it" pair ibv_rc_pingpong -d "$last" -s 2048 -n 10 -- \
		ibv_rc_pingpong -d mlx5_0 -s 2048 -n 10 localhost
	check_equal "by that very port" 5120 $(($(switch_counter "${exits[1]}" PortXmitData) - before))

	check "osmtest takes an inventory" run_osmtest c
	check "and validates it" run_osmtest v
}

run_osmtest() {
	local guid

	guid=$(ibstat -p mlx5_0)
	limited osmtest -g "$guid" -f "$1" -i "$scratch/inventory" -l "$scratch/osmtest.log" -t 5000 |
		grep 'TEST .* PASS' || ! cat "$scratch/osmtest.log"
}

check_disturbances() {
	local exits lids port

	lids=$(cat /sys/class/infiniband/*/ports/1/lid)
	check "verified traffic starts" start_traffic mlx5_0 "$last"
	read -ra exits <<<"$(switch_exits mlx5_0 "$last")"
	cable "${exits[1]}" down
	check "it survives a pulled spine cable" traffic_flows
	check "as a trap has told OpenSM" has_logged mlx5_1 'num:128'
	check "which has rerouted it" test "$(switch_exits mlx5_0 "$last")" != "${exits[*]}"
	check_fails "ibqueryerrors shows the cable" 'LinkDownedCounter == 1' ibqueryerrors
	cable "${exits[1]}" up
	check "OpenSM takes the cable back" wait_for cables_are active

	read -ra exits <<<"$(switch_exits mlx5_0 "$last")"
	port=${exits[0]#*[} port=("$(switch_lid leaf1)" "${port%]}")
	check "ibportstate disables the port that it now takes" ibportstate "${port[@]}" disable
	check "traffic survives that" traffic_flows
	check "ibportstate enables it" ibportstate "${port[@]}" enable
	check "and it becomes active" wait_for cables_are active

	stop_opensm mlx5_1 KILL
	check "traffic goes on without a manager" traffic_flows
	check "OpenSM starts again" bring_up mlx5_1 --priority 1
	check "and traffic survives that" traffic_flows

	start_opensm mlx5_2 --config <(printf '%s\n' 'sminfo_polling_timeout 1000' 'polling_retry_number 2')
	check "a second one stands by" await_log mlx5_2 'Entering STANDBY state'
	stop_opensm mlx5_1
	check "and takes over when the first ends" await_log mlx5_2 'SUBNET UP'
	check "the ports know their new master" wait_for is_master mlx5_2
	start_opensm mlx5_1 --priority 1
	check "which hands over to one of higher priority" wait_for is_master mlx5_1
	check "traffic survives both" traffic_flows
	check "with every byte in place" stop_traffic
	check_equal "and no LID has changed" "$lids" "$(cat /sys/class/infiniband/*/ports/1/lid)"
	stop_opensm mlx5_2
}

"$fat_tree" $leaves $on_each $spines >"$scratch/tree"
for engine in "${engines[@]}"; do
	check_engine "$engine"
	[ "$engine" = minhop ] || stop_opensm mlx5_1
done
check_tools
check_disturbances
stop_opensm mlx5_1

check "ibnetdiscover's output loads" load_subnet "$scratch/discovered" sm=none
check "OpenSM brings that up, with four LIDs for each card" bring_up mlx5_0 --lmc 2
check_silent "it is the same fabric" diff "$scratch/first" <(discover)
relay "" "$programs/subnet" -d mlx5_0 -D mlx5_1 'lmc/*'
stop_opensm mlx5_0
finish
