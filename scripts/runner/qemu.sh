# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# QEMU's command line, in two parts. "machine" is what the guest can see, and so what a snapshot
# depends on. "backends" ties that to this run's folders and sockets.

# use_qemu PROGRAM [OPTION...]: set "qemu", and "qemu_version" to a number such as 702.
use_qemu() {
	[[ $("$1" --version) =~ version\ ([0-9]+)\.([0-9]+) ]] || die "'$1' is not a QEMU that runs"
	qemu_version=$((BASH_REMATCH[1] * 100 + BASH_REMATCH[2]))
	qemu=("$@" -nodefaults -no-user-config -display none -no-reboot)
}

# Before 9.1, QEMU's emulator can run stale code on one CPU while another patches it, as switching
# a tracepoint on does. The guest then stops with "Oops: int3".
patches_safely() {
	((qemu_version >= 901))
}

# A bundle fetches nothing. After a failure, a day passes before the next try.
fetch_qemu() {
	local failed=$cache/qemu-$arch.failed dir

	[[ -z ${SOFTHCA_QEMU:-} && -z $(find "$failed" -mtime -1 2>/dev/null) ]] && ! is_bundle || return
	dir=$("$top/scripts/fetch" qemu "$arch") || { touch "$failed" && return 1; }
	use_qemu "$dir/usr/bin/$1" -L "$dir/usr/share/qemu" -L "$dir/usr/share/seabios"
}

choose_qemu() {
	local name=qemu-system-${triplets[$arch]%%-*} program

	if program=$(type -P "${SOFTHCA_QEMU:-$name}"); then
		use_qemu "$(realpath -s "$program")"
	else
		fetch_qemu "$name" || die "${SOFTHCA_QEMU:-$name} is missing: install QEMU, or set SOFTHCA_QEMU"
	fi
	choose_accelerator
	[ "$accelerator" = kvm ] || patches_safely || fetch_qemu "$name" || true
	[[ -z $peer ]] || ((qemu_version >= 702)) || die "--peer needs QEMU 7.2 or later"
}

# /dev/kvm can be there and still kill the guest, so try it once for each boot of the host.
kvm_works() (
	local verdict=$cache/kvm-$boot_id

	lock_cache kvm
	if [ ! -e "$verdict" ]; then
		rm -f "$cache"/kvm-*
		(cd "$agent" && echo busybox | ./busybox cpio -o -H newc) >"$cache/kvm-initramfs"
		accelerator=kvm describe_processor
		timeout 10 "${qemu[@]}" "${machine[@]}" -smp 2 -m 512 -serial stdio \
			-kernel "$kernel_dir/vmlinuz" -initrd "$cache/kvm-initramfs" \
			-append "$boot_options rdinit=/busybox -- echo it works" \
			</dev/null >"$cache/kvm-trial" 2>&1
		mv "$cache/kvm-trial" "$verdict"
	fi
	grep -q '^it works' "$verdict"
)

# Say why the guest is emulated: once for each boot of the host, since scripts read our output.
choose_accelerator() {
	local boot_id reason told

	boot_id=$(</proc/sys/kernel/random/boot_id)
	accelerator=tcg told=$cache/emulated
	if [ "$arch" != "$host_arch" ]; then
		return
	elif [ ! -e /dev/kvm ]; then
		reason="this machine has no /dev/kvm"
	elif [[ ! -r /dev/kvm || ! -w /dev/kvm ]]; then
		reason="you may not open /dev/kvm (its group is $(stat -c %G /dev/kvm))"
	elif ! kvm_works; then
		reason="a trial guest failed under KVM (see $cache/kvm-$boot_id)"
	else
		accelerator=kvm
		return
	fi
	[[ ! -e $told || $(<"$told") != "$boot_id $reason" ]] || return 0
	say "$reason, so the guest's CPU is emulated, and about ten times slower"
	echo "$boot_id $reason" >"$told"
}

