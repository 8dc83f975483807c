//! Tells the runtime where a file's globals and local arrays lie, so that a lifted loop or a CUDA
//! launch in any file can find how far a pointer into them reaches. The runtime sees the heap for itself.
//! It also tells the runtime if the file tests for floating-point exceptions.

use super::scopes::{self, Calls};
use crate::analysis::points_to::Object;
use crate::analysis::private_memory::is_given_away;
use crate::analysis::transfers::{LIFTED_END, LIFTED_LOOP, cuda_launches, transferred};
use crate::calls::call_graph::functions_reaching;
use crate::calls::library::is_runtime_variable;
use crate::calls::table::{Trait, call_has};
use crate::device_code::is_in_target_region;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::Result;
use std::collections::HashSet;

const LOCALS: Calls = Calls {
    begin: "__berth_local",
    end: "__berth_end_local",
    end_below: "__berth_end_locals_below",
};

/// These read the flags of floating-point exceptions, and may leave no import that shows it.
const EXCEPTION_TESTS: [&str; 2] = ["llvm.x86.sse.stmxcsr", "fetestexcept"];

pub fn run(module: &Module, options: &Options) -> Result<()> {
    if !options.auto {
        return Ok(());
    }
    let lifting =
        functions_reaching(module, |call| call.calls(LIFTED_LOOP) || call.calls(LIFTED_END));
    let launched = match &cuda_launches(module)[..] {
        [] => Some(HashSet::new()),
        launches => transferred(module, launches),
    };
    for function in module.defined_functions().into_iter().filter(|&one| !is_in_target_region(one))
    {
        let is_wanted = |one: &Value| {
            let is_array = !one.operand(0).is_one() || one.value_type().holds_array();
            // A kernel only ever gets the value of a pointer variable.
            let is_launched =
                launched.as_ref().is_none_or(|all| all.contains(&Object::Stack(*one)));
            let may_be_used =
                (lifting.contains(&function) || is_launched) && !one.value_type().is_pointer();
            (is_array || may_be_used) && !is_for_runtime(*one) && is_given_away(*one)
        };
        let variables: Vec<_> = function
            .instructions()
            .into_iter()
            .filter(|one| one.is(Opcode::LLVMAlloca))
            .filter(|one| is_wanted(one) && !is_argument_list(*one))
            .collect();
        scopes::announce(module, function, &variables, &LOCALS);
    }

    let entry = |global: Value| {
        let bytes = module.size_of_object(global).filter(|_| may_reach_loop(global))?;
        Some(module.constant_structure(&[
            global,
            module.size(bytes),
            module.size(global.is_immutable().into()),
        ]))
    };
    let entries: Vec<_> = module.variables().into_iter().filter_map(entry).collect();
    let arguments = [
        module.define_constant("berth.globals", module.constant_structure(&entries)),
        module.size(entries.len() as u64),
    ];
    let builder = Builder::at_start(module, module.define_constructor("berth.add_globals"));
    builder.call_void("__berth_add_globals", &arguments);
    let is_called =
        |name: &&str| module.function(name).is_some_and(|function| !function.users().is_empty());
    if EXCEPTION_TESTS.iter().any(is_called) {
        builder.call_void("__berth_tests_exceptions", &[]);
    }
    let prints_errno = |text: &Value| text.constant_string().is_some_and(|one| one.contains("%m"));
    if module.variables().iter().any(prints_errno) {
        builder.call_void("__berth_prints_errno", &[]);
    }
    Builder::at_start(module, module.define_destructor("berth.end_globals"))
        .call_void("__berth_end_globals", &arguments);
    Ok(())
}

/// Words, chunks, records and Clang's lists are passed to the runtimes, and go no further.
fn is_for_runtime(variable: Value) -> bool {
    let is_given = |&user: &Value| call_has(user, Trait::KeepsNothing);
    variable.name().starts_with('.') || variable.users().iter().any(is_given)
}

/// A `va_list` is an array on x86-64, but no loop's data.
fn is_argument_list(address: Value) -> bool {
    address.users().into_iter().any(|user| {
        user.callee_name().starts_with("llvm.va_start")
            || (user.is(Opcode::LLVMGetElementPtr) && is_argument_list(user))
    })
}

/// What LLVM, Clang and C++ make for themselves is left out but for virtual tables, as are literals that only go to calls.
fn may_reach_loop(global: Value) -> bool {
    let name = global.name();
    let is_programs = !name.is_empty()
        && !["llvm.", ".", "_ZTI", "_ZTS", "_ZTT", "_ZG", "__dso_handle", "__omp_"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
    let is_stored_literal =
        name.starts_with(".str") && global.users().iter().any(|user| user.is(Opcode::LLVMStore));
    (is_programs || is_stored_literal)
        && !is_runtime_variable(global)
        && !global.is_thread_local()
        && global.type_of().address_space() == Some(0)
        && ((!global.is_discardable() && !global.is_declaration()) || is_given_away(global))
}
