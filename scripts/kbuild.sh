# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the scripts that run Kbuild. The environment chooses KDIR or KERNEL, CORE, CC,
# SOFTHCA_ARCH and COVERAGE=y.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Set KDIR, and "out" to the folder for this kernel's and core's modules.
select_kernel() {
	kernel_dir=/nonexistent
	choose_arch "${SOFTHCA_ARCH:-}"
	if [ -z "${KDIR:-}" ]; then
		kernel_dir=$("$top/scripts/kernel" --headers "${KERNEL:-debian}")
		KDIR=$kernel_dir/build
	fi
	[ -f "$KDIR/Module.symvers" ] ||
		die "$KDIR has no Module.symvers: KDIR must hold a kernel's headers or a built kernel"
	KDIR=$(realpath "$KDIR")
	export KDIR

	out=$build/$(cut -d '"' -f 2 "$KDIR/include/generated/utsrelease.h")
	case ${CORE:=softhca} in
	softhca) ;;
	stock) out+=-stock ;;
	*) die "unknown core '$CORE': choose softhca or stock" ;;
	esac
	out+=${COVERAGE:+-gcov}
}

# Kbuild writes beside the sources, so each variant is built in a tree of links to them.
# It takes no space in a path, so it reaches the tree through a descriptor.
# As that path is the same in every checkout, ccache serves them all.
open_tree() {
	tree=$1
	mkdir -p "$tree"
	exec 9<"$tree"
	flock 9
	find "$tree" -type l -delete
}

kbuild() (
	unset MAKEFLAGS MAKELEVEL MFLAGS ARCH "${!CONFIG_SOFTHCA_@}"
	# Without the variable, ccache preprocesses each file that it lacks before it compiles it.
	export PATH=/usr/lib/ccache:$PATH CCACHE_DEPEND=1
	use_toolchain "$kernel_dir" "$(type -P ccache)"
	make --no-print-directory -C "$KDIR" M=/proc/self/fd/9 -j"$(nproc)" "${toolchain_options[@]}" \
		${CC:+"CC=$CC"} CONFIG_DEBUG_INFO= CONFIG_DEBUG_INFO_BTF_MODULES= \
		{CONFIG_,}PAHOLE_VERSION=0 "$@" 2>&1 | sed -u 's|/proc/self/fd/9/||g' >&2
)

# Set "modules" to what was built, as paths within the tree.
list_modules() {
	mapfile -t modules < <(sed 's|^/proc/self/fd/9/||; s/\.o$/.ko/' "$tree/modules.order")
}

# check_imports SYMVERS: a function that our core lacks would link, silently, to the kernel's.
check_imports() {
	local strays

	strays=$(cd "$tree" && nm -uA "${modules[@]}" | awk '
		FILENAME == ARGV[1] { if ($3 ~ "^drivers/infiniband/") stock[$2]; next }
		FILENAME == ARGV[2] { delete stock[$2]; next }
		$NF in stock { print "  " $1, $NF }' "$KDIR/Module.symvers" "$1" -)
	[ -z "$strays" ] ||
		die "only the kernel's RDMA core exports these, and ours replaces it:"$'\n'"$strays"
}
