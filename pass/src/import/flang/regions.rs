//! Turns libomp's teams and parallel regions into a GPU's, or corrects them for libomp.

use super::frames;
use super::reductions::{self, Threads};
use super::worksharing::{FORKS, is_composite, is_fork, is_teams};
use crate::calls::inlining::{call_region, inline_all};
use crate::calls::openmp::{FORK_TEAMS, GRID_REDUCE, PARALLEL_REDUCE, TARGET_INIT};
use crate::import::clang::worksharing::starts_loop;
use crate::llvm::{Builder, Loops, Module, Opcode, Predicate, Value, parallel_call};
use crate::remarks::line_of;
use anyhow::{Context, Result};
use std::collections::{HashMap, HashSet};

const BARRIER: &str = "__kmpc_barrier";
/// Of `OMPTgtExecModeFlags`.
const GENERIC: u64 = 1;
const SPMD: u64 = 2;

pub fn run(module: &Module, kernels: &[Value]) -> Result<()> {
    let with_teams: Vec<_> = kernels.iter().map(|&kernel| inline_teams(module, kernel)).collect();
    let mut scratch_bytes = HashMap::new();
    for function in module.defined_functions().into_iter().filter(|one| !kernels.contains(one)) {
        function.simplify("sroa<preserve-cfg>");
        frames::take_from_heap(module, function);
        let fork = function.users().into_iter().find(|&user| is_fork(user));
        let threads = match fork {
            Some(fork) if is_composite(function) && starts_all_threads(fork) => Threads::All,
            _ if is_composite(function) => Threads::OfTeams,
            _ => Threads::OfTeam,
        };
        let bytes = reductions::among_threads(module, function, threads);
        scratch_bytes.extend(fork.filter(|_| bytes > 0).map(|fork| (fork.function(), bytes)));
        if fork.is_some() {
            drop_last_barriers(function);
        }
    }
    for (&kernel, has_teams) in kernels.iter().zip(with_teams) {
        kernel.simplify("sroa<preserve-cfg>");
        frames::take_from_heap(module, kernel);
        let least_bytes = scratch_bytes.get(&kernel).copied().unwrap_or(0);
        let reduction_bytes = reductions::among_teams(module, kernel, has_teams).max(least_bytes);
        // A team's initial thread has no other to wait for.
        kernel.calls_to(BARRIER).into_iter().for_each(Value::erase);
        start(module, kernel, has_teams, reduction_bytes);
    }
    let any_fork = || FORKS.iter().find_map(|name| module.function(name)?.users().pop());
    while let Some(fork) = any_fork() {
        let unknown =
            || format!("{}: Berth does not know this kind of parallel region", line_of(fork));
        replace_fork(module, fork).with_context(unknown)?;
    }
    module.defined_functions().into_iter().for_each(|one| one.simplify("unreachableblockelim"));
    Ok(())
}

/// The code of a team's initial thread, where libomp runs it.
pub fn correct_teams(module: &Module, function: Value) {
    if !is_teams(function) {
        return;
    }
    // It would wait there for threads that are in no region.
    function.calls_to(BARRIER).into_iter().for_each(Value::erase);
    // A region that `if` turns off would forget its team's number.
    for fork in function.calls_to("__kmpc_fork_call_if") {
        let (at, builder) = (fork.operand(0), Builder::before(module, fork));
        let is_off = builder.compare(Predicate::LLVMIntEQ, fork.operand(3), module.int(0));
        let builder = Builder::before(module, builder.if_then(is_off));
        let thread = builder.call_named("__kmpc_global_thread_num", module.integer(32), &[at]);
        builder.call_void("__kmpc_push_num_threads", &[at, thread, module.int(1)]);
        fork.set_operand(3, module.int(1));
    }
}

/// Tells whether the kernel has teams.
fn inline_teams(module: &Module, kernel: Value) -> bool {
    let Some(fork) = kernel.calls_to(FORK_TEAMS).pop() else { return false };
    let teams = fork.operand(2);
    call_region(module, fork);
    inline_all(kernel, &HashSet::from([teams]));
    teams.erase_function();
    true
}

/// Those after which the region only ends, or folds its reductions.
fn drop_last_barriers(region: Value) {
    let is_own = |address: Value| address.underlying_object().is(Opcode::LLVMAlloca);
    let is_unordered = |at: Value| match at.opcode() {
        Some(Opcode::LLVMLoad) => is_own(at.operand(0)),
        Some(Opcode::LLVMStore) => is_own(at.operand(1)),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => false,
        _ => {
            !at.is_call()
                || [
                    BARRIER,
                    GRID_REDUCE,
                    PARALLEL_REDUCE,
                    "__kmpc_global_thread_num",
                    "__kmpc_reduction_get_fixed_buffer",
                ]
                .iter()
                .any(|name| at.calls(name))
        }
    };
    let is_folding = |block: &Value| block.name().starts_with("reduce.switch.nonatomic");
    let folding: HashSet<_> =
        region.blocks().into_iter().filter(is_folding).flat_map(Value::dominated_blocks).collect();
    for barrier in region.calls_to(BARRIER) {
        let later =
            barrier.block().successors().into_iter().flat_map(|next| next.blocks_up_to(None));
        let later = later.filter(|block| !folding.contains(block)).flat_map(Value::contents);
        if std::iter::successors(barrier.next(), |at| at.next()).chain(later).all(is_unordered) {
            barrier.erase();
        }
    }
}

