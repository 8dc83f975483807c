//! Puts new loops around the body of a worksharing loop, in the form that Clang gives them. They count in 64 bits.

use super::worksharing::{Schedule, SharedLoop};
use crate::calls::openmp::GRID_LOOP;
use crate::llvm::{Builder, Module, Opcode, Predicate, Value};
use berth_abi::lifted::schedules::STATIC_CHUNKED;

/// libomp's schedules with one chunk for each thread, and for each team.
const STATIC: u32 = 34;
const DISTRIBUTE: u32 = 92;
const FOR_THREADS: &str = "__kmpc_for_static_init_8";
const FOR_TEAMS: &str = "__kmpc_distribute_static_init_8";

/// Iterations from the first to the last, and where the code for them goes.
#[derive(Clone, Copy)]
struct Range {
    first: Value,
    last: Value,
    at: Value,
}

struct Emitter<'a> {
    module: &'a Module,
    shared: &'a SharedLoop,
    /// The first two arguments of libomp's calls.
    caller: [Value; 2],
}

pub fn lower(module: &Module, shared: &SharedLoop) {
    let &SharedLoop { start, exit, body, latch, .. } = shared;
    let (function, before) = (start.function(), start.block());
    start.split_block();
    before.jump_to(exit);
    let emitter = Emitter { module, shared, caller: [start.operand(0), start.operand(1)] };
    let digits = digits(shared.iteration);
    let builder = Builder::before(module, before.terminator());
    let mut has_work = module.integer(1).constant(1);
    let mut count = |written: Value| {
        let (count, is_empty) = count_unless_empty(&builder, written);
        has_work = builder.select(is_empty, has_work.type_of().zero(), has_work);
        count
    };
    let factors: Vec<_> =
        factors(shared.iterations, digits.len()).into_iter().map(&mut count).collect();
    let counts: Vec<_> = digits.iter().filter_map(|digit| digit.count).map(&mut count).collect();
    let total =
        factors.into_iter().reduce(|all, one| builder.multiply(all, one)).expect("one at least");
    let weights = counts.iter().scan(None, |weight, &count| {
        *weight = Some(weight.map_or(count, |inner| builder.multiply(inner, count)));
        *weight
    });
    let mut weights: Vec<_> = weights.collect();
    let last = builder.subtract(total, module.size(1));
    let whole = Range { first: module.size(0), last, at: builder.if_then(has_work) };

    let own = emitter.share(whole);
    let (mut rest, at) = emitter.repeat(
        own,
        module.size(1),
        [".omp.iv", "omp.inner.for.cond", "omp.inner.for.body"],
    );
    let builder = Builder::before(module, at);
    for Digit { value, .. } in digits.into_iter().rev() {
        let mut digit = rest;
        if let Some(weight) = weights.pop() {
            digit = builder.binary(Opcode::LLVMSDiv, rest, weight);
            rest = builder.subtract(rest, builder.multiply(digit, weight));
        }
        promise_index_fits(value);
        value.replace_uses(builder.resize(digit, value.type_of()));
    }
    let (top, end) = (at.block(), at.split_block());
    top.jump_to(body);
    latch.jump_to(end);
    for call in latch
        .contents()
        .into_iter()
        .filter(|one| one.callee_name().starts_with("__kmpc_dispatch_fini"))
    {
        call.set_callee(module.declare_like("__kmpc_dispatch_fini_8", call.called_operand()));
    }
    exit.contents()
        .into_iter()
        .filter(|one| one.calls("__kmpc_for_static_fini"))
        .for_each(Value::erase);
    function.simplify("unreachableblockelim,dce");
}

/// The counter of one of the loops that are collapsed.
struct Digit {
    value: Value,
    /// Flang needs none for the outermost.
    count: Option<Value>,
}

