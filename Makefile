# SPDX-License-Identifier: GPL-2.0
# The entry points; "make help" lists them. Kbuild describes the modules.

MAKEFLAGS += --no-print-directory
CFLAGS ?= -O2 -g

export SOFTHCA_ARCH ?= $(ARCH)
vm = scripts/vm $(KERNEL:%=--kernel %) $(CORE:%=--core %) $(SOFTHCA_ARCH:%=--arch %)

# The programs for a guest of another architecture are built apart, with a compiler from the cache.
arch := $(shell bash -c '. scripts/lib.sh; choose_arch "$$0"; echo $$arch $$host_arch' '$(SOFTHCA_ARCH)')
ifeq ($(arch),)
$(error ARCH is not known)
else ifeq ($(firstword $(arch)),$(lastword $(arch)))
O := build
else
O := build/$(firstword $(arch))
$(O)/% tools: export CC = '$(shell scripts/fetch compiler $(firstword $(arch)))/cc'
endif

define help
Targets:
  run         install what is missing, build, boot a guest and show the cards at work
  shell       the same guest, with a shell in it
  modules     build the modules into build/RELEASE/
  tools       build rdma-check, rdma-limits and softhca-topology into build/bin/
  clients     rebuild the kernel's IPoIB, storage and socket clients for our core
  bundle      pack the runner, a kernel and the modules for any Linux host, into build/
  deb         build a DKMS package into build/
  install     install the tools, and the modules built for the running kernel
  uninstall   remove them again
  quick       KUnit and the verbs cases on one card, under the checkers
  test        every suite, and lint beside them
  check       the suites alone, without set-up or lint
  soak        the long suites of tests/soak/
  lint        checkpatch, sparse, W=1 -Werror, shellcheck and mypy
  coverage    most suites under gcov: the share of lines reached, and what never ran
  smoke       rdma-core's programs from PREFIX, such as a newer build, on each card
  bench       perftest and real programs on our cards, rxe and siw, in one guest and between two
  clean       remove what was built; the guest kernels stay in their cache
  compile_commands.json   for clangd and other editors' tools

Variables:
  KERNEL=NAME             the guest kernel: debian, debug, newest, or the folder of your own
                          (test, check, soak: as each suite says)
  ARCH=arm64              the guest's architecture: amd64, arm64 or arm64-16k
  KDIR=DIR                modules: build for the kernel whose headers are in DIR
  KSRC=DIR                clients: the source of the kernel in KDIR
  PREFIX=DIR, DESTDIR=DIR install, uninstall: where (/usr/local)
  PREFIX=DIR              smoke: where rdma-core is installed (/usr)
  CORE=stock              build for the kernel's RDMA core, and leave ours out
  CONFIG_SOFTHCA_MLX4=n   leave a part out; Kconfig lists the parts
  SUITE="NAME..."         test, check, soak: only these, as in kunit or pingpong
  CARDS="mlx5 mthca"      test, check, soak, bench: only these cards
  JOBS=N                  test, check, soak: guests at a time (one for each CPU)
  SEED=N, V=1             test, check, soak: seed the random tests; show every result
  FILES="FILE..."         lint, test: lint only these
  RUNS=N                  bench: runs for each median (5)

To run a program of your own against the cards, see scripts/vm --help.
endef

.PHONY: modules help run shell quick test check soak lint coverage smoke bench clean programs tools \
	clients bundle deb install uninstall compile_commands.json

modules:
	@out=$$(scripts/build-modules) && echo "The modules are in $$out"

clients:
	@scripts/build-modules -s modules >/dev/null
	@out=$$(scripts/build-clients) && echo "The kernel clients are in $$out"

bundle:
	@scripts/setup run
	@packaging/bundle

deb install uninstall:
	@packaging/install $@

help:
	@: $(info $(help))

run:
	@scripts/setup run
	@$(MAKE) -s tools
	@scripts/build-modules >/dev/null
	@$(vm) --timeout 10m -- scripts/guest/demo

shell:
	@scripts/setup run
	@$(MAKE) -s tools
	@scripts/build-modules >/dev/null
	@$(vm)

test:
	@scripts/setup test
	@tests/run --lint $(SUITE)

quick:
	@scripts/setup test
	@CARDS="$(or $(CARDS),mlx5)" tests/run kunit verbs

check:
	@tests/run $(SUITE)

soak:
	@scripts/setup soak
	@$(MAKE) -s build/unpacked build/i386
	@tests/run $(patsubst %,tests/soak/%.sh,$(or $(SUITE),*))

lint:
	@scripts/setup test
	@scripts/lint $(FILES)

coverage:
	@scripts/setup test
	@scripts/coverage $(SUITE)

smoke: export SMOKE_PREFIX = $(abspath $(PREFIX))
smoke:
	@KERNEL=$(or $(KERNEL),debian) tests/run tests/smoke.sh

bench-vm = scripts/vm --stock --memory 3G --timeout 60m --env CARDS

