# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# QEMU's command line, in two parts. "machine" is what the guest can see, and so what a snapshot
# depends on. "backends" ties that to this run's folders and sockets.

find_qemu() {
	qemu=("$(type -P qemu-system-x86_64)") ||
		die "QEMU is missing; '$top/scripts/setup run' installs what is needed"
	qemu+=(-nodefaults -no-user-config -display none -no-reboot)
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
	if [ ! -e /dev/kvm ]; then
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
	mkdir -p "$cache"
	echo "$boot_id $reason" >"$told"
}

describe_processor() {
	local khz

	# The generous limits keep a busy host from looking like a stuck guest.
	boot_options="console=ttyS0 loglevel=5 printk.devkmsg=on panic=-1 oops=panic nokaslr"
	boot_options+=" acpi=noirq no_timer_check tsc=reliable cryptomgr.notests"
	boot_options+=" pty.legacy_count=0 i8042.nokbd i8042.noaux"
	boot_options+=" watchdog_thresh=30 rcupdate.rcu_cpu_stall_timeout=60"
	# vmgenid tells a resumed guest to reseed its random numbers.
	machine=(-global PIIX4_PM.acpi-root-pci-hotplug=off -device vmgenid)
	if [ "$accelerator" = kvm ]; then
		machine+=(-accel kvm -cpu host)
		return
	fi
	# The emulator is slow at "rep movsb" and at five-level page tables.
	machine+=(-accel tcg -cpu "max,-erms,-fsrm,-la57")
	# It translates a program's code again for each address that it is loaded at.
	boot_options+=" norandmaps"
	# A CPU can keep a stale translation of code that another patches, as booting does.
	# To learn the names of processes, tracing would patch the scheduler itself.
	boot_options+=" maxcpus=1 noreplace-smp trace_options=norecord-cmd"
	# It passes on our clock, which a guest on a busy machine would measure wrongly.
	khz=$(awk '$1 == "bogomips" { printf "%d", $3 * 500; exit }' /proc/cpuinfo)
	# The kernels tick every 4 ms.
	boot_options+=${khz:+ tsc_early_khz=$khz lpj=$((khz * 4))}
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
	[ "$kernel" != debug ] || boot_options+=" rcupdate.rcu_expedited=1"
	machine+=(-smp "$cpus" -m "$memory" -append "$boot_options$appended" -serial chardev:log
		-device "virtio-serial-pci,max_ports=2" -device "virtserialport,chardev=agent,nr=1"
		-global migration.store-global-state=off)
	backends=(-kernel "$kernel_dir/vmlinuz" -chardev "file,id=log,path=log,append=on")
	cables=() no_cables=()
	[ -z "$peer" ] || add_links
	share host / ,readonly=on
	share usr /usr ,readonly=on
	share etc /etc ,readonly=on
	share job shared
	for i in "${!shares[@]}"; do
		share "share$i" "${shares[i]}"
	done
}
