#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In minimal Debian 12 and 13: the CI recipe and the README's commands, taken from those pages.
# "make quick" and "make test" build the debug kernel in each root, and so take EXTENT=all.
# kernel: debian
# vm: none
# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"

write_project() {
	cp "$top/examples/ctest/pin.c" "$root/project/my-rdma-test.c"
	printf '%s\n' 'LDLIBS = -libverbs' 'my-rdma-test:' 'check: ; ./my-rdma-test mlx5_0 1 && echo checked' \
		>"$root/project/Makefile"
	printf '#!/bin/sh\n%s\n' "$pingpong" | install /dev/stdin "$root/project/softhca/my-rdma-test"
	printf '#!/bin/sh\non node4 ibv_devices\n' | install /dev/stdin "$root/project/softhca/my-job"
}

readme_commands() {
	# shellcheck disable=SC2016
	sed -n '/^```sh$/,/^```$/s/ *#.*//p' "$top/README.md"
}

in_project() {
	inside SOFTHCA_CACHE=/project/.softhca-cache bash -ec "cd /project; $1"
}

for suite in ${SUITES:-bookworm trixie}; do
	new_root "$suite"
	copy_checkout /project/softhca
	write_project
	check_output "$suite: the CI recipe works" '^checked$' in_project \
		"$(sed -n '/^rdma:$/,/^```$/s/^    - //p' "$top/docs/first-steps.md")"

	mapfile -t lines < <(readme_commands)
	check "$suite: the README has commands" test ${#lines[@]} != 0
	for line in "${lines[@]}"; do
		case $line in
		'make quick' | 'make test') in_full || continue ;;
		'make shell') line="echo 'ibv_devices; exit' | script -qec '$line' /dev/null" ;;
		*--start\ g) line+='; scripts/vm --in g -- ibv_devices; scripts/vm --stop g' ;;
		esac
		check_output "$suite: $line" 'mlx5_[0-9]|iters|passed, 0 failed' in_project "cd softhca; $line"
	done
	check_equal "$suite: set-up then has nothing to do" "" "$(in_project 'softhca/scripts/setup run' 2>&1)"
	rm -rf --one-file-system "$root"
done
finish
