#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A process's memory cgroup is charged for a few kinds of object and event, and stops it.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/memory/lib.sh
. "$(dirname "$0")/../memory/lib.sh"

[ -n "$(cards mlx5)" ] || skip_all "this needs mlx5"
needs_memory_cgroups
use_link mlx5
hog InfiniBand $ip verbs/mrs cm/events cm/requests
finish
