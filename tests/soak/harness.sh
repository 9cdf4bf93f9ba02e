#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The test runner notices every kind of failure, and scripts/vm keeps its promises.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=3000

# check_run SUITE REASON SUMMARY: a suite of tests/harness/ fails the run, and says why.
check_run() {
	check_fails "the runner fails $1.sh" "$2" \
		env LOGS="$scratch" "$top/tests/run" "$top/tests/harness/$1.sh"
	check_output "and counts its results" "^$3\$" tail -n 1 <<<"$output"
}

check_run checks "not ok 1 - a command fails" "2 passed, 12 failed, 1 skipped"
check_run unfinished "missing results" "1 passed, 1 failed"
check_run hang "timed out after" "[01] passed, 1 failed"
check_run skipped "everything was skipped" "0 passed, 0 failed, 1 skipped"
if our_core; then
	check_fails "the runner fails a warning in a shared guest" "not ok - kernel warning" \
		env KERNEL=debug SOFTHCA_MODULES='' LOGS="$scratch" "$top/tests/run" \
		"$top"/tests/harness/{tidy,tidy,warning,tidy}.sh
	has "and blames only that suite, and gives the rest a clean guest" \
		"^Failed: warning\\. " "^10 passed, 1 failed$"
	KERNEL=debug SOFTHCA_MODULES='' check_run leak "not ok - kmemleak found" "1 passed, 1 failed"
else
	skip "the runner notices warnings and leaks" "this needs our core"
fi

for program in "verbs -d none" "cm ::1" "iwarp ::1"; do
	read -ra words <<<"$program"
	check_fails "${words[0]} refuses a pattern that matches nothing" "no case matches 'dat/\\*'" \
		"$programs/${words[0]}" "${words[@]:1}" '*' 'dat/*'
done
check_fails "and exclusions that leave nothing" "every case is excluded" "$programs/cm" -x '*' ::1

vm=("$top/scripts/vm" --kernel "$KERNEL" --modules "$SOFTHCA_MODULES" --load none --timeout 5m)
folder="$scratch/a folder, with spaces"
# shellcheck disable=SC2016
arguments=('' 'two  words' '$HOME' '*' "it's" '"' $'line\nbreak' --help)
mkdir "$folder"
cd "$folder" || exit
cat >program <<'END'
#!/bin/sh
printf '<%s>' "$@" "$GREETING" "$(cat)" "$(pwd)"
echo complaint >/dev/stderr
echo written >file
ls /sys/class/net >interfaces
touch /usr/stray 2>refusal
sleep 1000 &
exit 42
END
chmod +x program
"${vm[@]}" --env 'GREETING=a b' --stdin --log log -- ./program "${arguments[@]}" \
	<<<input >stdout 2>stderr
check_equal "vm returns the exit status" 42 $?
check_equal "vm keeps arguments, environment, input and folder" \
	"$(printf '<%s>' "${arguments[@]}" 'a b' input "$(pwd -P)")" "$(<stdout)"
check_equal "vm keeps standard error apart" complaint "$(<stderr)"
check_output "vm keeps the kernel's log apart" reboot cat log
check_equal "the caller's folder is writable" written "$(<file)"
check_output "the host's other files are not" "Read-only" cat refusal
check_equal "the guest has no network device" lo "$(grep -Ev "sit0|dummy0" interfaces)"

cat >program <<'END'
#!/bin/bash
on-peer printf '<%s>' "$@" >peer-arguments
on-peer sh -c 'echo complaint >&2; hostname; exit 42' >peer-stdout 2>peer-stderr
echo $? >peer-status
busybox ping -c 1 -W 60 peer >ping
ip link set eth0 down
on-peer lsmod >peer-modules
on-peer sh -c 'echo "<4>WARNING: on purpose" >/dev/kmsg'
END
check_fails "vm fails on a warning in the second guest" "second guest's kernel warned" \
	"${vm[@]}" --peer stock -- ./program "${arguments[@]}"
check_equal "on-peer keeps arguments" "$(printf '<%s>' "${arguments[@]}")" "$(<peer-arguments)"
check_equal "on-peer returns both outputs and the status" "peer complaint 42" \
	"$(cat peer-{stdout,stderr,status} | xargs)"
check_output "a cable joins the guests" "1 packets received" cat ping
check_output "on-peer needs no cable, and a stock peer has siw" "^siw " cat peer-modules

check_fails "vm refuses an unknown option" "unknown option '--cpu'" "${vm[@]}" --cpu 2 true
check_fails "vm refuses a bad size" "'lots' is not a size" "${vm[@]}" --memory lots true
check_fails "the build refuses an unknown core" "unknown core 'mine'" \
	make -C "$top" modules CORE=mine
check_fails "the build refuses a folder without headers" "has no Module.symvers" \
	make -C "$top" modules KDIR="$folder"
finish
