//! Compares a call with a C prototype, since a program may give a library's name to a function of its own.
//!
//! A prototype is written as `i(pl...)`, with a letter for each type: `v`oid, `c`har, `i`nt, `l`ong, `f`loat,
//! `d`ouble, `p`ointer, and `h` for an MPI handle, which is an `int` or a pointer.

use crate::llvm::{Type, Value};

pub fn fits(call: Value, prototype: &str) -> bool {
    let (result, parameters) = prototype.split_at(1);
    let (fixed, arguments) = (parameters.trim_matches(['(', '.', ')']), call.arguments());
    let has_count = match parameters.contains('.') {
        true => arguments.len() >= fixed.len(),
        false => arguments.len() == fixed.len(),
    };
    let values = [call].into_iter().chain(arguments);
    has_count
        && result
            .chars()
            .chain(fixed.chars())
            .zip(values)
            .all(|(letter, one)| is(one.type_of(), letter))
}

fn is(of: Type, letter: char) -> bool {
    match letter {
        'v' => of.is_void(),
        'c' => of.integer_bits() == Some(8),
        'i' => of.integer_bits() == Some(32),
        'l' => of.integer_bits() == Some(64),
        'f' => of.is_float(),
        'd' => of.is_double(),
        'p' => of.is_pointer(),
        'h' => is(of, 'i') || is(of, 'p'),
        _ => unreachable!("a letter of a prototype"),
    }
}
