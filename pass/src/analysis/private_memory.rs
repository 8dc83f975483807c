//! Finds the host memory that no construct can be given, so that an access to it needs no check: constants,
//! Clang's arrays of clauses and bounds, and objects whose address is never stored or passed on.

use super::transfers::{is_construct, is_plain_construct};
use crate::calls::openmp::LAUNCH;
use crate::calls::table::{Trait, call_has};
use crate::llvm::{Opcode, Value};
use std::cell::RefCell;
use std::collections::HashMap;

/// Each answer is kept, since a check is itself a use of the address.
#[derive(Default)]
pub struct PrivateMemory(RefCell<HashMap<Value, bool>>);

impl PrivateMemory {
    pub fn holds(&self, pointer: Value) -> bool {
        let object = pointer.underlying_object();
        let is_private = || {
            let is_own =
                object.is(Opcode::LLVMAlloca) || (object.is_variable() && object.is_local());
            object.is_immutable() || (is_own && !is_given_away(object))
        };
        // An address space on the host is a segment, as for the stack's guard.
        pointer.type_of().address_space() != Some(0)
            || pointer == pointer.type_of().zero()
            || *self.0.borrow_mut().entry(object).or_insert_with(is_private)
    }

    /// Adds the variables that these instructions make only to talk to the OpenMP runtime.
    pub fn add_arguments_of_runtime(&self, instructions: &[Value]) {
        let takes_own_variables = |&&call: &&Value| {
            (is_construct(call) && !is_plain_construct(call)) || call_has(call, Trait::GivesBounds)
        };
        let calls: Vec<_> = instructions.iter().filter(takes_own_variables).collect();
        let arguments = calls.iter().flat_map(|call| call.arguments().into_iter().skip(2));
        let mut objects: Vec<_> = arguments.map(Value::underlying_object).collect();
        // The structure that a kernel is launched with points to the arrays.
        for launch in calls.iter().filter(|call| call.calls(LAUNCH)) {
            let structure = launch.operand(5).underlying_object();
            let fields = structure.users().into_iter().filter(|user| !user.is_call());
            let stores = fields.flat_map(Value::users).filter(|user| user.is(Opcode::LLVMStore));
            objects.extend(stores.map(|store| store.operand(0).underlying_object()));
        }
        let variables = objects.into_iter().filter(|object| object.is(Opcode::LLVMAlloca));
        self.0.borrow_mut().extend(variables.map(|variable| (variable, true)));
    }
}

/// LLVM's capture tracking does not follow globals.
pub fn is_given_away(object: Value) -> bool {
    if object.is_instruction() {
        return object.may_be_captured();
    }
    let mut pending = vec![object];
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            match user.opcode() {
                Some(Opcode::LLVMGetElementPtr) => pending.push(user),
                Some(Opcode::LLVMLoad) => {}
                Some(Opcode::LLVMStore) if user.operand(0) != pointer => {}
                _ => return true,
            }
        }
    }
    false
}
