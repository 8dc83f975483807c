//! Turns instructions into the flows of pointers that [`super::points_to`] solves, and lists the
//! accesses and calls that it passes on the way.
//!
//! Only values wide enough for a pointer are followed. A pointer that is rebuilt from an integer,
//! or from narrower stores, points [`Object::Outside`].

use super::points_to::{Call, Object, Use, UseKind};
use crate::calls::library;
use crate::calls::table::Known;
use crate::llvm::{Module, Opcode, Value};
use std::collections::HashSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Value(Value),
    /// What a function returns.
    Result(Value),
    /// The pointers in the list that a call takes.
    Listed(Value),
    /// The start of an object.
    Start(Object),
}

/// `None` is an offset or a size that is not known.
#[derive(Clone, Copy)]
pub enum Flow {
    Copy {
        to: Node,
        from: Node,
        offset: Option<i64>,
    },
    Load {
        to: Node,
        address: Node,
        offset: Option<i64>,
        bytes: u64,
    },
    Store {
        value: Node,
        address: Node,
        bytes: u64,
    },
    CopyMemory {
        to: Node,
        from: Node,
        bytes: Option<u64>,
    },
    /// Code that is not followed can get at this pointer.
    Escape(Node),
}

pub const OUTSIDE: Node = Node::Start(Object::Outside);

pub struct Flows<'m> {
    module: &'m Module,
    pending: Vec<Value>,
    reached: HashSet<Value>,
    pub functions: Vec<Value>,
    pub flows: Vec<Flow>,
    pub uses: Vec<Use>,
    pub calls: Vec<Call>,
}

/// A narrow value that is not constant may be part of any pointer.
fn node(value: Value) -> Node {
    if value.type_of().can_hold_pointer() || value.is_constant() {
        Node::Value(value)
    } else {
        OUTSIDE
    }
}

