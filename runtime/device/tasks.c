// Explicit tasks. Each runs at once on the thread that creates it, so its dependences always hold
// and there is never one to wait for.
#include "runtime.h"

enum { FINAL = 2, HAS_DESTRUCTORS = 8 };
// The clause of a taskloop.
enum { GRAINSIZE = 1, NUM_TASKS = 2 };

// The start of Clang's kmp_task_t. The task's private variables follow.
typedef struct Task {
  void *shared;
  int32_t (*run)(int32_t id, struct Task *task);
  int32_t part;
  int32_t (*destroy)(int32_t id, struct Task *task);
} Task;

// The fields of a taskloop's task, from its upper bound on.
typedef struct {
  uint64_t upper;
  int64_t step;
  int32_t is_last;
} LoopEnd;

// Comes before each task.
typedef struct {
  alignas(16) int32_t flags;
  // An untied task starts itself again for each of its parts.
  uint32_t running;
  uint32_t task_bytes;
  bool outer_in_task, outer_in_final;
} Header;

static inline Header *header_of(Task *task) { return (Header *)task - 1; }

ENTRY Task *__kmpc_omp_task_alloc(Ident *at, int32_t id, int32_t flags, size_t task_bytes,
                                  size_t shared_bytes, int32_t (*run)(int32_t, Task *)) {
  size_t padded = (task_bytes + 15) / 16 * 16;
  Header *header = __berth_allocate(sizeof(Header) + padded + shared_bytes);
  Task *task = (Task *)(header + 1);
  *header = (Header){.flags = flags, .task_bytes = (uint32_t)task_bytes};
  *task = (Task){.shared = (char *)task + padded, .run = run};
  return task;
}

ENTRY void __kmpc_omp_task_begin_if0(Ident *at, int32_t id, Task *task) {
  Thread *self = __berth_thread();
  Header *header = header_of(task);
  if (header->running++ > 0)
    return;
  header->outer_in_task = self->in_task;
  header->outer_in_final = self->in_final;
  self->in_task = true;
  self->in_final |= (header->flags & FINAL) != 0;
}

ENTRY void __kmpc_omp_task_complete_if0(Ident *at, int32_t id, Task *task) {
  Header *header = header_of(task);
  if (--header->running > 0)
    return;
  if (header->flags & HAS_DESTRUCTORS)
    task->destroy(id, task);
  __berth_thread()->in_task = header->outer_in_task;
  __berth_thread()->in_final = header->outer_in_final;
  free(header);
}

ENTRY int32_t __kmpc_omp_task(Ident *at, int32_t id, Task *task) {
  __kmpc_omp_task_begin_if0(at, id, task);
  task->run(id, task);
  __kmpc_omp_task_complete_if0(at, id, task);
  return 0;
}

ENTRY int32_t __kmpc_omp_task_with_deps(Ident *at, int32_t id, Task *task, int32_t count,
                                        void *list, int32_t unaliased_count, void *unaliased) {
  return __kmpc_omp_task(at, id, task);
}

// Constructs the private variables of a copy of a taskloop's task.
typedef void (*Duplicate)(Task *copy, Task *original, int32_t is_last);

// With no clause, one task takes all the iterations.
static inline uint64_t task_count(uint64_t iterations, int32_t clause, uint64_t number,
                                  bool is_strict) {
  // Clang gives an empty loop a negative count, in 64 bits or, for an unsigned counter, in 32.
  bool may_be_empty = (int64_t)iterations <= 0 || (1ULL << 32) - iterations < (1U << 20);
  if (may_be_empty || number == 0 || (clause != GRAINSIZE && clause != NUM_TASKS))
    return 1;
  if (clause == NUM_TASKS)
    return number < iterations ? number : iterations;
  return is_strict ? (iterations - 1) / number + 1 : iterations > number ? iterations / number : 1;
}

// Clang's loop counts up by one, and its bounds are in the task. That runs last, after its copies.
ENTRY void __kmpc_taskloop_5(Ident *at, int32_t id, Task *task, int32_t condition, uint64_t *lower,
                             LoopEnd *end, int64_t step, int32_t no_group, int32_t clause,
                             uint64_t number, int32_t is_strict, Duplicate duplicate) {
  const uint64_t iterations = end->upper - *lower + 1;
  const uint64_t tasks = task_count(iterations, clause, number, is_strict);
  const Header *header = header_of(task);
  for (uint64_t index = 0; index + 1 < tasks; index++) {
    uint64_t size = clause == GRAINSIZE && is_strict
                        ? number
                        : iterations / tasks + (index < iterations % tasks);
    Task *copy = __kmpc_omp_task_alloc(at, id, header->flags, header->task_bytes, 0, task->run);
    __builtin_memcpy(copy, task, header->task_bytes);
    LoopEnd *copy_end = (LoopEnd *)((char *)copy + ((char *)end - (char *)task));
    copy_end->upper = *lower + size - 1;
    copy_end->is_last = false;
    if (duplicate)
      duplicate(copy, task, false);
    __kmpc_omp_task(at, id, copy);
    *lower += size;
  }
  end->is_last = true;
  __kmpc_omp_task(at, id, task);
}

ENTRY void __kmpc_taskloop(Ident *at, int32_t id, Task *task, int32_t condition, uint64_t *lower,
                           LoopEnd *end, int64_t step, int32_t no_group, int32_t clause,
                           uint64_t number, Duplicate duplicate) {
  __kmpc_taskloop_5(at, id, task, condition, lower, end, step, no_group, clause, number, false,
                    duplicate);
}

// A task folds straight into the variable of the thread that it runs on.
ENTRY void *__kmpc_taskred_init(int32_t id, int32_t count, void *items) { return items; }
ENTRY void *__kmpc_taskred_modifier_init(Ident *at, int32_t id, int32_t is_worksharing,
                                         int32_t count, void *items) {
  return items;
}
ENTRY void __kmpc_task_reduction_modifier_fini(Ident *at, int32_t id, int32_t is_worksharing) {}
ENTRY void *__kmpc_task_reduction_get_th_data(int32_t id, void *group, void *variable) {
  return variable;
}

ENTRY void __kmpc_taskgroup(Ident *at, int32_t id) {}
ENTRY void __kmpc_end_taskgroup(Ident *at, int32_t id) {}
ENTRY int32_t __kmpc_omp_taskwait(Ident *at, int32_t id) { return 0; }
ENTRY int32_t __kmpc_omp_taskyield(Ident *at, int32_t id, int32_t part) { return 0; }
ENTRY void __kmpc_omp_taskwait_deps_51(Ident *at, int32_t id, int32_t count, void *list,
                                       int32_t unaliased_count, void *unaliased, int32_t no_wait) {}
ENTRY int32_t __kmpc_omp_reg_task_with_affinity(Ident *at, int32_t id, Task *task, int32_t count,
                                                void *list) {
  return 0;
}

ENTRY int omp_in_final(void) { return __berth_thread()->in_final; }
ENTRY int omp_in_explicit_task(void) { return __berth_thread()->in_task; }
ENTRY int omp_get_max_task_priority(void) { return 0; }
