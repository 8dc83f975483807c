//! Makes a function of a stretch. Its parameters are a kernel's, as [`berth_abi::lifted`] has
//! them, and it has its own copy of each private variable that it writes.

use super::analysis::marks::{self, Marked, NEXT};
use super::analysis::stretch::{Start, Stretch};
use super::analysis::{Lifting, Refusal, source_name};
use super::serial::SIMPLIFY;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_abi::lifted::{COUNTS, RECORD};
use std::collections::HashMap;

pub struct Cut {
    pub function: Value,
    /// The serial copy's values that it takes after the counts.
    pub inputs: Vec<Value>,
    /// The numbers of the parameters that are a variable's address.
    pub variables: Vec<usize>,
}

/// What a stretch uses of the code around it.
#[derive(Default)]
struct Needs {
    inputs: Vec<Value>,
    /// Private variables and addresses in them, each after what it is computed from.
    own: Vec<Value>,
}

pub fn make(module: &Module, stretch: &Stretch) -> Lifting<Cut> {
    let serial = stretch.begin.function();
    let mut needs = Needs::default();
    stretch.instructions.iter().for_each(|&at| needs.add_operands(stretch, at));
    let [filled, zeroed] = [Start::Other, Start::Zeros].map(|start| -> Vec<_> {
        let wanted = stretch.privates.iter().filter(|private| private.start == start);
        wanted.map(|private| private.variable).collect()
    });
    let Needs { inputs: used, own } = needs;
    let inputs = [used.as_slice(), &filled].concat();

    let mut types = vec![module.pointer(); 2];
    types.resize(COUNTS + stretch.marked.digits.len(), module.integer(64));
    let fixed = types.len();
    for input in &inputs {
        let too_wide = || {
            Refusal::at(
                stretch.begin,
                &format!("'{}' is a value of more than 8 bytes", source_name(*input)),
            )
        };
        types.push(module.word_for(input.type_of()).ok_or_else(too_wide)?);
    }
    let function = serial.clone_with_parameters(&types);
    let parts = |of: Value| of.instructions().into_iter().chain(of.blocks()).chain(of.parameters());
    let copies: HashMap<_, _> = parts(serial).zip(parts(function)).collect();
    let copy_of = |value: &Value| copies.get(value).copied().unwrap_or(*value);
    let words = function.parameters().split_off(serial.parameters().len() + fixed);

    let entry = function.blocks()[0];
    entry.contents()[0].split_block();
    let start = copy_of(&stretch.begin.block().successors()[0]);
    entry.jump_to(start);
    let builder = Builder::before(module, entry.terminator());
    let passed: Vec<_> = used
        .iter()
        .zip(&words)
        .map(|(input, &word)| (copy_of(input), builder.out_of_word(word, input.type_of())))
        .collect();
    own.iter().for_each(|one| copy_of(one).move_before(entry.terminator()));
    for at in stretch.instructions.iter().chain(&own).map(copy_of) {
        passed.iter().for_each(|&(old, new)| at.replace_operands(old, new));
    }
    for (variable, &word) in filled.iter().zip(&words[used.len()..]) {
        builder.copy_bytes(word, copy_of(variable), module.size_of_object(*variable).unwrap_or(0));
    }
    for variable in &zeroed {
        builder.clear_bytes(copy_of(variable), module.size_of_object(*variable).unwrap_or(0));
    }
    let after = copy_of(&stretch.after);
    after.contents()[after.phis().len()].split_block();
    after.end_with_return();
    function.simplify("unreachableblockelim,adce");
    let function = function.drop_parameters(serial.parameters().len());

    function.parameters()[RECORD].set_name("the reduction's result");
    let mut variables = Vec::new();
    for ((index, parameter), &input) in
        function.parameters().into_iter().enumerate().skip(fixed).zip(&inputs)
    {
        parameter.set_name(&source_name(input));
        if let Some(bytes) = known_bytes(module, serial, input) {
            function.set_parameter_attribute(index, "dereferenceable", bytes);
            variables.push(index);
        }
    }
    function.simplify(SIMPLIFY);
    let marked = function.calls_to(NEXT).first().and_then(|&next| Marked::beside(next));
    match marked.filter(|marked| marked.as_loop(&Loops::of(function)).is_some()) {
        Some(_) => Ok(Cut { function, inputs, variables }),
        None => Err(Refusal::at(stretch.begin, "its loop does not run to its end")),
    }
}

impl Needs {
    fn add_operands(&mut self, stretch: &Stretch, at: Value) {
        let operands: Vec<_> = match at {
            _ if at.callee_name().starts_with("__kmpc_") => Vec::new(),
            _ if marks::is_mark(at) => {
                at.arguments().into_iter().filter(|one| one.is_instruction()).collect()
            }
            _ if at.is_call() => at.arguments(),
            _ if at.is(Opcode::LLVMPHI) => {
                let from_inside = at
                    .block()
                    .predecessors()
                    .into_iter()
                    .filter(|one| stretch.blocks.contains(one));
                let mut indices: Vec<_> =
                    from_inside.filter_map(|block| at.operand_from(block)).collect();
                indices.sort_unstable();
                indices.into_iter().map(|index| at.operand(index)).collect()
            }
            _ => at.operands().filter(|one| !one.is_block()).collect(),
        };
        for value in operands {
            let is_inside = value.is_instruction() && stretch.blocks.contains(&value.block());
            if is_inside
                || (value.is_constant() && !value.is_global())
                || self.inputs.contains(&value)
                || self.own.contains(&value)
            {
                continue;
            } else if stretch.privates.iter().any(|one| one.pointers.contains(&value)) {
                self.add_operands(stretch, value);
                self.own.push(value);
            } else {
                self.inputs.push(value);
            }
        }
    }
}

/// The least that a pointer to a variable has behind it.
fn known_bytes(module: &Module, serial: Value, input: Value) -> Option<u64> {
    match serial.parameters().iter().position(|&one| one == input) {
        Some(index) => serial.parameter_attribute(index, "dereferenceable"),
        None if input.is_variable() || input.is(Opcode::LLVMAlloca) => module.size_of_object(input),
        None => None,
    }
}
