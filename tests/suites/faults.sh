#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The fault controls, the view of the queues and the tracepoints.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

controls=/sys/kernel/debug/softhca
tracing=/sys/kernel/tracing

# put FILE TEXT
put() {
	echo "$2" >"$controls/$device/$1"
}

# check_refused FILE TEXT REASON: the write fails, says why and changes nothing.
check_refused() {
	local before

	before=$(<"$controls/$device/$1")
	check_fails "$1 refuses '$2'" "write error" put "$1" "$2"
	check_equal "and stays as it was" "$before" "$(<"$controls/$device/$1")"
	check_logged "and logs why" "$3"
}

check_bad_input() {
	local count

	put fail_send "  qpn=0x48	status=ibv_wc_retry_exc_err  nth=0x10 times=all seed=5"
	check_equal "a rule reads back in full" \
		"qpn=0x48 status=RETRY_EXC_ERR nth=16 times=all percent=100 seed=5 seen=0 fired=0" \
		"$(<"$controls/$device/fail_send")"
	# More than the log takes of programs' refusals, a limit that the controls do not share.
	for count in {1..120}; do
		put fail_send "nth=${count}K" 2>/dev/null
	done
	check_refused fail_send "status=SUCCESS" "status=SUCCESS is unknown"
	check_refused fail_send "status=REM_OP_ERR nth=100K" "nth=100K is not a plain number from 1 to"
	check_refused fail_send "nth=1" "expected 'off', or a rule with status="
	check_refused fail_verb "errno=512" "errno=512 is not a plain number from 1 to 133"
	check_refused delay_send "ms=5" "'ms=5' is none of qpn=, us="
	check_refused port1/lid 0xc000 "free range of 66 to 49151"
	check_refused fatal 0 "only unplugging"
	check_refused shrink_pool "qp=-1" "expected POOL=LIMIT"
	check_refused shrink_pool "qp=16E" "exceeds the size of every pool"
	check_refused shrink_pool "qp=18446744073709551616" "exceeds the size of every pool"
	! our_core || check_refused shrink_pool "qp=1G" "exceeds the size of pool qp"
	check_fails "a long text is refused" "too long" put fail_verb "$(printf '%300s' x)"
	put fail_send off
}

check_lid_is_taken() {
	local first

	first=$(<"$controls/$device/port1/lid")
	put port1/lid 4660
	device=$peer check_refused port1/lid 4660 "another port has LID 4660"
	put port1/lid "$first"
}

check_traced() {
	check_output "$1 is traced" "$2" grep -F "softhca_$1:" "$scratch/trace"
}

check_tracepoints() {
	[ -e $tracing/trace ] || mount -t tracefs tracefs $tracing
	echo 1 >$tracing/events/softhca/enable
	check "cases run while traced" "$programs/faults" -d "$device" -D "$peer" 'send/the-third*' \
		'send/a-retry*' verb/create-qp
	if our_core; then
		ipoib-up
		check "rping runs while traced" pair rping -s -C 1 -- rping -c -C 1 -a 10.0.0.1
		rmmod ib_ipoib
	fi
	echo 0 >$tracing/events/softhca/enable
	cat $tracing/trace >"$scratch/trace"

	check_traced doorbell "$device offset=0x[0-9a-f]+ bytes=[0-9a-f]{8}"
	check_traced request "$device qpn=0x[0-9a-f]+ RDMA_WRITE length=100 sges=1 .* flags=SIGNALED"
	check_traced not_acked "the responder has no receive posted"
	check_traced completion "$device qpn=.* send RETRY_EXC_ERR"
	check_traced qp_state "$device qpn=0x[0-9a-f]+ RTS -> ERR"
	our_core || return 0
	check_traced refusal "$device create_qp errno=28: the fault was injected"
	check_traced cm_state "REQ_SENT -> REP_RCVD"
	check_traced cm_event "to 10.0.0.1:7174 status=0: route found"
}

check_recovery() {
	local slot

	slot=$(realpath "/sys/class/infiniband/$device/device")
	echo 1 >"$slot/remove"
	check "$card: its folder goes with it" test ! -e "$controls/$device"
	echo 1 >/sys/bus/pci/rescan
	check_equal "$card: is sound when plugged in again" "0 off" \
		"$(<"$controls/$device/fatal") $(<"$controls/$device/delay_send")"
}

iwarp_ping() {
	pair rping -s -C 3 -a "$on_lo" -- rping -c -C 3 -a "$on_lo"
}

run_cases() {
	relay "$1" "$programs/faults" -d "$device" -D "$peer" "${@:2}"
}

load_each cards=2
dummy_netdev
for card in $(mellanox_cards); do
	device=$(device_of "$card") peer=$(device_of "$card" 1)
	run_cases "$card" 'pool/*' 'send/*' 'recv/*' 'view/*'
	! once verbs-and-delays || run_cases "$card" 'verb/*' 'delay/*'
	if [ -z "${all_seen:-}" ]; then
		# None of this depends on the card.
		all_seen=yes
		run_cases "$card, deferred" --defer 100 'send/*' 'recv/*' 'delay/*' \
			--exclude 'delay/the-reply*'
		run_cases "$card" 'port/*'
		check_tracepoints
		check_bad_input
		check_lid_is_taken
	fi
	run_cases "$card" 'fatal/*'
	check_recovery
done

rdma dev set "$peer" name renamed
check "a folder follows its card's name" test -e $controls/renamed/qps -a ! -e "$controls/$peer"

if [ -n "$(cards mlx4)" ]; then
	dummy_netdev d1 198.51.100.1/24
	add_roce mlx4 && rdma link add roce_peer type mlx4 netdev d1 && wait_for ipv4_gid roce_peer >/dev/null
	device=roce_mlx4 peer=roce_peer run_cases "mlx4 on Ethernet" 'port/goes-down*'
fi

# Its QPs connect only through the RDMA CM.
if [ -n "$(cards cxgb3)" ]; then
	device=cxgb3_0
	"$top/scripts/softhca-load" load iw_cxgb3
	add_addresses_on_lo
	put fail_verb "verb=create_qp errno=EAGAIN"
	check_fails "cxgb3: a verb fails" "rdma_create_qp: Resource temporarily" iwarp_ping
	put fail_send "nth=4 status=LOC_PROT_ERR"
	capture iwarp_ping
	check_output "cxgb3: a request fails" "failed status 4" echo "$output"
	put delay_send "nth=2 us=3600000000"
	iwarp_ping >"$scratch/ping" 2>&1 &
	check "cxgb3: a request waits" wait_for grep -q "rq=1/.* delay_send holds it" "$controls/$device/qps"
	put delay_send off
	wait $!
	check_equal "cxgb3: and then goes on" 0 $?
fi
finish
