/* Clang's <math.h> for a GPU also defines CUDA's functions, under names that programs use for their
   own macros and functions. This stands in front of it, and gives those other names. */
#ifdef __OPENMP_NVPTX__
#pragma push_macro("abs")
#pragma push_macro("max")
#pragma push_macro("min")
#pragma push_macro("norm")
#pragma push_macro("normf")
#pragma push_macro("powi")
#pragma push_macro("rsqrt")
#pragma push_macro("rsqrtf")
#undef abs
#undef max
#undef min
#undef norm
#undef normf
#undef powi
#undef rsqrt
#undef rsqrtf
#define max __berth_cuda_max
#define min __berth_cuda_min
#define norm __berth_cuda_norm
#define normf __berth_cuda_normf
#include_next <__clang_cuda_math.h>
#pragma pop_macro("abs")
#pragma pop_macro("max")
#pragma pop_macro("min")
#pragma pop_macro("norm")
#pragma pop_macro("normf")
#pragma pop_macro("powi")
#pragma pop_macro("rsqrt")
#pragma pop_macro("rsqrtf")
#else
#include_next <__clang_cuda_math.h>
#endif
