# Builds the device runtime as bitcode for any GPU from sm_70 on. scripts/setup sets LLVM and OUT.

CFLAGS := --target=nvptx64-nvidia-cuda -march=sm_70 --cuda-feature=+ptx63 -nogpulib -std=c23 \
          -ffreestanding -fconvergent-functions -O2 -Wall -Wextra -Wno-unused-parameter -Werror
PARTS := $(patsubst %.c,$(OUT)/device/%.bc,$(wildcard *.c))

# The plugin links device.bc into each object. The archive serves objects from plain Clang.
$(OUT)/libompdevice.a: $(OUT)/device.bc
	rm -f $@
	$(LLVM)/bin/llvm-ar rcs $@ $<

$(OUT)/device.bc: $(PARTS)
	$(LLVM)/bin/llvm-link $^ -o $@

$(OUT)/device/%.bc: %.c $(wildcard *.h) Makefile
	mkdir -p $(@D)
	$(LLVM)/bin/clang $(CFLAGS) -c -emit-llvm $< -o $@

.PHONY: lint
lint:
	$(LLVM)/bin/clang-tidy --quiet *.c -- $(CFLAGS)
