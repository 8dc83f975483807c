//! Reductions. Flang calls libomp with a list of a thread's values, and has the thread that gets 1 fold them into the
//! original variables. For `teams distribute parallel do`, it does so for the loop and then for the teams, both within the
//! parallel region.

use super::worksharing::{is_composite, is_teams};
use super::{captures, frames};
use crate::analysis::operands::RESULT_MARK;
use crate::calls::openmp::{GRID_REDUCE, PARALLEL_REDUCE, TEAMS_REDUCE};
use crate::import::clang::grid_reductions::{LOCK_MARK, Record, listed_sizes};
use crate::llvm::{Builder, Module, Opcode, Predicate, Update, Value, space};

const LIST: usize = 4;
const COMBINE: usize = 5;
/// A longer list is folded under a lock, with less code.
const MOST_SHUFFLED_BYTES: u64 = 256;
const WORD_BYTES: u64 = 4;

struct Reduction {
    call: Value,
    /// Where the values are folded into the originals, and the call that ends that.
    folding: Value,
    end: Value,
}

fn reductions(function: Value) -> Vec<Reduction> {
    let read = |call: Value| {
        let folding = *call.block().successors().get(1)?;
        let mut after = folding.dominated_blocks().into_iter().flat_map(Value::contents);
        let end = after.find(|one| one.callee_name().starts_with("__kmpc_end_reduce"))?;
        Some(Reduction { call, folding, end })
    };
    let calls = function.call_sites().into_iter();
    calls.filter(|call| call.callee_name().starts_with("__kmpc_reduce")).filter_map(read).collect()
}

/// libomp orders only the threads of one team.
pub fn lock_between_teams(module: &Module, function: Value) {
    let is_teams = is_teams(function);
    for reduction in reductions(function).into_iter().filter(|_| is_teams || is_composite(function))
    {
        reduction.lock(module);
        if is_teams {
            reduction.replace(module, module.int(1));
        }
    }
}

/// Who runs a function's reductions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    /// A team's, or one alone.
    OfTeam,
    /// Some of every team's, for `distribute parallel do`.
    OfTeams,
    /// Every thread of the launch, once.
    All,
}

/// In a parallel region, or in a function that one may call. Returns the scratch memory that each team needs. With any, a
/// launch has no more threads than run at once.
pub fn among_threads(module: &Module, function: Value, threads: Threads) -> u64 {
    let (is_composite, mut unordered, mut scratch_bytes) =
        (threads != Threads::OfTeam, Vec::new(), 0);
    for reduction in reductions(function) {
        let Reduction { call, .. } = reduction;
        let is_own = is_composite && reduction.stays_in_frame();
        let Some(sizes) = reduction.sizes(module).filter(|_| !is_own) else {
            reduction.fold_if(module, module.int(1));
            unordered.push(reduction);
            continue;
        };
        let (list, combine) = (call.operand(LIST), call.operand(COMBINE));
        let movers = [shuffler(module, &sizes, combine), gatherer(module, &sizes)];
        let has_result = if threads == Threads::All && scratch_bytes == 0 {
            let folding =
                reduction.folding.dominated_blocks().into_iter().flat_map(Value::contents);
            folding
                .filter(|at| at.is(Opcode::LLVMLoad) || at.is(Opcode::LLVMStore))
                .for_each(|at| at.mark(RESULT_MARK));
            let record = Record { module, sizes };
            scratch_bytes = record.bytes();
            record.reduce(GRID_REDUCE, call, list, movers, combine)
        } else {
            if is_composite {
                reduction.lock(module);
            }
            let arguments =
                [call.operand(0), module.size(sizes.iter().sum()), list, movers[0], movers[1]];
            Builder::before(module, call).call_named(PARALLEL_REDUCE, call.type_of(), &arguments)
        };
        reduction.replace(module, has_result);
    }
    if unordered.iter().any(|reduction| !reduction.stays_in_frame()) {
        scratch_bytes = scratch_bytes.max(WORD_BYTES * 2);
        // With no list of them, a thread's arrays can leave the heap.
        function.simplify("sroa<preserve-cfg>");
        frames::take_from_heap(module, function);
    }
    for reduction in unordered {
        if !is_composite || !reduction.fold_atomically(module) {
            reduction.lock(module);
        }
        reduction.end.erase();
    }
    scratch_bytes
}

