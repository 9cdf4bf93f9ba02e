# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs the oracle on both cores, in one guest, and compares the transcripts.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

oracle_modules=()
oracle_devices=()
for card in $(mellanox_cards); do
	oracle_modules+=("${card_module[$card]}")
	oracle_devices+=("$(device_of "$card")")
done
if ! our_core || [[ $(mellanox_cards) != *mlx5* ]]; then
	skip_all "needs our core and mlx5"
fi

# load_core ours|stock. An XRC target follows Linux's rule, from which it differs by default.
load_core() {
	if [ "$1" = ours ]; then
		reload ib_core xrc_tgt_strict=1 "${oracle_modules[@]}"
	else
		unload && SOFTHCA_MODULES='' "$top/scripts/softhca-load" --core stock load \
			"${oracle_modules[@]}"
	fi
}

has_no_roce_card() {
	[[ ! -e /sys/class/infiniband/roce0 && ! -e /sys/class/infiniband/sentinel ]]
}

# transcribe FILE SEED COUNT. The program's RoCE cards go with its network namespace.
transcribe() {
	limited "$programs/oracle" "$2" "$3" "${oracle_devices[@]}" >"$1" ||
		{ tail -n 3 "$1" && return 1; }
	wait_for has_no_roce_card
}

same_transcripts() {
	sed -E -i -f "$top/tests/oracle/known" "$1" "$2" &&
		diff "$1" "$2" | cut -c -1000 | head -n 40
}

# compare_cores SEED COUNT [COMMAND]: COMMAND makes checks that must hold on each core.
compare_cores() {
	local core

	for core in ours stock; do
		check "$core: loads" load_core $core
		check "$core: $2 requests of seed $1" transcribe "$scratch/$core" "$1" "$2"
		[ $# = 2 ] || "$3" $core
	done
	check_equal "each request has its line" "$2" "$(wc -l <"$scratch/ours")"
	check "the transcripts are equal" same_transcripts "$scratch/ours" "$scratch/stock"
}
