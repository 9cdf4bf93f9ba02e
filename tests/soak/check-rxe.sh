#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The rules of rdma-check that need no reports, on a device and a core that are not ours.
# kernel: debian
# vm: --stock --cpus 1
# shellcheck source=tests/bugs/lib.sh
. "$(dirname "$0")/../bugs/lib.sh"

dummy_netdev
rdma link add rxe0 type rxe netdev d0
all_bugs rxe --stock -a 192.0.2.1 rxe0
check_output "shaking says that it cannot" "note: not-shaken" \
	rdma-check --shake 1 "$programs/bugs" rxe0 port_zero sound
finish
