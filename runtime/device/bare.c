// LLVM's routines for ompx_bare kernels, from ompx.h, and the memory of ompx_dyn_cgroup_mem.
#include "runtime.h"

extern __attribute__((address_space(3), aligned(16))) char __berth_dynamic_shared[];

ENTRY void *llvm_omp_target_dynamic_shared_alloc(void) { return (void *)__berth_dynamic_shared; }
ENTRY void *llvm_omp_get_dynamic_shared(void) { return (void *)__berth_dynamic_shared; }

#define DEFINE_QUERY(name, special)                                                                \
  ENTRY int ompx_##name(int dimension) {                                                           \
    return dimension == 0   ? __nvvm_read_ptx_sreg_##special##_x()                                 \
           : dimension == 1 ? __nvvm_read_ptx_sreg_##special##_y()                                 \
                            : __nvvm_read_ptx_sreg_##special##_z();                                \
  }

DEFINE_QUERY(thread_id, tid)
DEFINE_QUERY(block_dim, ntid)
DEFINE_QUERY(block_id, ctaid)
DEFINE_QUERY(grid_dim, nctaid)

// The barrier orders all accesses within the block.
ENTRY void ompx_sync_block(int order) { __berth_block_barrier(); }
ENTRY void ompx_sync_block_acq_rel(void) { __berth_block_barrier(); }
ENTRY void ompx_sync_block_divergent(int order) { __berth_block_barrier(); }

ENTRY uint64_t ompx_ballot_sync(uint64_t lanes, int vote) {
  return __nvvm_vote_ballot_sync((uint32_t)lanes, vote != 0);
}

ENTRY int ompx_shfl_down_sync_i(uint64_t lanes, int value, unsigned offset, int width) {
  return __nvvm_shfl_sync_down_i32((uint32_t)lanes, value, (int)offset,
                                   (WARP - width) << 8 | (WARP - 1));
}

ENTRY long ompx_shfl_down_sync_l(uint64_t lanes, long value, unsigned offset, int width) {
  uint64_t low = (uint32_t)ompx_shfl_down_sync_i(lanes, (int)value, offset, width);
  uint64_t high = (uint32_t)ompx_shfl_down_sync_i(lanes, (int)(value >> 32), offset, width);
  return (long)(high << 32 | low);
}

ENTRY float ompx_shfl_down_sync_f(uint64_t lanes, float value, unsigned offset, int width) {
  return __builtin_bit_cast(
      float, ompx_shfl_down_sync_i(lanes, __builtin_bit_cast(int, value), offset, width));
}

ENTRY double ompx_shfl_down_sync_d(uint64_t lanes, double value, unsigned offset, int width) {
  return __builtin_bit_cast(
      double, ompx_shfl_down_sync_l(lanes, __builtin_bit_cast(long, value), offset, width));
}
