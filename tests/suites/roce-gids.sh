#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Traffic from each kind of GID: RoCEv1, RoCEv2 across a router, and a container's macvlan.
#
#   "near" on v0 <--veth--> v1, "far" and a router, r0 <--veth--> r1, "beyond"
#   192.0.2.1               192.0.2.2          203.0.113.1        203.0.113.2
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/../roce/lib.sh"

beyond=(nsenter --net=/run/netns/beyond)

# An address's RoCEv1 entry is the one before its RoCEv2 entry.
v1_gid() {
	echo $(($(ipv4_gid "$1") - 1))
}

v2_gid() {
	ipv4_gid "$1"
}

# between PROGRAM DEVICE VERSION PEER-DEVICE PEER-VERSION PATTERN...
between() {
	relay "$2 $3 to $4 $5" "$programs/$1" -d "$2" -g "$("$3_gid" "$2")" \
		-D "$4" -G "$("$5_gid" "$4")" -s "${SEED:-1}" "${@:6}"
}

add_router() {
	"${far[@]}" tee /proc/sys/net/ipv4/ip_forward <<<1 >/dev/null
	ip -batch - <<-END
	netns add beyond
	route add 203.0.113.0/24 via 192.0.2.2
	END
	"${far[@]}" ip -batch - <<-END
	link add r0 mtu 9000 type veth peer name r1 mtu 9000 netns beyond
	address add 203.0.113.1/24 dev r0
	link set r0 up
	END
	"${beyond[@]}" ip -batch - <<-END
	address add 203.0.113.2/24 dev r1
	link set r1 up
	route add default via 203.0.113.1
	END
	"${beyond[@]}" rdma link add beyond type "${kinds[0]}" netdev r1 &&
		wait_for ipv4_gid beyond >/dev/null
}

add_container() {
	ip -batch - <<-END
	netns add pod
	link add net1 link v0 netns pod type macvlan mode bridge
	END
	ip -n pod -batch - <<-END
	address add 192.0.2.12/24 dev net1
	link set net1 up
	END
}

far_listening() {
	listening_via "${far[@]}"
}

need_roce
load_cards softhca_roce
wire_up "${kinds[-1]}" "${kinds[0]}"

between verbs near v1 near v1 data/{rc-mixed,ud}
between verbs near v1 far v1 data/{rc-mixed,uc,ud}
between roce near v1 near v2 alone/the-peer-is-out-of-reach
check_logged "the log names the two versions" "source GIDs are of different types"
between roce near v2 far v1 alone/the-peer-is-out-of-reach

check "a card behind a router" add_router
between verbs near v2 beyond v2 data/rc-one-sge
between roce near v1 beyond v1 alone/the-peer-is-out-of-reach

if ! modprobe -q macvlan; then
	skip "a container reaches another machine from its macvlan" "this kernel has no macvlan"
	finish
fi
add_container
ready=far_listening check "a container reaches another machine from its macvlan" \
	pair "${far[@]}" rping -s -C 3 -a 192.0.2.2 -- \
	nsenter --net=/run/netns/pod rping -c -C 3 -V -a 192.0.2.2
finish
