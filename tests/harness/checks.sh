#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fails on purpose: each helper meets what it must not let through.
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

time_limit=1
ready=true
check "a command fails" false
check "a command hangs" sleep 10
check_output "the output is wrong" right echo wrong
check_fails "a command succeeds" . echo fine
check_equal "two values differ" 1 2
check "a server fails" pair false -- true
check "a client fails" pair true -- false
relay "a program reports a failure" printf '%s\n' 'not ok 1 - case' 1..1
relay "a program stops early" printf '%s\n' 1..2 'ok 1 - case'
relay "a program fails at its exit" sh -c 'echo ok 1; echo 1..1; exit 1'
check_silent "a command fails in silence" false
rdma() { false; }
note_idle
unset -f rdma
skip "a case" "it is skipped"
finish
