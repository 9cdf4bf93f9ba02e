#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Topology files as people save them, wrong ones, and damaged ones under the sanitizers.
# kernel: debian
# vm: none
# shellcheck source=tests/subnet/lib.sh
. "$(dirname "$0")/../subnet/lib.sh"

tool=$programs/topology-asan
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99
cd "$scratch" || exit

gives_the_diamond() {
	"$@" <"$diamond" >variant && "$tool" -o variant.out variant && cmp clean.out variant.out
}

# same NAME FILTER...
same() {
	check "$1 gives the same subnet" gives_the_diamond "${@:2}"
}

# wrong NAME MESSAGE LINE...
wrong() {
	printf '%s\n' "${@:3}" >wrong
	check_fails "$1" "^wrong:$2" "$tool" -o wrong.out wrong
}

survives_damage() {
	local seed status outcomes=()

	for ((seed = ${SEED:-1}; seed < ${SEED:-1} + $1; seed++)); do
		awk -v seed="$seed" 'BEGIN { srand(seed); n = split("0 255 -1 99999999999999999999 \" [ ] ( # = 0x \r", bits, " ") }
			rand() < 0.02 { print }
			rand() < 0.06 { at = int(rand() * length)
				$0 = substr($0, 1, at) (rand() < 0.7 ? bits[1 + int(rand() * n)] : "") substr($0, at + 2) }
			rand() < 0.99 { print }' discovered >damaged
		"$tool" -o /dev/null damaged &>said && status=0 || status=$?
		outcomes[status]=yes
		[[ $status = 0 || ($status = 1 && $(<said) = damaged:*) ]] || ! cat said damaged || return
	done
	[ "${!outcomes[*]}" = "0 1" ]
}

cat >discovered <<'END'
#
# Topology file: generated on Tue Dec  1 10:00:00 2026
#
Non-Chassis Nodes

vendid=0x2c9
devid=0xcf08
sysimgguid=0x1100
switchguid=0x1100(1100)
Switch	37 "S-0000000000001100"		# "rack "7";top" enhanced port 0 lid 3 lmc 0
[12][ext 3]	"H-0000000000002200"[2](2209) 		# "host mlx5_0" lid 9 4xEDR

vendid=0x2c9
devid=0x1017
sysimgguid=0x2200
caguid=0x2200
Ca	2 "H-0000000000002200"		# "host mlx5_0"
[2](2209) 	"S-0000000000001100"[12][ext 3]		# lid 9 lmc 0 "rack "7";top" lid 3 4xEDR
END

check_output "ibsim's form is read" '^cards 3, switches 4, cables 9$' "$tool" -o clean.out "$diamond"
check_output "and ibnetdiscover's" '^cards 1, switches 1, cables 1$' "$tool" -o discovered.out discovered
check "with its descriptions" grep -q 'rack "7";top' discovered.out
same "CRLF" sed 's/$/\r/'
same "CR" tr '\n' '\r'
same "a byte order mark" sed '1s/^/\xef\xbb\xbf/'
same "no end of the last line" head -c -1
same "blanks for tabs, and around everything" sed 's/\t/   /g; s/^/ \t/; s/$/ /; s/"\[/" [ /'
same "no blank line between records" sed '/^$/d'
same "a comment after and between lines" sed '/./s/$/ # a "remark"\n# another/'
same "lower case" sed 's/^Switch/switch/; s/^Hca/ca/'
same "leading zeros and hexadecimal" sed 's/\t8 /\t08 /; s/\[5\]/[0x5]/'
same "widths, and port 1 left out" sed 's/"\[1\]$/" w=4 s=4/'

card='Hca 1 "a"'
wrong "an unknown word" "1: expected Switch, Hca, Ca.* at 'Hub 4" 'Hub 4 "a"'
wrong "typographic quotes" "1: expected a name in double quotes.*not ASCII" 'Hca 1 “a”'
wrong "an open quote" "1: the name lacks its closing quote" 'Hca 1 "a'
wrong "a long name" "1: a name has from 1 to 64 bytes, and this has 65" "Hca 1 \"$(printf %065d 0)\""
wrong "a name twice" '2: "a" already has a record, on line 1' "$card" "$card"
wrong "three ports on a card" "1: a card's number of ports must be from 1 to 2, and is 3" 'Hca 3 "a"'
wrong "a number that would wrap" "1: .* must be from 1 to 254" 'Switch 18446744073709551617 "s"'
wrong "a peer without a record" '2: "s" has no record' "$card" '[1] "s"[1]'
wrong "a port that its node lacks" '2: "a" has no port 2, as line 1 gives it 1' "$card" '[2] "s"[1]'
wrong "or its peer" '2: "s" has no port 9' "$card" '[1] "s"[9]' 'Switch 8 "s"'
wrong "ends that disagree" '4: "a"\[1\] already has a cable to "s"\[1\], on line 2' \
	"$card" '[1] "s"[1]' 'Switch 8 "s"' '[2] "a"[1]'
wrong "a cable to its own port" "2: both ends" "$card" '[1] "a"[1]'
wrong "a cable after a blank line" "3: this cable is in no record" "$card" '' '[1] "a"[1]'
wrong "words after a cable" "2: expected the end of the line.* at 'fast'" "$card" '[1] "b"[1] fast'
wrong "a GUID twice" '4: the node GUID 10 is also that of "a", on line 2' \
	caguid=0x10 "$card" caguid=0x10 'Hca 1 "b"'
wrong "a router" "1: routers are not modelled" 'Rt 2 "r"'
wrong "no card" " there is no Hca" 'Switch 8 "s"'
check "a wrong file leaves no output" test ! -e wrong.out
iconv -t UTF-16 "$diamond" >wrong
check_fails "UTF-16 is named" "not as UTF-16" "$tool" wrong

"$fat_tree" 64 2 64 >largest
check_output "the largest subnet is taken" '^cards 128, switches 128, cables 4224$' "$tool" largest
check_fails "cards without end are refused" "^-:129: a subnet has at most 128 cards" \
	"$tool" - < <(seq -f 'Hca 1 "%.0f"' inf)
check_fails "and switches" "^-:129: a subnet has at most 128 switches" \
	"$tool" - < <(seq -f 'Switch 1 "%.0f"' inf)
check_fails "and a line" "^-:1: the line is longer" "$tool" - < <(tr '\0' x </dev/zero)
if in_full; then rounds=5000; else rounds=100; fi
check "damaged files are read or refused with a line" survives_damage $rounds

vm=$top/scripts/vm
check_fails "the runner passes a wrong file's line on" "wrong:1: there is a NUL" "$vm" --topology wrong true
check_fails "its nodes are the file's cards" "has 3 cards, and not 4" "$vm" --topology "$diamond" --nodes 4 true
check_fails "and only a file tells their number" "needs a number" "$vm" --nodes -- true
check_fails "an unknown manager is refused" "choose builtin or none" "$vm" --sm opensm true
finish
