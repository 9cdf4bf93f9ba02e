#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Programs that find each other by IP address, between two nodes on InfiniBand.
# kernel: debian
# vm: --nodes 2 --clients --timeout 30m
# shellcheck source=tests/nodes/lib.sh
. "$(dirname "$0")/../nodes/lib.sh"
PATH+=:$top/build/unpacked/usr/sbin
time_limit=300
address=10.0.0.2

node2_listens_on_tcp() {
	on node2 grep -q ':0000 0A ' /proc/net/tcp /proc/net/tcp6
}

for mode in datagram connected; do
	set_ipoib_mode $mode
	check_equal "$mode mode has its MTU" "$([ $mode = datagram ] && echo 2044 || echo 65520)" \
		"$(</sys/class/net/ib0/mtu)"
	# IPoIB keeps only three packets while it asks for their path.
	check "$mode: a first ping" ping -c 1 -w 60 node2
	check_output "$mode: ping" " 0% packet loss" ping -c 5 -i 0.1 -s 30000 node2
	check_output "$mode: iperf3" "[1-9].*bits/sec +receiver" \
		pair_between iperf3 -s -1 -- iperf3 -c node2 -n 20M
done

check "rping" pair_between rping -s -C 10 -V -- rping -c -C 10 -V -a node2
for program in ib_{write,read,send}_bw ib_write_lat; do
	check_output "$program -R" "^ *4096 +20 " \
		pair_between "$program" -F -R -n 20 -s 4096 -- "$program" -F -R -n 20 -s 4096 node2
done
for type in msg rdm; do
	fabric=(fi_pingpong -p verbs -e "$type" -I 50 -S 1024 -c)
	ready=node2_listens_on_tcp check "libfabric $type" \
		pair_between "${fabric[@]}" -- "${fabric[@]}" $address
done

# The server is on node1, and the client on node2.
address=10.0.0.1 nfs_client=(on node2) nfs_client_address=10.0.0.2
make_tree
before=$(counter node1 mlx5_0 port_rcv_data)
check_nfs "NFS"
check "NFS: through the cards" test "$(counter node1 mlx5_0 port_rcv_data)" -gt $((before + 2000000))
finish
