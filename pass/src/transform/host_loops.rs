//! Keeps announcements out of the host's loops that launch nothing.
//!
//! Where every access of a nest can be bounded, all are announced before it. Any other nest gets a
//! copy with no announcements, and goes on in that copy once nothing is pending.

use super::announce::Announcer;
use crate::analysis::host_code::{MET_MARK, Need, Needs};
use crate::analysis::host_library::Effect;
use crate::analysis::sweeps::{self, Sweep};
use crate::llvm::{Builder, Loop, Loops, Module, Value};
use anyhow::Result;
use berth_summary::SWEEP_LOOPS;
use std::collections::{HashMap, HashSet};

/// Each round treats the next level of loops, and may copy them. Deeper ones keep their announcements.
const ROUNDS: usize = 4;

/// Metadata on the end of the header of a loop that keeps its announcements.
const KEPT_MARK: &str = "berth.announces";

/// Returns the needs that it has not met. LLVM's passes change instructions, so it finds them anew
/// after each run of those.
pub fn run(
    module: &Module,
    announcer: &mut Announcer,
    function: Value,
    find_needs: impl Fn() -> Needs,
) -> Result<Needs> {
    for _ in 0..ROUNDS {
        module.run_passes(function, "loop-simplify,lcssa")?;
        let (needs, loops, mut copies) = (find_needs(), Loops::of(function), Vec::new());
        for (nest, inside) in outermost_nests(&loops, &needs) {
            if let Some(sweeps) = bound_all(module, &loops, nest, &inside) {
                let start = nest.preheader().expect("the bounds are known there").terminator();
                let builder = &Builder::before(module, start);
                check_providers(announcer, builder, &inside);
                announce_before(module, announcer, builder, &loops, nest, sweeps);
                inside.iter().for_each(|(at, _)| at.mark(MET_MARK));
            } else {
                nest.header().terminator().mark(KEPT_MARK);
                copies.extend(nest.prepare_copy());
            }
        }
        drop(loops);
        if copies.is_empty() {
            break;
        }
        // Computing a bound may have used a value of an earlier loop.
        module.run_passes(function, "lcssa")?;
        for copy in copies {
            let (branch, settled) = copy.make();
            settled.into_iter().flat_map(Value::contents).for_each(|one| one.mark(MET_MARK));
            let is_pending = announcer.is_pending(&Builder::before(module, branch));
            is_pending.operand(0).mark(MET_MARK);
            branch.set_operand(0, is_pending);
            branch.mark(KEPT_MARK);
        }
    }
    let needs = find_needs();
    for instruction in function.instructions() {
        instruction.unmark(MET_MARK);
        instruction.unmark(KEPT_MARK);
    }
    Ok(needs)
}

type Inside<'n> = Vec<&'n (Value, Vec<Need>)>;

/// The outermost loops that launch nothing and are not yet treated, each with its needs.
fn outermost_nests<'l, 'n>(loops: &'l Loops, needs: &'n Needs) -> Vec<(Loop<'l>, Inside<'n>)> {
    let launches = needs.iter().filter(|(_, needs)| needs.iter().any(Need::launches));
    let launching: HashSet<_> = launches.flat_map(|(at, _)| loops.around(at.block())).collect();
    let (mut nests, mut positions) = (Vec::<(Loop, Inside)>::new(), HashMap::new());
    for need in needs {
        let is_open = |around: &Loop| {
            !launching.contains(around) && !around.header().terminator().is_marked(KEPT_MARK)
        };
        if let Some(nest) = loops.around(need.0.block()).take_while(is_open).last() {
            let position = *positions.entry(nest).or_insert(nests.len());
            nests.extend((position == nests.len()).then(|| (nest, Vec::new())));
            nests[position].1.push(need);
        }
    }
    nests
}

fn bound_all<'l>(
    module: &Module,
    loops: &'l Loops,
    nest: Loop<'l>,
    inside: &Inside,
) -> Option<Vec<(Value, Sweep<'l>)>> {
    nest.preheader()?;
    let mut sweeps: Vec<(Value, Sweep)> = Vec::new();
    for &&(at, ref needs) in inside {
        for need in needs {
            let access = match *need {
                Need::Access(access) => access,
                Need::Effect(Effect::Provided(..)) => continue,
                _ => return None,
            };
            let sweep = sweeps::of(module, loops, nest, at, access)?;
            sweeps.extend(sweeps.iter().all(|(_, other)| *other != sweep).then_some((at, sweep)));
        }
    }
    // An overwrite discards the device's value, which a read of the same nest may need.
    sweeps.sort_by_key(|(_, sweep)| sweep.touch);
    Some(sweeps)
}

/// These come first, since a function that is not the library's may read what the nest overwrites.
fn check_providers(announcer: &mut Announcer, builder: &Builder, inside: &Inside) {
    let mut checked = HashSet::new();
    for &&(at, ref needs) in inside {
        if let Some(&Need::Effect(Effect::Provided(by, index))) =
            needs.iter().find(|need| matches!(need, Need::Effect(_)))
            && checked.insert(at.operand(index))
        {
            announcer.provided(builder, at, by, index).mark(MET_MARK);
        }
    }
}

fn announce_before<'l>(
    module: &Module,
    announcer: &mut Announcer,
    builder: &Builder,
    loops: &'l Loops,
    nest: Loop<'l>,
    sweeps: Vec<(Value, Sweep<'l>)>,
) {
    let number =
        |evolution, is_signed| builder.widen(loops.compute_before(evolution, nest), is_signed);
    for (at, sweep) in sweeps {
        let mut arguments = vec![
            announcer.touch(sweep.touch),
            loops.compute_before(sweep.start, nest),
            number(sweep.bytes, false),
        ];
        for index in 0..SWEEP_LOOPS {
            arguments.extend(
                sweep.loops.get(index).map_or([module.size(0); 2], |&[step, repeats]| {
                    [number(step, true), number(repeats, false)]
                }),
            );
        }
        announcer.call(builder, "sweep", at, &arguments).mark(MET_MARK);
    }
}