/// In a kernel's own code. Returns the scratch memory that each team needs.
pub fn among_teams(module: &Module, kernel: Value, has_teams: bool) -> u64 {
    let mut most_bytes = 0;
    for reduction in reductions(kernel) {
        let Reduction { call, .. } = reduction;
        let has_result = match reduction.sizes(module) {
            _ if !has_teams => module.int(1),
            Some(sizes) => {
                let combine = call.operand(COMBINE);
                let movers = [shuffler(module, &sizes, combine), gatherer(module, &sizes)];
                let record = Record { module, sizes };
                most_bytes = most_bytes.max(record.bytes());
                record.reduce(TEAMS_REDUCE, call, call.operand(LIST), movers, combine)
            }
            None => {
                reduction.lock(module);
                module.int(1)
            }
        };
        reduction.replace(module, has_result);
    }
    most_bytes
}

impl Reduction {
    /// `None` for an array or another variable that the list leads to only through a pointer.
    fn sizes(&self, module: &Module) -> Option<Vec<u64>> {
        let combine = self.call.operand(COMBINE);
        let follows_pointer = |at: &Value| {
            let reads_list = || combine.parameters().contains(&at.operand(0).underlying_object());
            at.is(Opcode::LLVMLoad) && at.type_of().can_hold_pointer() && !reads_list()
        };
        let is_plain = !combine.instructions().iter().any(follows_pointer);
        listed_sizes(module, self.call.operand(LIST))
            .filter(|sizes| is_plain && sizes.iter().sum::<u64>() <= MOST_SHUFFLED_BYTES)
    }

    /// The instructions of the folding that may write outside the thread's frame.
    fn shared_writes(&self) -> Vec<Value> {
        let is_own = |address: Value| address.underlying_object().is(Opcode::LLVMAlloca);
        let folding = self.folding.dominated_blocks().into_iter().flat_map(Value::contents);
        let is_shared = |&at: &Value| match at.opcode() {
            Some(Opcode::LLVMStore) => !is_own(at.operand(1)),
            _ => {
                at != self.end
                    && at.is_call()
                    && at.accesses_memory()
                    && !at.written().is_some_and(is_own)
            }
        };
        folding.filter(is_shared).collect()
    }

    /// The originals are the thread's own variables.
    fn stays_in_frame(&self) -> bool {
        self.shared_writes().is_empty()
    }

    fn lock(&self, module: &Module) {
        const NAME: &str = "berth_gomp_critical_user_teams";
        let lock = module.variable(NAME).unwrap_or_else(|| {
            let lock =
                module.define_variable(NAME, module.integer(64).array(4).zero(), space::GENERIC);
            lock.make_local();
            lock
        });
        let arguments = [self.end.operand(0), self.end.operand(1), lock];
        for (name, at) in [
            ("__kmpc_critical", self.folding.first_instruction()),
            ("__kmpc_end_critical", self.end),
        ] {
            Builder::before(module, at).call_void(name, &arguments).mark(LOCK_MARK);
        }
    }

    /// Tells whether every step of the folding is one that an atomic instruction makes.
    fn fold_atomically(&self, module: &Module) -> bool {
        let updates = self.shared_writes().into_iter().map(|store| {
            let (how, part) = update_of(store)?;
            (!captures::is_kernels_own(module, store.operand(1))).then_some((store, how, part))
        });
        let Some(updates) = updates.collect::<Option<Vec<_>>>() else { return false };
        for (store, how, part) in updates {
            // Most of a thread's sums are 0.
            let matters = match how {
                Update::LLVMAtomicRMWBinOpAdd | Update::LLVMAtomicRMWBinOpFAdd => {
                    let builder = Builder::before(module, store);
                    builder.is_not_zero(builder.to_word(part))
                }
                _ => module.integer(1).constant(1),
            };
            Builder::before(module, Builder::before(module, store).if_then(matters)).update(
                how,
                store.operand(1),
                part,
            );
            store.erase();
        }
        true
    }

    fn replace(self, module: &Module, has_result: Value) {
        self.fold_if(module, has_result);
        self.end.erase();
    }

