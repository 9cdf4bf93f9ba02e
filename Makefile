# SPDX-License-Identifier: GPL-2.0
# The entry points; "make help" lists them. Kbuild describes the modules.

MAKEFLAGS += --no-print-directory
CFLAGS ?= -O2 -g

.PHONY: modules programs tools test check clean

modules:
	@out=$$(scripts/build-modules) && echo "The modules are in $$out"

test:
	@scripts/setup test
	@tests/run $(SUITE)

check:
	@tests/run $(SUITE)

clean:
	rm -rf build compile_commands.json

# Each folder of C files under tests/ is one program for the guest.
test-programs := $(patsubst %/,build/%,$(sort $(dir $(wildcard tests/*/*.c))))
test-objects := $(patsubst %.c,build/obj/%.o,$(wildcard tests/*/*.c))
test-cflags := -std=gnu11 -D_GNU_SOURCE= -pthread -Wall -Wextra -Wno-unused-parameter -Werror \
	       -Iuapi -Itests

programs: $(test-programs) tools

tools:
	@for tool in $(dir $(wildcard tools/*/Makefile)); do \
		$(MAKE) -C $$tool O=../../build/bin || exit; \
	done

build/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(test-cflags) $(CFLAGS) -MMD -MP -c -o $@ $<

$(foreach program,$(test-programs), \
	$(eval $(program): $(filter $(program:build/%=build/obj/%)/%,$(test-objects))))
$(test-programs):
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $^ -Wl,--as-needed -libverbs -lrdmacm -lmlx5

-include $(test-objects:.o=.d)
