#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# scripts/vm keeps its promises: a command in a guest behaves like a local one.
# kernel: debian
# vm: none
# shellcheck disable=SC2016 source=tests/vm/lib.sh
. "$(dirname "$0")/../vm/lib.sh"

cat >a=program <<'END'
#!/bin/sh
printf '<%s>' "$@" "$GREETING" "$(cat)" "$(pwd)"
echo complaint >/dev/stderr
date +%s >written
ls /sys/class/net /sys/kernel/tracing/events >listed
touch /usr/stray 2>refusal
echo marker >/dev/kmsg
sleep 1000 &
exit 42
END
chmod +x a=program
started=$(date +%s)
"${vm[@]}" --env 'GREETING=a b' --log log -- ./a=program "${arguments[@]}" <<<input >stdout 2>stderr
check_equal "the exit status comes back" 42 $?
check_equal "arguments, environment, input and folder are kept" \
	"$(printf '<%s>' "${arguments[@]}" 'a b' input "$(pwd -P)")" "$(<stdout)"
check_equal "standard error stays apart" complaint "$(grep -v "CPU is emulated" stderr)"
check_output "and so does the kernel's log" marker cat log
check "the caller's folder is writable, and the clock is today's" test "$(<written)" -ge "$started"
check_output "the host's other files are read-only" "Read-only" cat refusal
check_output "tracefs is mounted" "^softhca$" cat listed
check_equal "there is no Ethernet device" "" "$(grep ^eth listed)"
check_gone "nothing is left behind"

"${vm[@]}" --log /dev/null sh -c "$warn" 2>/dev/null
check_equal "a warning counts when the log is thrown away" 123 $?

"${vm[@]}" sh -c ': >running; sleep 1000' &
wait_for test -e running
check "a running guest can be seen" has_qemu
kill -KILL $!
wait $! 2>/dev/null
wait_for is_gone
check_gone "killing the runner leaves no QEMU and no folder"

mkdir ../outside
check_equal "--start returns, and holds no pipe open" "" "$("${vm[@]}" --start "$name" --env KEPT=yes 2>&1 3>&1)"
check_fails "a name is taken once" "is running" "${vm[@]}" --start "$name"
check_fails "--in takes no option of the guest's" "give it to --start" "${kept[@]}" --cpus 2 true
check_fails "nor a folder that the guest lacks" "has no folder" env -C ../outside "${kept[@]}" true
"${kept[@]}" sh -c 'echo $KEPT >/tmp/state'
check_output "a kept guest keeps its files and variables" '^yes$' "${kept[@]}" cat /tmp/state
"${kept[@]}" no-such-program 2>/dev/null
check_equal "a missing program gives 127" 127 $?
"${kept[@]}" sh -c 'kill -SEGV $$'
check_equal "a crashed one gives its signal" 139 $?

"${kept[@]}" sh -c 'mkfifo /tmp/fifo; : >listening; cat /tmp/fifo' >heard &
wait_for test -e listening
"${kept[@]}" sh -c 'echo hello >/tmp/fifo'
wait $!
check_equal "commands run side by side" hello "$(<heard)"

head -c 3M /dev/urandom >bytes
"${kept[@]}" cat < <(cat bytes) >copy
check "binary input and output pass unchanged" cmp bytes copy
seq 4 >lines
check_equal "a file of input is read only as far as the command reads" "2 3 4" \
	"$({ read -r _; "${kept[@]}" true; "${kept[@]}" sh -c 'read -r n; echo $n'; cat; } <lines | xargs)"
check_equal "output keeps its order across both streams" "$(seq 200)" \
	"$("${kept[@]}" sh -c 'for i in $(seq 1 2 200); do echo $i; echo $((i + 1)) >&2; done' 2>&1)"
limited "${kept[@]}" yes | head -n 1 >/dev/null
check_equal "a closed pipe ends the command with SIGPIPE" 141 "${PIPESTATUS[0]}"
coproc "${kept[@]}" sh -c 'read -r word; echo "got $word"; read -r word'
echo one >&"${COPROC[1]}"
read -rt "$time_limit" answer <&"${COPROC[0]}"
echo two >&"${COPROC[1]}"
wait $!
check_equal "input and output flow while the command runs" "got one" "$answer"

