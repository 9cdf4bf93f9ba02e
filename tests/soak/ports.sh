#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The newest kernel, and arm64 with both sizes of page. Debian's kernels lack KUnit, so that runs
# on small ones built from their source.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=6000
unset SOFTHCA_MODULES

# port KERNEL ARCH SUITE...
port() {
	check "$1 on $2: ${*:3}" env KERNEL="$1" SOFTHCA_ARCH="$2" LOGS="$top/build/logs/$1-$2" \
		"$top/tests/run" "${@:3}" && note "${output##*$'\n'}"
}

cd "$top" || exit
for target in "newest amd64" "newest arm64" "debian arm64-16k"; do
	# shellcheck disable=SC2086
	port $target verbs verbs-cards tests/ports/networks.sh
done
port newest-kunit amd64 kunit
port newest-kunit arm64-16k kunit verbs verbs-cards tests/ports/networks.sh
finish
