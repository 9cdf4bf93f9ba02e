#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cards need no CPU of their own: they work while both programs spin on the only one.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
ready=tcp_listening

load_each
check_equal "the guest has one CPU" 1 "$(nproc)"
for card in $(mellanox_cards); do
	once any-card || break
	device=$(device_of "$card")
	check_output "$card: polling" "^50 iters" pair_at 127.0.0.1 ibv_rc_pingpong -d "$device" -n 50
	check_output "$card: events" "^50 iters" pair_at 127.0.0.1 ibv_rc_pingpong -d "$device" -n 50 -e
	check_output "$card: messages too long to finish in the doorbell" "^3 iters" \
		pair_at 127.0.0.1 ibv_rc_pingpong -d "$device" -n 3 -s 8388608
done
finish
