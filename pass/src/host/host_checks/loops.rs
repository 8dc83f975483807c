//! Keeps checks out of the host's loops that have no barrier.
//!
//! Where every access of a nest can be bounded, all are checked before it. An innermost loop that is left
//! gets a copy with no checks, which runs if nothing is pending at its start.

use super::emit::{Emitter, Unguarded};
use super::groups::GAP_BYTES;
use crate::analysis::formula;
use crate::analysis::host_code::{HostCode, Need, Step};
use crate::analysis::sweeps::{self, Sweep};
use crate::calls::host_library::Effect;
use crate::llvm::{Builder, Loop, Loops, Module, Value};
use anyhow::Result;
use berth_abi::Touch;
use berth_abi::checks::{Check, STRIDED_LOOPS};
use std::collections::{HashMap, HashSet};

/// Returns the steps that are left, and the checks that it has put before loops.
pub fn run(code: &HostCode, emitter: &mut Emitter) -> Result<(Vec<Step>, Vec<Unguarded>)> {
    let HostCode { module, function, .. } = *code;
    if !function.has_cycle() {
        return Ok((code.steps(), Vec::new()));
    }
    module.run_passes(function, "loop-simplify,lcssa")?;
    let (mut steps, loops) = (code.steps(), Loops::of(function));
    let (mut met, mut hoisted, mut copies) = (HashSet::new(), Vec::new(), Vec::new());
    for (nest, inside) in nests(&loops, &steps) {
        if met.contains(&inside[0].at) || inside.iter().any(|step| step.is_barrier) {
            continue;
        } else if let Some(checks) = bound_all(module, &loops, nest, &inside) {
            hoisted.push(check_before(module, emitter, &loops, nest, checks));
            met.extend(inside.iter().map(|step| step.at));
        } else if loops.within(nest).is_empty() {
            copies.extend(nest.prepare_copy());
        }
    }
    drop(loops);
    if !copies.is_empty() {
        // Computing a bound may have used a value of an earlier loop.
        module.run_passes(function, "lcssa")?;
        for copy in copies {
            let (branch, blocks) = copy.make();
            met.extend(blocks.into_iter().flat_map(Value::contents));
            let is_pending = emitter.is_pending(&Builder::before(module, branch)).1;
            met.insert(is_pending.operand(0));
            branch.set_operand(0, is_pending);
        }
        // What follows a loop now takes its values from both.
        steps = code.steps();
    }
    met.extend(hoisted.iter().flat_map(Unguarded::instructions));
    steps.retain(|step| !met.contains(&step.at));
    Ok((steps, hoisted))
}

/// Each loop that has steps, with those. An outer one comes before those in it.
fn nests<'l, 's>(loops: &'l Loops, steps: &'s [Step]) -> Vec<(Loop<'l>, Vec<&'s Step>)> {
    let (mut nests, mut positions) = (Vec::<(Loop, Vec<_>)>::new(), HashMap::new());
    for step in steps.iter().filter(|step| step.is_barrier || !step.needs.is_empty()) {
        let around: Vec<_> = loops.around(step.at.block()).collect();
        for nest in around.into_iter().rev() {
            let position = *positions.entry(nest).or_insert(nests.len());
            nests.extend((position == nests.len()).then(|| (nest, Vec::new())));
            nests[position].1.push(step);
        }
    }
    nests
}

#[derive(Default)]
struct Checks<'l> {
    /// Those that do the same in every iteration.
    invariant: Vec<(Value, Need)>,
    sweeps: Vec<(Value, Sweep<'l>)>,
}

