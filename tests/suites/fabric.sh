#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The in-host fabric, as infiniband-diags sees it: mlx5_0 at LID 2, mthca0 at LIDs 4 and 5.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

our_core || skip_all "the kernel's core has no way to the subnet without a QP0"
reload mlx5_ib ib_mthca

ibping_listens() {
	[[ $(<"/proc/$1/wchan") = *poll* ]]
}

check_output "ibstat shows the card" "CA type: MT4119" ibstat mlx5_0
has "and its port" "State: Active" "Rate: 100" "Base lid: 2" "SM lid: 1"
check_output "ibstatus shows a second port" "base lid:.*0x5" ibstatus mthca0:2

check_output "ibnetdiscover finds the switch" '^Switch.64 .*"softhca in-host switch"' \
	ibnetdiscover -C mlx5_0
has "and each card on its port" '^\[1\].*"H-0002c90300f70010"\[1\].*lid 2 4xEDR' \
	'^\[3\].*"H-0002c90300f70020"\[1\].*lid 4 4x' '^\[4\].*"H-0002c90300f70020"\[2\].*lid 5 4x'
check_equal "and no other" 2 "$(grep -c '^Ca' <<<"$output")"
check_output "ibroute shows the switch's table" "^0x0005 004" ibroute -C mlx5_0 -n 1
check_output "sminfo finds the master" "sm lid 1 .*SMINFO_MASTER" sminfo -C mlx5_0

check_output "smpquery reads a node by LID" "DevId:\.+0x6278" smpquery -C mlx5_0 nodeinfo 5
check_output "and a port by directed route" "^Lid:\.+2$" smpquery -C mthca0 -P 2 -D portinfo 0,2,1
check_output "and the P_Keys" "0: 0xffff 0x0000" smpquery -C mlx5_0 pkeys 4
check_fails "a LID that nothing has times out" "query failed" smpquery -C mlx5_0 nodeinfo 9
check "ibportstate disables a switch's port" ibportstate -C mlx5_0 1 3 disable
check_output "which takes the card's down" DOWN cat /sys/class/infiniband/mthca0/ports/1/state
check "and enables it again" ibportstate -C mlx5_0 1 3 enable

check_output "saquery lists the nodes" "softhca in-host switch" saquery -C mlx5_0 -N
check_equal "one for each LID" "1 2 4 5" "$(sed -n 's/^\s*lid\.*//p' <<<"$output" | xargs)"
check_output "saquery finds a path" "dgid\.+fe80::2:c903:f7:22" saquery -C mlx5_0 --src-to-dst 2:5
has "with the smaller MTU of its ends" "mtu\.+0x84" "slid\.+2"
check "saquery lists every path" saquery -C mlx5_0 -p
check_equal "in a table of several segments" 16 "$(grep -c PathRecord <<<"$output")"

ibping -C mthca0 -P 2 -S &
wait_for ibping_listens $!
check_output "ibping gets its answers" "3 packets transmitted, 3 received" ibping -C mlx5_0 -f -c 3 5

check "perfquery resets a port's counters" perfquery -C mlx5_0 -R 4 1
check "traffic crosses the switch" pair ibv_rc_pingpong -d mthca0 -s 2048 -n 10 -- \
	ibv_rc_pingpong -d mlx5_0 -s 2048 -n 10 localhost
check_output "perfquery counts its packets" "^PortRcvPkts:\.+20$" perfquery -C mlx5_0 4 1
check_output "and its words" "^PortXmitData:\.+5120$" perfquery -C mlx5_0 -x 4 1
check_output "at the switch too" "^PortXmitPkts:\.+20$" perfquery -C mlx5_0 1 3

echo 4660 >/sys/kernel/debug/softhca/mlx5_0/port1/lid
check_output "the tools find a LID that was set by hand" " lid 4660 " ibnetdiscover
check_output "and its counters" "Lid 4660" perfquery 4660 1

echo 1 >/sys/class/infiniband/mthca0/device/remove
check_output "a card can be unplugged under ibping" "^Ca.*f70010" ibnetdiscover -C mlx5_0
check_equal "and is gone from the fabric" 1 "$(grep -c '^Ca' <<<"$output")"
kill $! 2>/dev/null
wait
finish