impl<'m> Flows<'m> {
    /// Covers `roots` and all that they call.
    pub fn from_roots(module: &'m Module, roots: &[Value]) -> Flows<'m> {
        let mut all = Flows {
            module,
            pending: roots.to_vec(),
            reached: roots.iter().copied().collect(),
            functions: Vec::new(),
            flows: Vec::new(),
            uses: Vec::new(),
            calls: Vec::new(),
        };
        while let Some(function) = all.pending.pop() {
            all.functions.push(function);
            function.instructions().into_iter().for_each(|one| all.instruction(one));
        }
        all
    }

    pub fn copy(&mut self, to: Value, from: Node, offset: Option<i64>) {
        if to.type_of().can_hold_pointer() {
            self.flows.push(Flow::Copy { to: Node::Value(to), from, offset });
        }
    }

    fn load(&mut self, to: Value, address: Value, offset: i64) {
        if to.type_of().can_hold_pointer() {
            let bytes = self.module.size_of(to.type_of());
            let (to, address) = (Node::Value(to), node(address));
            self.flows.push(Flow::Load { to, address, offset: Some(offset), bytes });
        }
    }

    fn store(&mut self, value: Value, address: Value) {
        let bytes = self.module.size_of(value.type_of());
        self.flows.push(Flow::Store { value: node(value), address: node(address), bytes });
    }

    fn note(&mut self, at: Value, kind: UseKind, pointer: Node) {
        self.uses.push(Use { at, kind, pointer });
    }

    fn escape(&mut self, at: Value, value: Value) {
        if value.type_of().can_hold_pointer() {
            self.flows.push(Flow::Escape(node(value)));
            self.note(at, UseKind::Escape, node(value));
        }
    }

    fn instruction(&mut self, at: Value) {
        use Opcode::*;
        match at.opcode().expect("an instruction") {
            LLVMAlloca => self.copy(at, Node::Start(Object::Stack(at)), Some(0)),
            LLVMGetElementPtr => {
                self.copy(at, node(at.operand(0)), self.module.constant_offset(at))
            }
            LLVMLoad => {
                self.load(at, at.operand(0), 0);
                self.note(at, UseKind::Read, node(at.operand(0)));
                // Another thread is expected to change what such a load reads.
                if at.is_ordered() {
                    self.note(at, UseKind::Write, node(at.operand(0)));
                }
            }
            LLVMStore => {
                self.store(at.operand(0), at.operand(1));
                self.note(at, UseKind::Write, node(at.operand(1)));
            }
            LLVMAtomicRMW | LLVMAtomicCmpXchg => {
                let address = at.operand(0);
                self.load(at, address, 0);
                at.operands().skip(1).for_each(|value| self.store(value, address));
                self.note(at, UseKind::Read, node(address));
                self.note(at, UseKind::Write, node(address));
            }
            LLVMCall | LLVMInvoke | LLVMCallBr => self.call(at),
            LLVMRet => {
                let to = Node::Result(at.function());
                let returned = at.operands().filter(|value| value.type_of().can_hold_pointer());
                self.flows.extend(returned.map(|value| Flow::Copy {
                    to,
                    from: node(value),
                    offset: Some(0),
                }));
            }
            LLVMSelect => at.operands().skip(1).for_each(|one| self.copy(at, node(one), Some(0))),
            LLVMPHI | LLVMBitCast | LLVMAddrSpaceCast | LLVMPtrToInt | LLVMFreeze
            | LLVMExtractValue | LLVMInsertValue => {
                at.operands().for_each(|one| self.copy(at, node(one), Some(0)));
            }
            LLVMIntToPtr | LLVMVAArg | LLVMLandingPad => {
                self.copy(at, OUTSIDE, Some(0));
                at.operands().for_each(|one| self.copy(at, node(one), None));
            }
            _ => at.operands().for_each(|one| self.copy(at, node(one), None)),
        }
    }

    fn call(&mut self, at: Value) {
        let arguments = at.arguments();
        if let Some(callee) = at.callee().filter(|callee| callee.has_final_body()) {
            let passed: Vec<_> = arguments.iter().copied().enumerate().collect();
            self.enter(at, callee, &passed, 0);
            self.copy(at, Node::Result(callee), Some(0));
        } else if at.is_copy() {
            let (to, from) = (node(arguments[0]), node(arguments[1]));
            let bytes = arguments[2].as_integer().map(|bytes| bytes as u64);
            self.flows.push(Flow::CopyMemory { to, from, bytes });
            self.note(at, UseKind::Read, from);
            self.note(at, UseKind::Write, to);
        } else if at.is_fill() {
            self.note(at, UseKind::Write, node(arguments[0]));
        } else if !library::known(at).is_some_and(|known| self.known_call(at, known, &arguments)) {
            self.call_by_attributes(at, &arguments);
        }
    }

    /// Binds the call's operands, by index, to the callee's parameters from `first` on.
    fn enter(&mut self, at: Value, callee: Value, passed: &[(usize, Value)], first: usize) {
        let parameters = callee.parameters();
        let mut bindings = Vec::new();
        for (position, &(operand, value)) in passed.iter().enumerate() {
            let Some(&parameter) = parameters.get(first + position) else {
                self.escape(at, value);
                continue;
            };
            self.copy(parameter, node(value), Some(0));
            bindings.push((operand, parameter));
        }
        self.calls.push(Call { at, callee, bindings });
        if self.reached.insert(callee) {
            self.pending.push(callee);
        }
    }

    /// Returns false if the call is not of the form that the table describes.
    fn known_call(&mut self, at: Value, known: Known, arguments: &[Value]) -> bool {
        let function_at = |index: usize| {
            arguments.get(index).copied().filter(|one| one.is_function() && one.has_final_body())
        };
        let fresh = Node::Start(Object::Heap(at));
        match known {
            Known::Inert => self.copy(at, OUTSIDE, Some(0)),
            Known::UsesArguments => {
                for &pointer in arguments.iter().filter(|one| one.type_of().is_pointer()) {
                    self.note(at, UseKind::Read, node(pointer));
                    self.note(at, UseKind::Write, node(pointer));
                }
            }
            Known::Fork { region, first } => {
                let Some(region) = function_at(region) else { return false };
                let passed: Vec<_> = arguments.iter().copied().enumerate().skip(first).collect();
                self.enter(at, region, &passed, 2);
            }
            Known::ForkWithArray { region, values } => {
                let Some(region) = function_at(region) else { return false };
                self.enter(at, region, &[], 2);
                for (index, parameter) in region.parameters().into_iter().skip(2).enumerate() {
                    self.load(parameter, arguments[values], 8 * index as i64);
                }
            }
            Known::Reduce { list, combine } => {
                let (to, address) = (Node::Listed(at), node(arguments[list]));
                self.flows.push(Flow::Load { to, address, offset: None, bytes: 8 });
                self.note(at, UseKind::Write, to);
                if let Some(combine) = combine {
                    let Some(combine) = function_at(combine) else { return false };
                    let lists =
                        combine.parameters().into_iter().filter(|one| one.type_of().is_pointer());
                    self.enter(at, combine, &vec![(list, arguments[list]); lists.count()], 0);
                }
            }
            Known::Allocate { .. } => self.copy(at, fresh, Some(0)),
            Known::AllocateInto => {
                self.flows.push(Flow::Store {
                    value: fresh,
                    address: node(arguments[0]),
                    bytes: 8,
                });
                self.note(at, UseKind::Write, node(arguments[0]));
            }
            Known::Reallocate => {
                self.copy(at, fresh, Some(0));
                self.flows.push(Flow::CopyMemory {
                    to: fresh,
                    from: node(arguments[0]),
                    bytes: None,
                });
                self.note(at, UseKind::Write, node(arguments[0]));
            }
            Known::Free => self.note(at, UseKind::Write, node(arguments[0])),
            Known::Print => {
                arguments.iter().for_each(|&argument| self.escape(at, argument));
                self.note(at, UseKind::Read, OUTSIDE);
            }
        }
        true
    }

    fn call_by_attributes(&mut self, at: Value, arguments: &[Value]) {
        let elsewhere = at.call_effects();
        if elsewhere.reads {
            self.note(at, UseKind::Read, OUTSIDE);
        }
        if elsewhere.writes {
            self.note(at, UseKind::Write, OUTSIDE);
        }
        self.copy(at, OUTSIDE, Some(0));
        for (index, &argument) in arguments.iter().enumerate() {
            self.copy(at, node(argument), None);
            let effects = at.argument_effects(index);
            if elsewhere.reads || elsewhere.writes || (effects.captures && effects.writes) {
                self.escape(at, argument);
            } else if at.calls_assembly() && argument.type_of().can_hold_pointer() {
                // Assembly that only loads need not say so.
                self.note(at, UseKind::Read, node(argument));
            } else if argument.type_of().is_pointer() {
                if effects.reads {
                    self.note(at, UseKind::Read, node(argument));
                }
                if effects.writes {
                    // What it stores is not known, so the object is followed no further.
                    self.flows.push(Flow::Store {
                        value: OUTSIDE,
                        address: node(argument),
                        bytes: u64::MAX,
                    });
                    self.note(at, UseKind::Write, node(argument));
                }
            }
        }
    }
}
