# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the suites that run the verbs program.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

time_limit=900

# What each card, with its provider, does without. A case that needs anything else must run.
declare -A card_lacks=(
	[mlx5]='SQD AV-domains'
	[mlx4]='libmlx5 DC wr-api 64-bit-doorbells'
	[mthca]='libmlx5 DC wr-api timestamps extended-CQ XRC windows invalidation re-registration
		 1-GiB-limit'
)

load_cards() {
	local card modules=()

	for card in $(mellanox_cards); do
		modules+=("${card_module[$card]}")
	done
	[ ${#modules[@]} != 0 ] || skip_all "no Mellanox card is built"
	! is_built softhca_roce || modules+=(softhca_roce)
	reload softhca pkeys=0xffff,0x8001,0x0001 "${modules[@]}"
	echo 2 >/proc/sys/vm/nr_hugepages
}

# verbs LABEL LACKING ARGUMENT...
verbs() {
	local lacking=${2//[[:space:]]/ }

	our_core || lacking+=' softhca-core'
	[ -e /sys/devices/system/cpu/cpu1 ] || lacking+=' two-CPUs'
	# The CPU decides these.
	lacking+=' AVX AVX-512'
	relay "$1" "$programs/verbs" --seed "${SEED:-1}" --lacking "$lacking" "${@:3}"
}

# on_infiniband LABEL CARD PEER_CARD ARGUMENT...
on_infiniband() {
	verbs "$1" "Ethernet ${card_lacks[$2]} ${card_lacks[$3]}" \
		-d "$(device_of "$2")" -D "$(device_of "$3")" "${@:4}"
}

# on_ethernet LABEL CARD PEER_CARD ARGUMENT...
on_ethernet() {
	verbs "$1" "InfiniBand partitions ${card_lacks[$2]} ${card_lacks[$3]}" \
		-d "roce_$2" -g "$(gid_index "roce_$2")" -D "roce_$3" -G "$(gid_index "roce_$3")" "${@:4}"
}

# gid_index DEVICE: of its first RoCEv2 GID that matches $gid_pattern, or else is for IPv4.
gid_index() {
	local port=/sys/class/infiniband/$1/ports/1 index gid

	for index in {0..15}; do
		read -r gid <"$port/gids/$index"
		[[ $gid =~ ${gid_pattern:-^0000:.*:ffff:....:....$} ]] || continue
		[[ $(<"$port/gid_attrs/types/$index") = *v2 ]] || continue
		echo "$index"
		return
	done
	return 1
}
