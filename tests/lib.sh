# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Helpers for suites, which run as root in a guest and print TAP. A suite sources
# this file, makes its checks and calls "finish". docs/testing.md describes them.
set -u -o pipefail

top=$(realpath "${BASH_SOURCE[0]%/*}/..")
# shellcheck disable=SC2034
programs=${SOFTHCA_PROGRAMS:-$top/build}/tests
scratch=${TMPDIR:-/tmp}
# Seconds that one program may take.
: "${time_limit:=120}"
# What the last checked command printed, on both streams.
output=
tap_count=0
tap_failures=0
exec {silent_pipe}<> <(:)

note() {
	local line

	while IFS= read -r line; do
		echo "# $line"
	done <<<"$*"
}

pass() {
	echo "ok $((++tap_count)) - $1"
}

# fail NAME [DETAIL...]
fail() {
	echo "not ok $((++tap_count)) - $1"
	tap_failures=$((tap_failures + 1))
	shift
	[ $# = 0 ] || note "$(printf '%s\n' "$@")"
	return 1
}

# skip NAME REASON
skip() {
	pass "$1 # SKIP $2"
}

finish() {
	echo "1..$tap_count"
	exit $((tap_failures != 0))
}

# skip_all REASON: end a suite that cannot run here.
skip_all() {
	skip "${0##*/}" "$1"
	finish
}

# Run a function or what cannot hang as it is, and a program under the time limit.
limited() {
	if [[ $1 = @(test|echo|dmesg) ]] || declare -F "$1" >/dev/null; then
		"$@"
	else
		timeout -v -k 5 "$time_limit" "$@"
	fi
}

# A file and not a pipe, so that a function keeps its variables and may leave a server running.
capture() {
	local file=$scratch/output.$BASHPID.${#FUNCNAME[@]} status=0

	limited "$@" >"$file" 2>&1 || status=$?
	output=$(<"$file")
	return $status
}

# has_line TEXT REGEX: without "read", which takes a system call for each byte.
has_line() {
	local - IFS=$'\n' line

	set -f
	for line in $1; do
		[[ ! $line =~ $2 ]] || return 0
	done
	return 1
}

# has NAME REGEX...: for each, a line of the last checked command's output matches.
has() {
	local pattern

	for pattern in "${@:2}"; do
		has_line "$output" "$pattern" || fail "$1" "expected /$pattern/ in:" "$output" || return
	done
	pass "$1"
}

# check NAME COMMAND...: the command succeeds.
check() {
	if capture "${@:2}"; then
		pass "$1"
	else
		fail "$1" "status $? from: ${*:2}" "$output"
	fi
}

# check_output NAME REGEX COMMAND...: it succeeds, and a line of its output matches.
check_output() {
	if capture "${@:3}" && has_line "$output" "$2"; then
		pass "$1"
	else
		fail "$1" "expected success and /$2/ from: ${*:3}" "$output"
	fi
}

# check_fails NAME REGEX COMMAND...: it fails in time, and a line of its output matches.
check_fails() {
	local status=0

	capture "${@:3}" || status=$?
	if ((status != 0 && status != 124)) && has_line "$output" "$2"; then
		pass "$1"
	else
		fail "$1" "expected failure and /$2/, got status $status from: ${*:3}" "$output"
	fi
}

# check_silent NAME COMMAND...: it succeeds, and prints nothing.
check_silent() {
	if capture "${@:2}" && [ -z "$output" ]; then
		pass "$1"
	else
		fail "$1" "expected success and no output from: ${*:2}" "$output"
	fi
}

# check_with PROGRAM NAME COMMAND...: skipped unless this machine has that program.
check_with() {
	if command -v "$1" >/dev/null; then
		check "${@:2}"
	else
		skip "$2" "$1 is not installed"
	fi
}

# check_equal NAME EXPECTED ACTUAL
check_equal() {
	if [ "$2" = "$3" ]; then
		pass "$1"
	else
		fail "$1" "expected: $2" "got:      $3"
	fi
}

# check_logged NAME REGEX: the kernel logged such a line since the last "dmesg -C".
check_logged() {
	check_output "$1" "$2" dmesg
}

# relay PREFIX COMMAND...: take over the results of a program that prints TAP with a plan.
relay() {
	local prefix=${1:+$1: } line planned=none seen=0 failures=$tap_failures status=lost

	while IFS= read -r line; do
		if [[ $line =~ ^(not )?ok( +[0-9]+)?( +-)?( +(.*))?$ ]]; then
			seen=$((seen + 1))
			if [ -z "${BASH_REMATCH[1]}" ]; then
				pass "$prefix${BASH_REMATCH[5]}"
			else
				fail "$prefix${BASH_REMATCH[5]}"
			fi
		elif [[ $line =~ ^1\.\.([0-9]+) ]]; then
			planned=${BASH_REMATCH[1]}
		elif [[ $line =~ ^relay-status:([0-9]+)$ ]]; then
			status=${BASH_REMATCH[1]}
		elif [[ -n $line && ! $line =~ ^K?TAP\ version ]]; then
			echo "# ${line#\# }"
		fi
	done < <(limited "${@:2}" 2>&1; printf '\nrelay-status:%s\n' $?)

	if [[ $planned != "$seen" || $seen = 0 || ($status != 0 && $failures = "$tap_failures") ]]; then
		fail "$prefix${2##*/} runs to its end" "status $status, $seen results, plan $planned"
	fi
}

# nap SECONDS: sleep without starting a process, which is slow in an emulated guest.
nap() {
	read -rt "$1" -u "$silent_pipe" || true
}

# wait_for COMMAND...: poll until it succeeds, for at most the time limit.
wait_for() {
	local deadline=$((SECONDS + time_limit))

	until "$@"; do
		((SECONDS < deadline)) || return
		nap 0.05
	done
}

tcp_listening() {
	[[ $(</proc/net/tcp)$(</proc/net/tcp6) = *:0000\ 0A\ * ]]
}

# Some process listens, on TCP or through the RDMA CM.
listening() {
	tcp_listening || [[ $(rdma resource show cm_id 2>&1) =~ LISTEN[^$'\n']*\ pid\  ]]
}

server_settled() {
	! kill -0 "$1" 2>/dev/null || "${ready:-listening}"
}

# pair SERVER... -- CLIENT...: run two programs, the second once the first listens
# (or once the function named by $ready succeeds). Both must succeed.
pair() {
	local server=() log=$scratch/server.$BASHPID pid client_status=0 server_status=0

	while [ "$1" != -- ]; do
		server+=("$1")
		shift
	done
	shift

	timeout -v -k 5 "$time_limit" "${server[@]}" >"$log" 2>&1 &
	pid=$!
	wait_for server_settled $pid && limited "$@" || client_status=$?
	[ $client_status = 0 ] || kill $pid 2>/dev/null
	wait $pid || server_status=$?
	printf 'client status %s; server status %s, output:\n%s\n' \
		$client_status $server_status "$(<"$log")"
	((client_status == 0 && server_status == 0))
}

# pair_at ADDRESS COMMAND...: a pair whose client differs only by a trailing address.
pair_at() {
	pair "${@:2}" -- "${@:2}" "$1"
}

# A build with MPI wants to be started by mpirun, unless its input is a terminal.
# shellcheck disable=SC2034
ucx_perftest=(sh -c 'exec ucx_perftest "$@" </dev/ptmx' sh)

# listening_via [WORD...]: where these words run a command, as in another guest or namespace.
listening_via() {
	"$@" bash -c "$(declare -f tcp_listening listening); listening"
}

peer_listening() {
	listening_via on-peer
}

# pair_across SERVER... -- CLIENT...: a pair whose server runs in the second guest.
pair_across() {
	ready=peer_listening pair on-peer "$@"
}

# dummy_netdev [NAME [ADDRESS/PREFIX]]: d0 with 192.0.2.1/24, unless told otherwise.
dummy_netdev() {
	ip -batch - <<-END
	link add ${1:-d0} mtu 9000 type dummy
	address add ${2:-192.0.2.1/24} dev ${1:-d0}
	link set ${1:-d0} up
	END
}

# 127.0.0.1 goes to the first card and binds to none, so cxgb3_0 needs addresses of its own on lo.
on_lo=198.18.1.1 on_lo6=2001:db8:7::1
add_addresses_on_lo() {
	printf 'address replace %s dev lo\n' $on_lo/32 $on_lo6/128 | ip -batch -
}

# reload [MODULE [PARAMETER=VALUE...]]...: unload everything, then load these, or all.
reload() {
	"$top/scripts/softhca-load" reload "$@"
}

unload() {
	"$top/scripts/softhca-load" unload
}

is_built() {
	[ -f "$SOFTHCA_MODULES/$1.ko" ]
}

our_core() {
	is_built ib_core
}

# Set $resources to the counts of every card's objects. Fails unless the rdma tool lists some.
count_resources() {
	resources=$(rdma resource show) && [[ $resources = *" qp "* ]]
}

# note_idle: remember those counts for check_idle.
note_idle() {
	count_resources || fail "rdma lists the cards' resources" "$resources"
	idle_resources=$resources
}

is_idle() {
	count_resources && [ "$resources" = "$idle_resources" ]
}

# check_idle NAME: the counts return to what note_idle saw.
check_idle() {
	if time_limit=30 wait_for is_idle; then
		pass "$1"
	else
		fail "$1" "expected: $idle_resources" "got:      $resources"
	fi
}

# Lets /proc/self/fail-nth hit any allocation, quietly, if the kernel has that. Not kmemleak's own,
# of which there is one for each other, and whose failure changes nothing.
can_fail_allocations() {
	local cache

	[ -d /sys/kernel/debug/failslab ] || return
	echo N >/sys/kernel/debug/failslab/ignore-gfp-wait
	for cache in /sys/kernel/slab/*; do
		[[ $cache = */kmemleak_* ]] || echo 1 >"$cache/failslab"
	done
	echo Y >/sys/kernel/debug/failslab/cache-filter
	echo 0 | tee /sys/kernel/debug/fail*/verbose >/dev/null
}

