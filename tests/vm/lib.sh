# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# For the suites that test scripts/vm, on the host. They run in a folder with an awkward name.
# shellcheck source=scripts/lib.sh
. "${BASH_SOURCE[0]%/*}/../../scripts/lib.sh"
# shellcheck source=tests/lib.sh
. "$top/tests/lib.sh"
time_limit=300

name=test-$$
vm=("$top/scripts/vm" --kernel "$KERNEL" --core "$CORE" --modules "$SOFTHCA_MODULES" --cpus 1 --timeout 10m)
kept=("$top/scripts/vm" --in "$name")
# shellcheck disable=SC2016
arguments=('' 'two  words' '$HOME' '*' "it's" '"' $'line\nbreak' --help)
warn='echo "<4>WARNING: on purpose" >/dev/kmsg'

folder="$scratch/a folder, with spaces"
export TMPDIR=$scratch/jobs
mkdir "$folder" "$TMPDIR"
cd "$folder" || exit
trap '"$top/scripts/vm" --stop "$name" 2>/dev/null' EXIT

# The processes that work in a folder of one of our guests.
guest_processes() {
	find /proc/[0-9]*/cwd -maxdepth 0 \( -lname "$TMPDIR/*" -o -lname "*/guest-$name/*" \) 2>/dev/null
}

has_qemu() {
	[[ $(guest_processes | sed 's/cwd$/cmdline/' | xargs -r grep -ls qemu-system) ]]
}

leftovers() {
	guest_processes
	find "$TMPDIR" "$(private_folder)/guest-$name" -mindepth 1 -maxdepth 1 2>/dev/null
}

is_gone() {
	[ -z "$(leftovers)" ]
}

check_gone() {
	check_equal "$1" "" "$(leftovers)"
}
