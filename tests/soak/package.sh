#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# From a fresh clone: "make install", and the DKMS package, each in a clean guest.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=3000
clone=$scratch/clone
unset SOFTHCA_MODULES CORE KERNEL MAKEFLAGS
kdir=$("$top/scripts/kernel" debian)/build
export CCACHE_PREFIX=$top/tests/hosts/remember REMEMBERED=$scratch/remembered

# The guest compiles the same files, and finds them in this machine's ccache.
in_guest() {
	relay "$1" "$top/scripts/vm" --modules "$scratch/empty" --load none --memory 3G \
		--share "$scratch" --env "CCACHE_DIR=$(ccache -k cache_dir)" --env PATH=/usr/sbin:/usr/bin \
		--env={CCACHE_PREFIX,REMEMBERED} \
		-- "$top/tests/package.sh" "$1" "$clone" "$kdir" "$scratch/headers.tar"
}

mkdir "$scratch/empty" "$REMEMBERED"
tar cf "$scratch/headers.tar" -C "$kdir/.." .
check "the repository clones" git clone "file://$top" "$clone" || finish
check "the modules build" make -C "$clone" modules tools KDIR="$kdir"
check "also for the kernel's core" make -C "$clone" modules KDIR="$kdir" CORE=stock
check "the package builds" make -C "$clone" deb
in_guest install
in_guest deb

check "the tools install in a prefix of one's own" make -C "$clone" install PREFIX="$scratch/a prefix"
rm -rf "$clone"
check_output "the installed guest runner works without a checkout" mlx5_0 \
	env -C "$scratch/empty" SOFTHCA_BUILD="$scratch/build" "$scratch/a prefix/bin/softhca-vm" ibv_devices
finish
