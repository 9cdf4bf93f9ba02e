#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The example projects run their tests through one kept guest each, and stop it.
# kernel: debian
# vm: none
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
time_limit=900

# The runner with the modules under test, and a record of what it was asked.
cat >"$scratch/softhca-vm" <<END
#!/bin/bash
echo "\$1" >>${scratch@Q}/actions
[ "\$1" != --start ] || set -- "\$@" --kernel $KERNEL --modules ${SOFTHCA_MODULES@Q}
exec ${top@Q}/scripts/vm "\$@"
END
chmod +x "$scratch/softhca-vm"
chmod 755 "$scratch"
PATH=$scratch:$PATH
cp -r "$top"/examples/{ctest,pytest} "$scratch"

check_actions() {
	check_equal "$1" "--start --in --stop" "$(uniq "$scratch/actions" | xargs)"
	rm "$scratch/actions"
}

cd "$scratch/ctest" || exit
check "the ctest project builds" sh -c 'cmake -B build && cmake --build build'
check_output "its tests pass" '^100% tests passed, 0 tests failed out of 6' \
	ctest --test-dir build -j 4 --output-on-failure
check_actions "in one guest"

cd "$scratch/pytest" || exit
check_output "the pytest project's tests pass" '4 passed' /usr/bin/python3 -m pytest
check_actions "in one guest"
finish
