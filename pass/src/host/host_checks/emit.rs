//! Makes the calls of the runtime's checks, and the guards that skip them while nothing is pending.

use super::groups::{Group, Member, Span};
use crate::analysis::accesses::Access;
use crate::analysis::call_roots::{self, Roots};
use crate::analysis::host_code::Need;
use crate::calls::host_library::{Effect, mpi};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::remarks::line_of;
use berth_abi::Touch;
use berth_abi::checks::{Check, IN_FORTRAN};
use std::collections::HashMap;
use std::iter::successors;

pub struct Emitter<'m> {
    module: &'m Module,
    /// The word that holds the table's address, or null.
    word: Value,
    /// Such a module is linked with the runtime.
    has_constructs: bool,
    lines: HashMap<String, Value>,
    shapes: HashMap<Vec<u32>, Value>,
}

/// Checks that follow their condition in one block, up to `end`.
pub struct Unguarded {
    is_pending: Value,
    end: Value,
}

/// A place where work is pending.
pub struct Checks<'e, 'm> {
    emitter: &'e mut Emitter<'m>,
    pub builder: Builder<'m>,
    table: Value,
    /// Instructions that come after this place, with their copies here.
    copies: HashMap<Value, Value>,
    to_copy: Option<&'e Group>,
}

impl Unguarded {
    pub fn instructions(&self) -> Vec<Value> {
        let all = successors(Some(self.is_pending.operand(0)), |at| at.next());
        all.take_while(|&at| at != self.end).collect()
    }
}

impl<'m> Emitter<'m> {
    pub fn new(module: &'m Module, word: Value, has_constructs: bool) -> Emitter<'m> {
        Emitter { module, word, has_constructs, lines: HashMap::new(), shapes: HashMap::new() }
    }

    /// The table, and whether there is one.
    pub fn is_pending(&self, builder: &Builder) -> (Value, Value) {
        let table = builder.load_relaxed(self.module.pointer(), self.word);
        (table, builder.is_not_zero(table))
    }

    /// Changes no branch, so an analysis of loops stays valid until [`Self::guard`].
    pub fn unguarded(&mut self, before: Value, fill: impl FnOnce(&mut Checks)) -> Unguarded {
        let builder = Builder::before(self.module, before);
        let (table, is_pending) = self.is_pending(&builder);
        fill(&mut self.checks(builder, table));
        // What is later put before `before` must not count as a check.
        let end = Builder::before(self.module, before).copy(is_pending);
        Unguarded { is_pending, end }
    }

    pub fn guard(&mut self, checks: Unguarded) {
        let calls = checks.instructions().split_off(2);
        let body = Builder::before(self.module, checks.end).if_rarely(checks.is_pending);
        calls.into_iter().for_each(|call| call.move_before(body));
        checks.end.erase();
    }

    fn guarded(&mut self, builder: Builder) -> Checks<'_, 'm> {
        let (table, is_pending) = self.is_pending(&builder);
        let builder = Builder::before(self.module, builder.if_rarely(is_pending));
        self.checks(builder, table)
    }

    pub fn checks(&mut self, builder: Builder<'m>, table: Value) -> Checks<'_, 'm> {
        Checks { emitter: self, builder, table, copies: HashMap::new(), to_copy: None }
    }

    pub fn emit_group(&mut self, group: &Group) {
        let module = self.module;
        let mut has_checks = false;
        for &(at, member) in &group.members {
            match member {
                Member::Other(Need::Post(touch)) => self.post(at, touch),
                _ => has_checks = true,
            }
            if let Member::Other(Need::Effect(Effect::Requests { count, list })) = member {
                let mut checks = self.guarded(Builder::after(module, at));
                checks.call(
                    Check::Completed,
                    at,
                    &requests(module, &checks.builder, at, count, list),
                );
            }
        }
        if has_checks {
            let is_first = group.start.is(Opcode::LLVMLandingPad);
            let place = if is_first { Builder::after } else { Builder::before };
            let mut checks = self.guarded(place(module, group.start));
            checks.to_copy = Some(group);
            for &(at, member) in &group.members {
                match member {
                    Member::Span(span) => checks.span(at, span),
                    Member::Other(need) => checks.meet(at, need),
                }
            }
        }
    }

    /// Before the first construct nothing is pending, and a request may outlast that time.
    fn post(&mut self, call: Value, touch: Touch) {
        let (module, builder) = (self.module, Builder::after(self.module, call));
        let mut arguments = message(module, &builder, call, touch, [0, 1, 2]);
        arguments.push(call.operand(mpi::REQUEST));
        if self.has_constructs {
            builder.call_void("__berth_posted", &[&[self.line(call)], &arguments[..]].concat());
        } else {
            self.guarded(builder).call(Check::Posted, call, &arguments);
        }
    }

    fn line(&mut self, at: Value) -> Value {
        let text = |line: &String| self.module.define_text("berth.line", line);
        *self.lines.entry(line_of(at)).or_insert_with_key(text)
    }
}

impl Checks<'_, '_> {
    /// On behalf of the instruction `cause`.
    pub fn call(&mut self, check: Check, cause: Value, arguments: &[Value]) {
        let (line, builder) = (self.emitter.line(cause), &self.builder);
        let entry = builder.at_offset(self.table, check as u64 * size_of::<usize>() as u64);
        let function = builder.load(self.emitter.module.pointer(), entry);
        function.set_name(&format!("check.{check}."));
        builder.call_cold(function, &[&[line], arguments].concat());
    }

