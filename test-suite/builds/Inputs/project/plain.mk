# Make's built-in rules compile the sources, and link the program.
CFLAGS = -O2 -fPIC -MMD $(OFFLOAD_CFLAGS)
LDFLAGS = -Wl,-rpath,'$$ORIGIN' $(OFFLOAD_LIBS)
OFFLOAD_CFLAGS = -fopenmp
OFFLOAD_LIBS = -fopenmp

main: main.o libstatic.a libshared.so

libstatic.a: static.o
	$(AR) rcs $@ $^

libshared.so: shared.o
	$(CC) $(LDFLAGS) -shared $^ -o $@

-include *.d
