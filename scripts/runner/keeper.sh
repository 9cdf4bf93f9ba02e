# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
# The keeper is the process that owns the guests and their folder. It has a process group of its
# own, and reads a pipe from the runner. However the runner ends, the pipe does too, and the keeper
# cleans up. After --start it waits for --stop instead. It holds $lock for as long as it lives.

# connect QEMU-OPTION...: run the guest, with an SSH connection through QEMU's input and output.
# ssh leaves our session, so that it may read whichever terminal a command brings.
# An emulated guest can miss a request until more input comes, so ssh never stays silent for long.
# shellcheck disable=SC2094
connect() {
	"${qemu[@]}" "${machine[@]}" "${backends[@]}" "${cables[@]}" "$@" \
		-chardev stdio,id=agent,signal=off <channel |
		(exec_ssh -M -N -o ProxyCommand=- -o StrictHostKeyChecking=no \
			-o ServerAliveInterval=5 -o ServerAliveCountMax=2000000000 \
			-o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256 guest) >channel
}

write_settings() {
	local role=${peer:+$guest} path root_folders=() root_links=()
	local own_folders='^/(proc|sys|dev|lib|run|tmp|init|usr|etc)$'

	# Each look at a file is a round trip for the guest.
	for path in /*; do
		[[ -L $path || ! -d $path || $path =~ $own_folders || -L $root$path ]] ||
			root_folders+=("${path##*/}")
	done
	for path in "$root"/*; do
		[[ ! -L $path || ${path#"$root"} =~ $own_folders ]] || root_links+=("$path")
	done
	declare -p top job kernel_dir role root{,_folders,_links} "${guest_settings[@]}" >shared/settings
	echo "user:x:$EUID:0::/:/bin/sh" >passwd
	[ "$guest" = peer ] || return 0
	command=(nsenter --net=/run/control /.vm/busybox nc -ll -p 1 -e "$top/scripts/guest/peer-server")
	user='' merged='' workdir=/ input_file='' input_offset=0 write_command shared/on-peer
}

run_guest() {
	local guest=$1

	cd "$job/$guest" || exit
	exec 2>>shared/errors
	trap ': >ended' EXIT
	# As a trap, this waits for QEMU.
	trap exit TERM
	[[ $guest = primary || $peer = same ]] || kernel=peers kernel_dir=$peer_kernel_dir core=none
	mkfifo channel
	write_settings
	configure_qemu
	name_snapshot
	if [ ! -e "$snapshot" ]; then
		make_initramfs
		make_snapshot
	fi
	until [[ $guest = primary || -S ../link1 ]]; do
		nap 0.02
	done
	if [ -e "$snapshot" ]; then
		touch -c "$snapshot"
		[ -s log ] || cat "$snapshot/log" >>log
		# shellcheck disable=SC2016
		STATE=$snapshot/state connect -incoming 'exec:cat "$STATE"' || true
		[ ! -e connected ] || exit
		rm -rf "$snapshot"
	fi
	[ -e initramfs ] || make_initramfs
	connect -initrd initramfs
}

copy_modules() {
	local built=()

	[ "$core" = none ] || built=("$modules"/*.ko)
	if [[ $core != none && -n $clients ]]; then
		built+=("$modules"/clients/*.ko)
	elif [[ $core != none && -e $modules/clients/ib_ipoib.ko ]]; then
		built+=("$modules/clients/ib_ipoib.ko")
	fi
	mkdir "$job/modules"
	[ ${#built[@]} = 0 ] || cp "${built[@]}" "$job/modules"
}

# close_descriptors KEPT...: a caller may be waiting for the other end of any that we inherited.
close_descriptors() {
	local fd

	for fd in "/proc/$BASHPID/fd"/*; do
		fd=${fd##*/}
		[[ " 0 1 2 $* " = *" $fd "* ]] || exec {fd}>&-
	done
}

end_guests() {
	trap '' TERM
	kill -TERM 0
	wait
	rm -rf "$job"
}

# follow FILE PID: copy a file as it grows, until that process has ended.
follow() {
	trap '' TERM
	exec tail -s 0.05 -c +1 -f --pid="$2" "$1"
}

keep_guests() {
	local guest pid word lifetime=()

	trap end_guests EXIT
	cd /
	exec >/dev/null 2>>"$job/primary/shared/errors"
	close_descriptors "$lock" "${log_fds[@]}" "${pcap_fd:-}"
	copy_modules
	for guest in "${guests[@]}"; do
		run_guest "$guest" </dev/null &
		pid=$!
		[ -z "$log" ] || follow "$job/$guest/log" $pid >&"${log_fds[$guest]}" &
		[[ -z $pcap || $guest = peer ]] || follow "$job/$guest/shared/pcap" $pid >&"$pcap_fd" &
	done
	if read -r word && [ "$word" = keep ]; then
		((seconds == 0)) || lifetime=(-t "$seconds")
		exec <>"$job/stop"
		: >"$job/released"
		read -r "${lifetime[@]}" || true
	fi
}

declare -A log_fds=()

open_logs() {
	local fd

	{ exec {fd}>"$log"; } 2>/dev/null || die "--log: cannot write '$log'"
	log_fds[primary]=$fd
	[[ -z $peer || ! -f $log || $log = /dev/* ]] || exec {fd}>"$log.peer"
	log_fds[peer]=$fd
}

start_keeper() {
	local guest

	trap 'rm -rf "$job"' EXIT
	[ -z "$log" ] || open_logs
	[ -z "$pcap" ] || { exec {pcap_fd}>"$pcap"; } 2>/dev/null || die "--pcap: cannot write '$pcap'"
	guests=(primary ${peer:+peer})
	for guest in "${guests[@]}"; do
		mkdir -p "$job/$guest/shared"
		: >"$job/$guest/log"
		: >"$job/$guest/shared/pcap"
	done
	start_companion keep_guests
	trap stop_companion EXIT
}

# start_companion FUNCTION: it reads the pipe $lifeline, and no signal to our group reaches it.
start_companion() {
	set -m
	coproc "$1"
	set +m
	companion=$! lifeline=${COPROC[1]}
}

stop_companion() {
	exec {lifeline}>&-
	wait "$companion" 2>/dev/null || true
}

# await COMMAND...: poll until it succeeds, unless a guest ends or the time is up.
await() {
	until "$@"; do
		[ -z "$(ended_guest)" ] || report_lost_guest
		! timed_out || report_timeout
		nap 0.03
	done
}

set_up() {
	: >"$job/$1/connected"
	(session "$1" set-up "$(printf '%(%s)T' -1)") </dev/null >>"$job/$1/shared/errors" 2>&1 ||
		: >"$job/$1/ended"
}

start_guests() {
	local guest

	[ -L "$root/lib" ] || die "a guest needs this machine's /lib merged into /usr, as the package usrmerge does"
	start_clock
	start_keeper
	for guest in "${guests[@]}"; do
		await test -S "$job/$guest/control"
		set_up "$guest" &
	done
	for guest in "${guests[@]}"; do
		await test -e "$job/$guest/shared/ready"
	done
}

release_guests() {
	echo keep >&"$lifeline"
	await test -e "$job/released"
	trap - EXIT
}
