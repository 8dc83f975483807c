//! Gives each iteration of a nest a [group](crate::nest::groups) of lanes, whose size the launch chooses.
//!
//! The lanes take the rounds of a shared loop in turn, so neighbours read neighbouring elements. After the loop
//! they combine their accumulators by shuffles. The first lane makes the group's other stores, and alone keeps what
//! the iteration adds to the kernel's reductions.

use super::group::Member;
use super::ordered_sums;
use super::shared_loop::SharedLoop;
use crate::analysis::footprint::Model;
use crate::device_code::THREAD_BOUND;
use crate::llvm::{Builder, Loop, Module, Opcode, Predicate, Value};
use crate::nest::accumulators::Accumulator;
use crate::nest::groups::{self, Group, Shared};
use crate::nest::indices::{Index, Indices};
use crate::nest::inner_loop;
use crate::nest::{Nest, address};
use berth_abi::{GroupSize, Groups, Levels, MOST_IN_GROUP, Rounds, Term, WARP};

/// Of those that a warp touches in a round. Less does not pay for the shuffles.
const SECTORS_WORTH_SAVING: u64 = 16;
/// For a loop that walks one array, and for one that walks several.
const FEWEST_ROUNDS: [u64; 2] = [64, 12];
const UNROLL: u32 = 4;
/// A longer loop has enough loads in flight, and no registers to spare.
const MOST_UNROLLED: usize = 64;
/// The threads of a block that holds a team's arrays, where the loops' lengths are not known, and at most.
const BLOCK_THREADS: [u64; 2] = [128, 256];
/// Of a multiprocessor's shared memory.
const SHARED_BYTES_PER_THREAD: u64 = 128;

/// The loops that the source gives to a team's threads. If it has none, those that gain.
pub fn choose(nest: &Nest, digit: usize, levels: Levels) -> Vec<Loop<'_>> {
    let of_team = Some(inner_loop::written_parallel(nest)).filter(|_| levels == Levels::Nested);
    of_team.filter(|loops| !loops.is_empty()).unwrap_or_else(|| {
        let mut loops = nest.inner_loops();
        loops.retain(|&inner| nest.loops.within(inner).is_empty() && gains(nest, digit, inner));
        loops
    })
}

/// Its accesses are closer from round to round than along `digit`.
pub fn gains(nest: &Nest, digit: usize, inner: Loop) -> bool {
    sectors_saved(nest, digit, inner) >= SECTORS_WORTH_SAVING
}

fn sectors_saved(nest: &Nest, digit: usize, inner: Loop) -> u64 {
    let mut accesses = inner.instructions();
    accesses.retain(|&at| address(at).is_some());
    let sectors = |along: Indices| accesses.iter().map(|&at| along.sectors(at)).sum::<u64>();
    sectors(Indices::along(nest, digit)).saturating_sub(sectors(Indices::along_loop(nest, inner)))
}

/// A sum is kept in order only where [`super::stage`] cannot serve, and where handing its terms round costs less
/// than it saves.
pub fn check_ordered(
    module: &Module,
    nest: &Nest,
    group: &Group,
    digit: usize,
    team_bytes: u64,
) -> Result<(), &'static str> {
    let model = Model::new(module, nest.function, &nest.loops);
    let pays = |shared: &Shared| {
        team_bytes == 0
            && model.rounds(shared.inner).is_none()
            && ordered_sums::words(module, shared) * u64::from(ordered_sums::LANES)
                <= sectors_saved(nest, digit, shared.inner)
    };
    group
        .loops
        .iter()
        .filter(|shared| shared.is_ordered)
        .all(pays)
        .then_some(())
        .ok_or(groups::IN_ORDER)
}

