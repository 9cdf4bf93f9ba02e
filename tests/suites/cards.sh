#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The Mellanox cards against the real ones: listings, sysfs, parameters, drivers' ways and rings.
# kernel: debian
# guest: cards
# vm: --cpus 1
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

# What "ibv_devinfo -v" shows on real cards; docs/cards.md gives the sources. A second value is
# ours, where that differs.
declare -A listings=(
	[mlx4]="fw_ver=2.33.5100 vendor_id=0x02c9 vendor_part_id=4099 board_id=MT_1080120023
	phys_port_cnt=2 max_mr_size=0xffffffffffffffff page_size_cap=0xfffffe00 max_qp=131000
	max_qp_wr=16351 device_cap_flags=0x057e9c66,0x01321c66 max_sge=32 max_sge_rd=30
	max_cq=65408 max_cqe=4194303 max_mr=524032 max_pd=32764 max_qp_rd_atom=16
	max_res_rd_atom=2096000 max_qp_init_rd_atom=128 atomic_cap=ATOMIC_HCA max_mw=0
	max_mcast_grp=8192 max_mcast_qp_attach=248 max_ah=2147483647 max_srq=65472
	max_srq_wr=16383 max_srq_sge=31 max_pkeys=128 local_ca_ack_delay=15"
	[mthca]="fw_ver=4.8.200 vendor_id=0x02c9 vendor_part_id=25208 hw_ver=0xA0
	board_id=MT_0200000001 phys_port_cnt=2 max_mr_size=0xffffffffffffffff
	page_size_cap=0xfffff000 max_qp=64512 max_qp_wr=65535
	device_cap_flags=0x00001c76 max_sge=59 max_sge_rd=0,59 max_cq=65408
	max_cqe=131071 max_mr=131056 max_pd=32768 max_qp_rd_atom=4 max_res_rd_atom=258048
	max_qp_init_rd_atom=128 atomic_cap=ATOMIC_HCA max_mcast_grp=8192 max_mcast_qp_attach=56
	max_ah=0 max_srq=960 max_srq_wr=65535 max_srq_sge=31 max_pkeys=64 local_ca_ack_delay=15"
)
declare -A defaults=(
	[mlx4]="log_num_qp=17 log_num_cq=16 log_num_srq=16 log_num_mpt=19 log_num_mtt=20
	log_mtts_per_seg=3 cards=1"
	[mthca]="num_qp=65536 num_cq=65536 num_mpt=131072 num_mtt=131072 num_mcg=8192 rdb_per_qp=4
	log_mtts_per_seg=3 cards=1"
)
declare -A pci=(
	[mlx5]="0x00 8.0 GT/s PCIe x16"
	[mlx4]="0x01 8.0 GT/s PCIe x8"
	[mthca]="0x20 2.5 GT/s PCIe x8"
)
declare -A own_counter=([mlx5]=req_cqe_error [mlx4]=sq_num_lpe [mthca]='')
declare -A shown

# Fill $shown with the first word of each field of a device's listing.
list() {
	local field value

	shown=()
	capture ibv_devinfo -v -d "$1"
	while read -r field value _; do
		[ -z "$field" ] || shown[${field%:}]=$value
	done <<<"$output"
}

# check_fields NAME FIELD=VALUE...: the latest listing has these.
check_fields() {
	local entry got=()

	for entry in "${@:2}"; do
		got+=("${entry%=*}=${shown[${entry%=*}]-}")
	done
	check_equal "$1" "${*:2}" "${got[*]}"
}

# check_parameters NAME PARAMETER=VALUE...: sysfs shows these for $module.
check_parameters() {
	local entry value got=()

	for entry in "${@:2}"; do
		read -r value <"/sys/module/$module/parameters/${entry%=*}"
		got+=("${entry%=*}=$value")
	done
	check_equal "$1" "${*:2}" "${got[*]}"
}

