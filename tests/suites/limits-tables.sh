#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Tables that ran out: the outcome, its explanation, and the parameters that "plan" gives.
# The tables are small here; tests/soak/limits.sh fills those of the default size.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/limits/lib.sh
. "$(dirname "$0")/../limits/lib.sh"

our_core || skip_all "only our core shows how full the tables are"

# plan_cures NAME DEVICE WORKLOAD ACTION...: the plan foresees the refusal, and its line cures it.
plan_cures() {
	local foreseen plan

	check_fails "$1: the plan says that it does not fit" "does not fit" rdma-limits plan -d "$2" "$3"
	foreseen=$(found 'binds after ([0-9]+)')
	plan=$output
	check_fails "$1: it is refused${foreseen:+ where the plan says}" \
		"^(registered|created) ${foreseen:-[0-9]+}$" "$ask" "$2" "${@:4}"
	output=$plan
	check "$1: the module loads with the plan's line" reload_as_planned
	check "$1: then it fits" "$ask" "$2" "${@:4}"
}

# Prints the kibibytes that the kernel has allocated, in the ways open to a module.
kernel_memory() {
	awk '/^(SUnreclaim|VmallocUsed|Percpu):/ { sum += $2 } END { print sum }' /proc/meminfo
}

defaults_mthca() {
	reload ib_mthca
	check_fails "mthca: 131056 regions of 100K do not fit, though max_mr says so" \
		"mtt binds after 327[0-9][0-9]$" rdma-limits plan 131056 regions of 100K
	has "the plan gives the arithmetic and the line" "mtt +32 +4193792 " \
		"options ib_mthca num_mpt=[0-9]+ num_mtt=(524288|1048576) log_mtts_per_seg=3$"
	capture rdma-limits show --no-probe
	has "show names the module and its parameters" "^mthca0: MT25208.* module ib_mthca$" \
		"mpt +max_mr 131056 .* num_mpt=131072$" "of 100 KiB +327[0-9][0-9] +mtt$"
	check_output "lspci names the same module" "driver in use: ib_mthca" lspci -k -d 15b3:6278
}

small_mtt_mthca() {
	reload ib_mthca num_mtt=1024
	explained mthca0 regions size=102400 count=1000
	has "mthca: regions of 100K stop at the MTT table, and the reason says so" \
		"refused: ENOMEM" "MTT table binds, not max_mr .*25 pages take 32 entries" \
		"kernel: +MTT table exhausted" "advice: +raise ib_mthca's num_mtt, now 1024"
	check_equal "the explanation adds nothing to the count of refusals" "1 0" \
		"$(pool mthca0 mtt refused) $(pool mthca0 mpt refused)"

	explained mthca0 fragment size=65536
	has "holes in the table are told from a full one" "kernel: +MTT table fragmented"
	plan_cures "regions of 100K" mthca0 "1000 regions of 100K" regions size=102400 count=1000
}

small_mpt_mthca() {
	reload ib_mthca num_mpt=256
	explained mthca0 regions count=1000
	has "mthca: small regions stop at max_mr" "refused: ENOMEM" \
		"all of the card's max_mr 240 are in use" "raise ib_mthca's num_mpt"
	explained mthca0 qp count=1000
	has "so do QPs, whose rings are regions" "ibv_create_qp .* ENOMEM" "max_mr 240 are in use"
	check_fails "the plan knows that" "mpt binds" rdma-limits plan 1000 qps and 1 cq
	check "the module loads with its line" reload_as_planned
	check "then the QPs fit" "$ask" mthca0 qp count=1000
}

defaults_mlx4() {
	local folder=/sys/module/mlx4_core/parameters

	reload mlx4_core
	check_equal "mlx4: sysfs holds the parameters that Open MPI reads" "19 20 3" \
		"$(<$folder/log_num_mpt) $(<$folder/log_num_mtt) $(<$folder/log_mtts_per_seg)"
	check "they cover 32 GiB, but for the firmware's share" \
		rdma-limits plan 32700 regions of 1M
	check_fails "64 GiB take a larger table" "options mlx4_core .*log_num_mtt=22 " \
		rdma-limits plan register 64G
	check "the module loads with that line" reload_as_planned
	check "then the plan is content" rdma-limits plan register 64G
	check_output "lspci names the module" "driver in use: mlx4_core" lspci -k -d 15b3:1003

	reload mlx4_core log_num_mpt=20
	check_output "log_num_mpt=20 gives 2^20 regions, less 256 reserved" \
		"mpt +max_mr $((2 ** 20 - 256)) .* log_num_mpt=20$" rdma-limits show --no-probe
}

small_tables_mlx4() {
	reload mlx4_core log_num_mtt=10 log_mtts_per_seg=1
	explained mlx4_0 regions size=$((16 << 20))
	has "mlx4: one long region is refused, and the longest that passes is given" \
		"refused: ENOMEM" "raise mlx4_core's log_num_mtt" "passes: +length $((4 << 20))$"
	explained mlx4_0 cq cqe=200000
	has "so is a CQ, whose ring needs the same table" "rings take entries too" "passes: +cqe 131071$"
	plan_cures "one long region" mlx4_0 "register 16M" regions size=$((16 << 20))
	check_fails "a ring that is too long even to try" "generous estimate" \
		rdma-limits plan 1 cq of 1M
	check "gets a line as well" reload_as_planned
	check "with which it fits" "$ask" mlx4_0 cq cqe=$((1 << 20))

	reload mlx4_core log_num_mtt=10
	check_output "aligned regions of 32K fit, with a warning" "not page-aligned takes twice" \
		rdma-limits plan 800 regions of 32K
	check_fails "unaligned ones do not" "mtt binds" rdma-limits plan -u 800 regions of 32K
	check_fails "nor do they on the card" "^registered $(found 'after ([0-9]+)')$" \
		"$ask" mlx4_0 regions size=32768 offset=16 count=800

	reload mlx4_core log_num_qp=8
	plan_cures "many QPs" mlx4_0 "300 qps" qp count=300
}

large_tables_mlx4() {
	local before cost

	reload softhca
	before=$(kernel_memory)
	check "mlx4 loads with log_num_mtt=28 log_num_mpt=24" \
		"$top/scripts/softhca-load" load mlx4_core log_num_mtt=28 log_num_mpt=24
	cost=$(($(kernel_memory) - before))
	note "that took $cost KiB"
	check "that takes under 16 MiB" test $cost -lt 16384
	check "and has room for 4 TiB in 16 million regions" \
		rdma-limits plan 16,000,000 regions of 256K and register 256G

	check_fails "a workload beyond every setting gets no line" "too small even at its largest" \
		rdma-limits plan 20,000,000 regions of 4K
	check_equal "none at all" "" "$(found '(options)')"
	check_fails "a need too large to count is not called unlimited" "over 16 EiB" \
		rdma-limits plan 4,000,000,000 regions of 1000000G
}

for card in $(cards mthca mlx4); do
	case $card in
	mthca)
		defaults_mthca
		small_mtt_mthca
		small_mpt_mthca
		;;
	mlx4)
		defaults_mlx4
		small_tables_mlx4
		large_tables_mlx4
		;;
	esac
done
((tap_count)) || skip_all "neither mthca nor mlx4 is built"
finish