/// From the innermost outwards.
fn digits(iteration: Value) -> Vec<Digit> {
    let (mut digits, mut rest) = (Vec::new(), iteration);
    loop {
        let taking = |opcode| {
            rest.users().into_iter().find(|user: &Value| user.is(opcode) && user.operand(0) == rest)
        };
        let Some((value, quotient)) = taking(Opcode::LLVMURem).zip(taking(Opcode::LLVMUDiv)) else {
            digits.push(Digit { value: rest, count: None });
            return digits;
        };
        digits.push(Digit { value, count: Some(value.operand(1)) });
        rest = quotient;
    }
}

/// Flang multiplies the counts of collapsed loops in the type of their counters, where the product may not fit.
fn factors(product: Value, most: usize) -> Vec<Value> {
    match most > 1 && product.is(Opcode::LLVMMul) {
        true => [factors(product.operand(0), most - 1), vec![product.operand(1)]].concat(),
        false => vec![product],
    }
}

/// A count is written as `is_empty ? 0 : count`.
fn count_unless_empty(builder: &Builder, written: Value) -> (Value, Value) {
    let (count, is_empty) = match written.is(Opcode::LLVMSelect) && written.operand(1).is_zero() {
        true => (written.operand(2), written.operand(0)),
        false => {
            (written, builder.compare(Predicate::LLVMIntEQ, written, written.type_of().zero()))
        }
    };
    (builder.widen(count, false), is_empty)
}

/// The user's index is `digit * step + first`, which lies between the loop's bounds.
fn promise_index_fits(digit: Value) {
    let users = |of: Value, opcode| of.users().into_iter().filter(move |user| user.is(opcode));
    for scaled in users(digit, Opcode::LLVMMul) {
        users(scaled, Opcode::LLVMAdd).chain([scaled]).for_each(Value::promise_no_signed_overflow);
    }
}

