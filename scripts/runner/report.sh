# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# What the kernels' logs say about a run, and the statuses 123 to 125.

declare -A titles=([primary]="the guest" [peer]="the second guest") lines_before=()

# In a kept guest, a command answers only for what is logged while it runs.
mark_logs() {
	local guest

	for guest in "${guests[@]}"; do
		lines_before[$guest]=$(wc -l <"$job/$guest/log")
	done
}

read_log() {
	tail -n "+$((${lines_before[$1]:-0} + 1))" "$job/$1/log" | tr -d '\r'
}

check_log() {
	local alarms='WARNING: |BUG: |kernel BUG |Oops|Internal error: |UBSAN: |Kernel panic' line

	alarms+='|Call [Tt]race:|INFO: task .* blocked|rcu: INFO: |watchdog: BUG|Out of memory'
	# The OOM killer prints a call trace also where a memory cgroup has met its own limit.
	line=$(alarms="^[[][ 0-9.]+[]]([[][ TC0-9]+[]])? +($alarms)" awk -v skip="${lines_before[$1]:-0}" '
		NR <= skip { next }
		/invoked oom-killer/ { excused = 1 }
		excused && /Call [Tt]race:/ { excused = 0; next }
		$0 ~ ENVIRON["alarms"] { print NR; exit }' "$job/$1/log") ||
		die "${titles[$1]} has been stopped"
	[ -n "$line" ] || return 0
	sed -n "$((line > 3 ? line - 3 : 1)),+99{s/\r//;p}" "$job/$1/log" >&2
	say "${titles[$1]}'s kernel warned or crashed"
	exit 123
}

check_logs() {
	local guest

	for guest in "${guests[@]}"; do
		check_log "$guest"
	done
}

# show_section TITLE: standard input under a title, unless it is empty.
show_section() {
	local text

	text=$(sed 's/^/  /')
	[ -z "$text" ] || printf 'softhca: %s:\n%s\n' "$1" "$text" >&2
}

show_reasons() {
	local guest

	for guest in "${guests[@]}"; do
		read_log "$guest" | sed -En 's/^[[][ 0-9.]+[]] (infiniband [^ ]+: |rdma_cm: |softhca: .*[]]: )/\1/p' |
			uniq | tail -n 20 | show_section "${titles[$guest]}'s kernel reported"
	done
	[ ! -s "$files.waiting" ] || show_section "queues that were waiting" <"$files.waiting"
}

ended_guest() {
	local guest

	for guest in "${guests[@]}"; do
		[[ -d $job/$guest && ! -e $job/$guest/ended ]] || { echo "$guest" && break; }
	done
}

report_lost_guest() {
	local guest

	check_logs
	guest=$(ended_guest)
	if [ -s "$job/${guest:=primary}/shared/errors" ]; then
		cat "$job/$guest/shared/errors" >&2
	else
		read_log "$guest" | tail -n 10 >&2
	fi
	[ -e "$job/$guest/shared/ready" ] || die "${titles[$guest]} could not be set up"
	die "${titles[$guest]} stopped before the command ended"
}

# The guest may be stuck, so it gets ten seconds to list its queues.
report_timeout() {
	local ticks

	if [ -n "${ssh:-}" ]; then
		session primary expire "$id" </dev/null &>/dev/null &
		for ((ticks = 0; ticks < 200; ticks++)); do
			kill -0 "$ssh" 2>/dev/null || break
			nap 0.05
		done
		# This also gives a terminal its modes back.
		kill "$ssh" 2>/dev/null || true
	fi
	check_logs
	if [ -n "${ssh:-}" ]; then show_reasons; else read_log primary | tail -n 10 >&2; fi
	say "the guest timed out (--timeout $limit)"
	exit 124
}
