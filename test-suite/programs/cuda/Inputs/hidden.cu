// Kernels in a file of their own, which has no directives.
#ifdef WITHOUT_BERTH
__global__ void of_plain_clang(int *to, int where, int value) {
#else
__global__ void of_other_file(int *to, int where, int value) {
#endif
  if (to[where] != -1 && where > 0)
    to[where] = value;
}
