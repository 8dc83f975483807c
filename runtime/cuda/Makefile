# Builds what a CUDA program is linked with, and a response file with its options. scripts/setup sets
# LLVM and OUT.

# Each file calls its own wrappers. GNU ld refuses hidden ones beside a library that imports the same.
CFLAGS := -std=gnu23 -O2 -fPIC -fvisibility=protected -Wall -Wextra -Werror

$(OUT)/cuda-wrappers.options: $(OUT)/cuda-wrappers.o
	$(LLVM)/bin/llvm-nm --format=just-symbols $< | sed -n 's/^__wrap_/-Wl,--wrap=/p' >$@

$(OUT)/cuda-wrappers.o: wrappers.c Makefile
	$(LLVM)/bin/clang $(CFLAGS) -c $< -o $@

.PHONY: lint
lint:
	clang-tidy-22 --quiet *.c -- $(CFLAGS)
