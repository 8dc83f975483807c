//! Gives a kernel's pointer to arrays of variable length its value.
//!
//! Where Clang moves such a parameter to memory that the team shares, it leaves that memory unset. Only
//! their names tie the two together: the memory has the parameter's, and then a number.

use crate::calls::openmp::ALLOC_SHARED;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use anyhow::{Result, bail};

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for function in module.defined_functions() {
        let mut lost = function.parameters();
        lost.retain(|&one| one.type_of().is_pointer() && is_only_spilled(one));
        for home in function.calls_to(ALLOC_SHARED).into_iter().filter(|&home| starts_unset(home)) {
            let is_for = |parameter: &&Value| {
                let number = home.name().strip_prefix(&parameter.name()).map(str::parse::<u32>);
                number.is_some_and(|number| number.is_ok())
            };
            match lost.iter().filter(is_for).collect::<Vec<_>>()[..] {
                [] => {}
                [&parameter] => _ = Builder::after(module, home).store(parameter, home),
                [first, second, ..] => bail!(
                    "Clang loses the values of '{}' and '{}' in a target region, and their names are too alike to restore them; rename one",
                    first.name(),
                    second.name()
                ),
            }
        }
    }
    Ok(())
}

/// It is stored in a variable that nothing reads.
fn is_only_spilled(parameter: Value) -> bool {
    let [store] = parameter.users()[..] else { return false };
    store.is(Opcode::LLVMStore) && store.operand(1).users().len() == 1
}

/// It has room for a pointer, and no store comes first.
fn starts_unset(home: Value) -> bool {
    let mut rest = std::iter::successors(home.next(), |one| one.next());
    let first_use = rest.find(|one| home.users().contains(one));
    home.operand(0).as_integer() == Some(8)
        && !first_use.is_some_and(|one| one.is(Opcode::LLVMStore) && one.operand(1) == home)
}
