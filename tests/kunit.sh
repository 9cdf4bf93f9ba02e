#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Run the named KUnit modules, or all of them, and report each case.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/lib.sh"

# Keep a suite's cases, which are indented once. What is nested deeper matters if it failed.
cases_of() {
	sed -En 's/^    ((not )?ok |1\.\.)/\1/p; t
		/^ *(ok |KTAP|1\.\.|# (Subtest|module|speed|Totals)|# .*: pass:)/d
		/^not ok/d; s/^ *(# )?/# /p' "$1/results"
}

reload
dummy_netdev
add_addresses_on_lo
[ $# != 0 ] || set -- "$SOFTHCA_MODULES"/*_test.ko
for module; do
	module=$(basename "$module" .ko)
	# It alone needs an address. IPoIB would keep the port in groups that others test.
	[ "$module" != cm_mutation_test ] || ipoib-up
	if ! capture /.vm/busybox insmod "$SOFTHCA_MODULES/$module.ko"; then
		fail "$module loads" "$output"
		continue
	fi
	for suite in /sys/kernel/debug/kunit/*; do
		relay "${suite##*/}" cases_of "$suite"
	done
	/.vm/busybox rmmod "$module" || fail "$module unloads"
	[ "$module" != cm_mutation_test ] || /.vm/busybox rmmod ib_ipoib || fail "IPoIB unloads"
done
finish
