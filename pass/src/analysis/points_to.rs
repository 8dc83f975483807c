//! Which objects each pointer may point into.
//!
//! The result holds for every execution: it ignores the order of instructions and merges the calls
//! of a function, and it keeps apart the fields of an object that are at constant offsets. Memory
//! that other code can write may hold any pointer, which is written [`Object::Outside`]; and an
//! object whose address such code can get has *escaped*. It assumes that a pointer stays inside the
//! object it was derived from. Two parameters are two objects even if they alias at run time.

use super::flows::{Flow, Flows, Node, OUTSIDE};
use super::library;
use crate::llvm::{Module, Opcode, Value, space};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Past this much work the analysis gives up, and its users assume the worst.
const WORK_LIMIT: usize = 30_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Object {
    /// What a kernel's parameter points to.
    Parameter(Value),
    Global(Value),
    /// By its `alloca`.
    Stack(Value),
    /// By the call that allocates it.
    Heap(Value),
    Outside,
}

impl Object {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Parameter(one) | Self::Global(one) | Self::Stack(one) | Self::Heap(one) => {
                Some(one)
            }
            Self::Outside => None,
        }
    }
}

/// Objects, each with the offset in it if that is always the same.
pub type Targets = BTreeMap<Object, Option<i64>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UseKind {
    Read,
    Write,
    Escape,
}

pub struct Use {
    pub at: Value,
    pub kind: UseKind,
    pub(super) pointer: Node,
}

/// A call whose body is followed, also through the OpenMP runtime.
pub struct Call {
    pub at: Value,
    pub callee: Value,
    /// Indices of the call's operands, with the parameters that they become.
    pub bindings: Vec<(usize, Value)>,
}

/// The bytes of an object that a store covers; `None` for any of them.
type Span = Option<(i64, u64)>;

#[derive(Default)]
pub struct PointsTo {
    pub functions: Vec<Value>,
    pub uses: Vec<Use>,
    pub calls: Vec<Call>,
    calls_unseen_code: bool,
    targets: HashMap<Node, Targets>,
    contents: HashMap<Object, BTreeMap<Span, Targets>>,
    escaped: HashSet<Object>,
    changed: bool,
    work: usize,
}

impl PointsTo {
    pub fn of_kernel(module: &Module, kernel: Value) -> Option<PointsTo> {
        let mut flows = Flows::from_roots(module, &[kernel]);
        for parameter in kernel.parameters() {
            let is_pointer = parameter.type_of().is_pointer();
            let start =
                if is_pointer { Node::Start(Object::Parameter(parameter)) } else { OUTSIDE };
            flows.copy(parameter, start, Some(0));
        }
        Self::solve(module, flows)
    }

    /// Does not know who calls a function through a pointer, so it may only guide a choice between
    /// two correct programs.
    pub fn of_module(module: &Module) -> Option<PointsTo> {
        let functions = module.defined_functions();
        let mut flows = Flows::from_roots(module, &functions);
        for function in functions.into_iter().filter(|function| !function.is_local()) {
            function.parameters().into_iter().for_each(|one| flows.copy(one, OUTSIDE, Some(0)));
        }
        Self::solve(module, flows)
    }

    /// Where a value may point.
    pub fn of(&self, value: Value) -> Targets {
        self.node(Node::Value(value))
    }

    /// What a use may touch.
    pub fn touched(&self, one: &Use) -> impl Iterator<Item = Object> + use<> {
        self.node(one.pointer).into_keys()
    }

    /// Where the pointer that is stored `offset` bytes past `address` may point.
    pub fn stored_at(&self, address: &Targets, offset: Option<i64>) -> Targets {
        self.load(&shifted(address, offset), 8)
    }

    pub fn has_escaped(&self, object: Object) -> bool {
        self.escaped.contains(&object)
    }

    fn solve(module: &Module, found: Flows) -> Option<PointsTo> {
        let Flows { functions, flows, uses, calls, .. } = found;
        let mut sites = functions.iter().flat_map(|function| function.call_sites());
        let calls_unseen_code = sites.any(library::is_unseen);
        let mut solution =
            PointsTo { functions, uses, calls, calls_unseen_code, ..Self::default() };
        solution.seed_constants(module, &flows);
        loop {
            flows.iter().for_each(|&flow| solution.apply(flow));
            solution.expose_contents();
            if solution.work > WORK_LIMIT {
                return None;
            }
            if !std::mem::take(&mut solution.changed) {
                return Some(solution);
            }
        }
    }

    fn seed_constants(&mut self, module: &Module, flows: &[Flow]) {
        let mut nodes: Vec<_> = self.uses.iter().map(|one| one.pointer).collect();
        for flow in flows {
            match *flow {
                Flow::Copy { from: one, .. }
                | Flow::Load { address: one, .. }
                | Flow::Escape(one) => {
                    nodes.push(one);
                }
                Flow::Store { value: one, address: other, .. }
                | Flow::CopyMemory { to: one, from: other, .. } => nodes.extend([one, other]),
            }
        }
        for node in nodes {
            if let Node::Value(value) = node
                && value.is_constant()
            {
                self.targets.entry(node).or_insert_with(|| constant_targets(module, value));
            }
        }
    }

