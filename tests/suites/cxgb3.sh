#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The T3 within one host: its listing and limits, iWARP's states and its errors.
# guest: races
# shellcheck source=tests/iwarp/lib.sh
. "$(dirname "$0")/../iwarp/lib.sh"

[ -n "$(cards cxgb3)" ] || skip_all "this needs cxgb3"

# From the listing of a real card, and for the ports, what is legal.
listed=(
	transport=iWARP vendor_id=0x1425 vendor_part_id=49 board_id=1425.31 phys_port_cnt=2
	max_qp=32736 max_qp_wr=16777215 max_sge=4 max_sge_rd=1 max_cq=32767 max_cqe=16777215
	max_mr=32768 max_pd=32767 max_qp_rd_atom=8 max_qp_init_rd_atom=8 atomic_cap=ATOMIC_NONE
	max_srq=0 max_ah=0 max_mw=0 max_mcast_grp=0
)
each_port=(
	max_mtu=4096 active_mtu=4096 max_msg_sz=0xffffffff max_vl_num=1 bad_pkey_cntr=0x0
	qkey_viol_cntr=0x0 sm_lid=0 port_lid=0 port_lmc=0x00 pkey_tbl_len=1 gid_tbl_len=1
	active_width=4X active_speed=5.0 link_layer=Ethernet
)

# shows TIMES FIELD=VALUE...: so often in $listing.
shows() {
	local field rest count

	for field in "${@:2}"; do
		rest=$listing count=0
		while [[ $rest =~ [[:space:]]${field%%=*}:[[:space:]]+${field#*=}([[:space:]].*) ]]; do
			rest=${BASH_REMATCH[1]} count=$((count + 1))
		done
		[ "$count" = "$1" ] || { echo "$field is there $count times: $listing" && return 1; }
	done
}

messages() {
	echo "$(</sys/class/infiniband/cxgb3_0/ports/1/counters/port_xmit_packets)"
}

more_than() {
	(($(messages) > $1))
}

# A context that found no CPU spare tries less often, so each attempt is a new process.
closes_amid_spells() {
	local spells=/sys/class/infiniband/cxgb3_0/polled_spells deadline=$((SECONDS + time_limit)) goal

	for ((goal = $(<"$spells") + 4; $(<"$spells") < goal; )); do
		((SECONDS < deadline)) && "$programs/iwarp" "$on_lo" 'polled/*' || return
	done
}

keeps_pinging() {
	wait_for more_than $(($(messages) + 10))
}

flap_then_stay_down() {
	keeps_pinging && ip link set d1 down && ip link set d1 up && keeps_pinging &&
		echo 1 >/sys/module/softhca/parameters/iwarp_timeout && ip link set d1 down
}

check "loads with no set-up" reload iw_cxgb3
listing=$(ibv_devinfo -v -d cxgb3_0)
check "the listing is the real card's" shows 1 "${listed[@]}" state=PORT_{ACTIVE,DOWN}
check "every field of both ports is legal" shows 2 "${each_port[@]}"
check "and none is unknown to ibv_devinfo" test "${listing/[Ii]nvalid/}" = "$listing"
check_output "lspci knows it" 'Chelsio .*T320.*\[1425:0031\]' lspci -nn -d 1425:

note_idle
add_addresses_on_lo
# First, while the log's rate limit has room.
cases "" "$on_lo" error/no-receive
check_logged "the log tells the sender why" "terminated by the peer for no receive was posted"
check "rping" pair rping -s -a 127.0.0.1 -C 10 -V -- rping -c -a 127.0.0.1 -C 10 -V
cases "" "$on_lo" 'queue/*'
check "in polled mode, a close overtakes no send" closes_amid_spells
cases "" "$on_lo" 'error/[!n]*' 'error/not*' 'state/*' 'data/*'
echo 200 >/sys/class/infiniband/cxgb3_0/defer_us
cases "deferred, IPv6" "$on_lo6" data/seeded state/a-completed*
check_idle "nothing is left"

dummy_netdev d0
dummy_netdev d1 203.0.113.1/24
check_fails "an unknown netdev is refused" . reload iw_cxgb3 netdev=d0,d9
check_logged "by its name" 'no network device "d9"'
check "both ports take a netdev" reload iw_cxgb3 netdev=d0,d1 wq_slots=18432
check "the ports reach each other" \
	pair rping -s -a 203.0.113.1 -C 3 -V -- rping -c -I 192.0.2.1 -a 203.0.113.1 -C 3 -V
check "a connection outlasts a short loss of its port, and not a long one" \
	rping_ends 203.0.113.1 flap_then_stay_down
ip link set d1 up
check_logged "the log says that it timed out" "connection lost: timed out"
check "a larger work queue takes one more receive" \
	"$programs/limits" cxgb3_0 qp sends=16384 receives=1024
check_fails "another machine is out of reach" unreachable rdma_client -s 192.0.2.2
check_logged "and the log names the module" "192.0.2.2 is not on this host, and softhca_iwarp.ko"
finish
