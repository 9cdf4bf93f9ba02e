#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Nodes from a topology file, whose IPoIB and RDMA CM OpenSM serves, in two partitions.
# kernel: debian
# vm: --cpus 1 --topology tests/subnet/diamond.net --nodes --sm none
# shellcheck source=tests/subnet/lib.sh
. "$(dirname "$0")/../subnet/lib.sh"

node2_listens() {
	listening_via on node2
}

# add_network NODE P_KEY: all are in one IP network, so that only the partitions keep them apart.
add_network() {
	on "$1" ip -batch - <<-END
	link add link ib0 name ib0.$2 type ipoib pkey 0x$2
	address add 10.9.0.$1/24 dev ib0.$2
	link set ib0.$2 up
	END
}

has_carrier() {
	[ "$(on "$1" cat "/sys/class/net/$2/carrier")" = 1 ]
}

# pings NODE NETDEV ADDRESS [SECONDS]
pings() {
	limited on "$1" ping -q -c 2 -i 0.1 -w "${4:-30}" -I "$2" "$3"
}

cat >"$scratch/partitions" <<'END'
Default=0x7fff, ipoib : ALL=full ;
red=0x0001, ipoib : 0x0002c90300f70011=full, 0x0002c90300f70021=full ;
blue=0x0002, ipoib : 0x0002c90300f70011=full, 0x0002c90300f70030=full ;
END

check_output "each card is a node" '^mlx5_2$' on node3 ls /sys/class/infiniband
check_output "whose port waits for a manager" INIT cat /sys/class/infiniband/mlx5_0/ports/1/state
check_equal "and has no carrier" 0 "$(</sys/class/net/ib0/carrier)"
check "OpenSM's own folders can be written" touch /var/log/opensm.log /var/cache/opensm/guid2lid
check "OpenSM brings the subnet up" bring_up mlx5_0 --Pconfig "$scratch/partitions" || finish
check "IPoIB then joins, and a ping crosses three switches" pings 1 ib0 node2
ready=node2_listens check "the RDMA CM gets its path" \
	pair on node2 rping -s -C 2 -V -- rping -c -C 2 -V -a node2

add_network 1 8001 && add_network 1 8002 && add_network 2 8001 && add_network 3 8002
check "a member of both reaches the red node" pings 1 ib0.8001 10.9.0.2
check "and the blue one" pings 1 ib0.8002 10.9.0.3
check_fails "red does not reach blue" " 0 received" pings 2 ib0.8001 10.9.0.3 2
add_network 3 8001
check_fails "nor does a netdev with red's P_Key help blue" " 0 received|unreachable" pings 3 ib0.8001 10.9.0.2 2
check_equal "which gets no carrier" 0 "$(on 3 cat /sys/class/net/ib0.8001/carrier)"

stop_opensm mlx5_0 KILL
sed -i '/^red/s/ ;/, 0x0002c90300f70030=full ;/' "$scratch/partitions"
check "OpenSM restarts with the blue node in red too" bring_up mlx5_0 --Pconfig "$scratch/partitions"
check "which then has its carrier" wait_for has_carrier 3 ib0.8001
on 3 ip link delete ib0.8002
check "and finds the red node, since all have joined again" pings 3 ib0.8001 10.9.0.2
stop_opensm mlx5_0
finish
