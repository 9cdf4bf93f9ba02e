#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every stock program between our iWARP card and siw, in both roles.
# kernel: debian
# vm: none
EXTENT=all exec bash "$(dirname "$0")/../suites/iwarp-siw.sh"
