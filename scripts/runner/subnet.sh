# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
# What --topology and --sm mean for a guest. They become parameters on the kernel's command line,
# so that they still hold after "softhca-load reload".

# What softhca-topology wrote, in base 64.
subnet='' default_cards=all

topology_tool() {
	local folder=$top/build/bin

	if is_bundle; then
		folder=$top/bin
	elif [ -e "$top/installed" ]; then
		folder=${top%/src/*}/bin
	else
		MAKEFLAGS='' make -s -C "$top/tools/softhca-topology" >&2 || die "softhca-topology did not build"
	fi
	"$folder/softhca-topology" "$@"
}

# Sets "subnet", and "slots" to its number of cards.
read_topology() {
	local file counts

	file=$(mktemp)
	counts=$(topology_tool -o "$file" -- "$topology") && subnet=$(base64 "$file")
	rm "$file"
	[[ $counts =~ ^cards\ ([0-9]+) ]] || die "--topology: '$topology' cannot be used"
	slots=${BASH_REMATCH[1]}
}

plan_subnet() {
	[[ $sm = @(builtin|none) ]] || die "unknown subnet manager '$sm': choose builtin or none"
	if [ "$sm" = none ]; then
		[ "$core" = softhca ] || die "--sm none needs our core"
		[ "${fabric:-ib}" = ib ] || die "--sm goes with the fabric ib"
		appended+=" softhca.sm=none"
	fi
	[ -n "$topology" ] || return 0

	[ "$core" != none ] || die "--topology needs our cards, which --stock leaves out"
	[[ ${fabric:-ib} = ib && ${cards[*]:-mlx5} = mlx5 ]] ||
		die "--topology gives each node one mlx5 card on InfiniBand; leave out --fabric and --cards"
	read_topology
	[ "$nodes" != each ] || nodes=$slots
	[ "${nodes:-$slots}" = "$slots" ] ||
		die "--nodes: '$topology' has $slots cards, and not $nodes; the number may be left out"
	appended+=" softhca.topology=/.vm/topology mlx5_ib.cards=$slots"
	default_cards=mlx5_ib
}
