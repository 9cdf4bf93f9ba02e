#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fails on purpose, if it is the only suite: it tests nothing.
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

skip_all "on purpose"
