#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every byte checked between our cards and rxe, which needs both on the kernel's own core.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=3600

relay "" "$top/scripts/vm" --kernel "$KERNEL" --core stock --load none --timeout 50m --env SEED \
	--env CARDS -- "$top/tests/roce/beside-rxe.sh"
finish
