//! Lifts the loops of the host's parallel regions to the device, under `--berth-auto`.
//!
//! A region gets a *serial copy*, in which one thread runs what all would run alike, and each
//! worksharing loop becomes a call of the runtime. The runtime runs that loop as a kernel, or on
//! the host's threads. The original region stays, for whenever the runtime wants no part in it.
//!
//! The device's compilation reads the host's IR, and takes the same steps on it. Nothing here may
//! therefore depend on the target. A kernel's symbol holds a hash of its code, so were the two ever
//! to differ, the runtime would find no kernel.

pub mod analysis;
mod checks;
mod counters;
mod cut;
mod device;
mod fetches;
mod host;
mod loops;
mod reductions;
mod rows;
mod serial;

use super::lift::analysis::marks::{self, BEGIN, LAST, Marked, Traits};
use super::lift::analysis::stretch::{self, Stretch};
use super::lift::analysis::{Lifting, Refusal, arrays, carried, locks, portable, reaches};
use crate::device_code::{self, is_device_code, is_in_target_region};
use crate::llvm::{Loops, Module, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::lifted::schedules::{MONOTONIC, NONMONOTONIC};
use berth_abi::lifted::{Locks, Loop};
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

const FORK: &str = "__kmpc_fork_call";
/// With what variants add, a kernel's parameters fit the 4 KB that a GPU allows.
const MOST_PARAMETERS: usize = 400;

/// A region whose loops can all run on a device.
struct Lifted {
    serial: Value,
    loops: Vec<LiftedLoop>,
}

struct LiftedLoop {
    stretch: Stretch,
    /// The stretch as a function, and the serial copy's values that it takes after the counts.
    body: Value,
    inputs: Vec<Value>,
    /// The body with its fetches and tables, and the same with its checks. They still have their
    /// marks, and are there if the description names them.
    kernel: Option<Value>,
    checked: Option<Value>,
    traits: Traits,
    description: Loop,
}

pub fn run(module: &Module, options: &Options) -> Result<()> {
    match options.auto {
        true if is_device_code(module) => device::run(module, options),
        true => host::run(module),
        false => Ok(()),
    }
}

/// Each call that starts a region. What it adds to the module is not yet used.
fn lift_all(module: &Module) -> Vec<(Value, Lifting<Lifted>)> {
    let mut functions = module.defined_functions();
    let callees: HashSet<_> =
        functions.iter().copied().filter(|one| one.name() != "__clang_call_terminate").collect();
    functions.retain(|&one| !is_in_target_region(one));
    functions.iter().copied().for_each(super::corrections::libomp_loops::keep_chunks_in_order);
    let forks: Vec<_> = functions.into_iter().flat_map(|one| one.calls_to(FORK)).collect();
    let file = module.identity();
    forks
        .into_iter()
        .zip(0..)
        .map(|(fork, number)| (fork, lift(module, fork, &callees, [file, number])))
        .collect()
}

fn lift(
    module: &Module,
    fork: Value,
    callees: &HashSet<Value>,
    identity: [u64; 2],
) -> Lifting<Lifted> {
    let serial = serial::make(module, fork, callees)?;
    let (loops, next_after) = (Loops::of(serial), serial.post_dominators());
    let find = |begin| stretch::find(module, &loops, &next_after, begin);
    let stretches: Vec<_> = serial.calls_to(BEGIN).into_iter().map(find).collect::<Lifting<_>>()?;
    serial::check_outside(serial, &stretches)?;
    let lift_loop = |(stretch, number): (Stretch, u64)| {
        stretch.instructions.iter().try_for_each(|&at| portable::check(module, at))?;
        let mut lifted = make_kernels(module, stretch)?;
        stretch::check_bypasses(module, &lifted.stretch)?;
        name(&mut lifted, fork, (identity, number));
        Ok(lifted)
    };
    let loops = stretches.into_iter().zip(0..).map(lift_loop).collect::<Lifting<_>>()?;
    Ok(Lifted { serial, loops })
}

fn make_kernels(module: &Module, stretch: Stretch) -> Lifting<LiftedLoop> {
    let cut::Cut { function: body, inputs, variables } = cut::make(module, &stretch)?;
    let (kernel, fetches) = fetches::apply(module, body.clone_with_parameters(&[]));
    let mut arrays = arrays::find(kernel, &variables)?;
    let sections = locks::sections(kernel);
    let locks = check_locks(kernel, &sections)?;
    let folded = carried::check(module, kernel, &arrays, &sections)?;
    folded.iter().for_each(|&array| arrays.all[array].must_be_disjoint = true);
    for mark in [body, kernel].into_iter().flat_map(|function| function.calls_to(LAST)) {
        mark.replace_with(mark.operand(1));
    }
    let (reaches, guards) = reaches::find(module, kernel, &arrays);
    let (kernel, lookups) = rows::apply(module, kernel, &mut arrays.all, &arrays.row_loads);
    let traits = marks::traits(stretch.begin);
    let mut description = Loop {
        digits: stretch.marked.digits.len(),
        given: body.parameters().len(),
        parameters: kernel.parameters().len(),
        fetches,
        arrays: arrays.all,
        reaches,
        guards,
        record_bytes: stretch.marked.record_bytes() as usize,
        schedule: schedule(stretch.begin, traits),
        locks,
        has_tail: !folded.is_empty(),
        sets_errno: kernel.call_sites().into_iter().any(portable::sets_errno),
        ..Loop::default()
    };
    let checked = checks::may_be_needed(&description)
        .then(|| checks::apply(module, kernel, &lookups, &mut description));
    if checked.unwrap_or(kernel).parameters().len() > MOST_PARAMETERS {
        return Err(Refusal::at(stretch.begin, "a loop uses too many variables for one kernel"));
    }
    let kernel = Some(kernel).filter(|_| !checks::are_always_needed(&description));
    Ok(LiftedLoop { stretch, body, inputs, kernel, checked, traits, description })
}

fn check_locks(kernel: Value, sections: &[locks::Section]) -> Lifting<Locks> {
    let loops = Loops::of(kernel);
    let parallel = Marked::of_kernel(kernel).as_loop(&loops).expect("checked when it was cut");
    locks::check_waits(&loops, parallel, sections)?;
    let place = |section: &locks::Section| match marks::is_in_iteration(&loops, section.enter) {
        true => Locks::InIterations,
        false => Locks::InTail,
    };
    Ok(sections.iter().map(place).max().unwrap_or_default())
}

/// A thread's last values are those of the last iteration only if it runs none after that.
fn schedule(begin: Value, traits: Traits) -> i32 {
    let schedule = begin.operand(3).as_integer().expect("a constant") as i32;
    match traits.contains(Traits::NEEDS_LAST) {
        true => schedule & !NONMONOTONIC | MONOTONIC,
        false => schedule,
    }
}

fn name(lifted: &mut LiftedLoop, fork: Value, identity: impl Hash) {
    let LiftedLoop { stretch, kernel, checked, description, .. } = lifted;
    let text = format!("{description:?}");
    let names = |function: Value| {
        let mut hasher = DefaultHasher::new();
        (&identity, function.structural_hash(), function.parameters().len(), &text)
            .hash(&mut hasher);
        device_code::names_for(fork.function(), stretch.begin, hasher.finish())
    };
    description.symbol = kernel.map(|function| names(function).0);
    for (checks, &function) in description.checks.iter_mut().zip(checked.iter()) {
        checks.symbol = names(function).0;
    }
    description.name = device_code::names_for(fork.function(), stretch.begin, 0).1;
}
