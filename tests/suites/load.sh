#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Crowds of waiting QPs and of groups, full CQs, and polled mode with CPUs to spare.
# kernel: debian
# vm: --cpus 4 --load none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

[ -n "$(cards mlx5)" ] || skip_all "this needs the mlx5 card"
our_core || skip_all "this needs our core's pools"
reload mlx5_ib
relay "" "$programs/load" -d mlx5_0 -s "${SEED:-1}"
finish
