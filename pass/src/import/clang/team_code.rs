//! Chooses how each GPU kernel runs its team-level code, and rewrites the kernel for that.
//!
//! A kernel with no parallel region gets one thread for each team. One whose regions are all in
//! sight runs on every thread ([`super::team_plan`]). Any other has a main thread and
//! workers.

use super::team_plan::{self, Callees};
use super::{fuse_reductions, guards, team_memory, thread_state};
use crate::analysis::points_to::PointsTo;
use crate::device_code::{Kernel, REGISTER_BOUND, THREAD_BOUND, TeamCount, kernels};
use crate::llvm::{Module, Value, parallel_call};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::Result;
use berth_abi::{Execution, Optimisation, Shape};

/// A lone thread keeps variables up to this size in its frame.
const SERIAL_FRAME_BYTES: u64 = 1024;
/// Clang's bound on the threads of a kernel whose source sets none.
const DEFAULT_THREAD_BOUND: &str = "128";
const MOST_REGISTERS: &str = "255";

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let callees = Callees::of(module);
    let shared_bytes = team_memory::shared_bytes_left(module);
    for kernel in kernels(module) {
        let Some(environment) = kernel.environment() else {
            start_bare(module, &kernel);
            continue;
        };
        let regions = kernel.function.calls_to(parallel_call());
        let threads_wanted = regions.iter().filter_map(|call| call.operand(3).as_integer()).max();
        fuse_reductions::mark_results(&kernel);
        let (execution, shared) = choose(module, options, &kernel, &callees, environment.is_spmd);
        let team_bytes =
            team_memory::place(module, &kernel, &shared, shared_bytes, environment.reduction_bytes);
        start(module, &kernel, execution);
        let is_unbounded = kernel.function.note(THREAD_BOUND).is_none();
        if environment.teams == TeamCount::One && execution == Execution::Spmd && is_unbounded {
            // `ptxas` would save registers for other blocks to use.
            kernel.function.set_note(REGISTER_BOUND, MOST_REGISTERS);
        }
        kernel.set_team_count(environment.teams)?;
        kernel.set_shape(Shape {
            execution,
            loop_on_threads: environment.is_spmd && execution != Execution::Serial,
            threads_wanted: threads_wanted.unwrap_or(0).max(0) as u32,
            reduction_bytes: environment.reduction_bytes,
            team_bytes,
        })?;
    }
    Ok(())
}

/// Also returns the variables that the team needs one copy of.
fn choose(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    callees: &Callees,
    is_combined: bool,
) -> (Execution, Vec<Value>) {
    let function = kernel.function;
    if !callees.may_fork(function) {
        let large = team_plan::variables(module, function)
            .into_iter()
            .filter(|&(_, bytes)| bytes > SERIAL_FRAME_BYTES);
        return (Execution::Serial, large.map(|(variable, _)| variable).collect());
    }
    let pointers = PointsTo::of_kernel(module, function);
    let hidden = callees.hidden_fork(function);
    let spmd = match &pointers {
        _ if !is_combined && options.disabled.for_kernel(Optimisation::Spmd, &kernel.name) => {
            Err("spmd is turned off")
        }
        _ if hidden.is_some() => {
            Err("this call may start a parallel region that the compiler cannot see")
        }
        None => Err("it is too large to analyse"),
        Some(pointers) => {
            let fusion = fuse_reductions::choose(module, options, kernel, pointers);
            team_plan::plan_spmd(module, function, pointers, callees, fusion.as_ref(), is_combined)
                .map(|plan| (plan, fusion))
        }
    };
    match spmd {
        Ok((plan, fusion)) => {
            if !is_combined {
                kernel.done(
                    None,
                    Id::Spmd,
                    "every thread runs the team's code, with no state machine",
                );
            }
            guards::insert(module, &plan);
            fusion.into_iter().for_each(|fusion| fuse_reductions::apply(module, kernel, &fusion));
            (Execution::Spmd, plan.shared)
        }
        Err(reason) => {
            kernel.missed(
                hidden,
                Id::Spmd,
                &format!("a main thread hands out the parallel regions, because {reason}"),
            );
            (
                Execution::Workers,
                team_plan::shared_with_workers(module, function, pointers.as_ref()),
            )
        }
    }
}

/// Replaces Clang's start of the kernel with the device runtime's.
pub fn start(module: &Module, kernel: &Kernel, execution: Execution) {
    let function = kernel.function;
    let Some(init) = kernel.target_init() else { return };
    let has_workers = execution == Execution::Workers;
    init.replace_with(thread_state::start(module, init, function.parameters()[0], has_workers));

    // Teams talk to each other through their scratch memory.
    function.remove_parameter_attribute(0, "noalias");
    if has_workers || function.note(THREAD_BOUND).as_deref() == Some(DEFAULT_THREAD_BOUND) {
        function.remove_note(THREAD_BOUND);
    }
}

/// An `ompx_bare` kernel has no shape: all threads of the grid that its clauses give run its code. That
/// may still call the device runtime.
fn start_bare(module: &Module, kernel: &Kernel) {
    thread_state::start(module, kernel.function.start(), module.pointer().zero(), false);
    kernel.function.remove_note(THREAD_BOUND);
}
