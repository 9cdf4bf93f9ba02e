#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The guest's half of tests/soak/package.sh: install, load, talk, remove.
#
#   tests/package.sh install|deb CLONE KDIR HEADERS.tar
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/lib.sh"
method=$1 clone=$2 kdir=$3 headers=$4
time_limit=2400 ready=tcp_listening
release=$(uname -r)
unset SOFTHCA_MODULES
export PATH=/usr/local/sbin:/usr/local/bin:$PATH
export CCACHE_READONLY=1 CCACHE_NOSTATS=1 CCACHE_TEMPDIR=/tmp

# Writes to the host's folders stay in the guest's memory.
make_writable() {
	local folder

	modprobe -a overlay dummy crc32_generic
	mount -t tmpfs tmpfs /mnt
	for folder in /usr /etc /var; do
		mkdir -p "/mnt$folder"/{upper,work}
		mount -t overlay overlay "$folder" \
			-o "lowerdir=$folder,upperdir=/mnt$folder/upper,workdir=/mnt$folder/work"
	done
}

# DKMS runs depmod, which would take long over all of Debian's modules.
own_module_folder() {
	local files

	files=$(modprobe -a --show-depends rdma_rxe rdma_ucm ib_umad libcrc32c crc32c_generic mlx5_ib |
		sed -n "s|^insmod /lib/modules/\([^ ]*\).*|\1|p" | sort -u)
	mkdir /mnt/modules
	(cd /lib/modules && xargs cp --parents -nt /mnt/modules "$release"/modules.{order,builtin*} <<<"$files")
	ln -s "$kdir" "/mnt/modules/$release/build"
	ln -sfT /mnt/modules /lib/modules
	depmod
}

# Each object opens some 900 headers, and over 9p that takes longer than all the rest.
headers_in_memory() {
	local folder

	folder=$(realpath "$kdir/..")
	mount -t tmpfs tmpfs "$folder"
	tar xf "$headers" -C "$folder"
}

installed_files() {
	find /mnt/{usr/upper,modules} /var/lib/dkms \( -ipath '*softhca*' -o -path '*rdma-limits*' \) 2>/dev/null
}

talks() {
	check_output "$1" "^10 iters" pair_at 127.0.0.1 ibv_rc_pingpong -n 10 -e -d "${@:2}"
}

make_writable
own_module_folder
cp "/lib/modules/$release"/modules.{dep,alias,symbols} /tmp
cd /
if [ "$method" = deb ]; then
	headers_in_memory
	# Or dpkg would index all of the host's manual pages.
	rm -f /var/lib/man-db/auto-update
	dpkg -i "$top"/build/unpacked/dkms_*.deb >/dev/null
	check "the package installs" dpkg -i "$clone"/build/softhca-dkms_*.deb
	check_output "DKMS has built it" "${release//+/[+]}.*: installed$" dkms status softhca
else
	check "make install" make -C "$clone" install
fi

check_equal "nothing is loaded yet" "" "$(grep -E '^(ib_|softhca)' /proc/modules)"
depmod
check "no device or request leads modprobe to our modules" cmp {/tmp,"/lib/modules/$release"}/modules.alias
for table in dep symbols; do
	check_equal "modules.$table has gained the engine at most" "$(sort /tmp/modules.$table)" \
		"$(grep -Ev '^updates/dkms/softhca\.ko|^alias symbol:[^ ]* softhca$' \
			"/lib/modules/$release/modules.$table" | sort)"
done
for page in softhca-load softhca-vm rdma-limits; do
	check "$page has a manual" test -n "$(find /mnt/usr/upper -path "*/man?/$page.*")"
done

check "the cards load" softhca-load load
talks "and talk" mlx5_0
check_output "rdma-limits sees them" mlx5_0 rdma-limits show
check "the cards unload" softhca-load unload

dummy_netdev
modprobe rdma_rxe
rdma link add rxe0 type rxe netdev d0
check_fails "our core stays out while an adapter uses the kernel's" "serves rxe0" softhca-load load
check "the cards for the kernel's core load beside it" softhca-load --core stock load
talks "and talk" mlx5_0
check "they unload" softhca-load unload
check "and leave the other adapter alone" rdma link delete rxe0
modprobe -r rdma_rxe rdma_ucm ib_umad

if [ "$method" = deb ]; then
	check "the package is purged" dpkg -P softhca-dkms
else
	check "make uninstall" make -C "$clone" uninstall
fi
check_equal "no file is left" "" "$(installed_files)"
check "the kernel's stack loads again" rdma link add rxe0 type rxe netdev d0
talks "and talks" rxe0 -g 1
finish
