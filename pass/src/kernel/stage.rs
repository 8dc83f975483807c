//! Stages in shared memory what an inner loop reads one element after another.
//!
//! The loop is cut into strips of as many rounds as a warp has threads. Before each strip the warp
//! loads its elements together, coalesced. Where all threads read the same element, one load then
//! serves a strip, and the strip's reads can be widened. Where each thread walks a row of its own, the
//! tile has a row for each, with a spare column so that a column lies in all banks.
//!
//! Where a nest of one loop has only the first kind, its whole block loads each strip, which is as long as the block.
//!
//! Those threads have to stay together, as [`crate::nest::lockstep`] proves. Only loads that every
//! round makes are staged, so nothing is read that the loop would not read.

use crate::analysis::footprint::Model;
use crate::device_code::THREAD_BOUND;
use crate::llvm::{Builder, Evolution, Loop, Loops, Module, Opcode, Predicate, Value, space};
use crate::nest::indices::{Index, Indices};
use crate::nest::inner_loop::stride;
use crate::nest::{Nest, address, is_read_only};
use berth_abi::{Condition, MOST_PLACES, MOST_STAGING, Term, WARP};

const SHARED_BYTES: u64 = 44 << 10;
/// The warps in a block, where there are tiles of rows and where there are none.
const WARPS: [u32; 2] = [4, MOST_STAGING / WARP];
const FEWEST_ROUNDS: i64 = 64;
/// Between the fields of one structure and the next, which all threads read.
const MOST_STRIDE: i64 = 64;
/// Enough for one widened read of four floats, and twice that for a block's long strips.
const UNROLL: [u32; 2] = [4, 8];

pub struct Staging<'n> {
    inner: Loop<'n>,
    rounds: Term,
    pub loads: Vec<Staged>,
    pub by_blocks: bool,
}

#[derive(Clone, Copy)]
pub struct Staged {
    pub load: Value,
    /// Each thread reads a row of its own.
    pub has_rows: bool,
    /// The bytes by which each iteration moves it.
    stride: i64,
}

/// The innermost loop with most to stage. `digit` runs along the warp.
pub fn choose<'n>(module: &Module, nest: &'n Nest, digit: usize) -> Option<Staging<'n>> {
    let (indices, model) =
        (Indices::along(nest, digit), Model::new(module, nest.function, &nest.loops));
    thread_bound(nest.function).is_none_or(|bound| bound % WARP == 0).then_some(())?;
    let staging = |inner: Loop<'n>| {
        let rounds = model.rounds(inner).filter(|_| nest.loops.within(inner).is_empty())?;
        let all = inner.instructions().into_iter();
        let mut loads: Vec<_> =
            all.filter_map(|one| staged(module, nest, &indices, inner, one)).collect();
        while loads.iter().map(|one| one.bytes(module) * u64::from(warps(&loads))).sum::<u64>()
            > SHARED_BYTES
        {
            loads.pop();
        }
        let may_be_long = rounds.value(&[]).is_none_or(|rounds| rounds >= FEWEST_ROUNDS);
        let by_blocks = nest.digits.len() == 1
            && !loads.iter().any(|staged| staged.has_rows)
            && thread_bound(nest.function).is_none_or(u32::is_power_of_two);
        (may_be_long && !loads.is_empty()).then_some(Staging { inner, rounds, loads, by_blocks })
    };
    nest.inner_loops().into_iter().filter_map(staging).max_by_key(|one| one.loads.len())
}