    /// Erases the call.
    fn fold_if(&self, module: &Module, has_result: Value) {
        let (block, builder) = (self.call.block(), Builder::before(module, self.call));
        let after = block.successors()[0];
        block.branch_on(
            builder.compare(Predicate::LLVMIntEQ, has_result, module.int(1)),
            self.folding,
            after,
        );
        self.call.erase();
    }
}

/// For `x = x + part` and its kin, of four or eight bytes.
fn update_of(store: Value) -> Option<(Update, Value)> {
    use Update::*;
    let result = store.is(Opcode::LLVMStore).then(|| store.operand(0))?;
    let how = match (result.opcode()?, result.callee_name().split('.').nth(1)) {
        (Opcode::LLVMAdd, _) => LLVMAtomicRMWBinOpAdd,
        (Opcode::LLVMFAdd, _) => LLVMAtomicRMWBinOpFAdd,
        (Opcode::LLVMAnd, _) => LLVMAtomicRMWBinOpAnd,
        (Opcode::LLVMOr, _) => LLVMAtomicRMWBinOpOr,
        (Opcode::LLVMXor, _) => LLVMAtomicRMWBinOpXor,
        (_, Some("smax")) => LLVMAtomicRMWBinOpMax,
        (_, Some("smin")) => LLVMAtomicRMWBinOpMin,
        (_, Some("maxnum")) => LLVMAtomicRMWBinOpFMax,
        (_, Some("minnum")) => LLVMAtomicRMWBinOpFMin,
        _ => return None,
    };
    let original = result.operand(0);
    let is_word = result.type_of().integer_bits().is_none_or(|bits| bits == 32 || bits == 64);
    (is_word && original.is(Opcode::LLVMLoad) && original.operand(0) == store.operand(1))
        .then(|| (how, result.operand(1)))
}

/// Copies each of the list's variables to a new one, with each word passed through `change`. Returns both.
fn map_words(
    module: &Module,
    builder: &Builder,
    (list, sizes): (Value, &[u64]),
    change: impl Fn(Value) -> Value,
) -> Vec<(Value, Value)> {
    let map = |(&bytes, index): (&u64, u64)| {
        let own = builder.load(module.pointer(), builder.at_offset(list, 8 * index));
        let padded = bytes.next_multiple_of(WORD_BYTES);
        let copy = builder.alloca(padded, 16);
        builder.clear_bytes(copy, padded);
        builder.copy_bytes(own, copy, bytes);
        for offset in (0..padded).step_by(WORD_BYTES as usize) {
            let word = builder.at_offset(copy, offset);
            builder.store(change(builder.load(module.integer(32), word)), word);
        }
        (own, copy)
    };
    sizes.iter().zip(0..).map(map).collect()
}

/// `Shuffle` in the device runtime's `reduce.c`.
fn shuffler(module: &Module, sizes: &[u64], combine: Value) -> Value {
    let short = module.integer(16);
    let function = module.define("berth.shuffle", &[module.pointer(), short, short, short]);
    function.add_attribute("convergent");
    let [list, lane, offset] = [0, 1, 2].map(|index| function.parameters()[index]);
    let builder = Builder::at_start(module, function);
    let fetch = |word| {
        builder.call_named(
            "__kmpc_shuffle_int32",
            module.integer(32),
            &[word, offset, short.constant(32)],
        )
    };
    let fetched = builder.alloca(8 * sizes.len() as u64, 8);
    for ((_, copy), index) in map_words(module, &builder, (list, sizes), fetch).into_iter().zip(0..)
    {
        builder.store(copy, builder.at_offset(fetched, 8 * index));
    }
    let folds = builder.compare(Predicate::LLVMIntEQ, lane, short.zero());
    Builder::before(module, builder.if_then(folds)).call(combine, &[list, fetched]);
    function
}

/// `GatherWarps` there.
fn gatherer(module: &Module, sizes: &[u64]) -> Value {
    let function = module.define("berth.gather", &[module.pointer(), module.integer(32)]);
    function.add_attribute("convergent");
    let [list, warps] = [0, 1].map(|index| function.parameters()[index]);
    let builder = Builder::at_start(module, function);
    let fetch =
        |word| builder.call_named("__berth_gather_word", module.integer(32), &[word, warps]);
    for ((own, copy), &bytes) in
        map_words(module, &builder, (list, sizes), fetch).into_iter().zip(sizes)
    {
        builder.copy_bytes(copy, own, bytes);
    }
    function
}
