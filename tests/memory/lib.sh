# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the suites that run the memory hog.
# shellcheck source=tests/cm/lib.sh
. "${BASH_SOURCE[0]%/*}/../cm/lib.sh"

# needs_memory_cgroups: also lays the link on which nobody answers, for cm/events.
needs_memory_cgroups() {
	our_core || skip_all "the kernel's core charges none of this"
	[[ -e /proc/cgroups && $(</proc/cgroups) = *memory* ]] ||
		skip_all "this kernel has no memory cgroups"
	dummy_netdev
	ip -batch - <<-END
	link add silent up type dummy
	link set silent arp on
	address add 203.0.113.1/24 dev silent
	END
}

# hog LABEL [OPTION...] ADDRESS PATTERN...
hog() {
	relay "$1" "$programs/memory" --seed "${SEED:-1}" "${@:2}"
}