    fn node(&self, node: Node) -> Targets {
        match node {
            Node::Start(object) => Targets::from([(object, Some(0))]),
            _ => self.targets.get(&node).cloned().unwrap_or_default(),
        }
    }

    fn apply(&mut self, flow: Flow) {
        self.work += 1;
        match flow {
            Flow::Copy { to, from, offset } => self.add(to, &shifted(&self.node(from), offset)),
            Flow::Load { to, address, offset, bytes } => {
                self.add(to, &self.load(&shifted(&self.node(address), offset), bytes));
            }
            Flow::Store { value, address, bytes } => {
                let value = self.node(value);
                for (object, offset) in self.node(address) {
                    self.store(object, offset.map(|offset| (offset, bytes)), &value);
                }
            }
            Flow::CopyMemory { to, from, bytes } => {
                let destinations = self.node(to);
                for source in self.node(from) {
                    self.copy_memory(&destinations, source, bytes);
                }
            }
            Flow::Escape(node) => self.escape(&self.node(node)),
        }
    }

    fn add(&mut self, node: Node, more: &Targets) {
        self.work += more.len();
        self.changed |= merge(self.targets.entry(node).or_default(), more);
    }

    fn store(&mut self, object: Object, span: Span, value: &Targets) {
        self.work += value.len();
        if !value.is_empty() {
            self.changed |=
                merge(self.contents.entry(object).or_default().entry(span).or_default(), value);
        }
    }

    fn load(&self, address: &Targets, bytes: u64) -> Targets {
        let mut loaded = Targets::new();
        for (&object, &offset) in address {
            for (_, value) in self.overlapping(object, offset.map(|offset| (offset, bytes))) {
                merge(&mut loaded, value);
            }
            if self.is_exposed(object) {
                merge(&mut loaded, &self.node(OUTSIDE));
            }
        }
        loaded
    }

    fn copy_memory(
        &mut self,
        to: &Targets,
        (source, start): (Object, Option<i64>),
        bytes: Option<u64>,
    ) {
        let copied = self.overlapping(source, start.zip(bytes));
        let mut pieces: Vec<_> = copied.map(|(&span, value)| (span, value.clone())).collect();
        if self.is_exposed(source) {
            pieces.push((None, self.node(OUTSIDE)));
        }
        for (&object, &offset) in to {
            let whole = offset.zip(bytes);
            for (span, value) in &pieces {
                let moved = || {
                    let ((at, size), (offset, _)) = ((*span)?, whole?);
                    Some((at.checked_sub(start?)?.checked_add(offset)?, size))
                };
                self.store(object, moved().or(whole), value);
            }
        }
    }

    fn overlapping(&self, object: Object, span: Span) -> impl Iterator<Item = (&Span, &Targets)> {
        let end = |(start, size): (i64, u64)| start.saturating_add_unsigned(size);
        let stored = self.contents.get(&object).into_iter().flatten();
        stored.filter(move |(other, _)| {
            span.zip(**other).is_none_or(|(a, b)| a.0 < end(b) && b.0 < end(a))
        })
    }

    /// Other code may have stored into the object, and may read what is stored there.
    fn is_exposed(&self, object: Object) -> bool {
        self.has_escaped(object)
            || match object {
                // Shared memory starts empty at each launch.
                Object::Global(global)
                    if global.type_of().address_space() == Some(space::SHARED) =>
                {
                    self.calls_unseen_code
                }
                Object::Stack(_) | Object::Heap(_) => false,
                _ => true,
            }
    }

    fn escape(&mut self, targets: &Targets) {
        for &object in targets.keys() {
            self.changed |= self.escaped.insert(object);
        }
    }

    fn expose_contents(&mut self) {
        let exposed = self.contents.iter().filter(|(object, _)| self.is_exposed(**object));
        let held: Vec<_> = exposed.flat_map(|(_, spans)| spans.values().cloned()).collect();
        held.iter().for_each(|targets| self.escape(targets));
    }
}

fn constant_targets(module: &Module, value: Value) -> Targets {
    if value.is_variable() {
        return Targets::from([(Object::Global(value), Some(0))]);
    }
    if value.is_global() {
        return Targets::from([(Object::Outside, Some(0))]);
    }
    let offset = match value.opcode() {
        Some(Opcode::LLVMGetElementPtr) => module.constant_offset(value),
        Some(Opcode::LLVMAddrSpaceCast | Opcode::LLVMPtrToInt) | None => Some(0),
        _ => None,
    };
    let mut targets = Targets::new();
    for part in value.operands() {
        merge(&mut targets, &shifted(&constant_targets(module, part), offset));
    }
    if value.is(Opcode::LLVMIntToPtr) {
        targets.insert(Object::Outside, None);
    }
    targets
}

fn shifted(targets: &Targets, by: Option<i64>) -> Targets {
    let add = |offset: Option<i64>| offset?.checked_add(by?);
    targets.iter().map(|(&object, &offset)| (object, add(offset))).collect()
}

/// Tells whether `into` grew.
fn merge(into: &mut Targets, more: &Targets) -> bool {
    let mut grew = false;
    for (&object, &offset) in more {
        let before = into.get(&object).copied();
        let after = if before.is_none_or(|known| known == offset) { offset } else { None };
        grew |= before != Some(after);
        into.insert(object, after);
    }
    grew
}
