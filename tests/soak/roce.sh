#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The RoCE link at length: a million mutated packets for the parser, a tenth of that for live
# QPs, and the verbs cases over the wire.
# vm: --load none --timeout 120m
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/../roce/lib.sh"
time_limit=3600

need_roce
if is_built roce_test; then
	reload roce_test inputs=1000000 "seed=${SEED:-1}"
	check_output "the parser takes a million mutated packets" "^ok 1 roce" \
		cat /sys/kernel/debug/kunit/roce/results
fi

load_cards softhca_roce
lay_cable
plug near "${kinds[0]}" v0
# Five kinds of QP, and 512 mutated packets for each step of the scale.
relay "" with_scripted_peer --scale 40 'mutated/*'
plug far "${kinds[0]}" v1 "${far[@]}"
relay IPv6 over ipv6 'data/*' 'error/*' 'ud/*' 'multicast/*'
unplug

for card in "${kinds[@]}"; do
	wire_up "$card" "${kinds[0]}"
	keep_order
	# The "wrong-gid" cases send to this address, and a path needs a neighbour.
	ip neighbour add 192.0.2.66 dev v0 lladdr "$("${far[@]}" ip -j link show v1 | jq -r '.[0].address')"
	# These do not concern the link, and would take minutes each on it.
	relay "$card" over ipv4 -x 'bulk/counter-wrap*' -x 'polled/*'
	on_a_bad_link relay "$card under netem" over ipv4 --ack-timeout 14 --scale 3 \
		'data/rc*' 'data/xrc*' 'bulk/rc*'
	# Nothing acknowledges UC or an answer, so a short queue overflows unless they wait for it.
	shape tbf rate 200mbit burst 64k limit 1m
	relay "$card on a slow link" over ipv4 bulk/{uc,rc-read,rc-write}
	check_equal "$card: the slow link lost nothing" 0 \
		"$(tc -s -j qdisc show dev v0 | jq '.[0].drops')"
	unplug
done
finish
