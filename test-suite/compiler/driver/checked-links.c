// Checks change nothing about how a program links and loads.
// A function that is never called need not be there, and a protected one needs no address in the executable.
// RUN: berth-cc -O2 -fPIC -shared -DLIBRARY %s -o %t.so
// RUN: berth-cc -O2 -fno-pic -no-pie %s %t.so -Wl,--allow-shlib-undefined -o %t && %t

// RUN: echo '{ global: entry; not_there; };' > %t.map
// RUN: berth-cc -O2 -flto -fPIC -shared -DLIBRARY %s -Wl,--version-script=%t.map -o %t.lto.so
// RUN: berth-cc -O2 -fcf-protection -nostdlib -fPIC -shared -DLIBRARY %s -Wl,-z,cet-report=error -o %t.cet.so

// RUN: berth-cc -O2 -c -DLIBRARY -Doptional=abort %s -o %t.o -w && llvm-objcopy --localize-hidden %t.o
// RUN: berth-cc -O2 -fopenmp --berth-device=cpu %t.o %s -o %t.local && %t.local
#ifdef LIBRARY
void optional(void);

__attribute__((visibility("protected"))) int entry(int *value) {
  if (*value != 42)
    optional();
  return 0;
}
#else
int entry(int *value);

int main(void) {
  int value = 41;
#pragma omp target map(value)
  value++;
  return entry(&value);
}
#endif
