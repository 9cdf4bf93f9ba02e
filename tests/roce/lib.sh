# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Two RoCE cards that only the wire joins:
#
#   this namespace                      namespace "far"
#   card "near" on v0  <---- veth ---->  card "far" on v1
#   192.0.2.1, 2001:db8::1              192.0.2.2 and .3, 2001:db8::2
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

far=(nsenter --net=/run/netns/far)
mapfile -t kinds < <(cards mlx5 mlx4)

need_roce() {
	if ! is_built softhca_roce || [ ${#kinds[@]} = 0 ]; then
		skip_all "this needs the link and a RoCE card"
	fi
}

# load_cards [MODULE...]: the RoCE cards' drivers, with no card plugged in, and these.
load_cards() {
	local card modules=()

	for card in "${kinds[@]}"; do
		modules+=("${card_module[$card]}" cards=0)
	done
	reload softhca pkeys=0xffff,0x8001,0x0001 "${modules[@]}" "$@"
}

# ipv6_gid DEVICE: the index of its RoCEv2 GID for a global IPv6 address.
ipv6_gid() {
	local port=/sys/class/infiniband/$1/ports/1 index gid

	for index in {0..15}; do
		read -r gid 2>/dev/null <"$port/gids/$index" || continue
		[[ $gid != 2001:* || $(<"$port/gid_attrs/types/$index") != *v2 ]] || { echo "$index" && return; }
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
	echo 1 >/proc/sys/net/ipv6/conf/v0/keep_addr_on_down
	"${far[@]}" tee /proc/sys/net/ipv6/conf/v1/keep_addr_on_down <<<1 >/dev/null
	"${far[@]}" ip -batch - <<-END
	address add 192.0.2.2/24 dev v1
	address add 192.0.2.3/24 dev v1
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
	# A packet that is on its way still lands after its source has gone.
	local leave_out=(-x 'threads/dereg-*-source' -x threads/destroy-read-responder)

	# Packets arrive one by one. The scripted peer has these cases.
	leave_out+=(-x 'deferred/*-depth-exceeded')

	# libmlx4 looks for a datagram's next hop itself, and in the namespace of the process.
	[[ $(readlink /sys/class/infiniband/far/device/driver) != *mlx4* ]] ||
		leave_out+=(-x '*/ud*' -x 'ud/*' -x 'multicast/*')
	[[ $(readlink /sys/class/infiniband/near/device/driver) != *mlx4* ]] ||
		leave_out+=(-x drop/ud-wrong-gid)
	limited "$programs/verbs" -d near -g "$("$1_gid" near)" -D far -G "$("$1_gid" far)" \
		-s "${SEED:-1}" "${leave_out[@]}" "${@:2}"
}

# shape QDISC...: on both ends of the cable. Without arguments, a plain queue.
shape() {
	[ $# != 0 ] || set -- pfifo
	tc qdisc replace dev v0 root "$@" && "${far[@]}" tc qdisc replace dev v1 root "$@"
}

# A veth delivers on the CPU that sends, so two CPUs can swap packets, and UC then loses them.
keep_order() {
	ip netns exec far tee /sys/class/net/v1/queues/rx-0/rps_cpus <<<1 >/dev/null
}

# counter DEVICE NAME
counter() {
	local port=/sys/class/infiniband/$1/ports/1

	echo "$(<"$port/hw_counters/$2")"
}

unplug() {
	rdma link delete far && rdma link delete near && ip link delete v0 && ip netns delete far
}

# The cases of tests/roce, which play the far end themselves; so that has no card.
with_scripted_peer() {
	limited "$programs/roce" -d near -g "$(ipv4_gid near)" -s "${SEED:-1}" "$@"
}

# on_a_bad_link COMMAND...: with 5% of the packets each lost, reordered and duplicated.
on_a_bad_link() {
	shape netem limit 10000 delay 300us loss 5% reorder 5% duplicate 5%
	"$@"
	shape
}

# check_counted DEVICE NAME...
check_counted() {
	local name

	for name in "${@:2}"; do
		check "$1 has counted $name" test "$(counter "$1" "$name")" -gt 0
	done
}
