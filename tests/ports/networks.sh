#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# For tests/soak/ports.sh: rping on every card and network, with only the base system's programs.
# guest: races
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/../cm/lib.sh"

note "$(uname -rm)"
dummy_netdev
for link in $(links); do
	check "$link: loads" use_link "$link" || continue
	check "$link: rping over $kind" pair rping -s -a $ip -C 10 -V -- rping -c -a $ip -C 10 -V
done
finish