check_listing() {
	local entry field real ours

	list "$device"
	for entry in ${listings[$card]}; do
		field=${entry%=*} real=${entry#*=} ours=${entry##*[=,]}
		real=${real%,*}
		check_equal "$card: $field" "$ours" "${shown[$field]-}"
		[ "$ours" != "$real" ] || continue
		check "$card: the manual says why $field differs" \
			grep -qF "| $card | \`$field\` | $real | $ours |" "$top/docs/cards.md"
	done
	check_fields "$card: offers no offload" max_tso=0 rx_hash_function=0x0 rx_hash_fields_mask=0x0
	check_fields "$card: its ports are up" state=PORT_ACTIVE link_layer=InfiniBand
}

check_sysfs() {
	local dir=/sys/class/infiniband/$device which files

	for which in current max; do
		check_equal "$card: its PCI revision and $which link" "${pci[$card]}" \
			"$(<"$dir/device/revision") $(<"$dir/device/${which}_link_speed") x$(<"$dir/device/${which}_link_width")"
	done
	files=("$dir"/ports/1/counters/*)
	check_equal "$card: has the standard counters" 21 "$(cat "${files[@]}" | wc -l)"
	check_equal "$card: and only its own besides" "${own_counter[$card]}" \
		"$(find "$dir/ports/1/" \( -name req_cqe_error -o -name sq_num_lpe \) -printf %f)"
}

# The real mthca driver has no devlink device, and only mlx5's tells its versions.
check_devlink() {
	local dir=/sys/class/infiniband/$device function firmware

	function=$(realpath "$dir/device") firmware=$(<"$dir/fw_ver")
	local handle=pci/${function##*/}

	if ! grep -qw devlink_register /proc/kallsyms; then
		skip "$card: devlink" "this kernel has none"
	elif [ "$card" = mthca ]; then
		check_fails "$card: devlink does not know it" "No such device" devlink dev show "$handle"
	else
		check_output "$card: devlink lists it" "^$handle\$" devlink dev show
		[ "$card" != mlx5 ] || check_equal "$card: with its board and firmware" \
			"fixed: fw.psid $(<"$dir/board_id") $(echo {running,stored}": fw.version $firmware fw $firmware")" \
			"$(devlink dev info "$handle" | sed '1,/versions:/d' | xargs)"
		echo "${function##*/}" >"$function/driver/unbind"
		check_fails "$card: until it is unbound" "No such device" devlink dev show "$handle"
		echo "${function##*/}" >/sys/bus/pci/drivers_probe
		check "$card: and again once it is bound" devlink dev show "$handle"
	fi
}

# ibdev2netdev pairs a card with the netdev whose device has the same resources.
check_netdev_pairing() {
	local netdev=/sys/class/net/$2/device/resource

	check "$1: its netdev leads back to it" cmp "$netdev" "/sys/class/infiniband/$1/device/resource"
	check_fails "$1: and to no other card" differ \
		cmp "$netdev" "/sys/class/infiniband/$device/device/resource"
}

check_descriptions() {
	local entry text

	text=$(modinfo -F parm "$SOFTHCA_MODULES/$module.ko")
	for entry in ${defaults[$card]}; do
		check "$card: modinfo describes ${entry%=*} and its default" \
			has_line "$text" "^${entry%=*}:.+default ${entry#*=}\\)"
	done
}

load() {
	[ ! -e "/sys/module/$module" ] || rmmod "$module"
	insmod "$SOFTHCA_MODULES/$module.ko" "$@"
}

# check_refused PARAMETER=VALUE RANGE
check_refused() {
	check_fails "$card: $1 fails the load" "Invalid parameters" load "$1"
	check_logged "$card: and the log names the range" "$module: $1 is out of range.*$2"
}

check_mlx4_parameters() {
	check_refused log_num_qp=24 "8 to 23"
	check_refused log_num_mpt=8 "9 to 24"
	check_refused log_num_mtt=31 "5 to 30"
	check_refused log_mtts_per_seg=-1 "0 to 7"
	check_refused cards=33 "0 to 32"

	check "mlx4: loads with other sizes" load log_num_qp=0x12 log_num_cq=10 log_num_srq=0 \
		log_num_mpt=20 log_num_mtt=24 log_mtts_per_seg=0 cards=2
	check_logged "mlx4: says what 0 means" "log_num_srq=0 corrected to the default, 16"
	check_parameters "mlx4: sysfs has the values in force" log_num_qp=18 log_num_srq=16 \
		log_mtts_per_seg=0
	list mlx4_1
	check_fields "mlx4: the listing follows" max_qp=262072 max_cq=896 max_srq=65472 \
		max_mr=1048320 max_res_rd_atom=4193152
	check "mlx4: two such cards talk" pair ibv_srq_pingpong -n 20 -d mlx4_0 -- \
		ibv_srq_pingpong -n 20 -d mlx4_1 localhost

	check "mlx4: loads with the smallest tables" load log_num_qp=8 log_num_cq=8 log_num_srq=7 \
		log_num_mpt=9 log_num_mtt=8
	check "mlx4: and works" pair_at localhost ibv_rc_pingpong -n 20 -r 20 -d mlx4_0
}

check_mthca_parameters() {
	check_refused num_qp=1024 "2048 to 16777216"
	check_refused num_mpt=16777217 "32 to 16777216"
	check_refused rdb_per_qp=200 "1 to 128"

	check "mthca: loads with sizes that need correcting" load num_qp=3000 num_cq=-1 \
		num_mpt=1000000 num_mcg=16 rdb_per_qp=5 log_mtts_per_seg=6
	check_logged "mthca: says that it rounds up" "num_qp=3000 corrected to a power of two, 4096"
	check_logged "mthca: says what -1 means" "num_cq=-1 corrected to the default, 65536"
	check_logged "mthca: says that it falls back" "log_mtts_per_seg=6 is not 1 to 5: .* 3$"
	check_parameters "mthca: sysfs has the values in force" num_qp=4096 num_cq=65536 \
		num_mpt=1048576 rdb_per_qp=8 log_mtts_per_seg=3
	list mthca0
	check_fields "mthca: the listing follows" max_qp=3072 max_cq=65408 max_mr=1048560 \
		max_qp_rd_atom=8 max_res_rd_atom=24576 max_mcast_grp=16
	check "mthca: its two ports talk" pair ibv_ud_pingpong -n 20 -d mthca0 -i 1 -- \
		ibv_ud_pingpong -n 20 -d mthca0 -i 2 localhost
}

check_mlx4_ethernet() {
	dummy_netdev
	check "mlx4: plugs in on Ethernet" add_roce mlx4
	list roce_mlx4
	check_fields "mlx4: lists one Ethernet port" vendor_part_id=4099 phys_port_cnt=1 \
		link_layer=Ethernet state=PORT_ACTIVE active_mtu=4096 port_lid=0
	relay "mlx4 on Ethernet" "$programs/cards" -d roce_mlx4 'ring/*'
	check_netdev_pairing roce_mlx4 d0
	check "mlx4: carries datagrams on Ethernet" pair_at localhost ibv_ud_pingpong -n 20 \
		-d roce_mlx4 -g "$(ipv4_gid roce_mlx4)"
	ip link set d0 mtu 1500
	relay "mlx4 on Ethernet" "$programs/cards" -d roce_mlx4 'driver/a-datagram*'
	rdma link delete roce_mlx4
	check "mlx4: its netdev is left as it was" wait_for test ! -L /sys/class/net/d0/device
}

[ -n "$(mellanox_cards)" ] || skip_all "no Mellanox card is under test"
reload
for card in $(cards mlx5); do
	device=$(device_of "$card")
	check_sysfs
	check_devlink
	relay "$card" "$programs/cards" -d "$device" 'driver/*' 'syndrome/*' 'scatter-to-cqe/*' 'uar/*'
done
for card in $(cards mlx4 mthca); do
	module=${card_module[$card]} device=$(device_of "$card")
	check_listing
	check_sysfs
	check_devlink
	# shellcheck disable=SC2086
	check_parameters "$card: sysfs has the defaults" ${defaults[$card]}
	check_descriptions
	relay "$card" "$programs/cards" -d "$device"
	relay "$card, deferred" "$programs/cards" -d "$device" --defer 100 'flush/*' 'ring/full*'
	if [ "$card" = mlx4 ]; then
		check_mlx4_ethernet
		check_mlx4_parameters
	else
		check_mthca_parameters
	fi
done
finish
