# SPDX-License-Identifier: GPL-2.0
# rdma-limits, and the library that "rdma-limits run" preloads. The program finds the
# library at ../lib/rdma-limits/ from its own folder, here and when installed.

O ?= ../../build/bin
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

obj := $(O)/../obj/rdma-limits
library := lib/rdma-limits/explain.so
manual := share/man/man1/rdma-limits.1
root := $(DESTDIR)$(PREFIX)

shared := counts device json memory request search units
program-objects := $(patsubst %,$(obj)/%.o,$(shared) main plan run show workload)
library-objects := $(patsubst %,$(obj)/%.o,$(shared) explain explain_modify hooks report)
flags := -std=gnu11 -D_GNU_SOURCE= -pthread -fPIC -Wall -Wextra -Wmissing-prototypes -Werror \
	 -I../../uapi

.PHONY: all install uninstall clean

all: $(O)/rdma-limits $(O)/../$(library)

$(O)/rdma-limits: $(program-objects)
	$(CC) $(LDFLAGS) -o $@ $^ -libverbs

$(O)/../$(library): $(library-objects) hooks.map
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -pthread -Wl,-z,defs,--version-script=hooks.map -o $@ \
		$(library-objects) -libverbs

$(obj)/%.o: %.c Makefile
	@mkdir -p $(O) $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

install: all
	install -D $(O)/rdma-limits "$(root)/bin/rdma-limits"
	install -D -m 644 $(O)/../$(library) "$(root)/$(library)"
	install -D -m 644 rdma-limits.1 "$(root)/$(manual)"

uninstall:
	rm -f "$(root)/bin/rdma-limits" "$(root)/$(library)" "$(root)/$(manual)"
	[ ! -d "$(root)/$(dir $(library))" ] || rmdir "$(root)/$(dir $(library))"

clean:
	rm -rf $(obj) $(O)/rdma-limits $(O)/../$(library)

-include $(wildcard $(obj)/*.d)
