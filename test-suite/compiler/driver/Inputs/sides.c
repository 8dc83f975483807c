#if __CUDA_ARCH__ == 800
#include "sm 80.h"
#elif __CUDA_ARCH__ == 900
#include "sm90.h"
#else
#include "host.h"
#endif
