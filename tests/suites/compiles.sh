#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The modules compile without a warning for the newest kernel and for arm64. The other suites build
# for 6.12 on x86-64, so one build that differs in both covers the rest, with the few files that
# depend on the architecture for the newest kernel on x86-64. tests/soak/ports.sh runs them.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=3000
export KERNEL=newest KDIR='' KCFLAGS=-Werror

check "the modules build for the newest kernel on arm64" \
	env SOFTHCA_ARCH=arm64 "$top/scripts/build-modules" -s modules
check "and x86-64's own files do" env SOFTHCA_ARCH=amd64 "$top/scripts/build-modules" -s \
	hw/softhca/{doorbell/{store,decode}_x86,device/pci}.o
finish
