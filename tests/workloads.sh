# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the suites that run middleware and kernel clients.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"

address=192.0.2.1

# settings_for CARD: what middleware needs on that Ethernet card. docs/clients.md says why.
settings_for() {
	unset UCX_UD_ETH_DGID_CHECK FI_UNIVERSE_SIZE
	[ "$1" != mlx4 ] || export UCX_UD_ETH_DGID_CHECK=n
	[ "$1" != cxgb3 ] || export FI_UNIVERSE_SIZE=64
}

# ucx_pair [VARIABLE=VALUE...] -- OPTION...: the client prints a result.
ucx_pair() {
	local program=(env)

	while [ "$1" != -- ]; do
		program+=("$1")
		shift
	done
	shift
	ready=tcp_listening capture pair "${program[@]}" "${ucx_perftest[@]}" -- \
		"${program[@]}" "${ucx_perftest[@]}" 127.0.0.1 -n 200 -w 10 "$@"
	local status=$?

	echo "$output"
	[[ $status = 0 && $output =~ Final:\ +200\  && $output != *ERROR* ]]
}

# ucx_transport DEVICE TRANSPORT TEST [OPTION...]
ucx_transport() {
	ucx_pair -- -d "$1:1" -x "$2" -t "${@:3}"
}

# ucx_protocol DEVICE TRANSPORTS TEST [OPTION...]
ucx_protocol() {
	ucx_pair UCX_NET_DEVICES="$1:1" UCX_TLS="$2" -- -t "${@:3}"
}

# mpi DEVICE HOSTS PROGRAM...: all traffic goes through the card. Debian turns UCX off by default.
mpi() {
	limited mpirun --allow-run-as-root --host "$2" --bind-to none --mca pml ucx --mca btl self \
		--mca pml_ucx_tls any --mca pml_ucx_devices any --mca mpi_yield_when_idle 1 \
		--mca plm_rsh_agent "$top/tests/mpi/agent" \
		-x UCX_NET_DEVICES="$1:1" -x UCX_TLS="${mpi_transports:-rc,self}" \
		${UCX_UD_ETH_DGID_CHECK:+-x UCX_UD_ETH_DGID_CHECK} "${@:3}"
}

# netpipe DEVICE HOSTS
netpipe() {
	capture mpi "$1" "$2" NPopenmpi -i -n 5 -u 65536 -o /tmp/netpipe
	local status=$?

	echo "$output"
	[[ $status = 0 && $(grep -c 'Integrity check passed' <<<"$output") = 28 ]]
}

# all_reduce DEVICE HOSTS
all_reduce() {
	mpi "$1" "$2" /usr/bin/python3 -m mpi4py "$top/tests/mpi/all_reduce.py"
}

# fabric_pingpong TYPE [OPTION...]
fabric_pingpong() {
	ready=tcp_listening pair_at $address fi_pingpong -p verbs -e "$1" -I 50 -S 1024 -c "${@:2}"
}

load_clients() {
	"$top/scripts/softhca-load" load "$@"
}

# serve_on CARD: leave only this card, serving $address on d0.
serve_on() {
	if [ "$1" = cxgb3 ]; then
		reload iw_cxgb3 netdev=d0
	else
		reload "${card_module[$1]}" cards=0 && add_roce "$1"
	fi
}

nvmet=/sys/kernel/config/nvmet

