//! Gives each kernel that is one parallel loop a copy as a [nest](crate::nest), from which
//! [`crate::kernel::variants`] later makes its fast variants.

use super::loops::{self, Spelling};
use super::team_use::TeamUse;
use super::ties::{Ties, carried_state};
use crate::calls::library::is_in_libdevice;
use crate::device_code::{GRID_REDUCE, NestNote, REGISTER_BOUND, THREAD_BOUND, kernels};
use crate::llvm::{Module, Value};
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::unpack;
use crate::options::Options;
use anyhow::Result;
use berth_abi::{Field, Levels, Optimisation, Sharing};
use std::collections::HashSet;

const MOST_INSTRUCTIONS: usize = 20_000;
const SIMPLIFY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,sroa,simplifycfg,early-cse<memssa>,instcombine<no-verify-fixpoint>";

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let (team_use, ties) = (TeamUse::of(module), Ties::of(module));
    let mut inlined: HashSet<_> = module.defined_functions().into_iter().collect();
    inlined.retain(|&one| !is_in_libdevice(one) && !one.has_attribute("noinline"));
    for kernel in kernels(module) {
        let is_on = |optimisation| !options.disabled.for_kernel(optimisation, &kernel.name);
        let is_wanted = kernel.is_optimised() && is_on(Optimisation::Coalesce);
        let Some(spelling) = loops::spelling(&kernel)?.filter(|_| is_wanted) else {
            continue;
        };
        let (mut nest, mut fields) = (kernel.function.clone_with_parameters(&[]), Vec::new());
        let opened = loops::open(module, nest, spelling.levels, &inlined).and_then(|()| {
            team_use.first_in(nest).map_or(Ok(()), |at| Err(Cause::TeamUse(at).at(at)))
        });
        if opened.is_ok() {
            module.run_passes(nest, SIMPLIFY)?;
            if is_on(Optimisation::Unpack) {
                (nest, fields) = unpack::apply(module, nest);
            }
        }
        match opened.and_then(|()| note_for(module, nest, spelling, &ties, fields)) {
            Ok(note) => {
                if note.sharing.is_free || spelling.levels != Levels::Both {
                    [THREAD_BOUND, REGISTER_BOUND]
                        .into_iter()
                        .for_each(|key| nest.remove_note(key));
                }
                kernel.set_nest(nest, &note)?;
            }
            Err(refusal) => {
                refusal.remark(&kernel, spelling.levels);
                nest.erase_function();
            }
        }
    }
    Ok(())
}

fn note_for(
    module: &Module,
    nest: Value,
    Spelling { levels, is_dispatched, is_cyclic, has_team_count }: Spelling,
    ties: &Ties,
    fields: Vec<Field>,
) -> Result<NestNote, Refusal> {
    if nest.instructions().len() > MOST_INSTRUCTIONS {
        return Err(Cause::TooLarge.into());
    }
    let counts = loops::counts(module, nest)?;
    carried_state(nest).map_or(Ok(()), Err)?;
    let keeps_its_threads = levels == Levels::Both && !is_dispatched;
    let is_free = match ties.first_in(nest) {
        Some(tie) if !keeps_its_threads => return Err(tie),
        Some(_) => false,
        None => match levels {
            Levels::Both => true,
            // A team's own code may add to its part of a reduction.
            Levels::Teams => nest.calls_to(GRID_REDUCE).is_empty(),
            // With a known number of threads, the program knows which iterations share one.
            Levels::Threads => !is_cyclic,
        },
    };
    let always_gains = !keeps_its_threads || (is_free && has_team_count);
    Ok(NestNote { counts, fields, sharing: Sharing { levels, is_free }, always_gains })
}
