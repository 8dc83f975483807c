// Shuffles and votes give what PTX defines, and a block may wait for a later one.
// REQUIRES: gpu, llvm22
// RUN: %build for level in 0 2; do %cc -O$level -fopenmp-extensions %s -o %t.$level || exit; done
// RUN: %run %t.0 && %t.2
#include "Inputs/check.h"
#include <ompx.h>

enum { THREADS = 48, WIDTH = 8, SEGMENTS = (32 - WIDTH) << 8, KINDS = 7 };

static void exchanges(void) {
  unsigned got[KINDS][THREADS] = {0};
#pragma omp target teams ompx_bare num_teams(1) thread_limit(THREADS) map(got)
  {
    int me = ompx_thread_id_x();
    got[0][me] = 0;
#ifdef __NVPTX__
    unsigned all = me < 32 ? ~0U : 0xffff;
    got[0][me] = __nvvm_shfl_sync_idx_i32(all, me, 11, SEGMENTS | 31);
    got[1][me] = __nvvm_shfl_sync_up_i32(all, me, 3, SEGMENTS);
    got[2][me] = __nvvm_shfl_sync_down_f32(all, me, 3, SEGMENTS | 31);
    got[3][me] = __nvvm_shfl_sync_bfly_i32(all, me, 5, 31);
    got[4][me] = __nvvm_vote_ballot_sync(all, me % 4 == 1);
    got[5][me] = __nvvm_vote_all_sync(all, me > 3) + 2 * __nvvm_vote_any_sync(all, me == 3) +
                 4 * __nvvm_vote_uni_sync(all, me < 9);
    if (me % 2)
      got[6][me] = __nvvm_vote_ballot_sync(all & 0xaaaaaaaa, 1);
#endif
  }
  for (int me = 0; me < THREADS; me++) {
    unsigned all = me < 32 ? ~0U : 0xffff;
    EXPECT(got[0][me], me / WIDTH * WIDTH + 11 % WIDTH);
    EXPECT(got[1][me], me % WIDTH < 3 ? me : me - 3);
    EXPECT(got[2][me], me % WIDTH + 3 < WIDTH ? me + 3 : me);
    EXPECT(got[3][me], me ^ 5);
    EXPECT(got[4][me], all & 0x22222222);
    EXPECT(got[5][me], me < 32 ? 2 : 5);
    EXPECT(got[6][me], me % 2 ? all & 0xaaaaaaaa : 0);
  }
}

static void blocks_wait_for_each_other(void) {
  int turn = 7;
#pragma omp target teams ompx_bare num_teams(8) thread_limit(1) map(turn)
  {
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != ompx_block_id_x()) {
    }
    __atomic_fetch_sub(&turn, 1, __ATOMIC_RELAXED);
  }
  EXPECT(turn, -1);
}

int main(void) {
  exchanges();
  blocks_wait_for_each_other();
}
