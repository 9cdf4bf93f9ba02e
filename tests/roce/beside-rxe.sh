#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On the kernel's own core: the data tests with rxe at the near end of the cable.
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/lib.sh"
time_limit=900
cases=(data/{rc-{send,write,read,atomic,mixed,small-mtu},uc} bulk/rc-read)

need_roce
load_cards softhca_roce
modprobe -a crc32_generic rdma_rxe
for card in "${kinds[@]}"; do
	wire_up rxe "$card"
	relay "rxe to $card" over ipv4 "${cases[@]}"
	relay "$card to rxe" over ipv6 -d far -g "$(ipv6_gid far)" -D near -G "$(ipv6_gid near)" \
		"${cases[@]}"
	rdma link delete near
	plug near "$card" v0
	check_logged "$card says that rxe has the port" "near: .*port 4791 is taken"
	unplug
done
finish
