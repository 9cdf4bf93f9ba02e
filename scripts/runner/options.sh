# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
# The command line of scripts/vm.

usage() {
	cat <<-END
	usage: ${0##*/} [OPTION...] [--] [COMMAND [ARGUMENT...]]
	       ${0##*/} --start NAME [OPTION...]
	       ${0##*/} --in NAME [OPTION...] [--] [COMMAND [ARGUMENT...]]
	       ${0##*/} --stop NAME

	Runs COMMAND, or an interactive shell, as root in a guest. The guest sees this
	machine's files read-only and the current folder read-write; it has its own /tmp.
	--start keeps a guest for any number of commands, until --stop.

	For a command (with --start, for each command):
	  --env NAME[=VAL]  set a variable in the guest, or pass ours on
	  --user            run as an ordinary user, who may lock 8 MiB
	  --stdin           read the terminal even though the output goes to a pipe
	  --timeout TIME    stop after TIME, as in 90, 90s or 5m (default: never);
	                    with --start, stop the guest then

	For the guest:
	  --kernel NAME     debian (Linux 6.12, the default), debug for KASAN, lockdep and
	                    kmemleak, newest, or the folder of a built or installed kernel
	  --arch NAME       amd64, arm64 or arm64-16k (default: this machine's). A guest of
	                    another architecture has Debian 12's programs, and not the host's
	  --core NAME       softhca (default), or stock for the kernel's own RDMA core
	  --stock           none of our modules: Debian's RDMA core, rxe and siw
	  --load WORDS      modules and parameters, as in 'mlx5_ib cards=2', or none
	                    (default: all, which brings ib0 with 10.0.0.1)
	  --modules DIR     take the modules from DIR, and build nothing
	  --cpus N          virtual CPUs (default 2)
	  --memory SIZE     as in 512M or 4G (default 2G)
	  --append WORDS    add to the kernel's command line
	  --share DIR       share another folder read-write
	  --log FILE        keep the kernel's log in FILE
	  --clients         also build the kernel's clients, such as nvme_rdma, for --load
	  --pcap FILE       record the cards' packets in FILE, for Wireshark
	  --nodes N         divide the guest into node1 to nodeN, each with its own card
	  --fabric NAME     what joins the nodes: ib (default), roce or iwarp
	  --cards WORDS     each node's cards, as in 'mlx5 mlx4' (default: mlx5, or cxgb3)
	  --topology FILE   build the InfiniBand subnet of FILE, in ibnetdiscover's or ibsim's
	                    format: an mlx5 card for each Hca, or with --nodes a node
	  --sm NAME         the subnet manager: builtin (default), or none to run opensm
	  --peer KIND       start a second guest: same as the first, or stock as with --stock

	With --nodes, COMMAND runs on node1, and "on NODE COMMAND" runs one on another.
	Node N has the address 10.0.0.N, and "mpirun --host" reaches it.

	With --peer, a cable joins the guests' eth0. The first is "primary", 198.51.100.1,
	and runs COMMAND; the second is "peer", 198.51.100.2, and runs what "on-peer" is given.

	The exit status is COMMAND's, or 123 after a kernel warning or crash, 124 after
	the timeout, and 125 if the guest could not be set up.
	END
}

action=run name='' environment=() user='' stdin='' limit=0
kernel=debian core=softhca cpus=2 memory=2G log='' modules='' appended='' clients='' peer=''
if is_bundle; then choose_arch "$(<"$top/bundled")"; else choose_arch ''; fi
load=() workdir=$(pwd -P) shares=("$workdir") pcap='' nodes='' fabric='' cards=() topology='' sm=builtin

# The variables that guest/main receives. An option that only the guest acts on needs a default
# above, a line in set_option, and its name here.
guest_settings=(shares action pcap nodes fabric cards sm)

set_option() {
	local words value

	case $1 in
	--start | --in | --stop)
		[ "$action" = run ] || die "choose one of --start, --in and --stop"
		[[ $2 =~ ^[[:alnum:]_][[:alnum:]_.-]{0,63}$ ]] ||
			die "$1: '$2' is not a name of up to 64 letters, digits, '.', '_' and '-'"
		action=${1#--} name=$2
		;;
	--kernel) kernel=$2 ;;
	--arch) choose_arch "$2" ;;
	--core) core=$2 ;;
	--cpus) cpus=$2 ;;
	--memory) memory=$2 ;;
	--append) appended+=" $2" ;;
	--timeout) limit=$2 ;;
	--log) log=$2 ;;
	--peer) peer=$2 ;;
	--pcap) pcap=${2:-/} ;;
	--nodes) nodes=${2:-0} ;;
	--topology) topology=${2:-/} ;;
	--sm) sm=$2 ;;
	--fabric) fabric=$2 ;;
	--cards) read -ra words <<<"${2//,/ }" && cards+=("${words[@]}") ;;
	--load) read -ra words <<<"$2" && load+=("${words[@]}") ;;
	--modules)
		[ -d "$2" ] || die "--modules: '$2' is not a folder"
		modules=$(realpath "$2")
		;;
	--share)
		[ -d "$2" ] || die "--share: '$2' is not a folder"
		shares+=("$(realpath "$2")")
		;;
	--env)
		[[ $2 =~ ^[A-Za-z_][A-Za-z0-9_]*(=|$) ]] || die "--env: '$2' is not NAME or NAME=VALUE"
		if [[ $2 = *=* ]]; then
			environment+=("$2")
		elif value=$(printenv "$2"); then
			environment+=("$2=$value")
		fi
		;;
	*) die "unknown option '$1'; see --help" ;;
	esac
}

