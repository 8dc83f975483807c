//! Makes a function of a stretch. Its parameters are a kernel's, as [`berth_abi::lifted`] has
//! them, and it has its own copy of each private variable that it writes.

use super::analysis::locks::names_thread;
use super::analysis::marks::{self, Marked, NEXT};
use super::analysis::stretch::{Start, Stretch};
use super::analysis::workspaces::Workspace;
use super::analysis::{Lifting, Refusal, source_name};
use super::team_copy::SIMPLIFY;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_abi::lifted::{COUNTS, RECORD};
use std::collections::HashMap;

pub struct Cut {
    pub function: Value,
    /// The copy's values that it takes after the counts.
    pub inputs: Vec<Value>,
    /// The numbers of the parameters that are a variable's address.
    pub variables: Vec<usize>,
}

/// What a stretch uses of the code around it.
struct Needs<'w> {
    workspaces: &'w [Workspace],
    inputs: Vec<Value>,
    /// Private variables and addresses in them, each after what it is computed from.
    own: Vec<Value>,
}

pub fn make(module: &Module, stretch: &Stretch, workspaces: &[Workspace]) -> Lifting<Cut> {
    let copy = stretch.begin.function();
    let mut needs = Needs { workspaces, inputs: Vec::new(), own: Vec::new() };
    stretch.instructions.iter().for_each(|&at| needs.add_operands(stretch, at));
    let [filled, zeroed] = [Start::Other, Start::Zeros].map(|start| -> Vec<_> {
        let wanted = stretch.privates.iter().filter(|private| private.start == start);
        wanted.map(|private| private.variable).collect()
    });
    let Needs { inputs: used, own, .. } = needs;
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
    let function = copy.clone_with_parameters(&types);
    let parts = |of: Value| of.instructions().into_iter().chain(of.blocks()).chain(of.parameters());
    let copies: HashMap<_, _> = parts(copy).zip(parts(function)).collect();
    let copy_of = |value: &Value| copies.get(value).copied().unwrap_or(*value);
    let words = function.parameters().split_off(copy.parameters().len() + fixed);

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
    let function = function.drop_parameters(copy.parameters().len());
    function.remove_attribute("noreturn");
    function.forget_effects();

    function.parameters()[RECORD].set_name("the reduction's result");
    let mut variables = Vec::new();
    for ((index, parameter), &input) in
        function.parameters().into_iter().enumerate().skip(fixed).zip(&inputs)
    {
        parameter.set_name(&source_name(input));
        if let Some(bytes) = known_bytes(module, copy, input) {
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

impl Needs<'_> {
    fn add_operands(&mut self, stretch: &Stretch, at: Value) {
        let operands: Vec<_> = match at {
            _ if names_thread(at) => Vec::new(),
            _ if marks::is_mark(at) => {
                at.arguments().into_iter().filter(|one| one.is_instruction()).collect()
            }
            _ if at.is_call() => {
                let target = Some(at.called_operand()).filter(|target| !target.is_constant());
                at.arguments().into_iter().chain(target.filter(|_| !at.calls_assembly())).collect()
            }
            _ if at.is(Opcode::LLVMLandingPad) => Vec::new(),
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
            } else if stretch.privates.iter().any(|one| one.pointers.contains(&value))
                || is_within_variable(value)
                || (value.is(Opcode::LLVMGetElementPtr)
                    && self.workspaces.iter().any(|one| one.holds(Some(value))))
            {
                self.add_operands(stretch, value);
                self.own.push(value);
            } else {
                self.inputs.push(value);
            }
        }
    }
}

/// Each thread has such an address for itself, so the stretch takes the variable's.
fn is_within_variable(value: Value) -> bool {
    let is_step = |value: &Value| value.is(Opcode::LLVMGetElementPtr);
    let bases = std::iter::successors(Some(value), |step| is_step(step).then(|| step.operand(0)));
    is_step(&value) && bases.last().is_some_and(|base| base.is(Opcode::LLVMAlloca))
}

/// The least that a pointer to a variable has behind it.
fn known_bytes(module: &Module, copy: Value, input: Value) -> Option<u64> {
    match copy.parameters().iter().position(|&one| one == input) {
        Some(index) => copy.parameter_attribute(index, "dereferenceable"),
        None if input.is_variable() || input.is(Opcode::LLVMAlloca) => module.size_of_object(input),
        None => None,
    }
}
