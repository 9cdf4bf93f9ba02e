#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In the first guest of "scripts/vm --peer stock": stock programs between our card and rxe.
#
#   against-rxe.sh CAPTURE-FILE sample|all
#
# "all" runs every program on every card in both roles, over IPv4 and IPv6. "sample" runs each
# program once, and takes turns with the rest.
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/lib.sh"

capture_file=$1 extent=$2
declare -A own_address=([ipv4]=198.51.100.1 [ipv6]=2001:db8:1::1)
declare -A rxe_address=([ipv4]=198.51.100.2 [ipv6]=2001:db8:1::2)
declare -A own_gid rxe_gid

# A guest that waits for a CPU of the host must not look like a lost packet.
perftest="-F -n 20 -u 18"
runs=(
	"ibv_rc_pingpong -c -n 20 -s 5000"
	"ibv_uc_pingpong -c -n 20 -s 5000"
	"ibv_ud_pingpong -c -n 20 -s 1000"
	"rping -V -C 10 -S 3000"
	"udaddy"
	"ib_read_bw $perftest -o 4 -s 20000"
	"ib_atomic_bw $perftest -o 4"
	"ib_write_bw $perftest -s 20000"
)
[ "$extent" = sample ] ||
	runs+=("ib_send_bw $perftest -R" "ib_atomic_lat $perftest -o 4 -A CMP_AND_SWAP")

# command_for ARRAY PROGRAM GID-INDEX SERVER-ADDRESS server|client
command_for() {
	local -n words=$1

	read -ra words <<<"$2"
	case ${words[0]}:$5 in
	rping:server) words+=(-s -a "$4") ;;
	rping:client) words+=(-c -a "$4") ;;
	udaddy:server) words+=(-b "$4") ;;
	udaddy:client) words+=(-s "$4") ;;
	*)
		# These meet over TCP first, which the GID's family does not concern.
		[[ $2 = ibv_* ]] && words+=(-g "$3") || words+=(-x "$3")
		[ "$5" = server ] || words+=("198.51.100.${4: -1}")
		;;
	esac
}

# run CARD PROGRAM server|client ipv4|ipv6
run() {
	local name="$1 as the $3 of ${2%% -*} over $4" ours theirs

	if [ "$3" = server ]; then
		command_for ours "$2" "${own_gid[$4]}" "${own_address[$4]}" server
		command_for theirs "$2" "${rxe_gid[$4]}" "${own_address[$4]}" client
		check "$name" pair "${ours[@]}" -- on-peer "${theirs[@]}"
	else
		command_for ours "$2" "${own_gid[$4]}" "${rxe_address[$4]}" client
		command_for theirs "$2" "${rxe_gid[$4]}" "${rxe_address[$4]}" server
		check "$name" pair_across "${theirs[@]}" -- "${ours[@]}"
	fi
	# The pingpongs report wrong data, and then succeed.
	[[ $output != *"invalid data"* ]] || fail "$name: the data is right" "$output"
}

# run_all CARD NUMBER COUNT: the share of that card, of so many.
run_all() {
	local roles=(server client) families=(ipv4 ipv6) i role family

	for i in "${!runs[@]}"; do
		if [ "$extent" = all ]; then
			for role in "${roles[@]}"; do
				for family in "${families[@]}"; do
					run "$1" "${runs[i]}" "$role" "$family"
				done
			done
		elif [[ ${runs[i]} = @(rping|ib_atomic)* ]] || (((i / 2) % $3 == $2)); then
			run "$1" "${runs[i]}" "${roles[(i + $2) % 2]}" "${families[i / 4 % 2]}"
			# With one card, these two still need both roles for the capture.
			[[ $3 != 1 || ${runs[i]} != @(rping|ib_atomic)* ]] ||
				run "$1" "${runs[i]}" "${roles[(i + 1) % 2]}" ipv4
		fi
	done
}

on_peer() {
	on-peer bash -c ". $(printf %q "$top/tests/roce/lib.sh"); $1"
}

capturing() {
	[[ $(<"$scratch/tcpdump") = *listening* ]]
}

on_peer "rdma link add rxe0 type rxe netdev eth0"
read -r "rxe_gid[ipv4]" "rxe_gid[ipv6]" \
	< <(on_peer "wait_for ipv4_gid rxe0; wait_for ipv6_gid rxe0" | xargs)
: >"$scratch/tcpdump"
tcpdump -i eth0 -Z root -B 16384 --immediate-mode -w "$capture_file" udp port 4791 \
	2>"$scratch/tcpdump" &
recorder=$!

for i in "${!kinds[@]}"; do
	reload "${card_module[${kinds[i]}]}" cards=0 softhca_roce
	plug ours "${kinds[i]}" eth0
	own_gid=([ipv4]=$(ipv4_gid ours) [ipv6]=$(ipv6_gid ours))
	wait_for capturing
	run_all "${kinds[i]}" "$i" ${#kinds[@]}
	check_equal "${kinds[i]} found no fault with rxe's packets" 0 \
		"$(</sys/class/infiniband/ours/ports/1/counters/port_rcv_errors)"
done
kill $recorder && wait $recorder
finish
