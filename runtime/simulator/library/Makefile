# Builds the simulator's library as bitcode. scripts/setup sets LLVM, OUT and COMPILER, a file that
# changes with the choice of LLVM.

CFLAGS := --no-default-config -std=gnu23 -O2 -fPIC -frounding-math -fno-math-errno -ffp-contract=off \
          -Wall -Wextra -Wno-unused-parameter -Werror
PARTS := $(patsubst %.c,$(OUT)/device/simulator/%.bc,$(wildcard *.c))

$(OUT)/simulator.bc: $(PARTS)
	$(LLVM)/bin/llvm-link $^ -o $@

$(OUT)/device/simulator/%.bc: %.c simulator.h Makefile $(COMPILER)
	mkdir -p $(@D)
	$(LLVM)/bin/clang $(CFLAGS) -c -emit-llvm $< -o $@

# A float is computed in a double on purpose, so that an approximate instruction gets the exact result.
.PHONY: lint
lint:
	clang-tidy-22 --quiet --checks=-performance-type-promotion-in-math-fn *.c -- $(CFLAGS)
