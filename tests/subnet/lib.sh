# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# For the suites that build subnets, and those that run OpenSM.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

diamond=$top/tests/subnet/diamond.net
fat_tree=$top/examples/topology/fat-tree
cables=/sys/kernel/debug/softhca/cables
PATH+=:$top/build/opensm/usr/sbin
declare -A managers

# load_subnet FILE [PARAMETER...]: of softhca.ko.
load_subnet() {
	local counts

	counts=$(softhca-topology -o "$scratch/subnet" "$1") && counts=${counts#cards } &&
		reload softhca "topology=$scratch/subnet" "${@:2}" mlx5_ib "cards=${counts%%,*}"
}

# cable END up|down
cable() {
	echo "$*" >$cables
}

lid_of() {
	echo $(($(<"/sys/class/infiniband/$1/ports/1/lid")))
}

# The nodes and cables that ibnetdiscover finds, without what depends on its way or on the manager.
discover() {
	ibnetdiscover "$@" | sed -En 's/ (base port 0 )?lid [0-9]+( lmc [0-9]+)?//g
		/^(Switch|Ca)/ { h; p }; /^\[/ { G; s/\n/ of /p }; /^[a-z]+=/ p' | sort
}

# start_opensm DEVICE [OPTION...]: on its first port.
start_opensm() {
	local guid

	guid=$(<"/sys/class/infiniband/$1/ports/1/gids/0")
	guid=${guid//:/}
	mkdir -p "$scratch/$1"
	: >"$scratch/$1/log"
	# It would take an emulated guest that is busy for a dead one, and it logs only what it must.
	OSM_CACHE_DIR=$scratch/$1 OSM_TMP_DIR=$scratch/$1 opensm --guid "0x${guid:16}" --timeout 2000 \
		--log_file "$scratch/$1/log" -d 2 "${@:2}" </dev/null &>"$scratch/$1/output" &
	managers[$1]=$!
}

# stop_opensm DEVICE [SIGNAL]
stop_opensm() {
	kill "-${2:-TERM}" "${managers[$1]}"
	wait "${managers[$1]}" 2>/dev/null
}

# has_logged DEVICE REGEX: its OpenSM has.
has_logged() {
	[[ $(<"$scratch/$1/log") =~ $2 ]]
}

has_logged_or_ended() {
	has_logged "$@" || ! kill -0 "${managers[$1]}" 2>/dev/null
}

# await_log DEVICE REGEX
await_log() {
	wait_for has_logged_or_ended "$@"
	has_logged "$@" || ! cat "$scratch/$1"/{output,log}
}

# bring_up DEVICE [OPTION...]
bring_up() {
	start_opensm "$@"
	await_log "$1" 'SUBNET UP'
}

opensm_errors() {
	grep -h ' ERR ' "$scratch/$1/log" || true
}

# start_traffic DEVICE PEER: verified RC traffic, until stop_traffic. It waits 30 s for a route.
start_traffic() {
	rm -f "$scratch"/{stop,flowing}
	env -C "$scratch" "$programs/subnet" -d "$1" -D "$2" --ack-timeout 19 --patience 100 \
		hold/traffic &>"$scratch/traffic" &
	traffic=$!
	traffic_flows
}

has_flowed() {
	[ -e "$scratch/flowing" ] || ! kill -0 "$traffic" 2>/dev/null
}

# Twice, since the first round may have begun before the call.
traffic_flows() {
	for _ in 1 2; do
		rm -f "$scratch/flowing"
		wait_for has_flowed
		[ -e "$scratch/flowing" ] || ! cat "$scratch/traffic" || return
	done
}

stop_traffic() {
	: >"$scratch/stop"
	wait "$traffic" || ! cat "$scratch/traffic"
}

# switch_exits FROM TO: the ends by which ibtracert sees that route leave switches, as in leaf1[5].
switch_exits() {
	ibtracert "$(lid_of "$1")" "$(lid_of "$2")" |
		sed -En 's/^\[([0-9]+)\] -> .*"(.*)"$/\1 \2/p' |
		awk 'name { printf "%s%s[%s]", gap, name, $1; gap = " " } { name = $2 } END { print "" }'
}
