//! Has a group share a loop whose sums may not be reordered, such as a sparse row's.
//!
//! Each lane makes the loads of one of the next iterations, and computes its terms. Then every lane adds all the
//! lanes' terms, in the source's order. Past the loop's end a lane repeats the last iteration, whose terms it drops.

use super::group::Member;
use super::shared_loop::SharedLoop;
use crate::llvm::{Builder, Module, Opcode, Predicate, Value};
use crate::nest::accumulators::Accumulator;
use crate::nest::groups::Shared;
use std::collections::HashMap;

/// So many read a whole sector of doubles.
pub const LANES: u32 = 4;

/// The words that a lane hands to the others for each iteration.
pub fn words(module: &Module, shared: &Shared) -> u64 {
    let (blocks, mut terms) = (shared.inner.blocks(), Vec::new());
    let mut flags = 0;
    for (sum, link) in shared.accumulators.iter().filter_map(|sum| Some((sum, sum.only_link?))) {
        flags += u64::from(link != sum.result);
        for (_, term) in terms_of(sum, link, &blocks) {
            terms.extend((link != sum.result || !terms.contains(&term)).then_some(term));
        }
    }
    flags + terms.iter().map(|term| module.size_of(term.type_of()).div_ceil(4)).sum::<u64>()
}

/// The operands that an iteration computes for the link, with their numbers.
fn terms_of(sum: &Accumulator, link: Value, blocks: &[Value]) -> Vec<(usize, Value)> {
    let is_term = |operand: &Value| {
        *operand != sum.phi && operand.is_instruction() && blocks.contains(&operand.block())
    };
    link.operands().enumerate().filter(|(_, operand)| is_term(operand)).collect()
}

pub fn share(module: &Module, member: &Member, plan: SharedLoop, shared: &Shared) {
    let SharedLoop { ref blocks, header, preheader, latch, exit, last, ref steps } = plan;
    let (count, later) = (last.type_of(), plan.later_users(shared));
    let end = latch.terminator().split_block();
    let left =
        Builder::before(module, header.contents()[0]).phi(count, &[(last, preheader), (last, end)]);
    let first = header.contents().into_iter().find(|at| !at.is(Opcode::LLVMPHI));
    let top = Builder::before(module, first.expect("a block has an end"));
    let after = Builder::before(module, latch.terminator());
    let (size, own) =
        (count.constant(LANES.into()), top.least(top.resize(member.number, count), left));

    let mut nexts = vec![(left, after.subtract(left, size))];
    for (&(counter, _), &step) in shared.counters.iter().zip(steps) {
        let (users, of_lane) = (counter.users(), top.advance(counter, own, step));
        users.into_iter().for_each(|user| user.replace_operands(counter, of_lane));
        nexts.push((counter, after.advance(counter, size, step)));
    }
    let mut handed = HashMap::new();
    let mut of_lane = |value, lane| {
        *handed.entry((value, lane)).or_insert_with(|| member.of_lane(&after, value, lane))
    };
    for (sum, users) in shared.accumulators.iter().zip(later) {
        let link = sum.only_link.expect("a sum that can be kept in order");
        let at_end = |value: Value| if_added(module, sum, link, value);
        let was_added = (link != sum.result).then(|| at_end(module.integer(1).constant(1)));
        let terms: Vec<_> = terms_of(sum, link, blocks)
            .into_iter()
            .map(|(index, term)| (index, at_end(term)))
            .collect();
        let whole = (0..LANES).fold(sum.phi, |so_far, lane| {
            let terms: Vec<_> =
                terms.iter().map(|&(index, term)| (index, of_lane(term, lane))).collect();
            let next = after.copy(link);
            next.replace_operands(sum.phi, so_far);
            terms.into_iter().for_each(|(index, term)| next.set_operand(index, term));
            let exists = after.compare(Predicate::LLVMIntULE, count.constant(lane.into()), left);
            let counts = was_added
                .map_or(exists, |flag| after.binary(Opcode::LLVMAnd, exists, of_lane(flag, lane)));
            after.select(counts, next, so_far)
        });
        users.into_iter().for_each(|user| user.replace_operands(sum.result, whole));
        nexts.push((sum.phi, whole));
    }
    latch.branch_on(after.compare(Predicate::LLVMIntUGE, left, size), header, end);
    nexts.into_iter().for_each(|(phi, next)| phi.add_incoming(next, latch));
    latch.take_loop_properties(end);
    end.jump_to(exit);
}

/// At an iteration's end, the value if the link's result has become the sum, and else zero.
fn if_added(module: &Module, sum: &Accumulator, link: Value, value: Value) -> Value {
    let zero = value.type_of().zero();
    let mut shadows = HashMap::from([(sum.phi, zero), (link, value)]);
    let mut choices = link.function().instructions();
    choices.retain(|at| sum.chain.contains(at) && !shadows.contains_key(at));
    for &choice in &choices {
        let builder = Builder::before(module, choice);
        let shadow = match choice.is(Opcode::LLVMPHI) {
            true => builder.phi(zero.type_of(), &[]),
            false => builder.select(choice.operand(0), zero, zero),
        };
        shadows.insert(choice, shadow);
    }
    for choice in choices {
        if choice.is(Opcode::LLVMPHI) {
            for from in choice.block().predecessors() {
                shadows[&choice]
                    .add_incoming(shadows[&choice.incoming(from).expect("a predecessor")], from);
            }
        } else {
            (1..3).for_each(|index| {
                shadows[&choice].set_operand(index, shadows[&choice.operand(index)])
            });
        }
    }
    shadows[&sum.result]
}
