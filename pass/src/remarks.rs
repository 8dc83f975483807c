//! What `-Rpass=berth` and `-Rpass-missed=berth` print. docs/remarks.md explains each ID.

use crate::kernel::Kernel;
use crate::llvm::Value;

#[derive(Clone, Copy, Debug)]
pub enum Id {
    Access,
    Constant,
    ReadOnly,
    Texture,
    Pin,
    Managed,
    Spmd,
    FuseReductions,
    TeamMemory,
}

pub fn done(function: Value, at: Option<Value>, id: Id, message: &str) {
    function.remark(at, false, &format!("{id:?}"), message);
}

pub fn missed(function: Value, at: Option<Value>, id: Id, message: &str) {
    function.remark(at, true, &format!("{id:?}"), message);
}

impl Kernel {
    pub fn done(&self, at: Option<Value>, id: Id, message: &str) {
        done(self.function, at, id, &format!("kernel {}: {message}", self.name));
    }

    pub fn missed(&self, at: Option<Value>, id: Id, message: &str) {
        missed(self.function, at, id, &format!("kernel {}: {message}", self.name));
    }
}

/// The source's name for a parameter or variable, without what LLVM adds to keep names apart.
pub fn variable_name(value: Value) -> Option<String> {
    let name = value.name();
    let name = crate::llvm::demangled(&name);
    let name = if value.is_instruction() { name.split('.').next()? } else { &name };
    (!name.is_empty()).then(|| name.to_owned())
}
