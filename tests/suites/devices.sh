#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What stock tools show of each Mellanox card, idle, unplugged and plugged in again.
# guest: lifetimes
# vm: --cpus 1 --memory 1G
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
ready=tcp_listening
tracing=/sys/kernel/debug/tracing

declare -A pci_id=([mlx5]=1017 [mlx4]=1003 [mthca]=6278)
declare -A part=([mlx5]=4119 [mlx4]=4099 [mthca]=25208)
declare -A model=([mlx5]=ConnectX-5 [mlx4]=ConnectX-3 [mthca]="InfiniHost III")

# From listings of real ConnectX-5 cards. The cards suite has the older cards' figures.
connectx5=(
	vendor_id=0x02c9 fw_ver=16.23.1020 board_id=MT_0000000008 phys_port_cnt=1
	max_mr_size=0xffffffffffffffff page_size_cap=0xfffffffffffff000
	max_qp=262144 max_qp_wr=8192 max_sge=30 max_sge_rd=30 max_cq=16777216 max_cqe=4194303
	max_mr=16777216 max_pd=16777216 max_mw=16777216 max_qp_rd_atom=16 max_qp_init_rd_atom=16
	max_res_rd_atom=4194304 atomic_cap=ATOMIC_HCA max_srq=8388608 max_srq_wr=32767 max_srq_sge=31
	max_ah=2147483647 max_mcast_grp=2097152 max_mcast_qp_attach=240 max_pkeys=128
	local_ca_ack_delay=16 max_msg_sz=0x40000000
)

# lists DEVICE FIELD=REGEX...: ibv_devinfo -v shows these, and nothing that it cannot name.
lists() {
	local listing field status=0

	listing=$(ibv_devinfo -v -d "$1") || return
	for field in "${@:2}"; do
		[[ $listing =~ [[:space:]]${field%%=*}:[[:space:]]+${field#*=}[[:space:]] ]] ||
			{ echo "expected $field" && status=1; }
	done
	[[ $listing != *[Ii]nvalid* && $status = 0 ]] || { echo "$listing" && false; }
}

# What the kernel runs of ours, on timers and work queues, during a command.
background_work() {
	local wakers=(workqueue/workqueue_execute_start timer/{hr,}timer_expire_entry) event

	: >$tracing/trace
	for event in "${wakers[@]}"; do echo 1 >"$tracing/events/$event/enable"; done
	"$@" >/dev/null
	echo 0 >$tracing/events/enable
	grep -E '\[(ib_|iw_|mlx|softhca)[a-z0-9_]*\]' $tracing/trace
}

# watch_events DEVICE: start ibv_asyncwatch, with its output in $events.
watch_events() {
	events=$scratch/events.$1
	stdbuf -oL ibv_asyncwatch -d "$1" >"$events" 2>&1 &
	wait_for saw "async event FD"
}

saw() {
	[[ -e $events && $(<"$events") = *$1* ]]
}

check_port_events() {
	add_roce "$1" && watch_events "roce_$1"
	ip link set d0 down
	check "$1: ibv_asyncwatch sees the link go down" wait_for saw "IBV_EVENT_PORT_ERR (10), port 1"
	ip link set d0 up
	check "$1: and come up" wait_for saw "IBV_EVENT_PORT_ACTIVE (9), port 1"
	kill $!
	check "$1: the Ethernet card is deleted" rdma link delete "roce_$1"
}

check_hotplug() {
	local card=$1 device=$2 slot=$3

	watch_events "$device"
	check "$card: unplugs while it is open" tee "/sys/bus/pci/devices/$slot/remove" <<<1
	check "$card: ibv_asyncwatch sees it die" wait_for saw IBV_EVENT_DEVICE_FATAL
	check "$card: its device is gone" test ! -e "/sys/class/infiniband/$device"
	kill $! 2>/dev/null
	echo 1 >/sys/bus/pci/rescan
	check_output "$card: works again after a rescan" "^10 iters" \
		pair_at 127.0.0.1 ibv_rc_pingpong -d "$device" -n 10 -e
}

load_each
dummy_netdev
# With every provider installed, where tests/supervise has left a few.
listed=$(unshare -m sh -c 'umount /etc/libibverbs.d && ibv_devices')
links=$(rdma link)
for card in $(mellanox_cards); do
	device=$(device_of "$card")
	slot=$(readlink "/sys/class/infiniband/$device/device")
	slot=${slot##*/}
	read -r guid <"/sys/class/infiniband/$device/node_guid"

	check_output "$card: ibv_devices" "^ +$device\\s+${guid//:/}\$" echo "$listed"
	check_output "$card: rdma link" \
		"^link $device/1 .* lid [1-9].* state ACTIVE physical_state LINK_UP" echo "$links"
	check "$card: ibv_devinfo" lists "$device" vendor_part_id="${part[$card]}" node_guid="$guid" \
		state=PORT_ACTIVE link_layer=InfiniBand 'port_lid=[1-9][0-9]*' 'sm_lid=[1-9][0-9]*'
	[ "$card" != mlx5 ] || check "mlx5: the real card's limits" lists "$device" "${connectx5[@]}"
	check_output "$card: lspci" "Mellanox .*${model[$card]}.*\\[15b3:${pci_id[$card]}\\]" \
		lspci -nnk -s "$slot"
	check_output "$card: lspci names the driver" "driver in use: " echo "$output"

	[ "$card" = mthca ] || ! once port-events || check_port_events "$card"
	! once hotplug || check_hotplug "$card" "$device" "$slot"
done

port=18600
for card in $(mellanox_cards); do
	port=$((port + 1))
	ibv_rc_pingpong -d "$(device_of "$card")" -p $port -e >/dev/null &
	wait_for grep -q ":$(printf %X $port) " /proc/net/tcp{,6}
done
if [ $port != 18600 ]; then
	check_equal "idle cards with open QPs run no timer and no work" "" "$(background_work nap 3)"
	check_output "whereas a busy one is seen to" . \
		background_work ibv_rc_pingpong -d "$device" -p $port -e -n 1000 127.0.0.1
fi
finish