for signal in INT TERM USR1; do
	env --default-signal "${kept[@]}" sh -c "trap 'exit 7' $signal; : >$signal; sleep 1000 & wait" &
	wait_for test -e $signal
	kill -$signal $!
	wait $!
	check_equal "SIG$signal reaches the command" 7 $?
done
"${kept[@]}" sh -c 'echo $$ >pid; exec sleep 1000' &
wait_for test -s pid
kill -KILL $!
wait $! 2>/dev/null
check "killing the runner kills its command" wait_for "${kept[@]}" test ! -e "/proc/$(<pid)"
check "a command may leave a server running" "${kept[@]}" sh -c 'sleep 1000 & echo $! >pid'
check "which lives on" "${kept[@]}" kill "$(<pid)"

# type_into COMMAND KEYS: in a terminal, once the command has made the file "typing".
type_into() {
	rm -f typing
	{ wait_for test -e typing && printf %b "$2"; } |
		SHELL=/bin/bash limited script -qec "stty rows 31 cols 99; ${kept[*]@Q} $1" /dev/null
}

check_output "a terminal stays one, of the same size" "^31 99" \
	type_into "sh -c 'test -t 0 -a -t 1 -a -t 2 && stty size; : >typing; read -r _'" '\n'
check_output "its Ctrl-C interrupts" caught \
	type_into "sh -c 'trap \"echo caught; exit 0\" INT; : >typing; sleep 1000 & wait'" '\003'

# The checkout is visible but not shared, as a library beside the caller's folder would be.
unshared=$(mktemp -p "$top/build")
for file in "$PWD/rebuilt" "$unshared"; do
	for program in true false true; do
		cp "/usr/bin/$program" "$file" && chmod +x "$file"
		"${kept[@]}" "$file"
		echo -n $?
	done
done >statuses
rm "$unshared"
check_equal "a rebuilt program is fresh, shared or not" 010010 "$(<statuses)"

check_output "--user is an ordinary user with the usual limit" '^[1-9][0-9]* 8192$' \
	"${kept[@]}" --user sh -c 'ibv_devinfo >/dev/null && echo $(id -u) $(ulimit -l) >/dev/stdout'
if our_core; then
	check_fails "a failure comes with the kernel's reason" "^  infiniband mlx5_0: .*RLIMIT_MEMLOCK" \
		"${kept[@]}" --user ibv_rc_pingpong -d mlx5_0 -s 10000000
fi
check_fails "a later one does not repeat it" "^only this$" "${kept[@]}" sh -c 'echo only this; false'
check_equal "and says nothing else" "only this" "$output"
"${kept[@]}" sh -c 'echo us=3000000000 times=all >/sys/kernel/debug/softhca/mlx5_0/delay_send
	{ ibv_rc_pingpong -e -d mlx4_0 & until ibv_rc_pingpong -e -d mlx5_0 localhost; do :; done & } >/dev/null 2>&1
	until grep -q waiting: /sys/kernel/debug/softhca/mlx5_0/qps; do sleep 0.1; done'
"${kept[@]}" --timeout 1 sleep 1000 2>stderr
check_equal "a timeout gives 124" 124 $?
check_output "and lists the waiting queues" "^  mlx5_0: qpn=.* waiting: " cat stderr

"${kept[@]}" sh -c "$warn" 2>/dev/null
check_equal "a warning fails the command during which it came" 123 $?
check "and not the next" "${kept[@]}" true
"$top/scripts/vm" --stop "$name" 2>/dev/null
check_equal "--stop reports it again" 123 $?
check_gone "and leaves nothing"
check_fails "a stopped guest is unknown" "no guest is called" "${kept[@]}" true

check_fails "an unknown option is refused" "unknown option '--cpu'" "${vm[@]}" --cpu 2 true
check_fails "and a bad size" "'lots' is not a size" "${vm[@]}" --memory lots true
check_fails "and a name that is a path" "is not a name" "${vm[@]}" --start ../up
finish