/// What a launch needs to choose the groups' size.
pub fn describe(
    module: &Module,
    nest: &Nest,
    group: &Group,
    digit: usize,
    levels: Levels,
    team_bytes: u64,
) -> Groups {
    let saved = group.loops.iter().map(|shared| sectors_saved(nest, digit, shared.inner)).max();
    let fewest_rounds = match levels {
        Levels::Nested => 0,
        _ => FEWEST_ROUNDS[usize::from(saved > Some(WARP.into()))],
    };
    let rounds = rounds(module, nest, group);
    let size = match team_bytes {
        0 if group.loops.iter().any(|shared| shared.is_ordered) => {
            GroupSize::Lanes(ordered_sums::LANES)
        }
        0 => GroupSize::Any,
        bytes => GroupSize::Block(block_threads(&rounds, bytes)),
    };
    Groups { rounds, fewest_rounds, size }
}

/// Enough that neither shared memory nor the number of blocks keeps threads off a multiprocessor.
fn block_threads(rounds: &Rounds, team_bytes: u64) -> u32 {
    let [usual, most] = BLOCK_THREADS;
    let constant = if let Rounds::Known(term) = rounds { term.value(&[]) } else { None };
    let rounds = constant.map_or(usual * u64::from(UNROLL), i64::unsigned_abs);
    let wanted = (rounds / u64::from(UNROLL))
        .max(team_bytes / SHARED_BYTES_PER_THREAD)
        .max(2 * u64::from(WARP));
    wanted.min(rounds).clamp(WARP.into(), most).next_power_of_two() as u32
}

fn rounds(module: &Module, nest: &Nest, group: &Group) -> Rounds {
    let model = Model::new(module, nest.function, &nest.loops);
    let known = group.loops.iter().map(|shared| model.rounds(shared.inner));
    let parameters = nest.function.parameters();
    let walked = |shared: &Shared| {
        let indices = Indices::along_loop(nest, shared.inner);
        shared.inner.instructions().into_iter().find_map(|at| {
            let array = address(at)?.underlying_object();
            let parameter = parameters.iter().position(|&parameter| parameter == array)?;
            let Index::Thread(Some(bytes)) = indices.of(at) else { return None };
            Some(Rounds::Walk { parameter, bytes: bytes.unsigned_abs() })
        })
    };
    let known = known.collect::<Option<_>>().map(|all| Rounds::Known(Term::Greatest(all)));
    known.or_else(|| group.loops.iter().find_map(walked)).unwrap_or(Rounds::Unknown)
}

/// `bits` is the parameter with the logarithm of a group's size.
pub fn apply(
    module: &Module,
    nest: &Nest,
    group: Group,
    size: GroupSize,
    bits: Value,
    levels: Levels,
) {
    let (bits, block) = match size {
        GroupSize::Any => (bits, (levels == Levels::Nested).then_some(MOST_IN_GROUP)),
        GroupSize::Lanes(threads) => (module.int(threads.ilog2()), None),
        GroupSize::Block(threads) => (module.int(threads.ilog2()), Some(threads)),
    };
    let lane =
        Member::new(module, &Builder::at_start(module, nest.function), bits, block.is_some());
    block
        .into_iter()
        .for_each(|threads| nest.function.set_note(THREAD_BOUND, &threads.to_string()));
    // LLVM takes a barrier to leave alone what such a parameter points to.
    if group.reads_own_writes {
        (0..nest.function.parameters().len())
            .for_each(|index| nest.function.remove_parameter_attribute(index, "noalias"));
    }
    let (header, parallel) = (nest.next.block(), nest.parallel_loop());
    let (preheader, blocks) = (parallel.preheader().expect("a nest has one"), parallel.blocks());
    for carried in nest.carried() {
        let mut later = carried.users();
        later.retain(|user| !blocks.contains(&user.block()));
        let start = carried.incoming(preheader).expect("a phi of the header");
        let own =
            Builder::before(module, header.terminator()).select(lane.is_first, carried, start);
        later.into_iter().for_each(|user| user.replace_operands(carried, own));
    }
    for shared in &group.loops {
        let is_short = !shared.is_ordered && shared.inner.instructions().len() <= MOST_UNROLLED;
        shared.inner.hint(c"llvm.loop.unroll.count", if is_short { UNROLL } else { 1 });
    }
    let plans: Vec<_> =
        group.loops.iter().map(|shared| SharedLoop::of(module, nest, shared)).collect();
    let mut unfinished = Vec::new();
    for (plan, shared) in plans.into_iter().zip(&group.loops) {
        match shared.is_ordered {
            true => ordered_sums::share(module, &lane, plan, shared),
            false => unfinished.push((shared, share(module, &lane, plan, shared))),
        }
    }
    // These split blocks, so they come once every loop has its branches.
    for (shared, (ends, parts)) in unfinished {
        for (sum, part) in shared.accumulators.iter().zip(parts) {
            let users = part.users();
            let whole = lane.reduce(ends[1], sum, part);
            users.into_iter().for_each(|user| user.replace_operands(part, whole));
        }
        ends.into_iter().filter(|_| shared.writes).for_each(|at| lane.meet(at));
    }
    for load in group.steering {
        let users = load.users();
        let first = lane.of_first(load.next().expect("not a branch"), load);
        users.into_iter().for_each(|user| user.replace_operands(load, first));
    }
    for effect in group.effects {
        if group.reads_own_writes {
            lane.meet(effect);
            lane.meet(effect.next().expect("not a branch"));
        }
        effect.move_before(Builder::before(module, effect).if_then(lane.is_first));
    }
}

