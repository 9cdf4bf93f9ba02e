#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every stock program between every RoCE card and rxe, in both roles, over IPv4 and IPv6.
# kernel: debian
# vm: none
EXTENT=all exec bash "$(dirname "$0")/../suites/roce-rxe.sh"
