#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What the "runner" suite leaves out: two guests, crashes, snapshots and guests that end.
# kernel: debian
# vm: none
# shellcheck disable=SC2016 source=tests/vm/lib.sh
. "$(dirname "$0")/../vm/lib.sh"

cat >program <<'END'
#!/bin/bash
on-peer printf '<%s>' "$@" >peer-arguments
on-peer sh -c 'echo complaint >&2; hostname; exit 42' >peer-stdout 2>peer-stderr
echo $? >peer-status
/.vm/busybox ping -c 1 -W 60 peer >ping
ip link set eth0 down
on-peer lsmod >peer-modules
on-peer sh -c 'echo "<4>WARNING: on purpose" >/dev/kmsg'
END
chmod +x program
check_fails "vm fails on a warning in the second guest" "second guest's kernel warned" \
	"${vm[@]}" --peer stock --load none --log log -- ./program "${arguments[@]}"
check_equal "on-peer keeps arguments" "$(printf '<%s>' "${arguments[@]}")" "$(<peer-arguments)"
check_equal "on-peer returns both outputs and the status" "peer complaint 42" \
	"$(cat peer-{stdout,stderr,status} | xargs)"
check_output "a cable joins the guests" "1 packets received" cat ping
check_output "on-peer needs no cable, and a stock peer has siw" "^siw " cat peer-modules

check_output "the second guest has a log of its own" "on purpose" cat log.peer

check_fails "a crash fails the command" "Kernel panic" "${vm[@]}" sh -c 'echo c >/proc/sysrq-trigger'
check_fails "so does a guest that goes away" "stopped before the command ended" \
	"${vm[@]}" /.vm/busybox reboot -f
check_fails "a module that does not load is named" "there is no mlx6_ib.ko" "${vm[@]}" --load mlx6_ib true
"${vm[@]}" --log >(cat >piped) sh -c "$warn" 2>/dev/null
check_equal "a warning counts when the log is a pipe" 123 $?
check_output "which gets it too" "on purpose" cat piped

check_output "other parameters get another snapshot" mlx5_1 "${vm[@]}" --load 'mlx5_ib cards=2' ibv_devices
truncate -s 1M "$(find "$cache/snapshots" -mindepth 1 -maxdepth 1 -printf '%T@ %p/state\n' |
	sort -n | sed -n '$s/^[^ ]* //p')"
check_output "a damaged snapshot is passed over" mlx5_1 "${vm[@]}" --load 'mlx5_ib cards=2' ibv_devices
check "two guests from one snapshot draw different random numbers" \
	test "$("${vm[@]}" od -N 16 /dev/urandom)" != "$("${vm[@]}" od -N 16 /dev/urandom)"

check "a guest starts with a time limit" "${vm[@]}" --start "$name" --timeout 30
check "and goes when that has passed" wait_for test ! -e "$(private_folder)/guest-$name"
check "its name is free again" "${vm[@]}" --start "$name"
check_fails "a crash of a kept guest fails its command" "Kernel panic" \
	"${kept[@]}" sh -c 'echo c >/proc/sysrq-trigger'
check_fails "and the next" "Kernel panic" "${kept[@]}" true
check_fails "and --stop" "Kernel panic" "$top/scripts/vm" --stop "$name"
check_gone "which still cleans up"

setsid "${vm[@]}" --append unheard_of=$$ true &
wait_for has_qemu
kill -KILL -$!
wait $! 2>/dev/null
wait_for is_gone
check_gone "killing the runner's whole group while its guest boots leaves nothing"
finish
