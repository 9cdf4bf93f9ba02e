#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The command line and the installation of rdma-limits. Nothing here gets as far as a device.
# kernel: debian
# vm: none
# shellcheck source=tests/limits/lib.sh
. "$(dirname "$0")/../limits/lib.sh"
PATH=$top/build/bin:$PATH

while IFS='|' read -r message arguments; do
	read -ra arguments <<<"$arguments"
	check_fails "'${arguments[*]}' is refused" "$message" rdma-limits "${arguments[@]}"
done <<'END'
unknown command 'list'|list
--output does not apply|show -o file
needs a workload|plan
expected a size at the end|plan register
unknown unit|plan register 64X
out of range for a count|plan 0 qps
out of range for a size|plan register 99999999999999999999999G
not a whole number|plan 1.5 qps
expected a count, not 'many'|plan many regions
expected regions, qps, cqs or srqs, not 'queues'|plan 5 queues
needs a program|run
cannot run no-such-program|run no-such-program
/nowhere/file: No such file|run -o /nowhere/file true
END

capture rdma-limits run sh -c 'exit 42'
check_equal "run passes on the status, and is silent" "42 " "$? $output"

root=$(mktemp -d -p "$scratch")
installing=(make -s -C "$top/tools/rdma-limits" "DESTDIR=$root" PREFIX=/usr)
check "it installs" "${installing[@]}" install
check_output "and preloads the library from there" "$root/usr/lib/softhca/preload.so$" \
	"$root/usr/bin/rdma-limits" run cat /proc/self/maps
check "the manual page comes along" test -s "$root/usr/share/man/man1/rdma-limits.1"
check "it uninstalls" "${installing[@]}" uninstall
check_equal "and leaves no file" "" "$(find "$root" -type f)"
finish
