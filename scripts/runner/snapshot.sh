# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# A snapshot is a guest's state when guest/init has finished, and its kernel's log until then.
# These functions run in the guest's folder.

most_snapshots=12
initramfs_scripts=("$top"/scripts/guest/{init,main,session,kmod,ipoib-up,capture} "$top/scripts/softhca-load")

# Set "snapshot" to a name for all that the state depends on.
name_snapshot() {
	local inputs=("${initramfs_scripts[@]}")

	[[ $core = none || ${load[*]} = none ]] || inputs+=("$job"/modules/*.ko)
	snapshot=$cache/snapshots/$({
		printf '%s\n' "${machine[@]}" "$core" "${load[@]}" "$kernel" "${agent##*/}" "$nodes" "$subnet"
		stat -Lc '%s %Y' "${qemu[0]}" "$kernel_dir"/{vmlinuz,lib/modules/*/modules.dep}
		sed -En '/^$/q; /^(model name|flags|Features|CPU part)/p' /proc/cpuinfo
		md5sum "${inputs[@]}" /etc/modprobe.d/*.conf 2>/dev/null | cut -c 1-32 || true
	} | digest)
}

# The agent, our scripts, and the modules that they need to reach the host.
make_initramfs() {
	local drivers=(virtio_pci virtio_console 9pnet_virtio 9p) releases=("$kernel_dir"/lib/modules/*)
	local module count=10

	mkdir -p root/.vm/drivers
	cp -r "$agent"/{busybox,bash,lib} "${initramfs_scripts[@]}" root/.vm
	rm root/.vm/lib/ssh
	mv root/.vm/init root
	kmod "$client" modprobe -C /dev/null -d "$kernel_dir" -S "${releases[0]##*/}" \
		--show-depends -a "${drivers[@]}" | sed -n 's/^insmod \(.*[^ ]\) *$/\1/p' |
		awk '!seen[$0]++' | while read -r module; do
		cp "$module" "root/.vm/drivers/$((count++))-${module##*/}"
	done
	[ -z "$subnet" ] || base64 -d <<<"$subnet" >root/.vm/topology
	declare -p job kernel_dir core load nodes >root/.vm/boot
	chmod -R a+rX root
	(cd root && find . | "$client/busybox" cpio -o -H newc -R 0:0) >initramfs
	rm -r root
}

# Boot a guest and save it. Fails if the guest does; QEMU's failure to save leaves no snapshot.
make_snapshot() {
	local monitor pid

	mkdir new
	mkfifo monitor
	"${qemu[@]}" "${machine[@]}" "${backends[@]}" "${no_cables[@]}" -initrd initramfs \
		-chardev socket,id=agent,path=unconnected,server=on,wait=off \
		-monitor stdio <monitor >answers &
	pid=$!
	exec {monitor}>monitor
	until grep -aq 'softhca: the guest is ready' log; do
		kill -0 $pid 2>/dev/null || return
		nap 0.1
	done
	printf '%s\n' stop 'migrate_set_parameter max-bandwidth 100G' 'migrate "exec:cat >new/state"' \
		'info migrate' quit >&"$monitor"
	wait $pid
	exec {monitor}>&-
	cp log new
	! grep -aqi 'status:[[:space:]]*completed' answers || store_snapshot
}

store_snapshot() (
	snapshots=${snapshot%/*}
	lock_cache snapshots
	mkdir -p "$snapshots"
	rm -rf "$snapshots/new"
	find "$snapshots" -mindepth 1 -maxdepth 1 -printf '%T@ %p\0' | sort -zrn |
		tail -zn +$most_snapshots | cut -zd ' ' -f 2- | xargs -0 rm -rf
	[ -e "$snapshot" ] || { mv new "$snapshots" && mv "$snapshots/new" "$snapshot"; } || true
)
