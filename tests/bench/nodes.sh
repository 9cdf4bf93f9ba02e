#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On the host: how the time to start a guest grows with its nodes. A first run saves the snapshot.
#
#   tests/bench/nodes.sh [FABRIC...]
set -euo pipefail
vm=$(dirname "$0")/../../scripts/vm

# median_ms NODES FABRIC
median_ms() {
	local start

	"$vm" --nodes "$1" --fabric "$2" --timeout 10m -- true
	for _ in 1 2 3; do
		start=${EPOCHREALTIME/[.,]/}
		"$vm" --nodes "$1" --fabric "$2" --timeout 10m -- true || exit
		echo $(((${EPOCHREALTIME/[.,]/} - start) / 1000))
	done | sort -n | sed -n 2p
}

[ $# != 0 ] || set -- ib roce
for fabric; do
	few=$(median_ms 8 "$fabric")
	many=$(median_ms 30 "$fabric")
	awk -v fabric="$fabric" -v few="$few" -v many="$many" 'BEGIN {
		printf "%s: 8 nodes start in %.1f s, and 30 take %.1fx as long\n", fabric, few / 1000, many / few
	}'
done