fn bound_all<'l>(
    module: &Module,
    loops: &'l Loops,
    nest: Loop<'l>,
    inside: &[&Step],
) -> Option<Checks<'l>> {
    nest.preheader()?;
    let (mut checks, mut callees) = (Checks::default(), HashSet::new());
    for &&Step { at, ref needs, .. } in inside {
        for &need in needs {
            match need {
                Need::Access(access) => {
                    checks.sweeps.push((at, sweeps::of(module, loops, nest, at, access)?))
                }
                Need::Effect(Effect::Provided(..)) | Need::Call | Need::Flush(Some(_)) => {
                    checks.invariant.extend(callees.insert(at.callee()?).then_some((at, need)))
                }
                _ => return None,
            }
        }
    }
    // A callee checks its own accesses, and may read what a later iteration overwrites.
    let may_read = |call: &Value| {
        call.callee().is_some_and(|callee| !callee.is_declaration()) && !call.is_pure()
    };
    if nest.instructions().iter().any(may_read) {
        checks.sweeps.iter_mut().for_each(|(_, sweep)| sweep.touch = sweep.touch.min(Touch::Write));
    }
    checks.sweeps = joined(module, loops, checks.sweeps);
    // An overwrite discards the device's value, which a read of the same nest may need.
    checks.sweeps.sort_by_key(|(_, sweep)| sweep.touch);
    Some(checks)
}

/// Joins the sweeps that move together and lie side by side, as a stencil's or a structure's do.
fn joined<'l>(
    module: &Module,
    loops: &'l Loops,
    sweeps: Vec<(Value, Sweep<'l>)>,
) -> Vec<(Value, Sweep<'l>)> {
    let is_small = |number: &i64| i32::try_from(*number).is_ok();
    let constant = |evolution| loops.constant(evolution).filter(is_small);
    let base_and_offset = |start| {
        let whole = formula::of(loops, start);
        let split = Some(formula::split_offset(whole.clone()));
        split.filter(|(_, offset)| is_small(offset)).unwrap_or((vec![whole], 0))
    };
    let (mut families, mut placed) = (HashMap::new(), Vec::new());
    for (at, sweep) in sweeps {
        let (base, offset) = base_and_offset(sweep.start);
        let varying_bytes = constant(sweep.bytes).is_none().then_some((sweep.bytes, offset));
        let (key, next) =
            ((sweep.touch as u32, base, sweep.loops.clone(), varying_bytes), families.len());
        placed.push((*families.entry(key).or_insert(next), offset, at, sweep));
    }
    placed.sort_by_key(|&(family, offset, ..)| (family, offset));
    placed.dedup_by(|(family, offset, _, next), (earlier, start, _, sweep)| {
        let Some((bytes, more)) = constant(sweep.bytes).zip(constant(next.bytes)) else {
            return family == earlier;
        };
        let most_gap = if sweep.touch == Touch::Read { GAP_BYTES } else { 0 };
        let joins = family == earlier && *offset - *start - bytes <= most_gap;
        if joins {
            let all = module.size(bytes.max(*offset - *start + more) as u64);
            sweep.bytes = loops.evolution(all).expect("a constant");
        }
        joins
    });
    placed.into_iter().map(|(_, _, at, sweep)| (at, sweep)).collect()
}

/// The invariant checks come first, since a foreign callee may read what the nest overwrites.
fn check_before<'l>(
    module: &Module,
    emitter: &mut Emitter,
    loops: &'l Loops,
    nest: Loop<'l>,
    checks: Checks<'l>,
) -> Unguarded {
    let start = nest.preheader().expect("the bounds are known there").terminator();
    let builder = &Builder::before(module, start);
    let number =
        |evolution, is_signed| builder.widen(loops.compute_before(evolution, nest), is_signed);
    let arguments_of = |(at, sweep): (Value, Sweep<'l>)| {
        let (touch, first) =
            (module.int(sweep.touch as u32), loops.compute_before(sweep.start, nest));
        let mut arguments = vec![touch, first, number(sweep.bytes, false)];
        for &[step, repeats] in &sweep.loops {
            arguments.extend([number(step, true), number(repeats, false)]);
        }
        if sweep.loops.is_empty() {
            return (at, Check::Access, arguments);
        }
        arguments.resize(3 + 2 * STRIDED_LOOPS, module.size(0));
        (at, Check::Strided, arguments)
    };
    let sweeps: Vec<_> = checks.sweeps.into_iter().map(arguments_of).collect();
    emitter.unguarded(start, |checks_here| {
        checks.invariant.iter().for_each(|&(at, need)| checks_here.meet(at, need));
        sweeps.iter().for_each(|(at, check, arguments)| checks_here.call(*check, *at, arguments));
    })
}
