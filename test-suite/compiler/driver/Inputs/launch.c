// Makes the call of a CUDA program's launch, with a mock of the CUDA runtime under -DRUNTIME.
typedef struct {
  unsigned x, y, z;
} Size;

int cudaLaunchKernel(const void *, Size, Size, void **, unsigned long, void *);

#ifdef RUNTIME
int cudaGetFuncBySymbol(void **function, const void *kernel) { return *function = (void *)8, 0; }
#else
int cuInit(unsigned);

int main(void) { return cuInit(0) || cudaLaunchKernel(main, (Size){1, 1, 1}, (Size){1, 1, 1}, 0, 0, 0); }
#endif
