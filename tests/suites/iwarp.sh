#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# iWARP over TCP: between two cards, and byte by byte against a plain socket.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/iwarp/lib.sh
. "$(dirname "$0")/../iwarp/lib.sh"

needs_the_link
reload iw_cxgb3 cards=0 softhca_iwarp
check "two cards are plugged in" plug_both 1500

cases "" 192.0.2.1 'segment/*' 'request/*'
cases IPv4 -N far 192.0.2.2 'data/*' 'error/*' 'state/*'
echo 1 >$settings/mpa_rev
echo N >$settings/crc
cases "IPv6, MPA 1, no CRC" -N far 2001:db8::2 data/seeded 'state/a-close*'
echo 2 >$settings/mpa_rev
echo Y >$settings/crc
on_a_bad_link cases netem -N far 192.0.2.2 data/short
check "no connection is left" wait_for no_connections

perl -e 'socket(S, 2, 1, 0); bind(S, pack("Snx12", 2, 7174)); listen(S, 1); sleep' &
wait_for tcp_listening
dmesg -C
check_fails "a listener needs its TCP port" "in use" rping -s -a 192.0.2.1
check_logged "and the log says so" "iWARP needs the TCP address 192.0.2.1:7174 on v0"
kill $! && wait $!

server_side=("${far[@]}")
check "the link can be unloaded under traffic" rping_ends 192.0.2.2 rmmod softhca_iwarp
"$top/scripts/softhca-load" load softhca_iwarp
echo 3 >/sys/module/softhca/parameters/iwarp_timeout
check "a dead cable ends the connection" rping_ends 192.0.2.2 shape netem loss 100%
check_logged "as timed out" "connection lost: timed out"
ip netns delete far
check "a card goes with its namespace" wait_for test ! -e /sys/class/infiniband/far
finish
