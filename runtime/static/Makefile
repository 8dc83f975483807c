# Makes the runtime that --berth-static-runtime links, from Cargo's two libraries in CARGO. It is one
# object, which shows only what the shared library does, and has the --wrap of api/build.rs.
# scripts/setup sets LLVM, CARGO and OUT.

$(OUT)/libberth.a: $(CARGO)/libberth.a $(OUT)/exports code.ld Makefile
	$(LLVM)/bin/llvm-nm --dynamic --defined-only --format=just-symbols $(CARGO)/libberth.so >$@.names
	$(LD) --relocatable --force-group-allocation --gc-sections --strip-debug --script=code.ld \
	  --wrap=__cxa_thread_atexit_impl \
	  $$(sed 's/^/--undefined=/' $@.names) $< -o $(OUT)/berth.o
	$(LLVM)/bin/llvm-objcopy --keep-global-symbols=$@.names $(WEAK:%=--weaken-symbol=%) $(OUT)/berth.o
	rm -f $@
	$(LLVM)/bin/llvm-ar rc $@ $(OUT)/berth.o
	rm $@.names $(OUT)/berth.o

# A program's own allocator or a sanitizer's comes first, as it does before the shared library.
WEAK := __cxa_atexit aligned_alloc calloc dlmopen dlopen free malloc malloc_usable_size memalign \
  posix_memalign pthread_create realloc thrd_create valloc \
  __sysv_signal bsd_signal sigaction signal sigset sysv_signal

$(OUT)/exports: $(CARGO)/libberth.so
	mkdir -p $(@D)
	$(LLVM)/bin/llvm-nm --dynamic --defined-only --format=just-symbols $< | sed 's/$$/;/; 1i {' >$@
	echo '};' >>$@