/// If a kernel has one parallel region, and no other directive that shares work.
fn only_fork(kernel: Value) -> Option<Value> {
    let calls = kernel.call_sites();
    let [fork] = calls.iter().copied().filter(|&call| is_fork(call)).collect::<Vec<_>>()[..] else {
        return None;
    };
    (Loops::of(kernel).holding(fork).is_none() && !calls.iter().any(starts_loop)).then_some(fork)
}

/// Every thread of every team comes to it, and runs its region.
fn starts_all_threads(fork: Value) -> bool {
    let (kernel, loops) = (fork.function(), Loops::of(fork.function()));
    let mut exits = kernel.instructions().into_iter().filter(|at| at.is(Opcode::LLVMRet));
    only_fork(kernel) == Some(fork)
        && fork.calls(FORKS[0])
        && kernel.calls_to("__kmpc_push_num_threads").is_empty()
        && exits.all(|exit| loops.dominates(fork, exit))
}

/// Begins and ends a kernel as Clang does.
fn start(module: &Module, kernel: Value, has_teams: bool, reduction_bytes: u64) {
    let calls = kernel.call_sites();
    let is_one_region =
        only_fork(kernel).is_some_and(|fork| !has_teams || is_composite(fork.operand(2)));
    let counts_teams =
        |call: &Value| call.calls("__kmpc_push_num_teams_51") && !call.operand(3).is_zero();
    let [fewest, most] = match has_teams {
        false => [1, 1],
        true if calls.iter().any(counts_teams) => [1, u32::MAX],
        true => [0, 0],
    };
    let bytes = [0, 0, if is_one_region { SPMD } else { GENERIC }]
        .map(|one| module.integer(8).constant(one));
    let numbers = [1, 0, fewest, most, reduction_bytes as u32, 0].map(|one| module.int(one));
    let configuration = module.constant_structure(&[&bytes[..], &numbers].concat());
    let environment =
        module.define_constant("berth.environment", module.constant_structure(&[configuration]));

    for exit in kernel.make_exits() {
        Builder::before(module, exit).call_void("__kmpc_target_deinit", &[]);
    }
    let entry = kernel.entry_block();
    let (variables, code): (Vec<_>, Vec<_>) = entry
        .contents()
        .into_iter()
        .partition(|one| one.is(Opcode::LLVMAlloca) && one.operand(0).is_integer());
    variables.into_iter().for_each(|variable| variable.move_before(code[0]));
    let own_code = code[0].split_block();
    let workers_exit = entry.terminator().split_block();
    workers_exit.end_with_return();
    let builder = Builder::before(module, entry.terminator());
    let kind =
        builder.call_named(TARGET_INIT, module.integer(32), &[environment, kernel.parameters()[0]]);
    entry.branch_on(
        builder.compare(Predicate::LLVMIntEQ, kind, module.int(u32::MAX)),
        own_code,
        workers_exit,
    );
    kernel.make_gpu_entry();
}

/// Flang's region takes a structure of pointers, which is as good as the array that a GPU's is started with.
fn replace_fork(module: &Module, fork: Value) -> Option<()> {
    let (written, arguments) = (fork.operand(2), fork.arguments());
    let has_condition = fork.calls("__kmpc_fork_call_if");
    let pointers =
        arguments.get(3 + usize::from(has_condition)).copied().filter(|one| !one.is_constant());
    let count = pointers.map_or(Some(0), |one| module.size_of_object(one))? / 8;
    let region = with_separate_pointers(module, written, count);

    let mut earlier = std::iter::successors(fork.previous().or_else(|| end_before(fork)), |&at| {
        at.previous().or_else(|| end_before(at))
    })
    .take_while(|&at| !is_fork(at) && !at.calls(parallel_call()));
    let asked = earlier.find(|at| at.calls("__kmpc_push_num_threads"));
    let (none, null) = (module.int(u32::MAX), module.pointer().zero());
    let builder = Builder::before(module, fork);
    let condition = has_condition.then(|| {
        builder.resize(builder.widen(builder.is_not_zero(arguments[3]), false), none.type_of())
    });
    let team =
        [condition.unwrap_or(module.int(1)), asked.map_or(none, |call| call.operand(2)), none];
    let work = [region, null, pointers.unwrap_or(null), module.size(count), module.int(0)];
    builder
        .call_void(parallel_call(), &[&[arguments[0], module.int(0)][..], &team, &work].concat());
    asked.into_iter().chain([fork]).for_each(Value::erase);
    if written.users().is_empty() {
        written.erase_function();
    }
    Some(())
}

/// The end of the only block that leads to this instruction's.
fn end_before(at: Value) -> Option<Value> {
    <[_; 1]>::try_from(at.block().predecessors()).ok().map(|[block]| block.terminator())
}

fn with_separate_pointers(module: &Module, written: Value, count: u64) -> Value {
    let old = written.parameters().len();
    let copy = written.clone_with_parameters(&vec![module.pointer(); 2 + count as usize]);
    let (parameters, builder) = (copy.parameters(), Builder::at_start(module, copy));
    let structure = builder.alloca(8 * count, 8);
    for (&pointer, index) in parameters[old + 2..].iter().zip(0..) {
        builder.store(pointer, builder.at_offset(structure, 8 * index));
    }
    for (old, new) in
        parameters[..old].iter().zip([parameters[old], parameters[old + 1], structure])
    {
        old.replace_uses(new);
    }
    let region = copy.drop_parameters(old);
    region.simplify("sroa<preserve-cfg>");
    region
}
