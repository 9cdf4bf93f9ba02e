#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fails on purpose: every check passes, but the kernel leaks.
# vm: --load none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

check "the module loads" reload faulty leaks=20
finish
