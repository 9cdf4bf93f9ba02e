#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On the host: what scripts/vm adds to a command. BASELINE may name another version's runner.
#
#   tests/bench/runner.sh [RUNS]
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"
runs=${1:-5} name=bench-$$ TIMEFORMAT='%R %U %S' LC_NUMERIC=C
modules=$("$top/scripts/build-modules" -s modules)
vm=("$top/scripts/vm" --timeout 10m)

# measure TITLE COMMAND...: after one run that is not counted. Sets "median", in seconds.
measure() {
	local run times cpu

	"${@:2}" </dev/null >/dev/null
	times=$(for ((run = 0; run < runs; run++)); do
		{ time "${@:2}" </dev/null &>/dev/null; } 2>&1 || exit
	done | awk '{ print $1, $2 + $3 }')
	median=$(sort -n <<<"$times" | awk -v n=$(((runs + 1) / 2)) 'NR == n { print $1 }')
	cpu=$(sort -nk 2 <<<"$times" | awk -v n=$(((runs + 1) / 2)) 'NR == n { print $2 }')
	[[ $1 != *kept* ]] || cpu=''
	printf '%-42s %6.2f s%s\n' "$1" "$median" "${cpu:+, $cpu s of CPU}"
}

# An unheard-of boot option has no snapshot yet. The new one would only push out the others.
first_boot() {
	"${vm[@]}" --modules "$modules" --append "bench=$RANDOM$RANDOM" ibv_devices
	rm -r "$(find "$cache/snapshots" -mindepth 1 -maxdepth 1 -printf '%T@ %p\n' | sort -n |
		sed -n '$s/^[^ ]* //p')"
}

[[ $runs =~ ^[1-9][0-9]*$ ]] || die "RUNS must be a number from 1, not '$runs'"
echo "The runner; medians of $runs runs"
if [ -n "${BASELINE:-}" ]; then
	measure "ibv_devices, by BASELINE" "$BASELINE" --modules "$modules" ibv_devices
else
	measure "ibv_devices, in a guest that has to boot" first_boot
fi
slow=$median
measure "ibv_devices, in a fresh guest" "${vm[@]}" --modules "$modules" ibv_devices
awk -v fast="$median" -v slow="$slow" 'BEGIN { printf "%-42s %6.2fx\n", "  of the first", fast / slow }'
measure "the same, with the check of the build" "${vm[@]}" ibv_devices
"${vm[@]}" --start $name
trap '"$top/scripts/vm" --stop $name' EXIT
measure "true, in a kept guest" "${vm[@]}" --in $name true
measure "ibv_devices, in a kept guest" "${vm[@]}" --in $name ibv_devices
