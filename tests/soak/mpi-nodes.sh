#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# An all-reduce of eight ranks on eight nodes, on InfiniBand and on RoCE.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=1200

# UCX may use only RC, so nothing but the cards joins the ranks.
for fabric in ib roce; do
	check_output "$fabric: eight ranks on eight nodes" "^8 ranks on 8 hosts agree" \
		"$top/scripts/vm" --kernel "$KERNEL" --core "$CORE" --modules "$SOFTHCA_MODULES" \
		--nodes 8 --fabric $fabric --memory 4G --timeout 15m -- \
		mpirun --host "$(seq -s , -f node%g 8)" --mca pml ucx --mca btl self \
		--mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=rc,self \
		/usr/bin/python3 -m mpi4py "$top/tests/mpi/all_reduce.py"
done
finish
