# Builds the device runtime as bitcode for any GPU from sm_70 on. scripts/setup sets LLVM, OUT
# and COMPILER, a file that changes with the choice of LLVM.

CFLAGS := --no-default-config --target=nvptx64-nvidia-cuda -march=sm_70 --cuda-feature=+ptx63 -nogpulib \
          -std=c23 -ffreestanding -fconvergent-functions -O2 -Wall -Wextra -Wno-unused-parameter \
          -Werror
PARTS := $(patsubst %.c,$(OUT)/device/%.bc,$(wildcard *.c))
LIBRARY := $(patsubst %.c,$(OUT)/device/%.bc,$(wildcard library/*.c))

.PHONY: all
all: $(addprefix $(OUT)/,libompdevice.a library.bc empty.bc libomptarget.devicertl.a)

# These two stand in for LLVM's device runtime, which Clang asks for. Only 19 asks for the archive.
$(OUT)/empty.bc: $(COMPILER)
	echo 'target triple = "nvptx64-nvidia-cuda"' | $(LLVM)/bin/opt -o $@

$(OUT)/libomptarget.devicertl.a:
	$(LLVM)/bin/llvm-ar rc $@

# The plugin links device.bc into each object. The archive serves objects from plain Clang.
$(OUT)/libompdevice.a: $(OUT)/device.bc $(OUT)/device/library/compare.bc
	rm -f $@
	$(LLVM)/bin/llvm-ar rcs $@ $^

$(OUT)/device.bc: $(PARTS)
$(OUT)/library.bc: $(LIBRARY)
$(OUT)/device.bc $(OUT)/library.bc:
	$(LLVM)/bin/llvm-link $^ -o $@

# A kernel's own compilation unrolls what is worth it.
$(OUT)/device/library/fortran_%.bc: CFLAGS += -fno-unroll-loops

$(OUT)/device/%.bc: %.c $(wildcard *.h library/*.h) Makefile $(COMPILER)
	mkdir -p $(@D)
	$(LLVM)/bin/clang $(CFLAGS) -c -emit-llvm $< -o $@

.PHONY: lint
lint:
	clang-tidy-22 --quiet *.c library/*.c -- $(CFLAGS)
