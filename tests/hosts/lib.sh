# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# For the suites that try softhca in minimal Debian roots, which hide no missing package.
# shellcheck source=scripts/debian.sh
. "${BASH_SOURCE[0]%/*}/../../scripts/debian.sh"
# shellcheck source=tests/lib.sh
. "$top/tests/lib.sh"
time_limit=6000
unset SOFTHCA_MODULES CORE KERNEL MAKEFLAGS

[ $EUID = 0 ] || skip_all "entering a root takes root"

# new_root SUITE: as the container image has it, with this machine's mirror. Sets $root.
new_root() {
	root=$(mktemp -d -p "$scratch")
	chmod 755 "$root"
	apt-config dump | grep -Ei '^Acquire::(Check-|https?::)' >"$scratch/apt.conf"
	check "$1: a minimal root is made" mmdebstrap -q --variant=minbase --skip=check/qemu \
		--aptopt="$scratch/apt.conf" --keyring="$keyring" "$1" "$root" \
		"deb $(mirror '') $1 main" "deb $(mirror -security) $1-security main" || finish
	cp /etc/{hosts,resolv.conf} "$root/etc"
}

# copy_checkout FOLDER: as an archive of the project has it, without git.
copy_checkout() {
	mkdir -p "$root$1"
	tar c -C "$top" --exclude=./build --exclude=./.git . | tar x -C "$root$1"
}

# inside [NAME=VALUE...] COMMAND...: in $root, with none of our variables but for the proxies.
inside() {
	# shellcheck disable=SC2016
	limited unshare -m sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" "$@"' \
		"$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
		${http_proxy:+"http_proxy=$http_proxy"} "$@"
}

# shellcheck disable=SC2016
pingpong='ibv_rc_pingpong -e -n 10 -d mlx5_0 &
	until ibv_rc_pingpong -e -n 10 -d mlx4_0 localhost; do sleep 0.2; done && wait $!'

# Sets $bundle.
make_bundle() {
	check "the bundle is made" "$top/packaging/bundle" || finish
	bundle=${output##*The bundle is }
}