fn staged(
    module: &Module,
    nest: &Nest,
    indices: &Indices,
    inner: Loop,
    load: Value,
) -> Option<Staged> {
    let bytes = module.size_of(load.type_of());
    let is_walked = is_read_only(load)
        && load.operand(0).type_of().address_space() == Some(space::GLOBAL)
        && [4, 8].contains(&bytes)
        && load.alignment() >= bytes
        && nest.loops.dominates(load, inner.latch()?.terminator());
    let stride = is_walked.then(|| stride(nest, inner, load))??;
    nest.loops.is_known_before(start_of(nest, load), inner).then_some(())?;
    match indices.of(load) {
        Index::Loop if (1..=MOST_STRIDE).contains(&stride) => {
            Some(Staged { load, has_rows: false, stride })
        }
        _ => (stride == bytes as i64 && !indices.is_coalesced(module, load)).then_some(Staged {
            load,
            has_rows: true,
            stride,
        }),
    }
}

fn start_of<'n>(nest: &'n Nest, load: Value) -> Evolution<'n> {
    let address = address(load).and_then(|one| nest.loops.evolution(one));
    address.and_then(|address| nest.loops.recurrence(address)).expect("a load with a stride").start
}

fn warps(loads: &[Staged]) -> u32 {
    WARPS[usize::from(!loads.iter().any(|one| one.has_rows))]
}

impl Staged {
    /// Of one warp's tile.
    fn bytes(&self, module: &Module) -> u64 {
        let elements = if self.has_rows { WARP * (WARP + 1) } else { WARP };
        u64::from(elements) * module.size_of(self.load.type_of())
    }
}

/// Returns what the launch has to check.
pub fn apply(
    module: &Module,
    nest: &Nest,
    Staging { inner, rounds, loads, by_blocks }: Staging,
) -> Vec<Condition> {
    let (header, preheader, latch, exit) = inner.ends().expect("a loop whose rounds are known");
    let repeats = nest.loops.repeats(inner, true).expect("a loop whose rounds are known");
    let last = nest.loops.compute_before(repeats, inner);
    let starts: Vec<_> = loads
        .iter()
        .map(|one| nest.loops.compute_before(start_of(nest, one.load), inner))
        .collect();
    let (int, warps) = (module.integer(32), warps(&loads));

    // preheader -> strip -> header ... latch -> strip_end -> exit, and back to both beginnings.
    let (strip, strip_end) =
        (preheader.terminator().split_block(), latch.terminator().split_block());
    let before = Builder::before(module, strip.terminator());
    let first = before.phi(int, &[(int.zero(), preheader)]);
    let mut carried = Vec::new();
    for phi in header.phis() {
        let [start, next] =
            [strip, strip_end].map(|from| phi.incoming(from).expect("a phi of the header"));
        let outer = before.phi(phi.type_of(), &[(start, preheader), (next, strip_end)]);
        phi.set_operand(phi.operand_from(strip).expect("a phi of the header"), outer);
        carried.push((phi, outer));
    }
    let round = Builder::before(module, header.contents()[0])
        .phi(int, &[strip, strip_end].map(|from| (int.zero(), from)));

    let last = before.resize(last, int);
    let thread = before.register("tid.x");
    let (width, lane, warp) = match by_blocks {
        true => (before.register("ntid.x"), thread, int.zero()),
        false => {
            let part = |how| before.binary(how, thread, module.int(WARP));
            (module.int(WARP), part(Opcode::LLVMURem), part(Opcode::LLVMUDiv))
        }
    };
    let meet = || match by_blocks {
        true => before.block_barrier(),
        false => _ = before.call_void("llvm.nvvm.bar.warp.sync", &[module.int(u32::MAX)]),
    };
    let column = before.least(before.add_counts(first, lane), last);
    meet();
    let mut fills = Vec::new();
    for (one, start) in loads.iter().zip(starts) {
        let tile = Tile::new(module, &before, one, warp, warps);
        fills.extend(tile.fetch(&before, start, lane, column));
        tile.read(lane, round);
    }
    fills.into_iter().for_each(|(value, place)| _ = before.store(value, place));
    meet();
    let length = before.add_counts(
        before.least(before.subtract(last, first), before.subtract(width, module.int(1))),
        module.int(1),
    );

    let after = Builder::before(module, strip_end.terminator());
    let next_first = after.add(first, width);
    first.add_incoming(next_first, strip_end);
    strip_end.branch_on(after.compare(Predicate::LLVMIntULE, next_first, last), strip, exit);
    let end = Builder::before(module, latch.terminator());
    let next_round = end.add_counts(round, module.int(1));
    latch.branch_on(end.is_below(next_round, length), header, strip_end);
    round.add_incoming(next_round, latch);
    // A staged load that a phi took has been replaced by now.
    for (phi, outer) in carried {
        phi.add_incoming(outer.incoming(strip_end).expect("a phi of the strip"), latch);
    }

    let loops = Loops::of(nest.function);
    loops
        .holding(round)
        .expect("the strip's loop")
        .hint(c"llvm.loop.unroll.count", UNROLL[usize::from(by_blocks)]);
    let threads = thread_bound(nest.function).unwrap_or(u32::MAX).min(warps * WARP);
    nest.function.set_note(THREAD_BOUND, &threads.to_string());
    [(FEWEST_ROUNDS, [false, true, true]), (MOST_PLACES as i64, [true, false, false])]
        .map(|(bound, holds_if)| Condition {
            left: rounds.clone(),
            right: Term::Constant(bound),
            holds_if,
        })
        .into()
}

