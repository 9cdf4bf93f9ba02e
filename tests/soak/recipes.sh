#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each recipe of docs/recipes.md, as it is written. The line after its block has what it prints.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=1200

our_core || skip_all "the recipes use our core"
awk -v folder="$scratch" '
	/^## / { name = folder "/" substr($0, 4) }
	/^```$/ { copying = 0 }
	copying { print >(name ".recipe") }
	/^```sh$/ { copying = 1 }
	/^It prints `/ { split($0, parts, "`"); print parts[2] >(name ".result") }' "$top/docs/recipes.md"

cd "$top" || exit
for recipe in "$scratch"/*.recipe; do
	name=$(basename "$recipe" .recipe)
	check_output "$name" "$(<"$scratch/$name.result")" bash -e "$recipe"
done
finish
