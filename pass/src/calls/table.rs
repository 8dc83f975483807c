//! The table of what calls do, by their names. [`super::library`] and [`super::host_library`] read it, and add what
//! depends on a call's prototype or arguments.

use crate::llvm::Value;
use Known::*;
use Trait::*;

/// What a call does with pointers. The numbers are indices of its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    /// Touches none of the program's memory.
    Inert,
    /// May read and write what its arguments point to, and keeps no pointer.
    UsesArguments,
    /// Calls `region` with two thread numbers, then the arguments from `first` on.
    Fork {
        region: usize,
        first: usize,
    },
    /// Calls `region` with two thread numbers, then the elements of the array `values`.
    ForkWithArray {
        region: usize,
        values: usize,
    },
    /// Updates what the array `list` points to, perhaps by calling `combine` with such arrays.
    Reduce {
        list: usize,
        combine: Option<usize>,
    },
    /// Returns new memory, whose size is the product of the arguments `size`.
    Allocate {
        size: &'static [usize],
    },
    /// `posix_memalign`.
    AllocateInto,
    Reallocate,
    Free,
    /// Reads through its arguments at any depth, and writes nowhere else.
    Print,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trait {
    /// It only tells LLVM something, so it may be dropped.
    Hint,
    /// It is a hint about values, not about the life of a variable or its cache.
    Assumes,
    /// Only a compiler can name it, and it touches none of the program's memory, so host code needs no check.
    Unchecked,
    /// On the host, other threads may hear of this one there, and this one of them.
    Synchronises,
    /// It also waits for tasks.
    Joins,
    /// It stores a thread's share of a loop in its arguments.
    GivesBounds,
    /// The variables that it is given are made for it, and go no further.
    KeepsNothing,
    /// It is around any parallel loop on a GPU, and tells an iteration nothing of its thread or team.
    Framework,
    /// It gives every thread of a team the same result, or sets state that each thread keeps.
    Replicated,
}

const FORK: Known = Fork { region: 2, first: 3 };
const FORK_WITH_ARRAY: Known = ForkWithArray { region: 5, values: 7 };
const REDUCE: Known = Reduce { list: 4, combine: Some(5) };
const REDUCE_TEAMS: Known = Reduce { list: 4, combine: None };

