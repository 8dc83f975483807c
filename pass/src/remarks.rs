//! What `-Rpass=berth` and `-Rpass-missed=berth` print. docs/remarks.md explains each ID.
//!
//! `berth explain` relies on the form `kernel NAME: 'VARIABLE' TEXT [ID]`, where a remark may have
//! no kernel and no variable.

use crate::llvm::Value;

#[derive(Clone, Copy, Debug)]
pub enum Id {
    Access,
    Constant,
    ReadOnly,
    Texture,
    Pin,
    HostArray,
    Managed,
    Spmd,
    FuseReductions,
    TeamMemory,
    DeadCopy,
    Keep,
    Coalesce,
    Spread,
    Merge,
    Stage,
    Specialise,
    Unpack,
    Widen,
    Narrow,
    Divisors,
    Registers,
    PostedAtomics,
    Fuse,
    Lift,
    Direction,
}

pub fn done(function: Value, at: Option<Value>, id: Id, message: &str) {
    emit(function, at, false, id, message);
}

pub fn missed(function: Value, at: Option<Value>, id: Id, message: &str) {
    emit(function, at, true, id, message);
}

fn emit(function: Value, at: Option<Value>, is_missed: bool, id: Id, message: &str) {
    let id = format!("{id:?}");
    function.remark(at, depth_of_own_line(at), is_missed, &id, &format!("{message} [{id}]"));
}

/// `file:line` in the user's own code, at an instruction or else at the next that has one.
pub fn line_of(at: Value) -> String {
    own_line(at).map_or_else(
        || crate::llvm::demangled(&at.function().name()),
        |(file, line)| format!("{file}:{line}"),
    )
}

pub fn own_line(at: Value) -> Option<(String, u32)> {
    let following = std::iter::successors(Some(at), |one| one.next());
    following.flat_map(Value::source_lines).find(is_own_line)
}

/// As opposed to a line of a system header, whose code was inlined.
fn is_own_line((file, line): &(String, u32)) -> bool {
    *line > 0
        && !["/include/c++/", "/lib/clang/", "_functions.hpp"].iter().any(|one| file.contains(one))
        && !file.starts_with("/usr/include/")
}

fn depth_of_own_line(at: Option<Value>) -> u32 {
    let mut lines = at.into_iter().flat_map(Value::source_lines);
    lines.position(|line| is_own_line(&line)).unwrap_or(0) as u32
}

/// The source's name for a parameter or variable, without what LLVM adds to keep names apart.
pub fn variable_name(value: Value) -> Option<String> {
    let name = value.name();
    let name = crate::llvm::demangled(&name);
    let name = if value.is_instruction() { name.split('.').next()? } else { &name };
    (!name.is_empty()).then(|| name.to_owned())
}
