# Builds the objects that a program is linked with, each with a response file of its options.
# scripts/setup sets LLVM and OUT.

# Each file calls its own wrappers. GNU ld refuses hidden ones beside a library that imports the same.
CFLAGS := -std=gnu23 -O2 -fPIC -fvisibility=protected -Wall -Wextra -Werror
OBJECTS := $(OUT)/cuda-wrappers.o $(OUT)/pages-wrappers.o

.PHONY: all lint
all: $(OBJECTS) $(OBJECTS:.o=.options) $(OUT)/whole.o $(OUT)/isolated.o

$(OUT)/%.options: $(OUT)/%.o
	$(LLVM)/bin/llvm-nm --format=just-symbols $< | sed -n 's/^__wrap_/-Wl,--wrap=/p' >$@

$(OUT)/%-wrappers.o: %.c Makefile
	$(LLVM)/bin/clang $(CFLAGS) -c $< -o $@

$(OUT)/whole.o: KIND := 0x113
$(OUT)/isolated.o: KIND := 0x114
$(OUT)/whole.o $(OUT)/isolated.o: note.s Makefile
	$(LLVM)/bin/clang -Wa,-defsym,KIND=$(KIND) -c $< -o $@

lint:
	clang-tidy-22 --quiet *.c -- $(CFLAGS)
