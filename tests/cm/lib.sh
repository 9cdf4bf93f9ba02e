# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the suites of the connection manager share.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

ip=192.0.2.1 netdev=d0

# Every link that is built and wanted: CARD for InfiniBand or iWARP, and roce_CARD.
links() {
	local card

	cards
	for card in $(cards mlx5 mlx4); do
		echo "roce_$card"
	done
}

# use_card LINK: load that card alone; an Ethernet one is on d0. Sets $device, $kind, and
# $read_sges to how many SGEs a read is to have.
# shellcheck disable=SC2034
use_card() {
	local card=${1#roce_}

	device=$(device_of "$card") kind=InfiniBand read_sges=2
	case $1 in
	roce_*) device=$1 kind=RoCE && reload "${card_module[$card]}" cards=0 && add_roce "$card" ;;
	cxgb3) kind=iWARP read_sges=1 && reload iw_cxgb3 netdev=d0 ;;
	*) reload "${card_module[$card]}" ;;
	esac
}

# use_link LINK: the same, and sets $ip to an address that the card serves, on $netdev.
use_link() {
	ip=192.0.2.1 netdev=d0
	use_card "$1" || return
	[ "$kind" != InfiniBand ] || use_ipoib
}

use_ipoib() {
	ip=10.0.0.1 netdev=ib0
	ipoib-up
}

# What each kind of link does without. A case that needs anything else must run.
declare -A link_lacks=(
	[InfiniBand]='Ethernet RoCE iWARP'
	[RoCE]='InfiniBand iWARP two-cards'
	[iWARP]='IB-CM InfiniBand RoCE XRC two-cards'
)

# cm_cases LABEL ADDRESS [PATTERN...]: LABEL starts with the kind of link. $lacking adds to its list.
cm_cases() {
	relay "$1" "$programs/cm" --seed "${SEED:-1}" \
		--lacking "${link_lacks[${1%%,*}]} ${lacking:-}" "${@:2}"
}

# For "ready": whether mckey has.
has_joined() {
	grep -q 'joined dgid' "$scratch"/server.*
}

# dapl OPTION...: one run of dapltest, whose exit status says nothing. Its server is told to quit.
dapl() {
	local -x DAT_OVERRIDE=$scratch/dat.conf

	printf 'softhca u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "%s 0" ""\n' $netdev >"$DAT_OVERRIDE"
	pair dapltest -T S -D softhca -- dapl_client "$@" >"$scratch/dapl" 2>&1
	cat "$scratch/dapl"
	! grep -Eqi 'error|fail|warn' "$scratch/dapl" && grep -Eq 'MB/[sS]ec' "$scratch/dapl"
}

dapl_client() {
	limited dapltest "${@:1:2}" -s $ip -D softhca "${@:3}" &&
		limited dapltest -T Q -s $ip -D softhca
}

# cmtime_ms COUNT: print the milliseconds that all steps of so many connections take together.
cmtime_ms() {
	local server status=0

	cmtime -b $ip >/dev/null &
	server=$!
	wait_for server_settled $server
	limited cmtime -s $ip -c "$1" >"$scratch/cmtime" 2>&1 || status=$?
	kill $server
	wait $server
	if ((status)) || grep -Eqi 'error|fail' "$scratch/cmtime"; then
		head "$scratch/cmtime" >&2
		return 1
	fi
	awk -F : 'NF == 2 { sum += $2 } END { printf "%d\n", sum }' "$scratch/cmtime"
}