# Export a RAM disk of 32 MiB, which is /dev/ram0 at this end.
nvme_serve() (
	set -e
	modprobe brd rd_nr=1 rd_size=32768
	load_clients nvmet_rdma nvme_rdma
	[ -e $nvmet ] || mount -t configfs configfs ${nvmet%/*}
	cd $nvmet
	mkdir subsystems/nqn.test{,/namespaces/1} ports/1
	echo 1 >subsystems/nqn.test/attr_allow_any_host
	echo -n /dev/ram0 >subsystems/nqn.test/namespaces/1/device_path
	echo 1 >subsystems/nqn.test/namespaces/1/enable
	echo ipv4 >ports/1/addr_adrfam
	echo rdma >ports/1/addr_trtype
	echo $address >ports/1/addr_traddr
	echo 4420 >ports/1/addr_trsvcid
	ln -s $nvmet/subsystems/nqn.test ports/1/subsystems
)

# nvme_connect [,OPTION...]: the disk appears as /dev/nvme0n1.
nvme_connect() {
	echo "transport=rdma,traddr=$address,trsvcid=4420,nqn=nqn.test${1:-}" >/dev/nvme-fabrics &&
		wait_for test -b /dev/nvme0n1
}

# What is written over the fabric is on the target's disk, and reads back.
nvme_round_trip() {
	head -c 4M /dev/urandom >"$scratch/data" &&
		dd if="$scratch/data" of=/dev/nvme0n1 bs=256K oflag=direct &&
		dd if=/dev/ram0 bs=4M count=1 iflag=direct | cmp - "$scratch/data" &&
		dd if=/dev/nvme0n1 bs=256K count=16 iflag=direct | cmp - "$scratch/data"
}

nvme_stop() {
	[ ! -e /sys/class/nvme/nvme0 ] || echo 1 >/sys/class/nvme/nvme0/delete_controller
	rm $nvmet/ports/1/subsystems/nqn.test &&
		rmdir $nvmet/{ports/1,subsystems/nqn.test{/namespaces/1,}} &&
		rmmod nvme_rdma nvmet_rdma
}

# verified_fio DISK SIZE
verified_fio() {
	limited fio --name verify --filename "$1" --direct 1 --ioengine libaio --iodepth 16 \
		--rw randwrite --bsrange 512-256k --size "$2" --verify crc32c --verify_state_save 0 \
		--randseed "${SEED:-1}"
}

# The words that run a command where the NFS client is, which then has $nfs_client_address.
nfs_client=()

make_tree() {
	mkdir /tmp/tree
	cp -r "$top/hw" /tmp/tree
	head -c 9999999 /dev/urandom >/tmp/tree/large
}

nfs_serve() (
	set -e
	modprobe -a nfsd nfsv4
	load_clients rpcrdma
	mount -t tmpfs tmpfs /var/lib
	mkdir -p /var/lib/nfs/v4recovery /tmp/export /tmp/mount
	touch /var/lib/nfs/etab
	mount -t tmpfs tmpfs /tmp/export
	mount -t nfsd nfsd /proc/fs/nfsd
	exportfs -i -o rw,fsid=0,insecure,no_root_squash "${nfs_client_address:-$address}:/tmp/export"
	rpc.nfsd -N 3 -G 10 -L 10 --rdma=20049 2
)

nfs_mount() {
	limited "${nfs_client[@]}" mount -i -t nfs4 "$address:/" /tmp/mount \
		-o "vers=4.2,proto=rdma,port=20049,addr=$address,clientaddr=${nfs_client_address:-$address}"
}

# A second mount reads it, so that nothing comes from the client's cache.
nfs_copy_tree() {
	limited "${nfs_client[@]}" cp -r /tmp/tree /tmp/mount && "${nfs_client[@]}" umount /tmp/mount &&
		diff -r /tmp/tree /tmp/export/tree && nfs_mount &&
		limited "${nfs_client[@]}" diff -r /tmp/tree /tmp/mount/tree
}

nfs_stop() {
	"${nfs_client[@]}" umount /tmp/mount
	rpc.nfsd 0 && exportfs -ua && kill "$mountd" && wait "$mountd"
	umount /proc/fs/nfsd /tmp/export /var/lib && wait_for rmmod rpcrdma
}

check_nfs() {
	check "$1: an NFS server listens" nfs_serve
	rpc.mountd -F -N 3 >/dev/null 2>&1 &
	mountd=$!
	check "$1: the client mounts it over RDMA" nfs_mount &&
		check "$1: a tree of files compares equal at both ends" nfs_copy_tree
	check "$1: client and server go away" nfs_stop
}