/// A name that ends in `*` stands for all that start so, and comes before those.
const TABLE: &[(&str, Option<Known>, &[Trait])] = &[
    ("__assert*", Some(Inert), &[]),
    ("__berth_*", Some(Inert), &[]),
    ("__berth_acc_apart", None, &[Unchecked]),
    ("__berth_acc_device", None, &[Unchecked]),
    ("__berth_chunk*", None, &[KeepsNothing]),
    ("__berth_cuda_name", None, &[Unchecked]),
    ("__berth_cuda_site", None, &[Unchecked]),
    ("__berth_default_device", None, &[Unchecked]),
    ("__berth_eager_loop*", None, &[KeepsNothing]),
    ("__berth_end_local", None, &[Unchecked]),
    ("__berth_end_locals_below", None, &[Unchecked]),
    ("__berth_end_region", None, &[Unchecked]),
    ("__berth_error_path", None, &[Unchecked]),
    ("__berth_fold*", None, &[KeepsNothing]),
    ("__berth_in_team", None, &[Unchecked]),
    ("__berth_join_team", None, &[Unchecked]),
    ("__berth_leave_team", None, &[Unchecked]),
    ("__berth_local", None, &[Unchecked]),
    ("__berth_needs_helper", None, &[Unchecked]),
    ("__berth_nest_*", None, &[Framework]),
    ("__berth_count_filling", None, &[Unchecked]),
    ("__berth_pin_heap", None, &[Unchecked]),
    ("__berth_pin_stack", None, &[Unchecked]),
    ("__berth_private", None, &[Unchecked]),
    ("__berth_publish*", None, &[Framework]),
    ("__berth_reduce_grid", Some(REDUCE_TEAMS), &[Framework]),
    ("__berth_region", None, &[Unchecked]),
    ("__berth_round", None, &[Unchecked]),
    ("__berth_start_spmd*", None, &[Framework]),
    ("__cudaPopCallConfiguration", None, &[Unchecked]),
    ("__cudaPushCallConfiguration", None, &[Unchecked]),
    ("__errno_location", None, &[Unchecked]),
    ("__kmpc_alloc_shared*", Some(Allocate { size: &[0] }), &[Framework]),
    ("__kmpc_barrier*", Some(Inert), &[Joins, Replicated]),
    ("__kmpc_cancel*", Some(Inert), &[]),
    ("__kmpc_copyprivate*", None, &[Synchronises]),
    ("__kmpc_critical*", Some(Inert), &[Synchronises]),
    ("__kmpc_dispatch_*", Some(UsesArguments), &[Synchronises]),
    ("__kmpc_dispatch_deinit*", Some(Inert), &[]),
    ("__kmpc_dispatch_fini*", Some(Inert), &[]),
    ("__kmpc_dispatch_next*", None, &[GivesBounds]),
    ("__kmpc_dist_*", Some(UsesArguments), &[]),
    ("__kmpc_distribute_static_*", None, &[Framework, Replicated]),
    ("__kmpc_distribute_static_fini*", Some(Inert), &[]),
    ("__kmpc_distribute_static_init*", Some(UsesArguments), &[]),
    ("__kmpc_end_*", Some(Inert), &[]),
    ("__kmpc_end_critical*", None, &[Synchronises]),
    ("__kmpc_end_masked*", None, &[Synchronises]),
    ("__kmpc_end_master*", None, &[Synchronises]),
    ("__kmpc_end_ordered*", None, &[Synchronises]),
    ("__kmpc_end_reduce*", None, &[Synchronises]),
    ("__kmpc_end_serialized_parallel*", None, &[Synchronises]),
    ("__kmpc_end_single*", None, &[Synchronises]),
    ("__kmpc_end_taskgroup*", None, &[Joins]),
    ("__kmpc_flush*", Some(Inert), &[Synchronises]),
    ("__kmpc_for_static_*", None, &[Synchronises, Framework]),
    ("__kmpc_for_static_fini*", Some(Inert), &[]),
    ("__kmpc_for_static_init*", Some(UsesArguments), &[GivesBounds]),
    ("__kmpc_fork_call*", None, &[Synchronises]),
    ("__kmpc_fork_call", Some(FORK), &[]),
    ("__kmpc_fork_teams", Some(FORK), &[]),
    ("__kmpc_free_shared*", Some(Inert), &[Framework]),
    ("__kmpc_get_hardware_*", Some(Inert), &[]),
    ("__kmpc_get_hardware_num_*", None, &[Replicated]),
    ("__kmpc_get_hardware_num_threads_in_block*", None, &[Framework]),
    ("__kmpc_get_warp_size*", Some(Inert), &[]),
    ("__kmpc_global_thread_num*", Some(Inert), &[Unchecked, Framework, Replicated]),
    ("__kmpc_is_spmd_exec_mode*", Some(Inert), &[]),
    ("__kmpc_masked*", Some(Inert), &[Synchronises]),
    ("__kmpc_master*", Some(Inert), &[Synchronises]),
    ("__kmpc_nvptx_parallel_reduce_nowait_v2", Some(Reduce { list: 2, combine: Some(3) }), &[]),
    ("__kmpc_nvptx_teams_reduce_nowait_v2", Some(REDUCE_TEAMS), &[]),
    ("__kmpc_omp_target_task_alloc*", None, &[Synchronises]),
    ("__kmpc_omp_task*", None, &[Synchronises]),
    ("__kmpc_omp_taskwait*", None, &[Joins]),
    ("__kmpc_omp_wait_deps*", None, &[Joins]),
    ("__kmpc_ordered*", Some(Inert), &[Synchronises]),
    ("__kmpc_parallel_51", Some(FORK_WITH_ARRAY), &[]),
    ("__kmpc_parallel_60", Some(FORK_WITH_ARRAY), &[]),
    ("__kmpc_push_*", Some(Inert), &[Replicated]),
    ("__kmpc_push_num_threads", None, &[Unchecked]),
    ("__kmpc_push_proc_bind*", None, &[Synchronises]),
    ("__kmpc_reduce*", None, &[Synchronises, KeepsNothing]),
    ("__kmpc_reduce", Some(REDUCE), &[]),
    ("__kmpc_reduce_nowait", Some(REDUCE), &[]),
    ("__kmpc_reduction_get_fixed_buffer*", Some(Inert), &[Framework, Replicated]),
    ("__kmpc_serialized_parallel*", Some(Inert), &[Synchronises]),
    ("__kmpc_set_thread_limit*", Some(Inert), &[]),
    ("__kmpc_shuffle_*", Some(Inert), &[]),
    ("__kmpc_single*", Some(Inert), &[Synchronises]),
    ("__kmpc_syncwarp*", Some(Inert), &[]),
    ("__kmpc_target_*", Some(Inert), &[Replicated]),
    ("__kmpc_target_deinit*", None, &[Framework]),
    ("__kmpc_taskgroup*", None, &[Synchronises]),
    ("__kmpc_warp_active_thread_mask*", Some(Inert), &[]),
    ("__llvm_omp_vprintf", Some(Print), &[]),
    ("__nvvm_reflect*", Some(Inert), &[]),
    ("__tgt_*", None, &[KeepsNothing]),
    ("__tgt_mapper_num_components", None, &[Unchecked]),
    ("__tgt_push_mapper_component", None, &[Unchecked]),
    ("__tgt_target_*", Some(Inert), &[]),
    ("abort", Some(Inert), &[]),
    ("aligned_alloc", Some(Allocate { size: &[1] }), &[]),
    ("calloc", Some(Allocate { size: &[0, 1] }), &[]),
    ("cudaLaunch*", None, &[KeepsNothing]),
    ("free", Some(Free), &[]),
    ("llvm.assume*", Some(Inert), &[Unchecked, Replicated, Hint, Assumes]),
    ("llvm.experimental.noalias.scope.decl*", Some(Inert), &[Unchecked, Replicated, Hint, Assumes]),
    ("llvm.fake.use*", None, &[Unchecked, Hint]),
    ("llvm.invariant.*", Some(Inert), &[Unchecked, Hint]),
    ("llvm.lifetime.*", Some(Inert), &[Unchecked, Replicated, Hint]),
    ("llvm.prefetch*", None, &[Unchecked, Hint]),
    ("llvm.stackrestore*", None, &[Unchecked]),
    ("llvm.stacksave*", None, &[Unchecked]),
    ("llvm.trap*", Some(Inert), &[]),
    ("llvm.va_end*", None, &[Unchecked]),
    ("llvm.x86.sse2.pause*", None, &[Unchecked]),
    ("malloc", Some(Allocate { size: &[0] }), &[]),
    ("memalign", Some(Allocate { size: &[1] }), &[]),
    ("omp_get_schedule*", Some(UsesArguments), &[]),
    ("posix_memalign", Some(AllocateInto), &[]),
    ("printf", Some(Print), &[]),
    ("putchar", Some(Print), &[]),
    ("puts", Some(Print), &[]),
    ("realloc", Some(Reallocate), &[]),
    ("valloc", Some(Allocate { size: &[0] }), &[]),
    ("vprintf", Some(Print), &[]),
];

/// By the most specific row that says.
pub fn known(name: &str) -> Option<Known> {
    rows(name).filter_map(|&(_, known, _)| known).next_back()
}

/// A function has the traits of all its rows.
pub fn has(name: &str, wanted: Trait) -> bool {
    rows(name).any(|(_, _, traits)| traits.contains(&wanted))
}

/// False for anything but a call that names its function.
pub fn call_has(at: Value, wanted: Trait) -> bool {
    at.callee().is_some_and(|callee| has(&callee.name(), wanted))
}

fn rows(
    name: &str,
) -> impl DoubleEndedIterator<Item = &'static (&'static str, Option<Known>, &'static [Trait])> {
    TABLE.iter().filter(move |(row, ..)| {
        row.strip_suffix('*').map_or(*row == name, |start| name.starts_with(start))
    })
}
