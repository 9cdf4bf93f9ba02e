# SPDX-License-Identifier: GPL-2.0
# Builds and installs $(program) from $(sources) and $(libraries), and the library that it
# preloads, if any. A program finds that from its own folder, here and when installed.

O ?= ../../build/bin
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

obj := $(O)/../obj/tools
library ?= lib/softhca/preload.so
manual := share/man/man1/$(program).1
root := $(DESTDIR)$(PREFIX)

# Sources are named from tools/, without their suffix.
devices := $(addprefix rdma-limits/,counts device json memory request search units)
preload := $(devices) $(addprefix rdma-limits/,explain explain_modify report) \
	   $(patsubst ../%.c,%,$(wildcard ../rdma-check/preload/*.c))
exports := ../rdma-check/preload/exports.map

# The sanitizers unwind through the library by its frame pointers.
flags := -std=gnu11 -D_GNU_SOURCE= -pthread -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	 -fno-plt -fno-omit-frame-pointer -Wall -Wextra -Wno-unused-parameter \
	 -Wmissing-prototypes -Werror -I../../uapi

.PHONY: all install uninstall clean

all: $(O)/$(program) $(library:%=$(O)/../%)

$(O)/$(program): $(patsubst %,$(obj)/%.o,$(sources))
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^ $(libraries)

# dlsym() must find librdmacm through the library, whether that calls it or not.
$(library:%=$(O)/../%): $(preload:%=$(obj)/%.o) $(exports)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -pthread -Wl,-z,defs,-z,now,--version-script=$(exports) -o $@ \
		$(filter %.o,$^) -Wl,--no-as-needed -libverbs -lrdmacm

$(obj)/rdma-check/preload/dlopen.o: override CFLAGS += -O2

$(obj)/%.o: ../%.c ../common.mk
	@mkdir -p $(O) $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

install: all
	install -D $(O)/$(program) "$(root)/bin/$(program)"
	install -D -m 644 $(program).1 "$(root)/$(manual)"
ifneq ($(library),)
	install -D -m 644 $(O)/../$(library) "$(root)/$(library)"
endif

uninstall:
	rm -f "$(root)/bin/$(program)" "$(root)/$(manual)"
ifneq ($(library),)
	[ -e "$(root)/bin/rdma-check" ] || [ -e "$(root)/bin/rdma-limits" ] || \
		rm -f "$(root)/$(library)"
	[ ! -d "$(root)/$(dir $(library))" ] || \
		rmdir --ignore-fail-on-non-empty "$(root)/$(dir $(library))"
endif

clean:
	rm -rf $(obj) $(O)/$(program) $(library:%=$(O)/../%)

-include $(wildcard $(obj)/*/*.d $(obj)/*/*/*.d)
