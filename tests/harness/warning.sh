#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fails on purpose: every check passes, but the kernel warns.
# guest: harness
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

check "the module loads" reload faulty warn=1
finish