check_guest_options() {
	local folder

	[[ $kernel != */* ]] || kernel=$(realpath -m "$kernel")
	[[ $kernel =~ ^(/|(debian|newest|(newest-)?(debug|kunit))$) ]] ||
		die "unknown kernel '$kernel': choose debian, debug, newest, or a path to your own"
	[[ $core =~ ^(softhca|stock|none)$ ]] || die "unknown core '$core': choose softhca or stock"
	[[ $peer =~ ^(same|stock|)$ ]] || die "unknown peer '$peer': choose same or stock"
	[[ $cpus =~ ^[1-9][0-9]?$ ]] || die "--cpus: '$cpus' is not a number from 1 to 99"
	[[ ${memory^^} =~ ^([1-9][0-9]{0,6})([MG]?)(I?B)?$ ]] ||
		die "--memory: '$memory' is not a size such as 512M or 4G"
	memory=${BASH_REMATCH[1]}
	[ "${BASH_REMATCH[2]}" != G ] || memory=$((memory * 1024))
	((memory >= 256)) || die "--memory: a guest needs at least 256M"
	for folder in "${shares[@]}"; do
		[[ ! $folder =~ ^/(proc|sys|dev)?$ ]] ||
			die "the guest cannot share /, /proc, /sys or /dev; run it from another folder"
	done
	[[ -z $pcap || $core != none ]] || die "--pcap records our cards, which --stock leaves out"
	plan_subnet
	plan_nodes
}

# check_options OPTION...: those that were given.
check_options() {
	local -A unit=([s]=1 [m]=60 [h]=3600)
	local option

	for option; do
		case $action$option in
		run* | start* | in--in | in--env | in--user | in--stdin | in--timeout | stop--stop) ;;
		*) die "$option does not go with --$action; give it to --start" ;;
		esac
	done
	[[ $limit =~ ^([0-9]{1,9})([smh]?)$ ]] || die "--timeout: '$limit' is not a time such as 90 or 5m"
	seconds=$((10#${BASH_REMATCH[1]} * ${unit[${BASH_REMATCH[2]:-s}]}))
	case $action in
	start | stop) [ ${#command[@]} = 0 ] || die "--$action takes no command; use --in $name" ;;
	*) [[ ${#command[@]} != 0 || -t 0 ]] || die "a shell needs a terminal; give a command, or see --help" ;;
	esac
	[[ $action = in || $action = stop ]] || check_guest_options
}

parse_arguments() {
	local given=()

	while [[ ${1:-} = -* ]]; do
		[ "$1" != -- ] || { shift && break; }
		given+=("${1%%=*}")
		case $1 in
		-h | --help) usage && exit ;;
		--version) echo "softhca $(<"$top/VERSION")" && exit ;;
		--stock) core=none ;;
		--clients) clients=yes ;;
		--stdin) stdin=yes ;;
		--user) user=yes ;;
		--*=*) set_option "${1%%=*}" "${1#*=}" ;;
		--nodes)
			# A topology tells the number.
			if [[ ${2---} = --* ]]; then nodes=each; else set_option "$1" "$2" && shift; fi
			;;
		*)
			[ $# -ge 2 ] || die "'$1' is unknown or lacks its value; see --help"
			set_option "$1" "$2"
			shift
			;;
		esac
		shift
	done
	command=("$@")
	check_options "${given[@]}"
}
