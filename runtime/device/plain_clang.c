// The entry points of objects that Clang built without the plugin. The plugin replaces these calls
// in its own objects. LLVM's optimiser may have given such a kernel a worker loop of its own.
#include "runtime.h"

enum { MODE_SPMD = 2, MOST_VALUES = 32 };

// The start of Clang's KernelEnvironmentTy.
typedef struct {
  uint8_t needs_worker_loop, may_nest, mode;
  int32_t thread_and_team_bounds[4];
  int32_t reduction_bytes;
} Environment;

// The start of the array that a region's values are passed in.
enum { FUNCTION, WRAPPER, COUNT, VALUES };

ENTRY int32_t __kmpc_target_init(const Environment *kernel, Launch *launch) {
  uint64_t team_bytes = (uint64_t)THREAD_BYTES * block_size();
  __berth_publish_array(__berth_team_scratch(launch, kernel->reduction_bytes, team_bytes),
                        THREAD_BYTES);
  Thread *self = __berth_thread();
  bool has_workers = !(kernel->mode & MODE_SPMD);
  if (has_workers && kernel->needs_worker_loop)
    return __berth_start_workers(self, launch);
  __berth_start(self, launch, has_workers);
  return !has_workers || thread_in_block() == block_size() - WARP ? -1 : (int32_t)thread_in_block();
}

// A call through a pointer must have the callee's own number of arguments.
#define FIRST_0(each)
#define FIRST_1(each) FIRST_0(each), each(0)
#define FIRST_2(each) FIRST_1(each), each(1)
#define FIRST_3(each) FIRST_2(each), each(2)
#define FIRST_4(each) FIRST_3(each), each(3)
#define FIRST_5(each) FIRST_4(each), each(4)
#define FIRST_6(each) FIRST_5(each), each(5)
#define FIRST_7(each) FIRST_6(each), each(6)
#define FIRST_8(each) FIRST_7(each), each(7)
#define FIRST_9(each) FIRST_8(each), each(8)
#define FIRST_10(each) FIRST_9(each), each(9)
#define FIRST_11(each) FIRST_10(each), each(10)
#define FIRST_12(each) FIRST_11(each), each(11)
#define FIRST_13(each) FIRST_12(each), each(12)
#define FIRST_14(each) FIRST_13(each), each(13)
#define FIRST_15(each) FIRST_14(each), each(14)
#define FIRST_16(each) FIRST_15(each), each(15)
#define FIRST_17(each) FIRST_16(each), each(16)
#define FIRST_18(each) FIRST_17(each), each(17)
#define FIRST_19(each) FIRST_18(each), each(18)
#define FIRST_20(each) FIRST_19(each), each(19)
#define FIRST_21(each) FIRST_20(each), each(20)
#define FIRST_22(each) FIRST_21(each), each(21)
#define FIRST_23(each) FIRST_22(each), each(22)
#define FIRST_24(each) FIRST_23(each), each(23)
#define FIRST_25(each) FIRST_24(each), each(24)
#define FIRST_26(each) FIRST_25(each), each(25)
#define FIRST_27(each) FIRST_26(each), each(26)
#define FIRST_28(each) FIRST_27(each), each(27)
#define FIRST_29(each) FIRST_28(each), each(28)
#define FIRST_30(each) FIRST_29(each), each(29)
#define FIRST_31(each) FIRST_30(each), each(30)
#define FIRST_32(each) FIRST_31(each), each(31)
#define TYPE(index) void *
#define VALUE(index) call[VALUES + index]
#define CASE(count)                                                                                \
  case count:                                                                                      \
    ((void (*)(int32_t *, int32_t *FIRST_##count(TYPE)))call[FUNCTION])(                           \
        &zero, &zero FIRST_##count(VALUE));                                                        \
    break;

static void run_region(void **call) {
  int32_t zero = 0;
  // clang-format off
  switch ((size_t)call[COUNT]) {
    CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)
    CASE(9) CASE(10) CASE(11) CASE(12) CASE(13) CASE(14) CASE(15) CASE(16) CASE(17)
    CASE(18) CASE(19) CASE(20) CASE(21) CASE(22) CASE(23) CASE(24) CASE(25) CASE(26)
    CASE(27) CASE(28) CASE(29) CASE(30) CASE(31) CASE(32)
  default: break;
  }
  // clang-format on
}

// Clang 19's call.
ENTRY void __kmpc_parallel_51(Ident *at, int32_t id, int32_t condition, int32_t num_threads,
                              int32_t binding, void *function, void *wrapper, void **values,
                              size_t count) {
  if (count > MOST_VALUES) {
    vprintf("berth: error: a parallel region shares %lu variables; compile it with berth-cc\n",
            &count);
    __builtin_trap();
  }
  void *call[VALUES + MOST_VALUES] = {function, wrapper};
  __builtin_memcpy((void *)&call[COUNT], &count, sizeof count);
  for (size_t i = 0; i < count; i++)
    call[VALUES + i] = values[i];
  bool whole_block = __berth_thread()->level == 0 && !__berth_thread()->has_workers;
  if (whole_block)
    __berth_block_barrier();
  __berth_parallel(condition, num_threads, run_region, call, VALUES + count);
  if (whole_block)
    __berth_block_barrier();
}

// Clang 22's.
ENTRY void __kmpc_parallel_60(Ident *at, int32_t id, int32_t condition, int32_t num_threads,
                              int32_t binding, void *function, void *wrapper, void **values,
                              size_t count, int32_t is_strict) {
  __kmpc_parallel_51(at, id, condition, num_threads, binding, function, wrapper, values, count);
}

static void run_work(int16_t level, int32_t thread) {
  __berth_work()->region(__berth_work()->arguments);
}

// The worker loop compares `*wrapper` with the regions that it knows, and otherwise calls it.
ENTRY bool __kmpc_kernel_parallel(void **wrapper) {
  const Work *work = __berth_work();
  *wrapper = !work->region                ? nullptr
             : work->region == run_region ? work->arguments[WRAPPER]
                                          : (void *)run_work;
  return work->region && __berth_join_work(__berth_thread());
}

ENTRY void __kmpc_kernel_end_parallel(void) {}
ENTRY void __kmpc_get_shared_variables(void ***values) {
  *values = __berth_work()->arguments + VALUES;
}
ENTRY void __kmpc_barrier_simple_generic(Ident *at, int32_t id) { __berth_block_barrier(); }
ENTRY void __kmpc_barrier_simple_spmd(Ident *at, int32_t id) { __berth_block_barrier(); }
ENTRY int8_t __kmpc_is_spmd_exec_mode(void) { return (int8_t)!__berth_thread()->has_workers; }
ENTRY int16_t __kmpc_parallel_level(Ident *at, int32_t id) {
  return (int16_t)__berth_thread()->level;
}