describe_amd64() {
	local khz

	boot_options+=" console=ttyS0 acpi=noirq no_timer_check tsc=reliable i8042.nokbd i8042.noaux"
	# vmgenid tells a resumed guest to reseed its random numbers.
	machine+=(-global PIIX4_PM.acpi-root-pci-hotplug=off -device vmgenid)
	[ "$accelerator" = tcg ] || return 0
	# The emulator is slow at "rep movsb" and "rep stosb", and at five-level page tables.
	processor=max,-erms,-fsrm,-la57
	((qemu_version < 801)) || processor+=,-fsrs
	# Old ones fault on these instructions while SSE is off, as it is when the kernel unpacks itself.
	((qemu_version >= 702)) || processor+=,-bmi1,-bmi2
	# Booting patches code, and so would tracing, in the scheduler, to learn the names of processes.
	patches_safely || boot_options+=" trace_options=norecord-cmd"
	boot_options+=" maxcpus=1 noreplace-smp"
	# It passes on our clock, which a guest on a busy machine would measure wrongly.
	khz=$(awk '$1 == "bogomips" { printf "%d", $3 * 500; exit }' /proc/cpuinfo)
	# The kernels tick every 4 ms.
	[[ -z $khz || $host_arch != amd64 ]] || boot_options+=" tsc_early_khz=$khz lpj=$((khz * 4))"
}

describe_arm64() {
	boot_options+=" console=ttyAMA0"
	machine+=(-machine "virt,gic-version=max")
	# This one has 16 KiB pages, and none of the newer features that are slow to emulate.
	[ "$accelerator" = kvm ] || processor=cortex-a76
}

describe_processor() {
	local processor=host

	# The generous limits keep a busy host from looking like a stuck guest.
	boot_options="loglevel=5 printk.devkmsg=on panic=-1 oops=panic nokaslr cryptomgr.notests"
	boot_options+=" pty.legacy_count=0 watchdog_thresh=30 rcupdate.rcu_cpu_stall_timeout=60"
	# The emulator translates a program's code again for each address that it is loaded at.
	[ "$accelerator" = kvm ] || boot_options+=" norandmaps"
	machine=()
	"describe_$arch"
	machine+=(-accel "$accelerator" -cpu "$processor")
}

# share TAG FOLDER [OPTIONS]. QEMU's options take a comma doubled.
share() {
	machine+=(-device "virtio-9p-pci,fsdev=$1,mount_tag=$1")
	backends+=(-fsdev "local,id=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:-}")
}

# Two links join the guests: eth0 is the user's, and the other carries on-peer's requests.
add_links() {
	local link server=on host=1

	[ "$guest" = primary ] || server=off host=2
	for link in 0 1; do
		machine+=(-device "virtio-net-pci,netdev=link$link,romfile=,mac=02:00:00:00:0$link:0$host")
		cables+=(-netdev "stream,id=link$link,server=$server,addr.type=unix,addr.path=../link$link")
		no_cables+=(-netdev "hubport,id=link$link,hubid=$link")
	done
}

# QEMU runs in the guest's folder, which keeps the paths of sockets short.
configure_qemu() {
	local i

	describe_processor
	[[ $kernel != ?(newest-)debug ]] || boot_options+=" rcupdate.rcu_expedited=1"
	machine+=(-smp "$cpus" -m "$memory" -append "$boot_options$appended" -serial chardev:log
		-device "virtio-serial-pci,max_ports=2" -device "virtserialport,chardev=agent,nr=1"
		-global migration.store-global-state=off)
	backends=(-kernel "$kernel_dir/vmlinuz" -chardev "file,id=log,path=log,append=on")
	cables=() no_cables=()
	[ -z "$peer" ] || add_links
	share host / ,readonly=on
	share usr "$root/usr" ,readonly=on
	share etc "$root/etc" ,readonly=on
	share job shared
	for i in "${!shares[@]}"; do
		share "share$i" "${shares[i]}"
	done
}
