# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the host-side scripts.

# shellcheck disable=SC2034
top=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
cache=${SOFTHCA_CACHE:-${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/softhca}
# An installed copy may not be writable, so it builds in the cache.
build=$top/build
[ ! -e "$top/installed" ] || build=$cache/build-$(<"$top/VERSION")
build=${SOFTHCA_BUILD:-$build}
[[ $cache = /* ]] || cache=$PWD/$cache
# Architectures go by Debian's names.
host_arch=${HOSTTYPE/x86_64/amd64}
host_arch=${host_arch/aarch64/arm64}
declare -A triplets=([amd64]=x86_64-linux-gnu [arm64]=aarch64-linux-gnu)

say() {
	printf 'softhca: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit 125
}

as_root() {
	if [ $EUID = 0 ]; then "$@"; else sudo "$@"; fi
}

is_bundle() {
	[ -e "$top/bundled" ]
}

# choose_arch NAME: set "arch", and "flavour", which also tells the size of a page.
choose_arch() {
	flavour=${1:-$host_arch}
	flavour=${flavour/x86_64/amd64}
	flavour=${flavour/aarch64/arm64}
	[[ $flavour =~ ^(amd64|arm64|arm64-16k)$ ]] ||
		die "unknown architecture '$flavour': choose amd64, arm64 or arm64-16k"
	arch=${flavour%-*}
}

# Print where the tools and the tests' programs are built for $arch.
programs_folder() {
	if is_bundle; then
		echo "$top"
	elif [ "$arch" = "$host_arch" ]; then
		echo "$top/build"
	else
		echo "$top/build/$arch"
	fi
}

# use_toolchain KERNEL-FOLDER [WRAPPER]: set PATH, and "toolchain_options" for that kernel's make.
use_toolchain() {
	toolchain_options=()
	[ "$arch" = "$host_arch" ] ||
		toolchain_options=("ARCH=${arch/amd64/x86}" "CROSS_COMPILE=${triplets[$arch]}-")
	[ ! -e "$1/toolchain" ] || PATH=$1/toolchain/usr/bin:$PATH
	[ ! -e "$1/compiler" ] || toolchain_options+=("CC=${2:+$2 }$(<"$1/compiler")")
}

# A short name for what is on standard input.
digest() {
	sha256sum | cut -c 1-16
}

# Hold the named lock until the script exits, so parallel runs share the cache.
lock_cache() {
	local fd

	mkdir -p "$cache"
	exec {fd}>"$cache/$1.lock"
	flock "$fd"
}

# with_progress TITLE LOG COMMAND...: run a long step quietly, with a heartbeat.
with_progress() {
	local title=$1 log=$2 start=$SECONDS next=20 pid
	shift 2

	say "$title"
	"$@" >"$log" 2>&1 &
	pid=$!
	while kill -0 "$pid" 2>/dev/null; do
		sleep 0.2
		if ((SECONDS - start >= next)); then
			say "  ${next}s: $(tail -n 1 "$log" | cut -c 1-70)"
			next=$((next + 20))
		fi
	done
	wait "$pid" && return
	tail -n 30 "$log" >&2
	die "$title: failed; the whole log is $log"
}

# nap SECONDS: sleep without starting a process.
nap() {
	[ -e "/dev/fd/${silence:-none}" ] || exec {silence}<> <(:)
	read -rt "$1" -u "$silence" || true
}

# A folder that is this user's alone, and the same in all of their sessions.
private_folder() {
	local folder=/tmp/softhca-$EUID

	[ -d "$folder" ] || mkdir -m 700 "$folder" 2>/dev/null || true
	[[ -d $folder && -O $folder && ! -L $folder ]] || die "$folder is not a folder of yours"
	echo "$folder"
}

# kmod AGENT TOOL ARGUMENT...: modprobe or depmod, from the folder of "scripts/fetch agent".
kmod() {
	"$1/lib/ld.so" --library-path "\$ORIGIN" --argv0 "$2" "$1/lib/kmod" "${@:3}"
}
