//! Makes local variables with an `allocate` clause or directive private again.
//!
//! For a GPU, Clang turns one with a predefined allocator into a global, which all threads then
//! share. In constant memory the store that initialises it is lost as well.

use crate::calls::openmp::{ALLOC_SHARED, FREE_SHARED};
use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::options::Options;
use anyhow::Result;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for variable in module.variables().into_iter().filter(|&one| is_allocated_local(one)) {
        variable.expand_constant_users(None);
        let users = variable.users();
        let Some(function) = only_function(&users) else { continue };
        let bytes = module.size(module.size_of(variable.value_type()));
        let home = Builder::at_start(module, function).call_named(
            ALLOC_SHARED,
            module.pointer(),
            &[bytes],
        );
        for exit in function.instructions().into_iter().filter(|one| one.is(Opcode::LLVMRet)) {
            Builder::before(module, exit).call_void(FREE_SHARED, &[home, bytes]);
        }
        match variable.type_of() == home.type_of() {
            true => variable.replace_uses(home),
            false => users.into_iter().for_each(|cast| cast.replace_with(home)),
        }
    }
    Ok(())
}

/// Only these are poison at the start. One in shared memory is meant for the whole team.
fn is_allocated_local(variable: Value) -> bool {
    variable.is_local()
        && variable.initializer().is_some_and(Value::is_poison)
        && matches!(variable.type_of().address_space(), Some(space::GENERIC | space::CONSTANT))
}

fn only_function(users: &[Value]) -> Option<Value> {
    let function = users.first().filter(|user| user.is_instruction())?.function();
    users
        .iter()
        .all(|user| user.is_instruction() && user.function() == function)
        .then_some(function)
}
