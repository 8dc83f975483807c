//! Lays out the linked code's shared memory, and lists its variables and its kernels for the simulator.

use super::sites::PREFIX;
use crate::llvm::{Builder, Module, Value, space};
use anyhow::{Result, ensure};
use berth_abi::simulator::{CONTENTS_SYMBOL, GAP_BYTES, RESOURCES_PREFIX, Space};

/// Each variable starts a sector of its own.
const ALIGNMENT: u64 = 32;
/// Shared memory starts at a multiple of this, and so does the dynamic part.
const SHARED_ALIGNMENT: u64 = 1024;

/// The device code's own.
pub fn variables(module: &Module) -> Vec<Value> {
    let is_own = |name: String| !name.starts_with("llvm.") && !name.starts_with(RESOURCES_PREFIX);
    module.variables().into_iter().filter(|variable| is_own(variable.name())).collect()
}

/// Defines the image's [`Contents`](berth_abi::simulator::Contents).
pub fn describe(module: &Module, variables: &[Value]) -> Result<()> {
    let is_in = |variable: &Value, space| variable.type_of().address_space() == Some(space);
    let (shared, others): (Vec<Value>, Vec<_>) =
        variables.iter().partition(|variable| is_in(variable, space::SHARED));
    let (in_shared, shared_bytes) = lay_out_shared(module, &shared);
    let entry = |variable: Value, start, space: Space| {
        let name = module.define_text("berth.text", &variable.name());
        let bytes = module.size(module.size_of(variable.value_type()));
        module.constant_structure(&[name, start, bytes, module.size(space as u64)])
    };
    let describe_variable = |&variable: &Value| {
        variable.set_alignment(variable.alignment().max(ALIGNMENT));
        variable.make_writable();
        // The loader would run what is in the section for constructors.
        variable.set_section("");
        let space = if is_in(&variable, space::CONSTANT) { Space::Constant } else { Space::Global };
        entry(variable, module.generic_address(variable), space)
    };
    let defined = others.iter().filter(|variable| !variable.is_declaration());
    let in_shared = in_shared
        .into_iter()
        .map(|(variable, offset)| entry(variable, module.size(offset), Space::Shared));
    let variables: Vec<_> = defined.map(describe_variable).chain(in_shared).collect();

    let mut kernels = Vec::new();
    for function in module.defined_functions() {
        kernels.extend(
            function.is_gpu_entry().then(|| describe_kernel(module, function)).transpose()?,
        );
        function.make_host_function();
        // The library and the code generator call the host's functions of the same names.
        function.set_name(&format!("device.{}", function.name()));
    }
    let list = |items: &[Value]| {
        let all = module.define_constant("berth.list", module.constant_structure(items));
        [all, module.size(items.len() as u64)]
    };
    let fields = [[module.size(0), module.size(shared_bytes)], list(&variables), list(&kernels)];
    let contents = module.constant_structure(fields.as_flattened());
    module.define_variable(CONTENTS_SYMBOL, contents, space::GENERIC).export();
    Ok(())
}

/// Each block has its own, so each function asks where that is. Returns each variable with its offset, and where
/// the dynamic part starts.
fn lay_out_shared(module: &Module, shared: &[Value]) -> (Vec<(Value, u64)>, u64) {
    let (dynamic, fixed): (Vec<Value>, Vec<_>) =
        shared.iter().partition(|variable| variable.is_declaration());
    let (mut placed, mut end) = (Vec::new(), 0_u64);
    for variable in fixed {
        let start = end.next_multiple_of(variable.alignment().max(ALIGNMENT));
        place(module, variable, start);
        placed.push((variable, start));
        end = start + module.size_of(variable.value_type()) + GAP_BYTES;
    }
    let end = end.next_multiple_of(SHARED_ALIGNMENT);
    dynamic.into_iter().for_each(|variable| place(module, variable, end));
    (placed, end)
}

fn place(module: &Module, variable: Value, offset: u64) {
    variable.expand_constant_users(None);
    let mut addresses = std::collections::HashMap::new();
    for user in variable.users().into_iter().filter(|user| user.is_instruction()) {
        let address = addresses.entry(user.function()).or_insert_with_key(|&function| {
            let builder = Builder::at_start(module, function);
            let start = builder.call_named(&format!("{PREFIX}shared"), module.pointer(), &[]);
            builder.to_space(builder.at_offset(start, offset), variable.type_of())
        });
        user.replace_operands(variable, *address);
    }
}

fn describe_kernel(module: &Module, kernel: Value) -> Result<Value> {
    let (name, parameters) = (kernel.name(), kernel.parameters());
    let are_words =
        parameters.iter().all(|parameter| module.word_for(parameter.type_of()).is_some());
    ensure!(
        are_words && kernel.passed_by_value().is_empty(),
        "the simulator cannot launch {name}, which is not an OpenMP or an OpenACC kernel"
    );
    let entry = module.define("berth.entry", &[module.pointer()]);
    let builder = Builder::at_start(module, entry);
    let argument = |(parameter, index): (&Value, u64)| {
        builder.load(parameter.type_of(), builder.at_offset(entry.parameters()[0], 8 * index))
    };
    builder.call(kernel, &parameters.iter().zip(0..).map(argument).collect::<Vec<_>>());
    let bounds = kernel.note("nvvm.maxntid");
    let most_threads = bounds.map(|bounds| bounds.split(',').flat_map(str::parse::<u64>).product());
    let resources = module.variable(&format!("{RESOURCES_PREFIX}{name}"));
    Ok(module.constant_structure(&[
        module.define_text("berth.text", &name),
        entry,
        module.size(parameters.len() as u64),
        module.size(most_threads.unwrap_or(0)),
        resources.and_then(Value::initializer).unwrap_or(module.integer(32).array(2).zero()),
    ]))
}
