# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
# What --nodes, --fabric and --cards mean for a guest, and whether it gets IPoIB.
# guest/nodes and guest/ipoib-up do the work there.

slots=32
declare -A card_modules=([mlx5]=mlx5_ib [mlx4]=mlx4_core [mthca]=ib_mthca [cxgb3]=iw_cxgb3)
declare -A fabric_cards=([ib]='mlx5 mlx4 mthca' [roce]='mlx5 mlx4' [iwarp]=cxgb3)
declare -A fabric_links=([roce]=softhca_roce [iwarp]=softhca_iwarp)

check_node_options() {
	local card

	[ "$nodes" != each ] || die "--nodes needs a number, or --topology"
	[[ $nodes =~ ^[1-9][0-9]{0,3}$ ]] || die "--nodes: '$nodes' is not a number from 1 to $slots"
	[[ ${fabric:=ib} = @(ib|roce|iwarp) ]] || die "unknown fabric '$fabric': choose ib, roce or iwarp"
	[ ${#cards[@]} != 0 ] || cards=("${fabric_cards[$fabric]%% *}")
	for card in "${cards[@]}"; do
		[[ " ${fabric_cards[$fabric]} " = *" $card "* ]] ||
			die "--cards: the fabric $fabric has no '$card'; choose from ${fabric_cards[$fabric]}"
	done
	((nodes * ${#cards[@]} <= slots)) ||
		die "$nodes nodes need $((nodes * ${#cards[@]})) cards, and a guest has $slots slots"
	[ -z "$peer" ] || die "--nodes and --peer exclude each other"
	[ "$core" != none ] || die "--nodes needs our cards, which --stock leaves out"
	[[ $core != stock || $fabric != iwarp ]] || die "--fabric iwarp needs our core"
	[ "${load[*]}" != none ] || die "--nodes loads its cards itself; leave out '--load none'"
}

# Adds to "load", and puts equal cards together. Our counts come last, and so hold.
load_node_cards() {
	local -A each=()
	local card kinds=() drivers=() counts=() i

	for card in "${cards[@]}"; do
		[ -n "${each[$card]:-}" ] || kinds+=("$card")
		each[$card]=$((${each[$card]:-0} + 1))
	done
	cards=()
	for card in "${kinds[@]}"; do
		for ((i = 0; i < ${each[$card]}; i++)); do
			cards+=("$card")
		done
		drivers+=("${card_modules[$card]}")
		# An Ethernet card is plugged in on its netdev, once there is one.
		[ "$fabric" = ib ] || each[$card]=0
		counts+=("${card_modules[$card]}" "cards=$((nodes * ${each[$card]}))")
	done
	load=(ib_core netns_mode=0 "${drivers[@]}" "${load[@]}" "${counts[@]}")
	[ "$fabric" = ib ] || load+=("${fabric_links[$fabric]}")
}

plan_nodes() {
	if [ -z "$nodes" ]; then
		[[ -z $fabric && ${#cards[@]} = 0 ]] || die "--fabric and --cards go with --nodes"
		return
	fi
	check_node_options
	load_node_cards
	# The nodes share the guest's CPUs, of which each would give its first rank the same one.
	environment=(OMPI_MCA_plm_rsh_agent=on-rsh OMPI_MCA_hwloc_base_binding_policy=none
		OMPI_MCA_mpi_yield_when_idle=1 OMPI_ALLOW_RUN_AS_ROOT{,_CONFIRM}"=1"
		"${environment[@]}")
}

gets_ipoib_unasked() {
	[[ -z $nodes && " ${load[*]:-all} " = *" all "* ]]
}

# IPoIB comes from the kernel's source, so a guest that does not ask for it goes without if need be.
build_ipoib() {
	if [[ $fabric = ib || " ${load[*]//-/_} " = *" ib_ipoib"@( |.ko )* ]]; then
		"$top/scripts/build-clients" ipoib >/dev/null || die "IPoIB did not build"
	elif gets_ipoib_unasked; then
		"$top/scripts/build-clients" ipoib >/dev/null || say "IPoIB did not build, so there is no ib0"
	fi
}

add_default_load() {
	gets_ipoib_unasked || return 0
	load=("${load[@]:-$default_cards}")
	if [[ $core = stock || ($core = softhca && -e $modules/clients/ib_ipoib.ko) ]]; then
		load+=(ib_ipoib)
	fi
}
