//! Which objects each pointer may point into.
//!
//! The result holds for every execution: it ignores the order of instructions and merges the calls
//! of a function, and it keeps apart the fields of an object that are at constant offsets. Memory
//! that other code can write may hold any pointer, which is written [`Object::Outside`]; and an
//! object whose address such code can get has *escaped*. It assumes that a pointer stays inside the
//! object it was derived from. Two parameters are two objects even if they alias at run time.

use super::flows::{Flow, Flows, Node, OUTSIDE};
use crate::calls::library;
use crate::llvm::{Module, Opcode, Value, space};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Past this much work the analysis gives up, and its users assume the worst.
const KERNEL_WORK: usize = 30_000_000;
/// A host file has far more code, and less to lose. This is about half a second.
const MODULE_WORK: usize = 4_000_000;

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
    /// The `work` at which each node last grew. An object's start stands for what the object holds.
    grown_at: HashMap<Node, usize>,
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
        Self::solve(module, flows, KERNEL_WORK)
    }

    /// Does not know who calls a function through a pointer, so it may only guide a choice between
    /// two correct programs.
    pub fn of_module(module: &Module) -> Option<PointsTo> {
        let functions = module.defined_functions();
        let mut flows = Flows::from_roots(module, &functions);
        for function in functions.into_iter().filter(|function| !function.is_local()) {
            function.parameters().into_iter().for_each(|one| flows.copy(one, OUTSIDE, Some(0)));
        }
        Self::solve(module, flows, MODULE_WORK)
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
        self.load(&shifted(address, offset), 8).0
    }

    pub fn has_escaped(&self, object: Object) -> bool {
        self.escaped.contains(&object)
    }

    fn solve(module: &Module, found: Flows, most_work: usize) -> Option<PointsTo> {
        let Flows { functions, flows, uses, calls, .. } = found;
        let mut sites = functions.iter().flat_map(|function| function.call_sites());
        let calls_unseen_code = sites.any(library::is_unseen);
        let mut solution =
            PointsTo { functions, uses, calls, calls_unseen_code, ..Self::default() };
        solution.seed_constants(module, &flows);
        let mut applied_at = vec![0; flows.len()];
        loop {
            for (&flow, since) in flows.iter().zip(&mut applied_at) {
                solution.work += 1;
                if *since == 0 || solution.has_new_input(flow, *since) {
                    *since = solution.work;
                    solution.apply(flow);
                }
                if solution.work > most_work {
                    return None;
                }
            }
            solution.expose_contents();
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

    fn has_new_input(&self, flow: Flow, since: usize) -> bool {
        let has_grown = |node| self.grown_at.get(&node).is_some_and(|&work| work >= since);
        let is_new = |node| !matches!(node, Node::Start(_)) && has_grown(node);
        let reads_new = |address| match address {
            Node::Start(_) => has_grown(address),
            _ => {
                let mut objects = self.targets.get(&address).into_iter().flat_map(Targets::keys);
                has_grown(address) || objects.any(|&object| has_grown(Node::Start(object)))
            }
        };
        match flow {
            Flow::Copy { from, .. } | Flow::Escape(from) => is_new(from),
            Flow::Load { address, .. } => reads_new(address),
            Flow::Store { value, address, .. } => is_new(value) || is_new(address),
            Flow::CopyMemory { to, from, .. } => is_new(to) || reads_new(from),
        }
    }

    fn note_growth(&mut self, node: Node, has_grown: bool) {
        if has_grown {
            self.changed = true;
            self.grown_at.insert(node, self.work);
        }
    }

    fn apply(&mut self, flow: Flow) {
        match flow {
            Flow::Copy { to, from, offset } => self.add(to, &shifted(&self.node(from), offset)),
            Flow::Load { to, address, offset, bytes } => {
                let (loaded, work) = self.load(&shifted(&self.node(address), offset), bytes);
                self.work += work;
                self.add(to, &loaded);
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
        let has_grown = merge(self.targets.entry(node).or_default(), more);
        self.note_growth(node, has_grown);
    }

    fn store(&mut self, object: Object, span: Span, value: &Targets) {
        self.work += value.len();
        if !value.is_empty() {
            let has_grown =
                merge(self.contents.entry(object).or_default().entry(span).or_default(), value);
            self.note_growth(Node::Start(object), has_grown);
        }
    }

    /// Also returns the work that it took.
    fn load(&self, address: &Targets, bytes: u64) -> (Targets, usize) {
        let (mut loaded, mut work) = (Targets::new(), 0);
        for (&object, &offset) in address {
            for (_, value) in self.overlapping(object, offset.map(|offset| (offset, bytes))) {
                merge(&mut loaded, value);
                work += value.len();
            }
            if self.is_exposed(object) {
                merge(&mut loaded, &self.node(OUTSIDE));
            }
        }
        (loaded, work)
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
            let is_new = self.escaped.insert(object);
            self.note_growth(Node::Start(object), is_new);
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
        let known = into.entry(object).or_insert_with(|| {
            grew = true;
            offset
        });
        if *known != offset {
            grew |= known.take().is_some();
        }
    }
    grew
}
