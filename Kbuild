# SPDX-License-Identifier: GPL-2.0
# Entered through "make modules", which turns Kconfig into the .config read here.

ifneq ($(shell [ $$(($(VERSION) * 1000 + $(PATCHLEVEL))) -ge 6012 ] && echo $(CONFIG_X86_64)$(CONFIG_ARM64)),y)
$(error softhca needs Linux 6.12 or later on x86-64 or arm64, and this is $(KERNELRELEASE) on $(ARCH))
endif
ifneq ($(CONFIG_INFINIBAND),m)
$(error softhca needs a kernel with CONFIG_INFINIBAND=m)
endif
$(foreach option,PCI $(addprefix INFINIBAND_,USER_ACCESS USER_MEM ON_DEMAND_PAGING VIRT_DMA), \
	$(if $(CONFIG_$(option)),,$(error softhca needs a kernel with CONFIG_$(option))))

include $(src)/.config
softhca-options := $(filter CONFIG_SOFTHCA_%,$(.VARIABLES))
softhca-options := $(sort $(foreach o,$(softhca-options),$(if $(filter m,$($(o))),$(o))))
export $(softhca-options)

subdir-ccflags-y := -I$(src)/include -I$(src)/uapi -I$(src)/generated $(addprefix -D,$(softhca-options))
subdir-ccflags-y += -fmacro-prefix-map=$(src)/=
ifeq ($(CONFIG_X86)$(CONFIG_CC_IS_GCC),yy)
# "rep stos" is slow to start, and each message clears or copies a dozen small structures.
small-strings := unrolled_loop:256:noalign,libcall:-1:noalign
subdir-ccflags-y += $(foreach f,set cpy,-mmem$(f)-strategy=$(small-strings))
endif

# Each folder's own Kbuild says which option builds it.
obj-m += $(patsubst $(src)/%Kbuild,%,$(wildcard $(src)/*/Kbuild \
						$(src)/hw/*/Kbuild $(src)/hw/*/*/Kbuild))
