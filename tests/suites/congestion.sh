#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# RoCE on a cable that is slow, too narrow, or leads to silent neighbours.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/roce/lib.sh
. "$(dirname "$0")/../roce/lib.sh"

need_roce
load_cards softhca_roce
lay_cable 1500
plug near "${kinds[0]}" v0

echo 600000 >/proc/sys/net/ipv4/neigh/v0/retrans_time_ms
relay "" with_scripted_peer 'alone/silent*' 'alone/a-path-mtu*'
echo 1000 >/proc/sys/net/ipv4/neigh/v0/retrans_time_ms

plug far "${kinds[0]}" v1 "${far[@]}"
mebibytes=1
! in_full || mebibytes=16
shape netem rate 10mbit limit 32
relay "10 Mbit/s" with_scripted_peer -D far -G "$(ipv4_gid far)" --scale $mebibytes \
	--ack-timeout 14 --patience 100 'alone/a-read-is-paced*'
if in_full; then
	shape tbf rate 10mbit burst 8k limit 32k
	relay "a token bucket" with_scripted_peer -D far -G "$(ipv4_gid far)" --scale 4 \
		--ack-timeout 14 --patience 100 'alone/a-read-is-paced*'
fi
finish
