#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The bundle in minimal roots: for an ordinary user, through the GitHub Action, and in the image of
# the Containerfile.
# kernel: debian
# vm: none
# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
place='/srv/a path, with spaces'

unpack_bundle() {
	mkdir -p "$root$1"
	tar xf "$bundle" -C "$root$1" --strip-components=1
}

# With no network, and no home.
as_nobody() {
	inside HOME=/nonexistent unshare -n setpriv --reuid=65534 --regid=65534 --clear-groups \
		env -C /srv "$place/bin/softhca-vm" --timeout 10m "$@"
}

try_bundle() {
	unpack_bundle "$place"
	check_silent "$1: there is no compiler, make, Python or ssh" \
		inside bash -c 'type -P cc make python3 ssh || true'
	check_output "$1: nobody runs a pingpong" '^10 iters' as_nobody sh -c "$pingpong"
	check_output "$1: and the tools" mlx5_0 as_nobody --user rdma-limits show
}

action() {
	inside RUNNER_TEMP=/tmp GITHUB_PATH=/tmp/path BUNDLE=/tmp/bundle REF=main \
		OPTIONS="--timeout 10m --load 'mlx5_ib cards=2'" COMMANDS=$'ibv_devices\nexit 7' \
		env -C /srv /action/packaging/action "$1"
}

make_bundle

new_root bookworm
copy_checkout /action
cp "$bundle" "$root/tmp/bundle"
check "the action installs" action install
check_equal "and puts the runner on the PATH" /tmp/softhca/bin "$(<"$root/tmp/path")"
capture action run
check_equal "it returns its commands' status" 7 $?
has "which ran with its options" mlx5_1
try_bundle bookworm
check_output "it has rxe and siw, for a second guest" '^siw ' as_nobody --peer stock on-peer lsmod
check_output "and the kernel clients" '^nvme_rdma ' as_nobody --clients --load 'mlx5_ib nvme_rdma' lsmod
check_fails "but no other kernel" "use a checkout" as_nobody --kernel debug true

# The last stage of the Containerfile. Its first is "make bundle" in a checkout.
new_root trixie
mkdir -p "$root/softhca/scripts"
cp "$top"/scripts/{setup,lib.sh} "$root/softhca/scripts"
check "the image's packages install" inside sh -ec "$(sed -n 's/^RUN //p' "$top/Containerfile" | tail -n 1)"
unpack_bundle /opt/softhca
check_output "its default command shows the cards at work" '^1000 iters' \
	inside PATH=/opt/softhca/bin:/usr/sbin:/usr/bin env -C /srv softhca-vm --timeout 10m -- demo
try_bundle trixie

new_root bullseye
check "bullseye: QEMU and rdma-core install" inside sh -ec 'apt-get update; apt-get install -y \
	--no-install-recommends qemu-system-x86 ibverbs-providers ibverbs-utils rdmacm-utils'
unpack_bundle "$place"
check_fails "bullseye: a /lib apart from /usr is named" "merged into /usr" as_nobody true
check "bullseye: /usr is merged" inside DEBIAN_FRONTEND=noninteractive \
	apt-get install -y --no-install-recommends usrmerge
try_bundle "bullseye, with glibc 2.31 and QEMU 5.2"
finish
