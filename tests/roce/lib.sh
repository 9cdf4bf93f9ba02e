# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Two RoCE cards that only the wire joins:
#
#   this namespace                      namespace "far"
#   card "near" on v0  <---- veth ---->  card "far" on v1
#   192.0.2.1, 2001:db8::1              192.0.2.2, 2001:db8::2
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

far=(nsenter --net=/run/netns/far)

# ipv6_gid DEVICE: the index of its GID for a global IPv6 address.
ipv6_gid() {
	local index gid

	for index in {0..15}; do
		read -r gid 2>/dev/null <"/sys/class/infiniband/$1/ports/1/gids/$index" || continue
		[[ $gid != 2001:* ]] || { echo "$index" && return; }
	done
	return 1
}

# plug NAME CARD NETDEV [COMMAND PREFIX...]
plug() {
	"${@:4}" rdma link add "$1" type "$2" netdev "$3" &&
		wait_for ipv4_gid "$1" >/dev/null && wait_for ipv6_gid "$1" >/dev/null
}

# lay_cable [MTU]
lay_cable() {
	ip -batch - <<-END
	netns add far
	link add v0 mtu ${1:-9000} type veth peer name v1 mtu ${1:-9000} netns far
	address add 192.0.2.1/24 dev v0
	address add 2001:db8::1/64 dev v0 nodad
	link set v0 up
	END
	"${far[@]}" ip -batch - <<-END
	address add 192.0.2.2/24 dev v1
	address add 2001:db8::2/64 dev v1 nodad
	link set v1 up
	link set lo up
	END
}

# wire_up NEAR-CARD FAR-CARD [MTU]
wire_up() {
	lay_cable "${3:-}" && plug near "$1" v0 && plug far "$2" v1 "${far[@]}"
}

# over ipv4|ipv6 ARGUMENT...: the verbs tests, from near to far.
over() {
	limited "$programs/verbs" -d near -g "$("$1_gid" near)" -D far -G "$("$1_gid" far)" \
		-s "${SEED:-1}" "${@:2}"
}

# shape QDISC...: on both ends of the cable. Without arguments, as it was.
shape() {
	[ $# != 0 ] || set -- noqueue
	tc qdisc replace dev v0 root "$@" && "${far[@]}" tc qdisc replace dev v1 root "$@"
}

# counter DEVICE NAME
counter() {
	local port=/sys/class/infiniband/$1/ports/1

	[ -e "$port/counters/$2" ] && echo "$(<"$port/counters/$2")" || echo "$(<"$port/hw_counters/$2")"
}
