#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What the rdma tool shows and sets, and what it is refused. The fuzzer sends it damaged requests.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "${0%/*}/../lib.sh"

if ! our_core || ! is_built mlx5_ib || ! is_built ib_mthca; then
	skip_all "needs our core, mlx5 and mthca"
fi

reload mlx5_ib ib_mthca
relay "" "$programs/uverbs" -d mlx5_0 'listing/*'
check_output "rdma dev" 'mlx5_0: node_type ca (protocol ib )?fw [0-9.]+ node_guid' rdma dev
check_output "rdma link" 'mthca0/2 .*lid [1-9].* state ACTIVE' rdma link
check_output "rdma system" 'netns shared (privileged-qkey off .*)?copy-on-fork on' rdma system
check_output "rdma resource" 'mlx5_0: pd .* cq .* qp .* cm_id 0 mr 0 ctx 0 srq 0' rdma resource
check_output "rdma statistic" 'rx_write_requests [0-9]+' rdma statistic show link mlx5_0/1
has "names the link" '^link mlx5_0/1 '
check "rdma statistic qp" rdma statistic qp show
check "rdma statistic mr" rdma statistic show mr
check "rdma statistic mode" rdma statistic mode link mlx5_0/1
check "rename" rdma dev set mthca0 name old
check_output "libibverbs sees the new name" '^ +old\s' ibv_devices

check_fails "a name in use" 'Another device' rdma dev set old name mlx5_0
check_fails "a name with a slash" 'a file name' rdma dev set old name a/b
check_fails "a name with a format" 'no format' rdma link add 'a%d' type mlx5 netdev lo
check_fails "an unknown link type" 'offer: mlx5' rdma link add a type rxe netdev lo
check_fails "an unknown netdev" 'no such netdev' rdma link add a type mlx5 netdev d9
check_fails "deleting an InfiniBand card" 'only with its driver' rdma link delete old
check_fails "binding counters" 'belong to ports' rdma statistic qp set link old/1 auto type on
check_fails "an ordinary user" CAP_NET_ADMIN \
	setpriv --reuid 1000 rdma dev set old name mine
finish