    /// The value as it will be. A load among what is copied has had its check.
    fn here(&mut self, value: Value) -> Value {
        if self.to_copy.is_none_or(|group| !group.repeated.contains(&value)) {
            return value;
        } else if let Some(&copy) = self.copies.get(&value) {
            return copy;
        }
        let operands: Vec<_> = value.operands().map(|operand| self.here(operand)).collect();
        let copy = self.builder.copy(value);
        operands.into_iter().zip(0..).for_each(|(operand, index)| copy.set_operand(index, operand));
        self.copies.insert(value, copy);
        copy
    }

    fn access(&mut self, cause: Value, touch: Touch, pointer: Value, bytes: Value) {
        let (touch, bytes) =
            (self.emitter.module.int(touch as u32), self.builder.widen(bytes, false));
        self.call(Check::Access, cause, &[touch, pointer, bytes]);
    }

    fn span(&mut self, cause: Value, Span { touch, base, start, end }: Span) {
        let base = self.here(base);
        let pointer = if start == 0 { base } else { self.builder.at_offset(base, start as u64) };
        self.access(cause, touch, pointer, self.emitter.module.size((end - start) as u64));
    }

    pub fn meet(&mut self, at: Value, need: Need) {
        let module = self.emitter.module;
        let (check, argument) = match need {
            Need::Access(Access { touch, pointer, bytes }) => {
                let (pointer, bytes) = (self.here(pointer), self.here(bytes));
                return self.access(at, touch, pointer, bytes);
            }
            Need::Effect(effect) => return self.effect(at, effect),
            Need::Library => return self.library(at),
            Need::Post(_) => return,
            Need::Facet(facet) => (Check::Facet, Some(facet)),
            Need::Stack(boundary) => (Check::Stack, Some(boundary)),
            Need::Call => {
                let arguments = [self.callee_of(at), module.int(call_roots::is_watched(at).into())];
                return self.call(Check::Call, at, &arguments);
            }
            Need::Return => {
                let caller = &[module.int(0)];
                let caller =
                    self.builder.call_named("llvm.returnaddress", module.pointer(), caller);
                (Check::Return, Some(caller))
            }
            Need::Release => (Check::Release, None),
            Need::Flush(_) => (Check::Flush, None),
        };
        self.call(check, at, argument.as_slice());
    }

    pub fn callee_of(&mut self, call: Value) -> Value {
        let callee = call.called_operand();
        match callee.is_function() && callee.is_declaration() {
            true => self.builder.call_target(callee),
            false => self.here(callee),
        }
    }

