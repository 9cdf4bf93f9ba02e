#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian's 32-bit programs on each card, and gdb on a doorbell's store.
# kernel: debian
# vm: --load none
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/../cm/lib.sh"

root=$top/build/i386
libraries=$root/lib/i386-linux-gnu:$root/usr/lib/i386-linux-gnu
i386=("$root/lib/i386-linux-gnu/ld-linux.so.2"
	--library-path "$libraries:$root/usr/lib/i386-linux-gnu/libibverbs")

# pingpong TYPE OPTION...: a 32-bit client of a 64-bit server.
pingpong() {
	local options=(-d "$device" -n 300 -r 8 "${@:2}")

	ready=tcp_listening pair "ibv_$1_pingpong" "${options[@]}" -- \
		"${i386[@]}" "$root/usr/bin/ibv_$1_pingpong" "${options[@]}" 127.0.0.1
}

check_32_bits() {
	local bin=$root/usr/bin

	check "$link: lists the card" "${i386[@]}" "$bin/ibv_devinfo" -v -d "$device"
	check_equal "$link: as a 64-bit program does" "$(ibv_devinfo -v -d "$device")" "$output"
	check "$link: rping" pair "${i386[@]}" "$bin/rping" -s -a $ip -C 10 -V -- \
		"${i386[@]}" "$bin/rping" -c -a $ip -C 10 -V
	[ "$kind" != iWARP ] || return 0
	check "$link: udaddy" pair "${i386[@]}" "$bin/udaddy" -- "${i386[@]}" "$bin/udaddy" -s $ip
	[ "$kind" = InfiniBand ] || return 0
	check_output "$link: RC, with events" "^300 iters" pingpong rc -e
	check_output "$link: UD" "^300 iters" pingpong ud
	check_output "$link: SRQ" "^300 iters" pingpong srq -q 4
	check_output "$link: smpquery" "^NodeType:.*Channel Adapter" \
		"${i386[@]}" "$root/usr/sbin/smpquery" -D nodeinfo 0
}

# It finds the provider's store by the fault that a page without access gives.
check_debugger() {
	cat >"$scratch/commands" <<-'END'
	set breakpoint pending on
	break ibv_modify_qp
	run
	delete
	python
	maps = open(f"/proc/{gdb.selected_inferior().pid}/maps")
	pages = [line.split("-")[0] for line in maps if " -w-s " in line and "uverbs" in line]
	def protect(rights):
	    for page in pages:
	        gdb.execute(f"call (int)mprotect(0x{page}, 4096, {rights})", to_string=True)
	protect(0)
	gdb.execute("continue")
	gdb.execute("handle SIGSEGV nopass")
	protect(2)
	frame = gdb.selected_frame()
	store, following = frame.architecture().disassemble(frame.pc(), count=2)
	gdb.execute("stepi")
	print("one step:", gdb.selected_frame().pc() == following["addr"])
	gdb.execute(f"break *{store['addr']}")
	end
	ignore $bpnum 1000
	continue
	info breakpoints
	END
	ready=tcp_listening check "$link: gdb runs a pingpong" pair ibv_rc_pingpong -n 20 -- \
		gdb -nx -batch -x "$scratch/commands" --args ibv_rc_pingpong -n 20 127.0.0.1
	has "$link: it steps over the doorbell, and goes on from a breakpoint there" \
		"^one step: True" "already hit 19 times" "exited normally"
}

dummy_netdev
for link in $(links); do
	check "$link: loads" use_link "$link" || continue
	check_32_bits
	[ "$link" != mlx5 ] || check_debugger
done
finish
