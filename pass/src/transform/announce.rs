//! Makes the calls with which host code tells the runtime what it is about to touch.
//!
//! Each runs only while the runtime has work pending, so that settled code pays one load and a branch.

use crate::analysis::accesses::Access;
use crate::analysis::host_code::Need;
use crate::analysis::host_library::{Effect, mpi};
use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::remarks::line_of;
use berth_summary::{PENDING_SYMBOL, Provider, Touch};
use std::collections::HashMap;
use std::iter::successors;

/// The check that tells whether a library call's other checks hold.
const PROVIDER: &str = "provider";

pub struct Announcer<'m> {
    module: &'m Module,
    lines: HashMap<String, Value>,
    /// The calls that have no guard yet, in runs that will share one.
    calls: Vec<Vec<Value>>,
}

impl<'m> Announcer<'m> {
    pub fn new(module: &'m Module) -> Announcer<'m> {
        Announcer { module, lines: HashMap::new(), calls: Vec::new() }
    }

    pub fn is_pending(&self, builder: &Builder) -> Value {
        let module = self.module;
        let declare =
            || module.declare_variable(PENDING_SYMBOL, module.integer(32), space::GENERIC);
        builder.is_set(module.variable(PENDING_SYMBOL).unwrap_or_else(declare))
    }

    pub fn touch(&self, touch: Touch) -> Value {
        self.module.integer(32).constant(touch as u64)
    }

    /// Calls `__berth_check_NAME`, on behalf of the instruction `cause`.
    pub fn call(
        &mut self,
        builder: &Builder,
        name: &str,
        cause: Value,
        arguments: &[Value],
    ) -> Value {
        let module = self.module;
        let text = |line: &String| module.define_constant("berth.line", module.text(line, true));
        let line = *self.lines.entry(line_of(cause)).or_insert_with_key(text);
        let result = if name == PROVIDER { module.integer(1) } else { module.void() };
        let arguments = [&[line], arguments].concat();
        let call = builder.call_named(&format!("__berth_check_{name}"), result, &arguments);
        self.calls.push(vec![call]);
        call
    }

    /// Flushes unless the function is the provider's.
    pub fn provided(
        &mut self,
        builder: &Builder,
        call: Value,
        by: Provider,
        index: usize,
    ) -> Value {
        self.call(builder, PROVIDER, call, &[self.module.int(by as u32), call.operand(index)])
    }

    /// Of any needs but a construct's or a call's. They share a guard, since another thread may start work
    /// between two.
    pub fn announce(&mut self, at: Value, needs: &[Need]) {
        let earlier = self.calls.len();
        needs.iter().for_each(|need| self.check(at, need));
        let run = self.calls.split_off(earlier).concat();
        self.calls.extend((!run.is_empty()).then_some(run));
    }

    fn check(&mut self, at: Value, need: &Need) {
        let is_first = at.is(Opcode::LLVMLandingPad);
        let builder = &if is_first {
            Builder::after(self.module, at)
        } else {
            Builder::before(self.module, at)
        };
        let range = |touch, pointer, bytes| {
            ("access", vec![self.touch(touch), pointer, builder.widen(bytes, false)])
        };
        let (name, arguments) = match *need {
            Need::Access(Access { touch, pointer, bytes }) => range(touch, pointer, bytes),
            Need::Facet(facet) => ("facet", vec![facet]),
            Need::Stack(boundary) => ("stack", vec![boundary]),
            Need::Settle(_) => ("flush", Vec::new()),
            Need::Construct | Need::Call { .. } => return,
            Need::Post(touch) => return self.post(at, touch),
            Need::Effect(effect) => match effect {
                Effect::Provided(by, index) => {
                    self.provided(builder, at, by, index);
                    return;
                }
                Effect::Fixed(touch, pointer, bytes) => {
                    range(touch, at.operand(pointer), self.module.size(bytes))
                }
                Effect::Counted(touch, pointer, factors) => {
                    let times = |bytes, &index: &usize| {
                        builder.binary(
                            Opcode::LLVMMul,
                            bytes,
                            builder.widen(at.operand(index), false),
                        )
                    };
                    range(
                        touch,
                        at.operand(pointer),
                        factors.iter().fold(self.module.size(1), times),
                    )
                }
                Effect::String(pointer) => ("string", vec![at.operand(pointer)]),
                Effect::Block(touch, pointer) => {
                    ("block", vec![self.touch(touch), at.operand(pointer)])
                }
                Effect::New => ("new", Vec::new()),
                Effect::File(Some(file)) => ("file", vec![at.operand(file)]),
                Effect::File(None) => ("stdout", Vec::new()),
                Effect::Stream(stream) => ("ostream", vec![at.operand(stream)]),
                Effect::Wait => ("wait", Vec::new()),
                Effect::Each(pointer, count, bytes) => {
                    let count = builder.widen(at.operand(count), false);
                    let bytes = builder.multiply(count, self.module.size(bytes));
                    range(Touch::Write, at.operand(pointer), bytes)
                }
                Effect::Message(touch, buffer) => {
                    ("message", self.message(builder, at, touch, buffer))
                }
                Effect::Operation(handle) => {
                    ("operation", vec![builder.to_word(at.operand(handle))])
                }
                Effect::Requests { count, list } => {
                    let count = count.map_or(self.module.size(1), |count| {
                        builder.widen(at.operand(count), true)
                    });
                    let requests = vec![at.operand(list), count];
                    Builder::after(self.module, at).call_void("__berth_check_completed", &requests);
                    ("requests", requests)
                }
            },
        };
        self.call(builder, name, at, &arguments);
    }

    fn message(
        &self,
        builder: &Builder,
        call: Value,
        touch: Touch,
        buffer: mpi::Buffer,
    ) -> Vec<Value> {
        let [start, count, datatype] = buffer.map(|index| call.operand(index));
        vec![self.touch(touch), start, builder.widen(count, true), builder.to_word(datatype)]
    }

    /// It has no guard, since a request outlasts a time when nothing is pending.
    fn post(&self, call: Value, touch: Touch) {
        let builder = Builder::after(self.module, call);
        let mut arguments = self.message(&builder, call, touch, [0, 1, 2]);
        arguments.push(call.operand(mpi::REQUEST));
        builder.call_void("__berth_check_posted", &arguments);
    }

    /// Splits blocks, so it comes after all that needs an analysis of loops.
    pub fn guard_calls(&mut self) {
        for run in std::mem::take(&mut self.calls) {
            let (&last, others) = run.split_last().expect("a run has a call");
            let builder = Builder::before(self.module, run[0]);
            let is_pending = self.is_pending(&builder);
            move_all(run[0], last, builder.if_then(is_pending));
            if let Some(&provided) = others.iter().find(|one| !one.type_of().is_void()) {
                let rest = provided.next().expect("a check follows");
                move_all(rest, last, Builder::before(self.module, rest).if_then(provided));
            }
        }
    }
}

/// Moves neighbouring instructions.
fn move_all(first: Value, last: Value, before: Value) {
    let all: Vec<_> = successors(Some(first), |&one| one.next().filter(|_| one != last)).collect();
    all.into_iter().for_each(|one| one.move_before(before));
}