    fn library(&mut self, call: Value) {
        let module = self.emitter.module;
        let Roots { words, links } = call_roots::of(module, call).expect("it needs this check");
        let sizes = words.iter().map(|&(_, bytes)| bytes);
        let header = [words.len() as u32, links as u32, call_roots::is_watched(call).into()];
        let numbers = header.into_iter().chain(sizes).collect();
        let define = |numbers: &Vec<u32>| {
            let fields: Vec<_> = numbers.iter().map(|&number| module.int(number)).collect();
            module.define_constant("berth.shape", module.constant_structure(&fields))
        };
        let shape = *self.emitter.shapes.entry(numbers).or_insert_with_key(define);
        let arguments = [self.callee_of(call), shape]
            .into_iter()
            .chain(words.into_iter().map(|(word, _)| word));
        self.call(Check::Library, call, &arguments.collect::<Vec<_>>());
    }

    fn effect(&mut self, at: Value, effect: Effect) {
        let (module, builder) = (self.emitter.module, &self.builder);
        let product = |bytes, factors: &[usize]| {
            let times = |bytes, &index: &usize| {
                builder.multiply(bytes, builder.widen(at.operand(index), false))
            };
            factors.iter().fold(module.size(bytes), times)
        };
        let range = |touch: Touch, pointer, bytes| {
            (Check::Access, vec![module.int(touch as u32), at.operand(pointer), bytes])
        };
        let (check, arguments) = match effect {
            Effect::Provided(by, index) => {
                (Check::Provider, vec![module.int(by as u32), at.operand(index)])
            }
            Effect::Fixed(touch, pointer, bytes) => range(touch, pointer, module.size(bytes)),
            Effect::Counted(touch, pointer, factors) => range(touch, pointer, product(1, factors)),
            Effect::Each(pointer, index, bytes) => {
                let all = builder.multiply(module.size(bytes), count(module, builder, at, index));
                range(Touch::Write, pointer, all)
            }
            Effect::Described(touch, pointer) => {
                (Check::Described, vec![module.int(touch as u32), at.operand(pointer)])
            }
            Effect::String(pointer) => (Check::String, vec![at.operand(pointer)]),
            Effect::Block(touch, pointer) => {
                (Check::Block, vec![module.int(touch as u32), at.operand(pointer)])
            }
            Effect::New => (Check::New, Vec::new()),
            Effect::File(Some(file)) => (Check::File, vec![at.operand(file)]),
            Effect::File(None) => (Check::Stdout, Vec::new()),
            Effect::Stream(stream) => (Check::Ostream, vec![at.operand(stream)]),
            Effect::Wait => (Check::Wait, Vec::new()),
            Effect::Join => (Check::Join, Vec::new()),
            Effect::Synchronise => (Check::Release, Vec::new()),
            Effect::Message(touch, buffer) => {
                (Check::Message, message(module, builder, at, touch, buffer))
            }
            Effect::Operation(index) => {
                (Check::Operation, vec![handle(module, builder, at, index)])
            }
            Effect::Requests { count, list } => {
                (Check::Requests, requests(module, builder, at, count, list))
            }
        };
        self.call(check, at, &arguments);
    }
}

/// An argument of an MPI call.
fn count(module: &Module, builder: &Builder, call: Value, index: usize) -> Value {
    let count = match mpi::is_from_fortran(call) {
        true => builder.load(module.integer(32), call.operand(index)),
        false => call.operand(index),
    };
    builder.widen(count, true)
}

fn handle(module: &Module, builder: &Builder, call: Value, index: usize) -> Value {
    if !mpi::is_from_fortran(call) {
        return builder.to_word(call.operand(index));
    }
    let handle = builder.widen(builder.load(module.integer(32), call.operand(index)), false);
    builder.add(handle, module.size(IN_FORTRAN))
}

fn message(
    module: &Module,
    builder: &Builder,
    call: Value,
    touch: Touch,
    [start, elements, datatype]: mpi::Buffer,
) -> Vec<Value> {
    let (elements, datatype) =
        (count(module, builder, call, elements), handle(module, builder, call, datatype));
    vec![module.int(touch as u32), call.operand(start), elements, datatype]
}

fn requests(
    module: &Module,
    builder: &Builder,
    call: Value,
    length: Option<usize>,
    list: usize,
) -> Vec<Value> {
    let length = length.map_or(module.size(1), |index| count(module, builder, call, index));
    let mark = module.size(if mpi::is_from_fortran(call) { IN_FORTRAN } else { 0 });
    vec![call.operand(list), builder.binary(Opcode::LLVMOr, length, mark)]
}
