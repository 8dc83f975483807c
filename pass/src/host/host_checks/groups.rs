//! Gathers the checks of neighbouring instructions, so that they share one guard, and joins their ranges.
//!
//! A group's checks all run before its first instruction. So it ends at a barrier and at a call, and each
//! address in it can be computed there, if need be by making its loads once more.

use crate::analysis::accesses::Access;
use crate::analysis::host_code::{Need, Step};
use crate::llvm::{Module, Opcode, Value};
use berth_abi::Touch;
use std::collections::{HashMap, HashSet};

/// Reads that are this close share a check.
pub const GAP_BYTES: i64 = 64;
/// An access is joined with at most so many checks before it.
const LOOK_BACK: usize = 16;
/// The most instructions, one after the other, that an address is computed anew from.
const MOST_DEPTH: usize = 8;

pub struct Group {
    pub start: Value,
    pub members: Vec<(Value, Member)>,
    /// The instructions from the start on that its checks need, in their order.
    pub repeated: HashSet<Value>,
}

#[derive(Clone, Copy)]
pub enum Member {
    Span(Span),
    Other(Need),
}

/// The bytes from `start` to `end`, counted from `base`.
#[derive(Clone, Copy)]
pub struct Span {
    pub touch: Touch,
    pub base: Value,
    pub start: i64,
    pub end: i64,
}

struct Open {
    group: Group,
    /// The instructions since its start, each with how many it takes to compute it there.
    since: HashMap<Value, Option<usize>>,
    has_stored: bool,
}

pub fn of(module: &Module, steps: &[Step]) -> Vec<Group> {
    let mut groups = Vec::new();
    for steps in steps.chunk_by(|step, next| step.at.block() == next.at.block()) {
        let (mut open, mut rest) = (None::<Open>, steps.iter().peekable());
        for at in std::iter::successors(Some(steps[0].at), |at| at.next()) {
            let step = rest.next_if(|step| step.at == at);
            if let Some(step) = step.filter(|step| !step.needs.is_empty()) {
                groups.extend(open.take_if(|open| !open.can_take(step)).map(|open| open.group));
                let open = open.get_or_insert_with(|| Open::at(at));
                step.needs.iter().for_each(|&need| open.add(module, at, need));
            }
            let is_end = step.is_some_and(|step| step.is_barrier) || ends_group(at);
            groups.extend(open.take_if(|_| is_end).map(|open| open.group));
            open.iter_mut().for_each(|open| open.pass(at));
        }
        groups.extend(open.map(|open| open.group));
    }
    groups
}

/// A callee may read what a later access overwrites, or never return.
fn ends_group(at: Value) -> bool {
    let is_plain = || at.is_pure() || at.callee().is_some_and(Value::is_intrinsic);
    at.is(Opcode::LLVMLandingPad) || (at.is_call() && !is_plain())
}

impl Open {
    fn at(start: Value) -> Open {
        let group = Group { start, members: Vec::new(), repeated: HashSet::new() };
        Open { group, since: HashMap::new(), has_stored: false }
    }

    fn depth(&self, value: Value) -> Option<usize> {
        self.since.get(&value).copied().unwrap_or(Some(0))
    }

    fn pass(&mut self, at: Value) {
        let is_load = at.is(Opcode::LLVMLoad);
        let is_pure = !is_load && !at.is(Opcode::LLVMAlloca) && at.is_pure();
        let can_repeat = (is_pure && !at.is(Opcode::LLVMFreeze)) || (is_load && !self.has_stored);
        let deepest =
            at.operands().try_fold(0, |most, operand| Some(self.depth(operand)?.max(most)));
        let depth =
            deepest.filter(|&depth| can_repeat && depth < MOST_DEPTH).map(|depth| depth + 1);
        self.since.insert(at, depth);
        self.has_stored |= !is_load && !is_pure;
    }

    /// The checks of a library's call read memory themselves, so they start a group.
    fn can_take(&self, step: &Step) -> bool {
        let is_known = |value| self.depth(value).is_some();
        step.needs.iter().all(|need| match *need {
            Need::Access(access) => is_known(access.pointer) && is_known(access.bytes),
            Need::Return | Need::Release => true,
            Need::Call => is_known(step.at.called_operand()),
            _ => false,
        })
    }

    fn add(&mut self, module: &Module, at: Value, need: Need) {
        let span = if let Need::Access(access) = need { span_of(module, access) } else { None };
        match (span, need) {
            (Some(span), _) => self.repeat(span.base),
            (_, Need::Access(access)) => {
                [access.pointer, access.bytes].into_iter().for_each(|value| self.repeat(value))
            }
            (_, Need::Call) => self.repeat(at.called_operand()),
            _ => {}
        }
        if span.is_none_or(|span| !self.join(span)) {
            self.group.members.push((at, span.map_or(Member::Other(need), Member::Span)));
        }
    }

    fn repeat(&mut self, value: Value) {
        if self.since.contains_key(&value) && self.group.repeated.insert(value) {
            value.operands().for_each(|operand| self.repeat(operand));
        }
    }

    /// An overwrite discards the device's value, so it never moves ahead of a read.
    fn join(&mut self, new: Span) -> bool {
        let mut is_after_read = false;
        for (_, member) in self.group.members.iter_mut().rev().take(LOOK_BACK) {
            let Member::Span(old) = member else { return false };
            let gap = old.start.max(new.start) - old.end.min(new.end);
            let is_within = old.start <= new.start && new.end <= old.end;
            let joins = old.base == new.base
                && match (old.touch, new.touch) {
                    (Touch::Read, Touch::Read) => gap <= GAP_BYTES,
                    (Touch::Read, _) => (old.start, old.end) == (new.start, new.end),
                    (Touch::Overwrite, Touch::Overwrite) if !is_after_read => gap <= 0,
                    _ => is_within,
                };
            if joins {
                let is_update = old.touch == Touch::Read && new.touch != Touch::Read;
                old.touch = if is_update { Touch::Write } else { old.touch };
                (old.start, old.end) = (old.start.min(new.start), old.end.max(new.end));
                return true;
            }
            is_after_read |= old.touch != Touch::Overwrite;
        }
        false
    }
}

fn span_of(module: &Module, access: Access) -> Option<Span> {
    let (mut base, mut start) = (access.pointer, 0_i64);
    while let Some(offset) =
        base.is(Opcode::LLVMGetElementPtr).then(|| module.constant_offset(base)).flatten()
    {
        (base, start) = (base.operand(0), start.checked_add(offset)?);
    }
    let bytes = access
        .bytes
        .as_integer()
        .filter(|&bytes| i32::try_from(bytes).is_ok_and(|bytes| bytes > 0))?;
    i32::try_from(start).is_ok().then_some(Span {
        touch: access.touch,
        base,
        start,
        end: start + bytes,
    })
}