impl Emitter<'_> {
    /// Returns a run of iterations that one thread has.
    fn share(&self, whole: Range) -> Range {
        let is_gpu = self.module.is_nvptx();
        let of_team = match (self.shared.teams, self.shared.threads) {
            (Some(None), Some(Schedule::Blocks)) if is_gpu => {
                return self.ask(GRID_LOOP, STATIC, whole, None).0;
            }
            (Some(None), None) if is_gpu => return self.ask(FOR_TEAMS, DISTRIBUTE, whole, None).0,
            (Some(chunk), _) => self.share_among_teams(whole, chunk),
            (None, _) => whole,
        };
        let fini = |range: Range| {
            Builder::before(self.module, range.at).call_void("__kmpc_for_static_fini", &self.caller)
        };
        match self.shared.threads {
            None => of_team,
            Some(Schedule::Blocks) => {
                self.ask(FOR_THREADS, STATIC, Range { at: fini(of_team), ..of_team }, None).0
            }
            Some(Schedule::Chunks(chunk)) => {
                let chunk = Builder::before(self.module, of_team.at).widen(chunk, true);
                let range = Range { at: fini(of_team), ..of_team };
                let (own, stride) =
                    self.ask(FOR_THREADS, STATIC_CHUNKED as u32, range, Some(chunk));
                // libomp gives a thread that is alone all the iterations as one chunk.
                let builder = Builder::before(self.module, own.at);
                let size = builder.add(builder.subtract(own.last, own.first), self.module.size(1));
                self.chunks(Range { last: range.last, ..own }, size, stride)
            }
            Some(Schedule::Dispatched { kind, chunk }) => self.dispatch(of_team, kind, chunk),
        }
    }

    /// libomp's call for `distribute` is only for a team's initial thread.
    fn share_among_teams(&self, whole: Range, chunk: Option<Value>) -> Range {
        let builder = Builder::before(self.module, whole.at);
        let [team, teams] = ["omp_get_team_num", "omp_get_num_teams"].map(|name| {
            builder.widen(builder.call_named(name, self.module.integer(32), &[]), false)
        });
        let even = || {
            builder.add(builder.binary(Opcode::LLVMUDiv, whole.last, teams), self.module.size(1))
        };
        let chunk = chunk.map_or_else(even, |chunk| builder.widen(chunk, true));
        let first = builder.multiply(team, chunk);
        self.chunks(Range { first, ..whole }, chunk, builder.multiply(teams, chunk))
    }

    fn chunks(&self, range: Range, size: Value, stride: Value) -> Range {
        let (first, at) =
            self.repeat(range, stride, ["", "omp.dispatch.cond", "omp.dispatch.body"]);
        let builder = Builder::before(self.module, at);
        let end = builder.add(first, builder.subtract(size, self.module.size(1)));
        Range { first, last: builder.least(end, range.last), at }
    }

    /// Returns the first chunk under a static schedule, and the step to the next.
    fn ask(&self, name: &str, schedule: u32, range: Range, chunk: Option<Value>) -> (Range, Value) {
        let (module, cells) = (self.module, self.cells());
        let (builder, one) = (Builder::before(module, range.at), module.size(1));
        for (value, cell) in [range.first, range.last, one].into_iter().zip(cells) {
            builder.store(value, cell);
        }
        let kind = [module.int(schedule), self.shared.is_last];
        builder.call_void(
            name,
            &[&self.caller[..], &kind, &cells, &[one, chunk.unwrap_or(one)]].concat(),
        );
        let [first, last, stride] = cells.map(|cell| builder.load(module.integer(64), cell));
        let ends_early = builder.compare(Predicate::LLVMIntSLT, last, range.last);
        (Range { first, last: builder.select(ends_early, last, range.last), ..range }, stride)
    }

    fn dispatch(&self, range: Range, kind: Value, chunk: Value) -> Range {
        let (module, cells) = (self.module, self.cells());
        let builder = Builder::before(module, range.at);
        let schedule = [kind, range.first, range.last, module.size(1), builder.widen(chunk, true)];
        builder.call_void("__kmpc_dispatch_init_8", &[&self.caller[..], &schedule].concat());
        let end = builder.call_void("__kmpc_dispatch_deinit", &self.caller);
        let at = open_while(end, ["omp.dispatch.cond", "omp.dispatch.body"], |at| {
            let builder = Builder::before(module, at);
            let arguments = [&self.caller[..], &[self.shared.is_last], &cells].concat();
            builder.is_not_zero(builder.call_named(
                "__kmpc_dispatch_next_8",
                module.integer(32),
                &arguments,
            ))
        });
        let [first, last] =
            [0, 1].map(|index| Builder::before(module, at).load(module.integer(64), cells[index]));
        Range { first, last, at }
    }

    /// For the bounds of a chunk, and its stride.
    fn cells(&self) -> [Value; 3] {
        let builder = Builder::at_start(self.module, self.shared.body.terminator().function());
        [(); 3].map(|()| builder.alloca(8, 8))
    }

    /// Returns the counter, and the end of the body.
    fn repeat(&self, range: Range, step: Value, [name, header, body]: [&str; 3]) -> (Value, Value) {
        let (before, mut counter) = (range.at.block(), range.first);
        let end = open_while(range.at, [header, body], |at| {
            let builder = Builder::before(self.module, at);
            counter = builder.phi(self.module.integer(64), &[(range.first, before)]);
            builder.compare(Predicate::LLVMIntSLE, counter, range.last)
        });
        let next = Builder::before(self.module, end).add(counter, step);
        next.promise_no_signed_overflow();
        counter.add_incoming(next, end.block());
        counter.set_name(name);
        (counter, next)
    }
}

/// Opens `while (test) {}` before an instruction, and returns the end of its body.
fn open_while(at: Value, names: [&str; 2], test: impl FnOnce(Value) -> Value) -> Value {
    let [header, body, after] = [(); 3].map(|()| at.split_block());
    body.jump_to(header);
    header.branch_on(test(header.terminator()), body, after);
    header.set_name(names[0]);
    body.set_name(names[1]);
    body.terminator()
}
