//! Pairs the host's and the device's symbols where Clang does not, or pairs those of two files as one.
//!
//! Clang gives no offload entry to a `declare target` variable that is `static`, hidden or a function's own,
//! so no clause would reach the device's copy. It names a `static` function's kernels, and the pointer to a
//! `static` variable in a `link` clause, after their source file, so all objects that include it share them.
//!
//! The host gets an entry for each of these, and the device exports its own under the entry's name. The
//! device's compilation reads the host's IR, so both find the same list and the same names.

use crate::analysis::transfers::offload_calls;
use crate::device_code::{is_device_code, kernels, parent_of, symbol_in_object};
use crate::llvm::{Module, Opcode, Value, host_code};
use crate::options::Options;
use anyhow::Result;
use berth_abi::LOCAL_VARIABLE_MARK;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Ends the name of the pointer through which code reaches a variable in a `link` clause.
pub const LINK: &str = "_decl_tgt_ref_ptr";

pub fn run(module: &Module, options: &Options) -> Result<()> {
    if options.fortran.is_some() {
        return Ok(());
    } else if is_device_code(module) {
        module
            .variables()
            .into_iter()
            .filter(|&pointer| leads_to_shared_table(pointer))
            .for_each(Value::export);
        return export(module);
    } else if !module.has_flag("openmp") {
        return Ok(());
    }
    for (variable, name) in unpaired(module) {
        let kernel = kernel_of(variable);
        module.remove_offload_entry(&kernel.clone().unwrap_or_else(|| variable.name()));
        let bytes = if kernel.is_some() { 0 } else { module.size_of(variable.value_type()) };
        module.add_offload_entry(variable, &name, bytes);
        if name != variable.name() {
            variable.make_local();
        }
    }
    // The loader would give two libraries one of these for their two hidden originals.
    for variable in module.variables().into_iter().filter(|variable| !variable.is_local()) {
        let parent = || module.function(parent_of(&kernel_of(variable)?)?);
        if linked_by(variable).or_else(parent).is_some_and(Value::is_hidden) {
            variable.hide();
        }
    }
    Ok(())
}

/// Clang defines the pointer for a virtual table's entry in each object that includes the clause.
fn leads_to_shared_table(pointer: Value) -> bool {
    let table = pointer.initializer().filter(|table| table.is_variable() && !table.is_local());
    table.is_some_and(|table| {
        table.name().starts_with("_ZTV") && pointer.name().contains(&table.name())
    })
}

/// The symbol of the kernel that the host launches by this variable's address.
pub fn kernel_of(variable: Value) -> Option<String> {
    Some(variable.name().strip_prefix('.')?.strip_suffix(".region_id")?.to_owned())
}

fn linked_by(pointer: Value) -> Option<Value> {
    pointer.initializer().filter(|target| pointer.name().ends_with(LINK) && target.is_global())
}

/// The host's variables that need an entry, each with the entry's name.
fn unpaired(host: &Module) -> Vec<(Value, String)> {
    let declared: HashSet<_> = host.device_variables().into_iter().collect();
    let mut host_only: HashSet<_> = offload_calls(host).into_iter().map(Value::function).collect();
    host_only.extend(host.function("main"));
    let needs_entry = |variable: Value| match declared.contains(&variable) {
        true => variable.is_local() || variable.is_hidden(),
        false => is_in_function(host, variable) && is_handed_out(variable, &host_only),
    };
    let object = identity(host);
    // PTX allows no dot in the name of a symbol.
    let own = |name: &str| format!("{}{LOCAL_VARIABLE_MARK}{object:016x}", name.replace('.', "_$"));
    let entry_name = |variable: Value| {
        let name = variable.name();
        if let Some(kernel) = kernel_of(variable) {
            let is_local = host.function(parent_of(&kernel)?)?.is_local();
            is_local.then(|| symbol_in_object(&kernel, object))
        } else if let Some(target) = linked_by(variable) {
            target.is_local().then(|| own(&target.name()) + LINK)
        } else {
            let is_needed = needs_entry(variable) && is_data(host, variable);
            is_needed.then(|| if variable.is_local() { own(&name) } else { name })
        }
    };
    let variables = host.variables().into_iter();
    variables.filter_map(|variable| Some((variable, entry_name(variable)?))).collect()
}

