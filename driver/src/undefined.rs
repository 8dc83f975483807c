//! Turns nvlink's undefined references into errors at the lines that need them.

use berth_abi::needs::Need;
use object::{Object, ObjectSymbol};

/// Gives any other line of nvlink's as it is.
pub fn explain(message: &str, cubins: &[object::File]) -> String {
    let symbol = message
        .split_once("Undefined reference to '")
        .and_then(|(_, rest)| rest.split('\'').next());
    let needs = || {
        cubins
            .iter()
            .flat_map(|cubin| cubin.symbols())
            .filter_map(|symbol| Need::from_symbol(symbol.name().ok()?))
    };
    let Some(Need { symbol, name, is_function, line }) =
        symbol.and_then(|symbol| needs().find(|need| need.symbol == symbol))
    else {
        return message.to_owned();
    };
    let problem = match is_function {
        true if symbol.starts_with("__kmpc_") => {
            format!("this construct needs '{name}', which Berth's GPU runtime lacks")
        }
        true if symbol.starts_with("_Fortran") => {
            format!(
                "this statement needs '{symbol}' of Flang's library, which a GPU lacks; run it outside the kernel"
            )
        }
        true => format!(
            "'{name}' has no definition for the GPU; compile its file with berth-cc, with the function in 'declare target' or as 'acc routine', or call it outside the kernel"
        ),
        false => format!(
            "'{name}' has no copy on the GPU; name it in 'declare target' or 'acc declare' where it is defined, or pass its value as an argument"
        ),
    };
    format!("{line}: error: {problem}")
}