declare -A card_module=([mlx5]=mlx5_ib [mlx4]=mlx4_core [mthca]=ib_mthca [cxgb3]=iw_cxgb3)
# A card's devices are named by this and a number.
declare -A card_prefix=([mlx5]=mlx5_ [mlx4]=mlx4_ [mthca]=mthca [cxgb3]=cxgb3_)

# cards [CARD...]: those of the given cards, or of all, that are built and in $CARDS, if set.
cards() {
	local card

	[ $# != 0 ] || set -- mlx5 mlx4 mthca cxgb3
	for card; do
		[[ " ${CARDS:-$card} " = *" $card "* ]] || continue
		! is_built "${card_module[$card]}" || echo "$card"
	done
}

mellanox_cards() {
	cards mlx5 mlx4 mthca
}

declare -A sampled

# once KEY: succeeds only the first time, so that a loop over cards or links does not repeat what
# depends on none of them. With EXTENT=all, as in "make soak SUITE=crosses", it always does.
once() {
	in_full || [ -z "${sampled[$1]:-}" ] || return
	sampled[$1]=yes
}

# in_full: succeeds only with EXTENT=all.
in_full() {
	[ "${EXTENT:-}" = all ]
}

# load_each [PARAMETER=VALUE...]: reload every Mellanox card under test, with these.
load_each() {
	local card modules=()

	for card in $(mellanox_cards); do
		modules+=("${card_module[$card]}" "$@")
	done
	[ ${#modules[@]} != 0 ] || skip_all "no Mellanox card is under test"
	reload "${modules[@]}"
}

# device_of CARD [NUMBER]: mlx5_0, mthca1 and so on.
device_of() {
	echo "${card_prefix[$1]}${2:-0}"
}

# add_roce CARD [NETDEV]: plug in an Ethernet card named roce_CARD, on d0 unless told otherwise.
add_roce() {
	rdma link add "roce_$1" type "$1" netdev "${2:-d0}" &&
		wait_for ipv4_gid "roce_$1" >/dev/null
}

# ipv4_gid DEVICE: the index of its first RoCEv2 GID for an IPv4 address.
ipv4_gid() {
	local port=/sys/class/infiniband/$1/ports/1 index gid

	for index in {0..15}; do
		read -r gid 2>/dev/null <"$port/gids/$index" || continue
		[[ $gid = 0000:*:ffff:????:???? && $(<"$port/gid_attrs/types/$index") = *v2 ]] || continue
		echo "$index"
		return
	done
	return 1
}
