//! Makes a lifted loop's *spread* kernel, in which each [family](super::analysis::families) of inner loops has a digit.
//!
//! A loop over the planes of a grid keeps the host's cores busy, but has far too few iterations for a GPU.

use super::analysis::Lifting;
use super::analysis::families::{Family, Member};
use super::analysis::marks::Marked;
use super::{failures, poison, scratch_blocks};
use crate::llvm::{Builder, Loops, Module, Predicate, Value};
use crate::remarks::line_of;
use berth_abi::lifted::{self, Reach, Spread};

const SHARED_MARK: &str = "berth.shared";

/// Names a family's instructions by marks, which later copies of the kernel keep.
pub struct Plan {
    families: Vec<lifted::Family>,
    /// The marks of each variable that needs a check, and of its loop.
    checked: Vec<[String; 2]>,
    /// Of each family's first loop.
    lines: Vec<String>,
    /// A nest may well spread its one loop by itself.
    pub is_simple: bool,
}

impl Plan {
    pub fn note(&self) -> String {
        let lines = self.lines.join(", ");
        format!(
            "gives threads to inner loops too ({lines}), if the launch finds their iterations independent"
        )
    }
}

fn loop_mark(family: usize, count: usize) -> String {
    format!("berth.spread.{family}.{count}")
}

fn first_mark(family: usize) -> String {
    format!("berth.first.{family}")
}

pub fn plan(families: &[Family]) -> Option<Plan> {
    let is_simple = match families {
        [] => return None,
        [only] => {
            only.members.len() == 1
                && only.first_writes.is_empty()
                && only.own.is_empty()
                && only.shared.is_empty()
        }
        _ => false,
    };
    let lines =
        families.iter().map(|family| line_of(family.members[0].header.terminator())).collect();
    let mut plan = Plan { families: Vec::new(), checked: Vec::new(), lines, is_simple };
    for (index, family) in families.iter().enumerate() {
        let mut counts = Vec::new();
        for Member { header, count, .. } in &family.members {
            counts.extend((!counts.contains(count)).then(|| count.clone()));
            let number = counts.iter().position(|known| known == count).expect("just added");
            header.terminator().mark(&loop_mark(index, number));
        }
        family.first_writes.iter().for_each(|write| write.mark(&first_mark(index)));
        family.shared.iter().for_each(|slot| slot.mark(SHARED_MARK));
        for own in family.own.iter().filter(|own| !own.is_proved) {
            let marks = ["own", "scope"].map(|kind| format!("berth.{kind}.{}", plan.checked.len()));
            own.slot.mark(&marks[0]);
            own.header.terminator().mark(&marks[1]);
            plan.checked.push(marks);
        }
        plan.families.push(lifted::Family { counts, first_arrays: family.first_arrays.clone() });
    }
    Some(plan)
}

/// The kernel's own variables must not be [poisoned](poison) yet.
pub fn apply(
    module: &Module,
    kernel: Value,
    plan: &Plan,
    reaches: Vec<Reach>,
) -> Lifting<(Value, Spread)> {
    let faults = kernel.parameters().len();
    let words = plan.families.iter().map(|family| 1 + family.counts.len()).sum();
    let types = [vec![module.pointer()], vec![module.integer(64); words]].concat();
    let spread = kernel.clone_with_parameters(&types);
    spread.parameters()[faults].set_name("the flags of its checks");
    let instructions = spread.instructions();
    let with = |mark: &str| -> Vec<_> {
        instructions.iter().copied().filter(|at| at.is_marked(mark)).collect()
    };
    let fills: Vec<_> =
        plan.checked.iter().map(|[slot, scope]| (with(slot)[0], with(scope)[0])).collect();
    let may_fail = !fills.is_empty() || !spread.calls_to(failures::FAILED).is_empty();
    poison::check(module, spread, &fills);
    let mut jumps = Vec::new();
    let loops = Loops::of(spread);
    let digits: Vec<_> = plan.families.iter().map(|_| add_digit(module, spread)).collect();
    let mut own_counts = spread.parameters().split_off(faults + 1 + digits.len()).into_iter();
    for (index, (&digit, family)) in digits.iter().zip(&plan.families).enumerate() {
        for (number, count) in own_counts.by_ref().take(family.counts.len()).enumerate() {
            let count = Some(count).filter(|_| family.counts.len() > 1);
            let tests = with(&loop_mark(index, number)).into_iter();
            jumps.extend(tests.map(|test| start_at(module, &loops, test, digit, count)));
        }
    }
    drop(loops);
    let first_writes: Vec<_> = (0..digits.len()).map(|index| with(&first_mark(index))).collect();
    jumps.into_iter().for_each(|(from, to)| from.jump_to(to));
    for (writes, digit) in first_writes.into_iter().zip(digits) {
        for write in writes {
            let builder = Builder::before(module, write);
            let is_first = builder.compare(Predicate::LLVMIntEQ, digit, digit.type_of().zero());
            write.move_before(builder.if_then(is_first));
        }
    }
    let counts: Vec<_> = (faults + 1..).take(plan.families.len()).collect();
    let (spread, scratch) =
        scratch_blocks::apply(module, spread, &counts, |slot| slot.is_marked(SHARED_MARK))?;
    failures::branch(module, spread, |builder, fault| {
        failures::set_flag(module, builder, spread.parameters()[faults], fault);
    });
    let (symbol, families) = (String::new(), plan.families.clone());
    Ok((spread, Spread { symbol, families, reaches, faults, may_fail, scratch }))
}

fn add_digit(module: &Module, kernel: Value) -> Value {
    let last = *Marked::of_kernel(kernel).digits.last().expect("a loop has a digit");
    Builder::after(module, last).copy(last)
}

/// Has a loop start at one iteration, if it has that. It is sure to without a `count`. Returns the jump after which it
/// runs no other.
fn start_at(
    module: &Module,
    loops: &Loops,
    test: Value,
    digit: Value,
    count: Option<Value>,
) -> (Value, Value) {
    let inner = loops.holding(test).expect("a member is a loop");
    let (preheader, latch) = inner.preheader().zip(inner.latch()).expect("a simplified loop");
    for counter in inner.header().phis() {
        let recurrence = loops.evolution(counter).and_then(|all| loops.recurrence(all));
        let step = loops.compute_before(recurrence.expect("it counts").step, inner);
        let (builder, from) = (
            Builder::before(module, preheader.terminator()),
            counter.operand_from(preheader).expect("a phi of the header"),
        );
        counter.set_operand(from, builder.advance(counter.operand(from), digit, step));
    }
    let (next, builder, bit) =
        (test.block().successors(), Builder::before(module, test), module.integer(1));
    let enters =
        count.map_or(bit.constant(1), |count| builder.is_below(builder.widen(digit, false), count));
    let stays_if = inner.blocks().contains(&next[0]);
    let wanted = bit.constant(stays_if.into());
    test.set_operand(0, builder.compare(Predicate::LLVMIntEQ, enters, wanted));
    (latch, next[usize::from(stays_if)])
}
