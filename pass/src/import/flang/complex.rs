//! Flang calls the C library's complex functions as the host's processor passes complex numbers. A GPU's code calls
//! `library/fortran_numbers.c` instead, with the parts one by one and a place for the result.

use crate::llvm::{Builder, Module, Value};

const PREFIX: &str = "_FortranComplex_";
/// Each also with an `f`.
const FUNCTIONS: [&str; 17] = [
    "cabs", "cacos", "cacosh", "casin", "casinh", "catan", "catanh", "ccos", "ccosh", "cexp",
    "clog", "cpow", "csin", "csinh", "csqrt", "ctan", "ctanh",
];
const OPERATORS: [&str; 2] = ["__divdc3", "__divsc3"];
const POWERS: [&str; 4] = ["_FortranAcpowi", "_FortranAcpowk", "_FortranAzpowi", "_FortranAzpowk"];

pub fn adapt_calls(module: &Module, function: Value) {
    for call in function.call_sites() {
        let name = call.callee_name();
        let names = [&*name, name.strip_suffix('f').unwrap_or_default()];
        if !FUNCTIONS.iter().chain(&OPERATORS).chain(&POWERS).any(|known| names.contains(known)) {
            continue;
        }
        let [result, pair] = [(); 2].map(|()| Builder::at_start(module, function).alloca(16, 16));
        let (builder, mut arguments) = (Builder::before(module, call), vec![result]);
        for argument in call.arguments() {
            if argument.type_of().is_vector() {
                builder.store(argument, pair);
                arguments.extend(
                    [0, 4].map(|offset| {
                        builder.load(module.float(), builder.at_offset(pair, offset))
                    }),
                );
            } else {
                arguments.push(argument);
            }
        }
        builder.call_void(&format!("{PREFIX}{name}"), &arguments);
        let value = builder.load(call.type_of(), result);
        call.replace_with(value);
    }
}
