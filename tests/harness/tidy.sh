#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Passes only where an earlier run of it in the same guest has been tidied away.
# guest: harness
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

dummy_netdev || fail "a netdev can be made"
check "a namespace can be made" ip netns add far
check "and an address" ip address add 192.0.2.3/32 dev lo
check "a card loads" "$top/scripts/softhca-load" load mlx5_ib cards=1
finish
