#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A subnet of several switches under the built-in manager: routes, migration, and damaged input.
# guest: races
# shellcheck source=tests/subnet/lib.sh
. "$(dirname "$0")/../subnet/lib.sh"

[ -n "$(cards mlx5)" ] || skip_all "a topology's cards are mlx5"
our_core || skip_all "the kernel's core has no way to the subnet without a QP0"

refuses_cable() {
	! cable "$1" 2>/dev/null && [[ $(dmesg) = *"cables refused: $2"* ]]
}

# Each load has one wrong byte, in a field that says what is connected to what.
load_damaged() {
	local round node taken=0 refused=0 size=684 offsets=({16..23} 62 {194..203})

	RANDOM=${SEED:-1}
	for ((round = 0; round < $1; round++)); do
		cp "$scratch/subnet" "$scratch/damaged"
		node=$((round % 4 ? RANDOM % 7 : 0))
		printf '%b' "\\$(printf %o $((RANDOM % 2 ? RANDOM % 9 : RANDOM % 256)))" |
			dd of="$scratch/damaged" bs=1 conv=notrunc status=none \
				seek=$((node * size + offsets[RANDOM % ${#offsets[@]}]))
		if insmod "$SOFTHCA_MODULES/softhca.ko" "topology=$scratch/damaged" 2>/dev/null; then
			cat "$cables" >/dev/null && rmmod softhca || return
			taken=$((taken + 1))
		else
			refused=$((refused + 1))
		fi
	done
	echo "$taken taken, $refused refused"
	((refused))
}

check "a topology loads" load_subnet "$diamond"
check_equal "its cards have the LIDs of their slots" "2 4 6" \
	"$(lid_of mlx5_0) $(lid_of mlx5_1) $(lid_of mlx5_2)"
check_output "debugfs lists the cables" '^leaf1\[5\] spine1\[1\] active$' cat $cables
has "and names cards as devices" '^leaf2\[2\] mlx5_0\[2\] active$'
check "a cable that is not there is refused" refuses_cable 'leaf1[4] down' "there is no cable at leaf1[4]"
check "and so is another word" refuses_cable 'leaf1[5] out' "expected NAME[PORT]"
relay "" "$programs/subnet" -d mlx5_0 -D mlx5_1 --seed "${SEED:-1}" 'route/*' 'smp/*' 'migration/*' \
	'rmpp/*' 'issm/*'

if in_full; then count=50000 loads=200; else count=1500 loads=6; fi
time_limit=600
check "damaged SMPs" "$programs/fuzz" mlx5_0 smps $count "${SEED:-1}"
note "$output"
check "the cards unload" rmmod mlx5_ib softhca
check "damaged subnets are refused, or load" load_damaged $loads
note "$output"
check_fails "a text file is not taken for one" "Invalid" insmod "$SOFTHCA_MODULES/softhca.ko" "topology=$diamond"
check_logged "and the log says why" "is not what softhca-topology writes"
finish