/// preheader -> header ... latch -> end -> exit, where a lane with no round goes straight to the end.
/// Returns the branches into and out of the loop, and the lane's part of each accumulator.
fn share(
    module: &Module,
    member: &Member,
    plan: SharedLoop,
    shared: &Shared,
) -> ([Value; 2], Vec<Value>) {
    let later = plan.later_users(shared);
    let SharedLoop { header, preheader, latch, exit, last, steps, .. } = plan;
    let set_start = |phi: Value, start| {
        phi.set_operand(phi.operand_from(preheader).expect("a phi of the header"), start)
    };
    let start_of = |phi: Value| phi.incoming(preheader).expect("a phi of the header");
    let before = Builder::before(module, preheader.terminator());
    let [number, size, bits] =
        [member.number, member.size, member.bits].map(|value| before.resize(value, last.type_of()));
    let end = latch.terminator().split_block();
    let after = Builder::before(module, latch.terminator());

    let mut nexts = Vec::new();
    for (&(counter, _), step) in shared.counters.iter().zip(steps) {
        set_start(counter, before.advance(start_of(counter), number, step));
        nexts.push((counter, after.advance(counter, size, step)));
    }
    for sum in &shared.accumulators {
        if let Some(identity) = sum.identity(module, &before) {
            set_start(sum.phi, before.select(member.is_first, start_of(sum.phi), identity));
        }
        sum.chain.iter().for_each(|link| link.drop_poison_flags());
        nexts.push((sum.phi, sum.result));
    }
    // LLVM makes the loads of several iterations together only in a loop that counts.
    let repeats = before.binary(Opcode::LLVMLShr, before.subtract(last, number), bits);
    let left = Builder::before(module, header.contents()[0])
        .phi(last.type_of(), &[(repeats, preheader), (last, end)]);
    nexts.push((left, after.subtract(left, last.type_of().constant(1))));
    let has_round = before.compare(Predicate::LLVMIntULE, number, last);
    let has_more = after.is_not_zero(left);
    latch.branch_on(has_more, header, end);
    nexts.into_iter().for_each(|(phi, next)| phi.add_incoming(next, latch));
    latch.take_loop_properties(end);
    end.jump_to(exit);
    preheader.branch_on(has_round, header, end);

    let join = end.terminator();
    let part = |sum: &Accumulator| {
        Builder::before(module, join)
            .phi(sum.phi.type_of(), &[(sum.result, latch), (start_of(sum.phi), preheader)])
    };
    let parts: Vec<_> = shared.accumulators.iter().map(part).collect();
    for ((sum, &part), users) in shared.accumulators.iter().zip(&parts).zip(later) {
        users.into_iter().for_each(|user| user.replace_operands(sum.result, part));
    }
    ([preheader.terminator(), join], parts)
}
