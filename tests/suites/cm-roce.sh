#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The RDMA CM's cases on RoCE, but for those that know no link.
# kernel: debian
# guest: threads
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/../cm/lib.sh"

[ -n "$(cards mlx5)" ] || skip_all "this needs the mlx5 card"
our_core || skip_all "these cases hold our core to its reasons and its charges"
dummy_netdev
use_link roce_mlx5
note_idle
cm_cases RoCE $ip -x 'file/*' -x 'killed/*' -x 'bind/*' -x 'multicast/*'
check_idle "nothing is left"
finish