bench:
	@scripts/setup bench
	@$(MAKE) -s tools build/tests/memcpy build/tests/scale
	@scripts/build-modules -s modules >/dev/null && scripts/build-clients nvme >/dev/null
	@tests/bench/runner.sh $(RUNS)
	@modules=$$(scripts/build-modules -s modules) && \
		$(bench-vm) -- tests/bench/host.sh "$$modules" $(RUNS) && \
		gnuplot tests/bench/sizes.gnuplot && echo "The plot is build/bench.svg" && \
		$(bench-vm) -- tests/bench/workloads.sh "$$modules" $(RUNS) && \
		$(bench-vm) -- tests/bench/check.sh "$$modules" $(RUNS) && \
		$(bench-vm) -- tests/bench/subnet.sh "$$modules" $(RUNS) && \
		$(bench-vm) --peer stock --cpus 1 -- tests/bench/wire.sh "$$modules" $(RUNS)

compile_commands.json:
	@scripts/compile-commands >$@

clean:
	rm -rf build compile_commands.json

# Each folder of C files under tests/, but runner/, is one program for the guest.
test-folders := $(filter-out tests/runner/,$(sort $(dir $(wildcard tests/*/*.c))))
test-programs := $(test-folders:%/=$(O)/%)
other-arch := $(if $(filter amd64,$(firstword $(arch))),arm64,x86)
test-objects := $(patsubst %.c,$(O)/obj/%.o,$(filter-out %_$(other-arch).c,$(wildcard tests/*/*.c)))
test-cflags := -std=gnu11 -D_GNU_SOURCE= -pthread -Wall -Wextra -Wno-unused-parameter -Werror \
	       -Iuapi -Itests

native-programs := build/tests/bugs-asan build/tests/topology-asan build/pyverbs build/opensm

programs: $(test-programs) tools $(if $(filter build,$(O)),$(native-programs))

# Debian ships rdma-core's tests compressed. Compiling them here saves each guest the time.
build/pyverbs: $(wildcard /usr/share/doc/rdma-core/tests)
	rm -rf $@ $@.new && mkdir -p $@.new
	cp -r /usr/share/doc/rdma-core/tests $@.new
	gunzip $@.new/tests/*.gz
	/usr/bin/python3 -m compileall -q $@.new
	mv $@.new $@

# Installed, these would start servers and hook into this machine's kernel upgrades.
build/unpacked:
	rm -rf $@.new && mkdir -p $@.new
	cd $@.new && apt-get -qq download dkms nfs-kernel-server open-iscsi
	dpkg -x $@.new/nfs-kernel-server_*.deb $@.new
	dpkg -x $@.new/open-iscsi_*.deb $@.new
	mv $@.new $@

# Installed, this would start a subnet manager on this machine's own adapters.
build/opensm:
	rm -rf $@.new && mkdir -p $@.new
	cd $@.new && { apt-get -qq download opensm 2>log || { cat log && false; } } && dpkg -x *.deb .
	mv $@.new $@

# Debian's 32-bit rdma-core. With lists of its own, so that this machine gains no architecture.
apt-i386 = apt-get -qq -o APT::Architecture=i386 -o APT::Architectures=i386 -o Dir::Cache="$$PWD" \
	   -o Dir::State::Lists="$$PWD/lists" -o Dir::State::status=/dev/null

build/i386:
	rm -rf $@.new && mkdir -p $@.new/lists/partial
	cd $@.new && $(apt-i386) update && $(apt-i386) download libc6 libgcc-s1 libnl-3-200 \
		libnl-route-3-200 libibverbs1 ibverbs-providers ibverbs-utils librdmacm1 \
		rdmacm-utils libibumad3 libibmad5 infiniband-diags
	cd $@.new && for deb in *.deb; do dpkg -x $$deb . || exit; done && rm -r *.deb lists
	mv $@.new $@

tools:
	@for tool in $(dir $(wildcard tools/*/Makefile)); do \
		$(MAKE) -C $$tool O=../../$(O)/bin || exit; \
	done

$(O)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(test-cflags) $(CFLAGS) -MMD -MP -c -o $@ $<

$(foreach program,$(test-programs), \
	$(eval $(program): $(filter $(program:$(O)/%=$(O)/obj/%)/%,$(test-objects))))
# A program takes from here what it does not define: the runner, and the fixture of tests/verbs.
$(O)/obj/tests.a: $(filter $(O)/obj/tests/runner/%,$(test-objects)) \
		   $(patsubst %,$(O)/obj/tests/verbs/%.o,main objects connect post expect umad data)
	rm -f $@ && $(AR) qcs $@ $^

# Not position-independent, so that 32-bit code in a case can reach the program's code and data.
$(test-programs): $(O)/obj/tests.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -no-pie -pthread -o $@ $(filter %.o,$^) $(O)/obj/tests.a \
		-Wl,--as-needed -libverbs -lrdmacm -lmlx4 -lmlx5

build/tests/bugs-asan: $(wildcard tests/bugs/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(test-cflags) -g -fsanitize=address -o $@ $(filter %.c,$^) -libverbs -lrdmacm -lmlx4

build/tests/topology-asan: $(wildcard tools/softhca-topology/*.[ch])
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE= -Iuapi -g -fsanitize=address,undefined -fno-sanitize-recover -o $@ \
		$(filter %.c,$^)

-include $(test-objects:.o=.d)
