#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# All of rdma-core's tests, on our core, on the kernel's and on rxe. The outcomes stay in the logs.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=3600
lists=$top/tests/pyverbs/must-pass
outcomes=${LOGS:-$top/build/logs}/pyverbs

# survey NAME OPTION...
survey() {
	check "the tests run: $1" "$top/scripts/vm" --cpus 1 --env CARDS --share "${outcomes%/*}" \
		"${@:2}" -- "$top/tests/pyverbs/survey.sh" "$outcomes-$1"
}

# missing_from LIST OUTCOMES: the tests that pass there and are not on the list.
missing_from() {
	awk '$2 == "pass" { print $1 }' "$2" | grep -vxFf <(cut -d ' ' -f 1 "$1") ||
		test -s "$2" || echo "no outcomes"
}

# listed LIST OUTCOMES: without the tests that are marked, and that this rdma-core lacks.
listed() {
	awk 'NR == FNR { ran[$1]; next } NF == 1 || $1 in ran { print $1 }' "$2" "$1" | sort
}

our_core || skip_all "this compares our core with the kernel's"
rm -f "$outcomes"-*
survey ours --kernel "$KERNEL" --modules "$SOFTHCA_MODULES"
survey stock --core stock
survey peer --stock

for file in "$outcomes"-ours.*; do
	kind=${file##*.}
	check "$kind: exactly the listed tests pass" \
		diff <(listed "$lists/$kind" "$file") <(awk '$2 == "pass" { print $1 }' "$file" | sort)
	check_equal "$kind: among them is all that passes on the kernel's core" "" \
		"$(missing_from "$lists/$kind" "$outcomes-stock.$kind")"
done
# rxe is an Ethernet card, and libmlx5 has no atomic write.
check_equal "mlx5-roce: and all else that passes on rxe" qpex.QpExTestCase.qp_ex_rc_atomic_write \
	"$(missing_from "$lists/mlx5-roce" "$outcomes-peer.rxe")"
finish
