#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In a guest: what the capture suite records. The server is at ADDRESS, where the words run it.
#
#   traffic.sh ADDRESS [WORD...]
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
address=$1 there=("${@:2}")

server_listens() {
	listening_via "${there[@]}"
}

# One round is a send, a read of 9,999 bytes, a send, a write of as many, and a send.
ready=server_listens pair "${there[@]}" rping -s -a "$address" -C 1 -S 9999 -V -- \
	rping -c -a "$address" -C 1 -S 9999 -V
