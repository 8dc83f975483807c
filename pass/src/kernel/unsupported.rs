//! Names the line of what a GPU's code generator or linker would refuse with no line, or crash on.

use crate::llvm::{Module, Opcode, Value, demangled, space};
use crate::options::Options;
use crate::remarks::{line_of, own_line};
use anyhow::{Result, bail};
use berth_abi::needs::Need;

/// Without `llvm.`. [`crate::import::c_library`] replaces them for a float or a double.
const LIBM: [&str; 19] = [
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10", "log", "log10", "modf", "pow",
    "sin", "sincos", "sincospi", "sinh", "tan", "tanh", "log2",
];
/// The CUDA driver has these.
const PROVIDED: [&str; 4] = ["malloc", "free", "vprintf", "__assertfail"];

/// After LLVM's last pass.
pub fn run(module: &Module, _: &Options) -> Result<()> {
    for function in module.defined_functions() {
        if let Some((at, what)) =
            function.instructions().into_iter().find_map(|at| Some((at, obstacle(at)?)))
        {
            let line = line_of(in_own_code(at));
            // The code generator runs even after an error.
            module.defined_functions().into_iter().for_each(Value::drop_body);
            bail!("{line}: a GPU cannot {what}");
        }
    }
    module.external_symbols().into_iter().for_each(|symbol| note_need(module, symbol));
    Ok(())
}

fn obstacle(at: Value) -> Option<String> {
    use Opcode::*;
    let converts =
        [LLVMFPToSI, LLVMFPToUI, LLVMSIToFP, LLVMUIToFP].into_iter().any(|opcode| at.is(opcode));
    if at.computes_wide_real() {
        return Some("compute with 'long double' or '__float128'; use 'double'".to_owned());
    } else if converts
        && [at, at.operand(0)].iter().any(|value| value.type_of().integer_bits() == Some(128))
    {
        return Some(
            "convert between '__int128' and a floating-point type; convert its halves".to_owned(),
        );
    }
    let name = at.callee_name();
    let stem = name.strip_prefix("llvm.")?.split('.').next().filter(|stem| LIBM.contains(stem))?;
    Some(format!("compute '{stem}' of this type; use libm's function of a 'float' or a 'double'"))
}

/// Or else a call that leads there from the user's own code.
fn in_own_code(at: Value) -> Value {
    const MOST_CALLS: usize = 16;
    let caller = |at: &Value| at.function().users().into_iter().find(|user| user.is_instruction());
    let mut chain = std::iter::successors(Some(at), caller).take(MOST_CALLS);
    chain.find(|&at| own_line(at).is_some()).unwrap_or(at)
}

fn note_need(module: &Module, symbol: Value) {
    let name = symbol.name();
    if name.starts_with("llvm.")
        || name.starts_with("__berth_")
        || name.starts_with("__nvvm_")
        || PROVIDED.contains(&name.as_str())
    {
        return;
    }
    let mut users = symbol.users();
    while let Some(user) = users.pop() {
        if user.is_instruction() {
            let need = Need {
                is_function: symbol.is_function(),
                name: demangled(&name),
                line: line_of(in_own_code(user)),
                symbol: name,
            };
            return module
                .define_variable(&need.to_symbol(), module.integer(8).zero(), space::GLOBAL)
                .share_within_file();
        }
        users.extend(user.is_expression().then(|| user.users()).into_iter().flatten());
    }
}
