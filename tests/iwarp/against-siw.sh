#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In the first guest of "scripts/vm --peer stock": stock programs between our card and siw.
#
#   against-siw.sh CAPTURE-FILE sample|all
# shellcheck source=tests/iwarp/lib.sh
. "$(dirname "$0")/lib.sh"

capture_file=$1 extent=$2 port=7000

# run server|client NETWORK PROGRAM...: our card has that role.
run() {
	local role=$1 address server client

	[ "$role" = server ] && address=${2}1 || address=${2}2
	# siw's closed connections keep their ports for a minute.
	server=("${@:3}" -p $((++port)))
	client=("${server[@]}")
	case $3 in
	rping) server+=(-s -a "$address") client+=(-c -a "$address") ;;
	ucmatose) server+=(-b "$address") client+=(-s "$address") ;;
	*) client+=("$address") ;;
	esac
	set -- "the $role of $3 at $address, MPA $(<$settings/mpa_rev), CRC $(<$settings/crc)"
	if [ "$role" = server ]; then
		check "$1" pair "${server[@]}" -- on-peer "${client[@]}"
	else
		# siw overlooks a segment that arrives within moments of its own MPA reply.
		tc qdisc add dev eth0 root netem delay 100ms
		check "$1" pair_across "${server[@]}" -- "${client[@]}"
		tc qdisc delete dev eth0 root
	fi
}

capturing() {
	[[ $(<"$scratch/tcpdump") = *listening* ]]
}

on-peer rdma link add siw0 type siw netdev eth0
reload iw_cxgb3 netdev=eth0 softhca_iwarp
: >"$scratch/tcpdump"
tcpdump -i eth0 -Z root -B 16384 --immediate-mode -w "$capture_file" tcp 2>"$scratch/tcpdump" &
recorder=$!
wait_for capturing

ipv4=198.51.100. ipv6=2001:db8:1::
rping=(rping -V -C 10 -S 5000)
perftest=(-R -F -n 20 -s 20000)
run server $ipv4 "${rping[@]}"
run client $ipv6 "${rping[@]}"
run server $ipv4 ib_read_bw "${perftest[@]}" --outs 4
run client $ipv4 ib_write_bw "${perftest[@]}"
if [ "$extent" = all ]; then
	run client $ipv4 ib_read_bw "${perftest[@]}" --outs 4
	run server $ipv4 ib_write_bw "${perftest[@]}"
	for role in server client; do
		run $role $ipv4 ib_send_bw "${perftest[@]}"
		run $role $ipv4 ib_write_lat "${perftest[@]}"
		run $role $ipv4 ucmatose -c 2
	done
	echo N >$settings/crc
	run server $ipv6 "${rping[@]}"
	run client $ipv4 "${rping[@]}"
	echo Y >$settings/crc
fi
# Revision 1 carries no read depths. siw takes that for 0, so rping's server could not read,
# and the server of a later perftest than Debian 12's grants no read.
echo 1 >$settings/mpa_rev
if [[ $(ib_read_bw --version) = *\ 6.0? ]]; then
	run client $ipv4 ib_read_bw "${perftest[@]}" --outs 4
else
	run client $ipv4 ib_write_bw "${perftest[@]}"
fi
check_equal "our card found no fault with siw's segments" 0 \
	"$(</sys/class/infiniband/cxgb3_0/ports/1/counters/port_rcv_errors)"
kill $recorder && wait $recorder
finish