fn is_data(module: &Module, variable: Value) -> bool {
    !variable.is_declaration()
        && !variable.is_thread_local()
        && module.size_of_object(variable).is_some()
}

/// A function's `static` variable, which in C is named `FUNCTION.NAME`. A constant cannot go stale.
fn is_in_function(module: &Module, variable: Value) -> bool {
    let name = variable.name();
    let is_of_c =
        || name.split_once('.').is_some_and(|(first, _)| module.function(first).is_some());
    !variable.is_immutable() && (name.starts_with("_ZZ") || (variable.is_local() && is_of_c()))
}

/// A function that may also run on a device takes the address, so a clause may come to name it.
fn is_handed_out(address: Value, host_only: &HashSet<Value>) -> bool {
    address.users().into_iter().any(|user| match user.opcode() {
        _ if user.is_instruction() && host_only.contains(&user.function()) => false,
        Some(Opcode::LLVMLoad) => false,
        Some(Opcode::LLVMStore) => user.operand(0) == address,
        Some(Opcode::LLVMGetElementPtr) => is_handed_out(user, host_only),
        _ => true,
    })
}

/// The names of its kernels tell apart two files of one name that export nothing.
fn identity(host: &Module) -> u64 {
    let mut hasher = DefaultHasher::new();
    host.identity().hash(&mut hasher);
    host.variables().into_iter().filter_map(kernel_of).for_each(|name| name.hash(&mut hasher));
    hasher.finish()
}

fn export(module: &Module) -> Result<()> {
    let declared = module.device_variables();
    let mut variables = module.variables();
    variables.retain(|&variable| {
        (declared.contains(&variable) || is_in_function(module, variable))
            && is_data(module, variable)
    });
    if !module.is_nvptx() {
        // A clause may copy to a constant, and the CPU device's loader would protect it.
        variables.iter().for_each(|variable| variable.make_writable());
    }
    let has_symbols = !variables.is_empty() || !kernels(module).is_empty();
    let Some(path) = host_code().filter(|_| has_symbols) else { return Ok(()) };
    module.import(&path, |host| {
        let hosts = host.variables();
        let on_device = |original| match kernel_of(original) {
            Some(kernel) => module.function(&kernel),
            None => copy_of(original, &hosts, &variables),
        };
        let pairs: Vec<_> = (unpaired(host).into_iter())
            .filter_map(|(original, name)| Some((on_device(original)?, name)))
            .collect();
        for (global, name) in pairs {
            global.set_name(&name);
            global.export();
        }
        Ok(Vec::new())
    })
}

/// Where a C function has several variables of one name, LLVM numbers all but the first, and differently
/// for each target. They keep their order.
fn copy_of(original: Value, hosts: &[Value], devices: &[Value]) -> Option<Value> {
    let stem = |name: &str| name.splitn(3, '.').take(2).collect::<Vec<_>>().join(".");
    let name = original.name();
    let first = stem(&name);
    if first == name {
        return devices.iter().copied().find(|variable| variable.name() == name);
    }
    let is_numbered = |variable: &&Value| {
        let name = variable.name();
        let number = name.strip_prefix(&first).unwrap_or_default().trim_start_matches('.');
        let is_another = hosts.iter().any(|other| stem(&other.name()) == name);
        number.parse::<u32>().is_ok() && !is_another
    };
    let place = hosts.iter().filter(is_numbered).position(|&variable| variable == original)?;
    devices.iter().filter(is_numbered).nth(place).copied()
}
