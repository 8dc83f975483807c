//! Lifts the host's worksharing loops to the device, under `--berth-auto`.
//!
//! A function with such loops gets a copy, in which each loop that can move is a call of the runtime.
//! All threads of a team run that copy, so the code between the loops may do anything. The runtime runs
//! a loop as a kernel, or on the host's threads. The original function stays, for whenever the runtime
//! wants no part in a region.
//!
//! The device's compilation reads the host's IR, and takes the same steps on it. Nothing here may
//! therefore depend on the target. A kernel's symbol holds a hash of its code, so were the two ever
//! to differ, the runtime would find no kernel.

pub mod analysis;
mod buffers;
mod checks;
mod counters;
mod cut;
mod device;
mod failures;
mod fetches;
mod functions;
mod host;
mod kernels;
mod late;
mod loops;
mod outcomes;
mod poison;
mod reductions;
mod regions;
mod rows;
mod scratch_blocks;
mod slots;
mod spread;
mod stops;
mod targets;
mod team_copy;
mod totals;

use super::corrections::libomp_loops;
use super::lift::analysis::Refusal;
use super::lift::analysis::marks::{self, BEGIN, Traits};
use super::lift::analysis::stretch::{self, Stretch};
use super::lift::analysis::workspaces::{self, Unshared};
use crate::device_code::{self, is_device_code};
use crate::llvm::{Loops, Module, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::lifted::Loop;
use functions::Functions;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use team_copy::Refusals;
use xxhash_rust::xxh3::xxh3_64;

/// A function with worksharing loops.
struct Lifted {
    function: Value,
    /// `None` if no loop can move.
    copy: Option<Value>,
    loops: Vec<LiftedLoop>,
    /// Each with a call that starts it.
    refused: Vec<(Value, Refusal)>,
}

struct LiftedLoop {
    stretch: Stretch,
    /// The stretch as a function, and the copy's values that it takes after the counts.
    body: Value,
    inputs: Vec<Value>,
    /// The body with its fetches and tables, the same with its checks, and with inner loops spread. They
    /// still have their marks, and are there if the description names them.
    kernel: Option<Value>,
    checked: Option<Value>,
    spread: Option<Value>,
    /// A loop with few iterations is likely to need that one.
    prefers_spread: bool,
    /// What is left to the launch, as remarks say it.
    notes: Vec<String>,
    traits: Traits,
    description: Loop,
}

/// What earlier copies of a function have shown of its loops, by their numbers.
#[derive(Default)]
struct Tries {
    refused: Refusals,
    /// These get [`totals`], since they could not move without.
    with_totals: BTreeSet<usize>,
}

impl Tries {
    fn count(&self) -> usize {
        self.refused.len() + self.with_totals.len()
    }
}

pub fn run(module: &Module, options: &Options) -> Result<()> {
    match options.auto {
        true if is_device_code(module) => device::run(module, options),
        true => host::run(module, options),
        false => Ok(()),
    }
}

/// Returns the functions of the host's module, and a number that no other file of the program has.
fn prepare(module: &Module, options: &Options) -> Result<(Functions, u64)> {
    late::load(module, options)?;
    let functions = Functions::of(module);
    functions.all.iter().copied().for_each(libomp_loops::keep_chunks_in_order);
    // An empty source does not tell one second object from another, but the names of its copies do.
    let copy = functions.all.iter().find(|&&function| late::is_copy(function));
    let file = copy.map_or_else(|| module.identity(), |copy| xxh3_64(copy.name().as_bytes()));
    Ok((functions, file))
}

/// What it adds to the module is not yet used.
fn lift_all(module: &Module, functions: &Functions, file: u64) -> Vec<Lifted> {
    let all = functions.all.iter().copied();
    let with_loops = all.filter(|&function| functions.has_loops(function));
    let with_loops: Vec<_> =
        with_loops.map(|function| (function, functions.unshared_by(function))).collect();
    let lift = |((function, unshared), number)| {
        lift(module, functions, function, &unshared, [file, number])
    };
    with_loops.into_iter().zip(0..).map(lift).collect()
}

/// What is proved of a loop holds only while the same others are marked, so each refusal means a new
/// copy.
fn lift(
    module: &Module,
    functions: &Functions,
    function: Value,
    unshared: &Unshared,
    identity: [u64; 2],
) -> Lifted {
    let mut lifted = Lifted { function, copy: None, loops: Vec::new(), refused: Vec::new() };
    if !functions.copyable.contains(&function) {
        let refuse = |start| (start, "its function cannot be copied".into());
        lifted.refused = loops::starts(function).into_iter().map(refuse).collect();
        return lifted;
    }
    let (whole, mut tries) = (team_copy::whole(functions, function), Tries::default());
    let starts = loops::starts(whole);
    while tries.refused.len() < starts.len() {
        let known = tries.count();
        if let Some(copy) = team_copy::make(
            module,
            functions,
            whole,
            unshared,
            &tries.with_totals,
            &mut tries.refused,
        ) {
            lifted.loops = lift_marked(module, copy, unshared, &mut tries);
            lifted.copy = Some(copy).filter(|_| !lifted.loops.is_empty());
        }
        if tries.count() == known {
            break;
        }
        (lifted.copy, lifted.loops) = (None, Vec::new());
    }
    lifted.loops.iter_mut().for_each(|one| name(one, function, identity));
    lifted.refused = tries.refused.into_iter().map(|(number, why)| (starts[number], why)).collect();
    lifted
}

fn lift_marked(
    module: &Module,
    copy: Value,
    unshared: &Unshared,
    tries: &mut Tries,
) -> Vec<LiftedLoop> {
    let (loops, next_after, workspaces) =
        (Loops::of(copy), copy.post_dominators(), workspaces::find(copy, unshared));
    let mut all = Vec::new();
    for begin in copy.calls_to(BEGIN) {
        let (number, stretch) =
            (marks::number(begin), stretch::find(module, &loops, &next_after, &workspaces, begin));
        let has_totals = tries.with_totals.contains(&number);
        match stretch.and_then(|stretch| kernels::make(module, &loops, stretch, &workspaces)) {
            Ok(lifted) => all.push(LiftedLoop {
                description: Loop { has_totals, ..lifted.description },
                ..lifted
            }),
            Err(_) if !has_totals && totals::accumulators(module, &loops, begin).is_some() => {
                _ = tries.with_totals.insert(number)
            }
            Err(refusal) => _ = tries.refused.insert(number, refusal),
        }
    }
    all
}

fn name(lifted: &mut LiftedLoop, parent: Value, identity: impl Hash) {
    let LiftedLoop { stretch, kernel, checked, spread, description, .. } = lifted;
    let text = format!("{description:?}");
    let names = |function: Value| {
        let mut hasher = DefaultHasher::new();
        (
            &identity,
            marks::number(stretch.begin),
            function.structural_hash(),
            function.parameters().len(),
            &text,
        )
            .hash(&mut hasher);
        device_code::names_for(parent, stretch.begin, hasher.finish())
    };
    description.symbol = kernel.map(|function| names(function).0);
    for (checks, &function) in description.checks.iter_mut().zip(checked.iter()) {
        checks.symbol = names(function).0;
    }
    for (of_spread, &function) in description.spread.iter_mut().zip(spread.iter()) {
        of_spread.symbol = names(function).0;
    }
    description.name = device_code::names_for(parent, stretch.begin, 0).1;
}
