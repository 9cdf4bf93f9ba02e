# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Packages from Debian's archive, of any release and architecture, unpacked into folders.
# The package lists are our own, so this needs no root and leaves the machine's apt as it is.
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
shopt -s inherit_errexit

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# mirror SUFFIX: where this machine gets Debian's releases, or with "-security" their fixes.
mirror() {
	local found

	found=$(apt-get update --print-uris 2>/dev/null | sed -En \
		"s,^'(.*)/dists/(bookworm|trixie|forky|sid|(old)*stable|testing)$1/InRelease'.*,\\1,p" |
		grep -Em 1 "/debian$1\$|^mirror") || true
	[ -z "${SOFTHCA_MIRROR:-}" ] || found=${SOFTHCA_MIRROR%/}$1
	echo "${found:-http://deb.debian.org/debian$1}"
}

configure_apt() {
	local suite=$1 release=${1%-backports} options="[signed-by=$keyring target=Packages]"

	mkdir -p "$apt_root"/{lists,archives}/partial
	{
		echo "deb $options $(mirror '') $release main"
		echo "deb $options $(mirror -security) $release-security main"
		[ "$suite" = "$release" ] || echo "deb $options $(mirror '') $suite main"
	} >"$apt_root/sources.list"
	cat >"$apt_root/apt.conf" <<-END
	#clear APT::Architectures;
	#clear APT::Update;
	#clear DPkg;
	APT { Architecture "$2"; Architectures { "$2"; }; Default-Release ""; };
	APT { Install-Recommends "false"; Sandbox::User "root"; Update::Error-Mode "any"; };
	Dir::Etc { SourceList "$apt_root/sources.list"; SourceParts "/dev/null"; };
	Dir::Etc { Preferences "/dev/null"; PreferencesParts "$apt_root/lists/partial"; };
	Dir { State "$apt_root"; State::status "/dev/null"; Cache "$apt_root"; };
	Dir::Cache { pkgcache "pkgcache.bin"; srcpkgcache ""; };
	Acquire { Retries "3"; GzipIndexes "false"; };
	Debug::NoLocking "true";
	END
}

# use_suite SUITE ARCH: choose what the functions below see. Lists serve for six hours.
use_suite() {
	[[ $(type -P apt-get) && -e $keyring ]] || die "fetching from Debian takes apt and" \
		"debian-archive-keyring. A bundle needs neither: see docs/hosts.md"
	apt_root=$cache/apt/$1-$2
	(
		lock_cache apt
		[ -z "$(find "$apt_root/updated" -mmin -360 2>/dev/null)" ] || exit 0
		configure_apt "$@"
		with_progress "reading the list of Debian's $1 for $2" "$apt_root/log" debian get update
		touch "$apt_root/updated"
	)
}

# debian get|cache ARGUMENT...
debian() {
	"apt-$1" -c "$apt_root/apt.conf" -q "${@:2}"
}

# with_dependencies [APT-OPTION...] PACKAGE...: print all that installing them would, with versions.
with_dependencies() {
	debian get --simulate install "$@" | sed -En 's/^Inst ([^ ]+) \(([^ ]+) .*/\1=\2/p' | grep .
}

# unpack DIR PACKAGE...: DIR/packages gains a line for each, which names its source.
unpack() {
	local dir=$1 deb
	shift

	mkdir -p "$dir/debs"
	(cd "$dir/debs" && debian get download "$@") || return
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar x --keep-directory-symlink --no-same-owner -C "$dir" || return
		# shellcheck disable=SC2016
		dpkg-deb -W --showformat '${Package} ${source:Package} ${source:Version}\n' "$deb"
	done >>"$dir/packages"
	rm -r "$dir/debs"
}

# unpack_root DIR [APT-OPTION...] PACKAGE...: with their dependencies, and /usr merged.
unpack_root() {
	local dir=$1 name packages
	shift

	for name in bin sbin lib lib64; do
		mkdir -p "$dir/usr/$name"
		ln -sfT "usr/$name" "$dir/$name"
	done
	packages=$(with_dependencies "$@") || return
	# shellcheck disable=SC2086
	unpack "$dir" $packages
}

# relink ROOT PATH...: make the programs there run on ROOT's libraries, which may be newer than ours.
relink() {
	local libraries=$1/usr/lib/${triplets[$host_arch]} file

	[[ $(type -P patchelf) ]] || die "patchelf is missing; '$top/scripts/setup run' installs it"
	while IFS= read -rd '' file; do
		patchelf --print-interpreter "$file" &>/dev/null || continue
		patchelf --force-rpath --set-rpath "$libraries" "$file"
		patchelf --set-interpreter "$libraries"/ld-linux*.so.? "$file"
	done < <(find "${@:2}" -type f -perm -u+x -print0)
}

# cached NAME COMMAND...: print a folder of the cache. "COMMAND... FOLDER" fills it, once.
cached() {
	local dir=$cache/$1

	if [ ! -e "$dir/complete" ]; then
		lock_cache "$1"
		if [ ! -e "$dir/complete" ]; then
			rm -rf "$dir"
			mkdir -p "$dir"
			"${@:2}" "$dir"
			touch "$dir/complete"
		fi
	fi
	echo "$dir"
}
