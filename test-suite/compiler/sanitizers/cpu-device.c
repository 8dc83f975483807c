// A program for the CPU device links and runs with a sanitizer, which finds a kernel's mistakes.
// DEFINE: %{cc} = berth-cc -O1 -fopenmp --berth-device=cpu
// DEFINE: %{run} = env OMP_TARGET_OFFLOAD=mandatory %t

// RUN: %{cc} -fsanitize=address %s -o %t && %{run}
// RUN: not %{run} mistake 2>&1 | grep 'AddressSanitizer: stack-buffer-overflow'
// RUN: %{cc} -Xarch_host -fsanitize=thread %s -o %t && %{run}

// The device's code may come from an archive.
// RUN: %{cc} -fsanitize=undefined -fno-sanitize-recover=all -c %s -o %t.o
// RUN: rm -f %t.a && llvm-ar rc %t.a %t.o && %{cc} -fsanitize=undefined %t.a -o %t && %{run}
// RUN: not %{run} mistake 2>&1 | grep 'index 4 out of bounds'
int table[4] = {1, 2, 3, 4};
#pragma omp declare target(table)

int main(int count, char **words) {
  int last = 0;
#pragma omp target map(from : last)
  {
    volatile int own[4] = {0};
    last = table[3] + own[count + 2];
  }
  return last != 4;
}
