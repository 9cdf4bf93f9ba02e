# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the quick and the long perftest suites.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
ready=tcp_listening

# perftest PROGRAM DEVICE [OPTION...]: both ends succeed, and the client reports every size.
perftest() {
	local rounds=50 sizes=1 line rows=0

	if [[ " $* " = *" -a "* ]]; then
		# From 2 bytes to 8 MiB, or to the MTU for datagrams.
		rounds=10 sizes=23
		[[ " $* " != *" UD "* ]] || sizes=10
	fi
	capture pair_at 127.0.0.1 "$1" -d "$2" -F -n $rounds "${@:3}" || sizes=never
	echo "$output"
	while IFS= read -r line; do
		[[ ! $line =~ ^\ *[0-9]+\ +$rounds\  ]] || rows=$((rows + 1))
	done <<<"${output%%client status*}"
	[[ $sizes != never ]] && ((rows >= sizes))
}

# run_rows CARD LINK ROW...: each row is a program and its options.
run_rows() {
	local card=$1 link=$2 device options=() row words

	device=$(device_of "$card")
	if [ "$link" = Ethernet ]; then
		[ "$card" != mthca ] || return 0
		check "$card: an Ethernet card plugs in" add_roce "$card"
		device=roce_$card
		options=(-x "$(ipv4_gid "$device")")
	fi
	for row in "${@:3}"; do
		[[ $card != mthca || $row != *XRC* ]] || continue
		read -ra words <<<"$row"
		check "$card, $link: $row" perftest "${words[0]}" "$device" "${words[@]:1}" "${options[@]}"
	done
	[ "$link" != Ethernet ] || rdma link delete "$device"
}
