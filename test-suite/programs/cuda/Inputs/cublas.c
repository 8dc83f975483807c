// The names of cuBLAS that a test is linked against. It runs with the real library.
void cublasCreate_v2(void) {}
void cublasSaxpy_v2(void) {}
void cublasGetVector(void) {}
void cublasSetVectorAsync(void) {}
