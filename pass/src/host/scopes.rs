//! Tells the runtime when local variables begin and end, on every way out of their scopes.

use crate::llvm::{Builder, Module, Opcode, Value};

/// The runtime's functions. They take a variable and its size, a variable, and the address below
/// which the stack ends.
pub struct Calls {
    pub begin: &'static str,
    pub end: &'static str,
    pub end_below: &'static str,
}

/// Returns where each variable first begins. A coroutine's variables move to the heap, and are left
/// out.
pub fn announce(
    module: &Module,
    function: Value,
    variables: &[Value],
    calls: &Calls,
) -> Vec<Value> {
    if variables.is_empty() || function.has_attribute("presplitcoroutine") {
        return Vec::new();
    }
    let marks = |variable: Value, is_mark: fn(Value) -> bool| -> Vec<_> {
        variable.users().into_iter().filter(|&user| is_mark(user)).collect()
    };
    let bracket = |&variable: &Value| {
        let mut starts = marks(variable, Value::starts_life);
        if starts.is_empty() {
            starts.push(variable);
        }
        for &start in &starts {
            let builder = Builder::after(module, start);
            let count = builder.cast(Opcode::LLVMZExt, variable.operand(0), module.integer(64));
            let bytes = builder.multiply(count, module.size(module.size_of(variable.value_type())));
            builder.call_void(calls.begin, &[variable, bytes]);
        }
        for end in marks(variable, Value::ends_life) {
            Builder::before(module, end).call_void(calls.end, &[variable]);
        }
        starts[0]
    };
    let starts = variables.iter().map(bracket).collect();
    for restore in function
        .call_sites()
        .into_iter()
        .filter(|call| call.callee_name().starts_with("llvm.stackrestore"))
    {
        Builder::before(module, restore).call_void(calls.end_below, &[restore.operand(0)]);
    }
    for exit in function.make_exits() {
        let builder = Builder::before(module, exit);
        let top = builder.call_named("llvm.addressofreturnaddress.p0", module.pointer(), &[]);
        builder.call_void(calls.end_below, &[top]);
    }
    starts
}
