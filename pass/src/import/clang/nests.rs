//! Gives each kernel that is one parallel loop a copy as a [nest](crate::nest), from which
//! [`crate::kernel::variants`] later makes its fast variants.

use super::loops::{self, SIMPLIFY, Spelling};
use super::team_use::TeamUse;
use super::ties::{Ties, carried_state};
use super::{fuse_reductions, grid_reductions, regions, team_code, team_memory};
use crate::calls::inlining::inline_all;
use crate::calls::library::is_in_libdevice;
use crate::calls::openmp::GRID_REDUCE;
use crate::device_code::{Holder, Kernel, NestNote, REGISTER_BOUND, THREAD_BOUND, kernels};
use crate::llvm::{Module, Value, parallel_call};
use crate::nest::refusal::{Cause, Refusal};
use crate::nest::unpack;
use crate::options::Options;
use anyhow::Result;
use berth_abi::{Condition, Execution, Field, Levels, Optimisation, Shape, Sharing, Term};
use std::cell::LazyCell;
use std::collections::HashSet;

const MOST_INSTRUCTIONS: usize = 20_000;

struct Importer<'a> {
    module: &'a Module,
    options: &'a Options,
    team_use: TeamUse,
    ties: Ties,
    inlined: HashSet<Value>,
}

/// For kernels with parallel loops within `distribute`, before [`team_code`] gives their teams' code to a block.
pub fn run_nested(module: &Module, options: &Options) -> Result<()> {
    import_all(module, options, |kernel| Ok(loops::nested_spelling(kernel)))
}

pub fn run(module: &Module, options: &Options) -> Result<()> {
    import_all(module, options, loops::spelling)
}

fn import_all(
    module: &Module,
    options: &Options,
    spelling: fn(&Kernel) -> Result<Option<Spelling>>,
) -> Result<()> {
    let importer = LazyCell::new(|| {
        let mut inlined: HashSet<_> = module.defined_functions().into_iter().collect();
        inlined
            .retain(|&function| !is_in_libdevice(function) && !function.has_attribute("noinline"));
        Importer { module, options, team_use: TeamUse::of(module), ties: Ties::of(module), inlined }
    });
    for kernel in kernels(module) {
        let is_on = |optimisation| !options.disabled.for_kernel(optimisation, &kernel.name);
        let is_wanted = |spelling: &Spelling| {
            kernel.is_optimised()
                && is_on(Optimisation::Coalesce)
                && (spelling.levels != Levels::Nested || is_on(Optimisation::Spread))
        };
        if let Some(spelling) = spelling(&kernel)?.filter(is_wanted) {
            importer.import(&kernel, spelling)?;
        }
    }
    Ok(())
}

impl Importer<'_> {
    fn import(&self, kernel: &Kernel, spelling: Spelling) -> Result<()> {
        let module = self.module;
        let (mut nest, mut fields, mut scratch) =
            (kernel.function.clone_with_parameters(&[]), Vec::new(), Vec::new());
        let usual = assume_usual_values(module, kernel, nest)?;
        if spelling.levels == Levels::Nested {
            let copy = Kernel { function: nest, name: kernel.name.clone() };
            fuse_reductions::mark_results(&copy);
            team_code::start(module, &copy, Execution::Serial);
        }
        let mut opened = loops::open(module, nest, spelling.levels, &self.inlined);
        if opened.is_ok() && !nest.calls_to(parallel_call()).is_empty() {
            opened = regions::serialise(module, nest, &self.ties, &self.inlined, &mut scratch)?;
            inline_all(nest, &self.inlined);
        }
        let opened = opened.and_then(|()| {
            self.team_use.first_in(nest).map_or(Ok(()), |at| Err(Cause::TeamUse(at).at(at)))
        });
        if opened.is_ok() {
            module.run_passes(nest, SIMPLIFY)?;
            if !self.options.disabled.for_kernel(Optimisation::Unpack, &kernel.name)
                && let Some(unpacked) = unpack::of_nest(module, nest, loops::WEIGHT, SIMPLIFY)?
            {
                nest.erase_function();
                (nest, fields) = (unpacked.function, unpacked.fields);
            }
        }
        match opened.and_then(|()| note_for(module, nest, spelling, &self.ties, fields)) {
            Ok(mut note) => {
                note.conditions.extend(usual);
                if note.sharing.is_free || spelling.levels != Levels::Both {
                    [THREAD_BOUND, REGISTER_BOUND]
                        .into_iter()
                        .for_each(|key| nest.remove_note(key));
                }
                if let Some(shape) = kernel.shape()? {
                    let reduction_bytes =
                        shape.reduction_bytes.max(grid_reductions::record_bytes(nest));
                    kernel.set_shape(Shape { reduction_bytes, ..shape })?;
                }
                kernel.set_nest(nest, &note)?;
            }
            Err(refusal) => {
                refusal.remark(kernel, spelling.levels);
                nest.erase_function();
            }
        }
        scratch.into_iter().for_each(Value::erase_function);
        Ok(())
    }
}

/// Returns what the launch has to check.
fn assume_usual_values(module: &Module, kernel: &Kernel, nest: Value) -> Result<Vec<Condition>> {
    let parameters = nest.parameters();
    let assume = |(index, value): (usize, u64)| {
        parameters[index].replace_uses(module.size(value));
        let (left, right) = (Term::Parameter(index), Term::Constant(value as i64));
        Condition { left, right, holds_if: [false, true, false] }
    };
    Ok(kernel.usual_values()?.into_iter().map(assume).collect())
}

fn note_for(
    module: &Module,
    nest: Value,
    Spelling { levels, is_scattered, is_cyclic, has_team_count }: Spelling,
    ties: &Ties,
    fields: Vec<Field<Holder>>,
) -> Result<NestNote, Refusal> {
    if nest.instructions().len() > MOST_INSTRUCTIONS {
        return Err(Cause::TooLarge.into());
    }
    let conditions = loops::conditions(module, nest)?;
    let counts = loops::counts(module, nest)?;
    carried_state(nest).map_or(Ok(()), Err)?;
    let keeps_its_threads = levels == Levels::Both && !is_scattered;
    let is_free = match ties.first_in(nest) {
        Some(tie) if !keeps_its_threads => return Err(tie),
        Some(_) => false,
        None => match levels {
            Levels::Both => true,
            // A team's own code may add to its part of a reduction.
            Levels::Teams | Levels::Nested => nest.calls_to(GRID_REDUCE).is_empty(),
            // With a known number of threads, the program knows which iterations share one, or one's part of a reduction.
            Levels::Threads => !is_cyclic && nest.calls_to(GRID_REDUCE).is_empty(),
        },
    };
    let always_gains = !keeps_its_threads || (is_free && has_team_count);
    let team_bytes =
        if levels == Levels::Nested { team_memory::place_in_nest(module, nest)? } else { 0 };
    Ok(NestNote {
        counts,
        fields,
        conditions,
        sharing: Sharing { levels, is_free },
        team_bytes,
        always_gains,
    })
}
