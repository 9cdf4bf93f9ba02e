# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
# One command, as a session of a guest's SSH connection. guest/session is the other end.

forwarded_signals=(HUP INT QUIT TERM USR1 USR2)

# exec_ssh ARGUMENT...: in a guest's folder. ssh insists on finding its user in a passwd file.
exec_ssh() {
	LD_PRELOAD='' NSS_WRAPPER_PASSWD=passwd NSS_WRAPPER_GROUP=/dev/null OPENSSL_CONF=/dev/null \
		SHELL=/bin/sh exec setsid "$client/lib/ld.so" --library-path "\$ORIGIN" \
		--preload libnss_wrapper.so "$client/lib/ssh" -F none -S control -l root -e none \
		-o BatchMode=yes -o LogLevel=QUIET "$@"
}

# session GUEST [-tt] WORD...: run guest/session with these words, in place of this subshell.
session() {
	local terminal=-T

	cd "$job/$1" || exit
	[ "$2" != -tt ] || { terminal=$2 && shift; }
	exec_ssh "$terminal" -o ProxyCommand=false guest "${*:2}"
}

signal_command() {
	session primary signal "$id" "$1" </dev/null &>/dev/null &
}

start_clock() {
	deadline=$((seconds ? SECONDS + seconds + 1 : 0))
}

timed_out() {
	((deadline && SECONDS >= deadline))
}

in_foreground() {
	local stat fields

	stat=$(</proc/$$/stat)
	read -ra fields <<<"${stat##*) }"
	[[ ${fields[2]} = "${fields[5]}" || ${fields[5]} = -1 ]]
}

# ssh reads ahead. So the guest opens a file for itself, and ssh must not have a terminal that a
# shell or a pager is reading too.
choose_streams() {
	terminal=() merged='' input_file='' input_offset=0
	if [[ -f /dev/fd/0 && -s /dev/fd/0 ]]; then
		input_file=$(readlink /proc/$$/fd/0)
		[[ $input_file -ef /dev/fd/0 && -r $input_file && $input_file != /sys/* ]] || input_file=''
		read -ru 3 _ input_offset 3</proc/$$/fdinfo/0
	elif [ -t 0 ]; then
		if ! in_foreground || [[ -p /dev/fd/1 && -z $stdin ]]; then
			exec </dev/null
		elif [[ -t 1 && -t 2 ]]; then
			terminal=(-tt)
		fi
	fi
	# Only a single stream keeps its order.
	[ ! /dev/fd/1 -ef /dev/fd/2 ] || merged=yes
}

# A kept guest caches /etc and /usr. The latter is too large to search, but for what installing a
# package or a library touches.
system_changes() {
	local newer=(-cnewer "$job/primary/connected" -print -quit)

	find /etc "${newer[@]}" 2>/dev/null
	find /usr /usr/lib /var/lib/{dpkg,rpm,pacman} -maxdepth 1 "${newer[@]}" 2>/dev/null
}

# write_command FILE
write_command() {
	local uid=0 gid=0 login=root refresh='' defaults

	if [ -n "$user" ]; then
		uid=$((EUID ? EUID : 65534)) gid=$((EUID ? GROUPS[0] : 65534))
		login=$(id -nu "$uid" 2>/dev/null) || login=$uid
	fi
	defaults=(HOME=/tmp "USER=$login" LANG=C.UTF-8 "TERM=${TERM:-linux}"
		"SOFTHCA_MODULES=/.vm/host$job/modules"
		"PATH=$PATH:/usr/sbin:/sbin:$top/scripts:$top/scripts/guest:$(programs_folder)/bin:/.vm/bin")
	if [ ${#command[@]} = 0 ]; then
		command=(/bin/bash --norc -i)
		defaults+=('PS1=softhca:\w\$ ')
	fi
	environment=("${defaults[@]}" "${environment[@]}")
	if [[ $action = in && $(system_changes) ]]; then
		refresh=yes
		: >"$job/primary/connected"
	fi
	declare -p action command environment workdir uid gid merged refresh input_{file,offset} >"$1"
}

# A kept guest outlives the runner, but its command must not.
guard_command() {
	exec &>/dev/null
	close_descriptors
	read -r || { signal_command KILL && wait; }
	rm -f "$files" "$files".*
}

# Until ssh ends. It would also wait for what the command has left running in a kept guest.
wait_for_command() {
	local ended ticks=0 signal

	exec {ended}< <(
		trap '' "${forwarded_signals[@]}"
		exec {lifeline}>&-
		session primary "${terminal[@]}" run "$id" <&"$input" >&"$output" \
			{input}<&- {output}>&- &
		echo $!
		wait $! || true
	)
	read -r -u "$ended" ssh
	for signal in "${forwarded_signals[@]}"; do
		# shellcheck disable=SC2064
		trap "received=$signal; signal_command $signal" "$signal"
	done
	trap 'kill -WINCH "$ssh" 2>/dev/null || true' WINCH
	while read -r -t 0.2 -u "$ended" || (($? > 128)); do
		[[ ! -e $files.detached ]] || ((++ticks < 2)) || break
		[[ -z $(ended_guest) ]] || break
		! timed_out || report_timeout
	done
	trap - "${forwarded_signals[@]}"
}

run_command() {
	local status consumed input output received=''

	id=$$-$RANDOM
	files=$job/primary/shared/$id
	choose_streams
	write_command "$files"
	if [ "$action" = in ]; then
		start_companion guard_command
		trap '[ ! -s "$files.status" ] || echo >&"$lifeline"; stop_companion' EXIT
	fi
	exec {input}<&0 {output}>&1
	[ -z "$input_file" ] || exec {input}</dev/null
	wait_for_command
	[ -s "$files.status" ] || report_lost_guest
	check_logs
	read -r status consumed <"$files.status"
	[[ $status$consumed =~ ^[0-9]+$ ]] || report_lost_guest
	[ "$consumed" = 0 ] || dd bs=1 skip="$consumed" count=0 status=none
	((status == 0)) || show_reasons
	# A shell stops a loop only if its command died of the interrupt.
	[[ $received != INT || $status != 130 ]] || kill -INT $$
	exit "$status"
}
