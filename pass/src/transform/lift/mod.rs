//! Lifts the loops of the host's parallel regions to the device, under `--berth-auto`.
//!
//! A region gets a *serial copy*, in which one thread runs what all would run alike, and each
//! worksharing loop becomes a call of the runtime. The runtime runs that loop as a kernel, or on
//! the host's threads. The original region stays, for whenever the runtime wants no part in it.
//!
//! The device's compilation reads the host's IR, and takes the same steps on it. Nothing here may
//! therefore depend on the target. A kernel's symbol holds a hash of its code, so were the two ever
//! to differ, the runtime would find no kernel.

mod counters;
mod cut;
mod device;
mod fetches;
mod host;
mod loops;
mod reductions;
mod rows;
mod serial;

use crate::analysis::lifting::marks::{self, BEGIN, Traits};
use crate::analysis::lifting::stretch::{self, Stretch};
use crate::analysis::lifting::{Lifting, Refusal, arrays, carried, portable};
use crate::kernel::{self, is_device_code, is_in_target_region};
use crate::llvm::{Loops, Module, Value};
use crate::options::Options;
use anyhow::Result;
use berth_summary::lifted::{Locks, Loop};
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
    /// The body with its fetches and tables. It still has its marks.
    kernel: Value,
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
        let has_tail = carried::check(&stretch, &loops, &next_after)?;
        let entries = stretch.instructions.iter().filter(|&&at| marks::enters_critical(at));
        let place = |&at: &Value| {
            if marks::is_in_iteration(&loops, at) { Locks::InIterations } else { Locks::InTail }
        };
        let locks = entries.map(place).max().unwrap_or_default();
        let mut lifted = make_kernel(module, stretch, Loop { has_tail, locks, ..Loop::default() })?;
        name(&mut lifted, fork, (identity, number));
        Ok(lifted)
    };
    let loops = stretches.into_iter().zip(0..).map(lift_loop).collect::<Lifting<_>>()?;
    Ok(Lifted { serial, loops })
}

fn make_kernel(module: &Module, stretch: Stretch, description: Loop) -> Lifting<LiftedLoop> {
    let cut::Cut { function: body, inputs, variables } = cut::make(module, &stretch)?;
    let (kernel, fetches) = fetches::apply(module, body.clone_with_parameters(&[]));
    let (mut arrays, row_loads) = arrays::find(kernel, &variables)?;
    let traits = marks::traits(stretch.begin);
    let reaches = counters::reaches(module, kernel, traits);
    let kernel = rows::apply(module, kernel, &mut arrays, &row_loads);
    let parameters = kernel.parameters().len();
    if parameters > MOST_PARAMETERS {
        return Err(Refusal::at(
            stretch.begin,
            &format!("a loop uses more than {MOST_PARAMETERS} variables"),
        ));
    }
    let description = Loop {
        digits: stretch.marked.digits.len(),
        given: body.parameters().len(),
        parameters,
        fetches,
        arrays,
        reaches,
        record_bytes: stretch.marked.record_bytes() as usize,
        is_static: traits.contains(Traits::STATIC),
        ..description
    };
    Ok(LiftedLoop { stretch, body, inputs, kernel, traits, description })
}

fn name(lifted: &mut LiftedLoop, fork: Value, identity: impl Hash) {
    let mut hasher = DefaultHasher::new();
    (identity, lifted.kernel.structural_hash(), format!("{:?}", lifted.description))
        .hash(&mut hasher);
    let description = &mut lifted.description;
    (description.symbol, description.name) =
        kernel::names_for(fork.function(), lifted.stretch.begin, hasher.finish());
}
