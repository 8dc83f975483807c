//! Gives a GPU's code the functions of the C and the C++ library that it calls, before any analysis looks at it.
//!
//! Clang's headers send most of libm to libdevice, but not a call with an integer, a `__builtin_` or a function that the
//! program declares itself. `runtime/device/library` has the rest of the C library.

use crate::calls::library::is_unseen;
use crate::calls::mathematics;
use crate::calls::table::{self, Known};
use crate::llvm::{Builder, Module, Opcode, Value, demangled};
use crate::options::Options;
use anyhow::{Context, Result};

/// Lies beside the device runtime.
const LIBRARY_FILE: &str = "library.bc";
/// Takes a file, a line, a function, a message and the two numbers that the message may have.
const STOP: &str = "__assert_stop";
/// glibc's inline forms of these use the host's streams, or are what the library's functions come to anyway.
const INLINE_IN_HEADERS: [&str; 1] = ["putchar"];

pub fn run(module: &Module, options: &Options) -> Result<()> {
    for function in INLINE_IN_HEADERS.into_iter().filter_map(|name| module.function(name)) {
        if module.external_symbols().contains(&function) {
            function.drop_body();
        }
    }
    let calls = || module.defined_functions().into_iter().flat_map(Value::call_sites);
    calls().for_each(|call| stop_for_exception(module, call));
    let may_be_in_library = |call: Value| {
        call.callee().is_some_and(|callee| {
            let name = callee.name();
            !name.starts_with("_Z")
                && (is_unseen(call)
                    || callee.is_library_function()
                    || table::known(&name) == Some(Known::Print))
                && !callee.has_final_body()
        })
    };
    if calls().any(may_be_in_library) {
        let runtime = options.runtime.as_deref().context("-berth-runtime is not set")?;
        module.link_library(&runtime.with_file_name(LIBRARY_FILE))?;
    }
    for at in module.defined_functions().into_iter().flat_map(Value::instructions) {
        if let Some(function) = mathematics::in_libdevice(at).filter(|_| !is_unrolled_power(at)) {
            mathematics::replace(module, at, &function);
        }
    }
    mathematics::link_libdevice(module)
}

fn is_unrolled_power(at: Value) -> bool {
    at.callee_name().starts_with("llvm.powi.") && at.operand(1).is_integer()
}

/// A GPU has no exceptions, so a function of the C++ library that would throw or abort stops the kernel with its message.
fn stop_for_exception(module: &Module, call: Value) {
    let Some(callee) = call.callee().filter(|callee| callee.is_declaration()) else { return };
    let (name, arguments) = (demangled(&callee.name()), call.arguments());
    let text = |text: &str| {
        module.generic_address(module.define_constant("berth.text", module.text(text, true)))
    };
    let builder = Builder::before(module, call);
    let kind = match name.as_str() {
        _ if !call.is(Opcode::LLVMCall) || !call.type_of().is_void() => return,
        "std::__glibcxx_assert_fail" if arguments.len() == 4 => {
            let order = [3, 0, 1, 2].map(|index| arguments[index]);
            builder.call_void("__assert_fail", &order);
            return call.erase();
        }
        "std::terminate" | "exit" | "_Exit" | "quick_exit" => name.clone(),
        "__cxa_throw_bad_array_new_length" => "std::bad_array_new_length".to_owned(),
        _ => match name.strip_prefix("std::__throw_") {
            Some(exception) => format!("std::{}", exception.trim_end_matches("_fmt")),
            None => return,
        },
    };
    let message = arguments.first().copied().filter(|first| first.type_of().is_pointer());
    let is_number = |argument: &Value| argument.type_of() == module.integer(64);
    let mut numbers = arguments.into_iter().filter(is_number);
    let [first, second] = [(); 2].map(|()| numbers.next().unwrap_or(module.size(0)));
    let (file, line) = call.source_lines().next().unwrap_or_default();
    let message = message.unwrap_or_else(|| text("a kernel cannot go on from here"));
    builder.call_void(STOP, &[text(&file), module.int(line), text(&kind), message, first, second]);
    call.erase();
}