/// The most threads that the source allows a block.
fn thread_bound(function: Value) -> Option<u32> {
    function.note(THREAD_BOUND).and_then(|bound| bound.parse().ok())
}

/// One warp's shared memory for one load.
struct Tile<'a> {
    module: &'a Module,
    staged: &'a Staged,
    start: Value,
}

impl<'a> Tile<'a> {
    fn new(
        module: &'a Module,
        builder: &Builder,
        staged: &'a Staged,
        warp: Value,
        warps: u32,
    ) -> Self {
        let bytes = staged.bytes(module);
        let contents = module.integer(8).array(bytes * u64::from(warps)).undefined();
        let all = module.define_variable("berth.tile", contents, space::SHARED);
        all.set_alignment(16);
        let start = builder.add_bytes(all, builder.multiply(warp, module.int(bytes as u32)));
        Tile { module, staged, start }
    }

    fn element(&self, builder: &Builder, base: Value, index: Value) -> Value {
        let bytes = self.module.size(self.module.size_of(self.staged.load.type_of()));
        builder.add_bytes(base, builder.multiply(builder.widen(index, false), bytes))
    }

    fn place(&self, builder: &Builder, row: Value, column: Value) -> Value {
        let pitch = self.module.int(if self.staged.has_rows { WARP + 1 } else { 0 });
        let row = self.element(builder, self.start, builder.multiply(row, pitch));
        self.element(builder, row, column)
    }

    /// Loads this thread's column of each row. Returns the values with their places in the tile.
    fn fetch(
        &self,
        builder: &Builder,
        start: Value,
        lane: Value,
        column: Value,
    ) -> Vec<(Value, Value)> {
        let module = self.module;
        let start =
            builder.cast(Opcode::LLVMAddrSpaceCast, start, module.pointer_in(space::GLOBAL));
        let fetch = |row| {
            let start = if self.staged.has_rows {
                builder.shuffle("idx", module.int(u32::MAX), start, module.int(row))
            } else {
                start
            };
            let value = builder.copy(self.staged.load);
            let address = Builder::before(module, value);
            let bytes = address
                .multiply(address.widen(column, false), module.size(self.staged.stride as u64));
            value.set_operand(0, address.add_bytes(start, bytes));
            (value, self.place(builder, module.int(row), lane))
        };
        (0..if self.staged.has_rows { WARP } else { 1 }).map(fetch).collect()
    }

    /// Replaces the load.
    fn read(&self, lane: Value, round: Value) {
        let load = self.staged.load;
        let builder = Builder::before(self.module, load);
        load.replace_with(builder.load(load.type_of(), self.place(&builder, lane, round)));
    }
}
