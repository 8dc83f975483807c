//! Finds *workspaces*: memory outside a thread's frame that only the iterations of marked loops read, and only
//! in loops that also write it. It is from an allocation, an array of variable length, or an array that one
//! function alone uses, such as a `threadprivate` one or one that the threads share out by their numbers.
//!
//! So a kernel may use memory of its own instead, if [`super::carried`] proves that of a private variable.

use super::marks::{self, BEGIN};
use super::stretch::passes_on;
use super::{closure, derived_from, derives_pointer, read_pointer};
use crate::analysis::host_code::is_fixed_variable;
use crate::calls::library::known;
use crate::calls::table::{Known, Trait, call_has};
use crate::llvm::{Loop, Loops, Opcode, Value};
use std::collections::HashSet;

pub const THREAD_LOCAL_ADDRESS: &str = "llvm.threadlocal.address";

/// Of a function as Clang wrote it: what no other code reads.
#[derive(Clone, Default)]
pub struct Unshared {
    pub globals: Vec<Value>,
    /// A region's parameters that are such an array, and those that are a variable which points to one.
    pub arrays: Vec<usize>,
    pub holders: Vec<usize>,
}

pub struct Workspace {
    pub root: Value,
    pub pointers: HashSet<Value>,
}

pub fn allocates(at: Value) -> bool {
    matches!(known(at), Some(Known::Allocate { .. }))
        || (at.is(Opcode::LLVMAlloca) && !is_fixed_variable(at))
}

/// It ends an allocation, or prepares for that.
pub fn releases(at: Value) -> bool {
    known(at) == Some(Known::Free) || at.callee_name().starts_with("llvm.stack")
}

impl Unshared {
    /// `parts` are the function and the callees that hold its own code. `fork` starts it, if it is a region.
    pub fn of(parts: &[Value], fork: Option<Value>) -> Unshared {
        let operands = parts.iter().flat_map(|part| part.instructions()).flat_map(Value::operands);
        let mut globals = Vec::new();
        for global in operands.filter(|operand| operand.is_variable() && operand.is_local()) {
            let is_own = |user: &Value| user.is_instruction() && parts.contains(&user.function());
            if global.value_type().holds_array()
                && !globals.contains(&global)
                && global.users().iter().all(is_own)
            {
                globals.push(global);
            }
        }
        let mut unshared = Unshared { globals, ..Unshared::default() };
        let Some(fork) = fork else { return unshared };
        // A region takes two thread numbers where the call has three arguments of its own.
        for (argument, parameter) in fork.arguments().into_iter().skip(3).zip(2..) {
            if !argument.is(Opcode::LLVMAlloca) {
                continue;
            } else if !argument.value_type().is_pointer() {
                let is_array = argument.value_type().holds_array() || !is_fixed_variable(argument);
                unshared
                    .arrays
                    .extend((is_array && is_unread(argument, &[fork])).then_some(parameter));
            } else if argument
                .users()
                .into_iter()
                .all(|user| user == fork || keeps_unread(user, argument))
            {
                unshared.holders.push(parameter);
            }
        }
        unshared
    }
}

/// The instruction puts new memory in a pointer variable, or does not read what that points to.
fn keeps_unread(at: Value, variable: Value) -> bool {
    match at.opcode() {
        Some(Opcode::LLVMLoad) => is_unread(at, &[]),
        Some(Opcode::LLVMStore) if at.operand(1) == variable => {
            let new = at.operand(0);
            new.is_zero() || (new.is_instruction() && allocates(new) && is_unread(new, &[at]))
        }
        _ => call_has(at, Trait::Hint),
    }
}

fn is_unread(root: Value, but_for: &[Value]) -> bool {
    let pointers = derived_from(root);
    let is_harmless = |at: Value| {
        let reads = read_pointer(at).is_some_and(|from| pointers.contains(&from));
        but_for.contains(&at)
            || call_has(at, Trait::Hint)
            || releases(at)
            || !(reads || passes_on(at, &pointers))
    };
    pointers.iter().flat_map(|pointer| pointer.users()).all(is_harmless)
}

/// In a copy with marked loops, where each holder has one load and each thread-local variable one address.
pub fn find(copy: Value, unshared: &Unshared) -> Vec<Workspace> {
    let (parameters, instructions, loops) =
        (copy.parameters(), copy.instructions(), Loops::of(copy));
    let only_user = |of: Value| {
        let users = instructions.iter().filter(|at| at.operands().any(|operand| operand == of));
        Some(users.copied().collect::<Vec<_>>())
            .filter(|users| users.len() == 1)
            .map(|users| users[0])
    };
    let held = unshared.holders.iter().filter_map(|&index| only_user(parameters[index]));
    let global =
        |&global: &Value| if global.is_thread_local() { only_user(global) } else { Some(global) };
    let roots = (instructions.iter().copied().filter(|&at| allocates(at)))
        .chain(unshared.arrays.iter().map(|&index| parameters[index]))
        .chain(held.filter(|user| user.is(Opcode::LLVMLoad)))
        .chain(unshared.globals.iter().filter_map(global));
    let workspace = |root: Value| {
        let is_here = |user: &Value| user.is_instruction() && user.function() == copy;
        let users = |pointer: Value| pointer.users().into_iter().filter(is_here);
        let pointers = closure([root], |pointer| {
            users(pointer).filter(|&user| derives_pointer(user)).collect()
        });
        let uses: HashSet<_> = pointers.iter().copied().flat_map(users).collect();
        let found = Workspace { root, pointers };
        found.is_private(&loops, &uses, copy).then_some(found)
    };
    roots.filter_map(workspace).collect()
}

impl Workspace {
    pub fn holds(&self, pointer: Option<Value>) -> bool {
        pointer.is_some_and(|pointer| self.pointers.contains(&pointer))
    }

    /// Each iteration makes its own.
    pub fn is_fresh(&self, loops: &Loops) -> bool {
        self.root.is_instruction() && marks::is_in_iteration(loops, self.root)
    }

    fn is_private(&self, loops: &Loops, uses: &HashSet<Value>, copy: Value) -> bool {
        let is_mixed = |pointer: &Value| {
            let is_other = |from: Value| {
                from.type_of().is_pointer() && !from.is_zero() && !self.pointers.contains(&from)
            };
            *pointer != self.root && pointer.operands().any(is_other)
        };
        if self.pointers.iter().any(is_mixed)
            || uses.iter().any(|&at| !releases(at) && passes_on(at, &self.pointers))
        {
            return false;
        } else if self.is_fresh(loops) {
            // Two of its kind would be alive at once.
            let is_kept =
                |around: Loop| around.header().phis().into_iter().any(|phi| self.holds(Some(phi)));
            return !loops.around(self.root.block()).any(is_kept);
        }
        let writers: Vec<_> = uses
            .iter()
            .filter(|&&at| self.holds(at.written()))
            .filter_map(|&at| marks::marked_around(loops, at))
            .collect();
        // What is read of new memory before the first loop is not theirs.
        let made = Some(self.root)
            .filter(|&root| root.is_instruction() && allocates(root))
            .map(Value::block);
        let later: HashSet<_> = copy
            .calls_to(BEGIN)
            .into_iter()
            .flat_map(|begin| begin.block().successors())
            .flat_map(|start| start.blocks_up_to(made))
            .collect();
        let is_own = |at: Value| match marks::marked_around(loops, at) {
            Some(reader) => writers.contains(&reader),
            None => made.is_some() && !later.contains(&at.block()),
        };
        !writers.is_empty()
            && uses.iter().filter(|&&at| self.holds(read_pointer(at))).all(|&at| is_own(at))
    }
}
