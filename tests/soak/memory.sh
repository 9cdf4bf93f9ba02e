#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A process's memory cgroup is charged for every kind of object and event, and stops it.
# kernel: debian
# vm: --load none --timeout 60m
# shellcheck source=tests/memory/lib.sh
. "$(dirname "$0")/../memory/lib.sh"
# shellcheck source=tests/iwarp/lib.sh
. "$(dirname "$0")/../iwarp/lib.sh"
time_limit=1800

[[ $(cards) = mlx5*cxgb3 ]] || skip_all "this needs mlx5 and cxgb3"
needs_memory_cgroups
use_link mlx5
hog InfiniBand $ip 'cm/*' verbs/multicast-attachments
use_link roce_mlx5
hog RoCE $ip 'verbs/*' cm/joins cm/connections cm/requests
use_link cxgb3
hog iWARP $ip verbs/contexts verbs/cqs verbs/qps cm/listeners cm/connections cm/requests

ip link delete d0
reload mlx5_ib cards=0 softhca_roce
check "two RoCE cards are plugged in" wire_up mlx5 mlx5
hog "RoCE, on a wire" --namespace far 192.0.2.2 cm/connections

printf 'link delete v0\nnetns delete far\n' | ip -batch -
reload iw_cxgb3 cards=0 softhca_iwarp
check "two iWARP cards are plugged in" plug_both
hog "iWARP, over TCP" --namespace far 192.0.2.2 cm/connections
finish
