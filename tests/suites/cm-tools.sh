#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stock programs that connect through librdmacm, on each card and link, straight after loading.
# kernel: debian
# guest: programs
# vm: --cpus 1
# shellcheck source=tests/cm/lib.sh
. "$(dirname "$0")/../cm/lib.sh"

dummy_netdev

multicast() {
	rm -f "$scratch"/server.*
	ready=has_joined pair stdbuf -oL mckey -m 239.1.1.1 -b "$ip" -- mckey -m 239.1.1.1 -b "$ip" -s
}

kernel_client() {
	pair rdma_server -- "$top/scripts/softhca-load" load softhca_echo server="$ip" &&
		rmmod softhca_echo
}

for link in $(links); do
	check "$link: loads" use_link "$link" || continue
	note_idle

	check "$link: rping" pair rping -s -a $ip -C 10 -V -- rping -c -a $ip -C 10 -V
	if once "connections on $kind"; then
		check "$link: ucmatose" pair ucmatose -c 2 -- ucmatose -c 2 -s $ip
		check_output "$link: the example kernel client" "rdma_server: end 0" kernel_client
	fi
	# It depends on the limits that the card lists.
	! once "dapl on ${link#roce_}" ||
		check_with dapltest "$link: dapltest -T P" dapl -T P -i 20 RR 4096 "$read_sges"
	if once libraries; then
		check_output "$link: rdma_client" "rdma_client: end 0" \
			pair rdma_server -- rdma_client -s $ip
		check "$link: rstream" \
			pair rstream -T v -S 4096 -C 20 -- rstream -T v -S 4096 -C 20 -s $ip
		check "$link: ib_write_bw -R" pair_at $ip ib_write_bw -d "$device" -F -R -n 20 -s 4096
		check_with dapltest "$link: dapltest -T T -V" dapl -T T -V -i 10 client RW 4096 1 \
			server RR 2048 "$read_sges" client SR 1024 2 server SR 4096 2
	fi
	if [ "$kind" != iWARP ] && once "datagrams on $kind"; then
		check "$link: udaddy" pair udaddy -- udaddy -s $ip
		check "$link: mckey" multicast
	fi
	if [[ $link = *mlx* ]] && once XRC; then
		check_output "$link: rdma_xclient over XRC" "end 0" \
			pair rdma_xserver -c x -- rdma_xclient -c x -s $ip
	fi
	check_idle "$link: nothing is left"
done
finish
