//! Clang finds this by its `-B` prefix, in place of its own `clang-linker-wrapper`.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let status = berth_driver::link_wrapper::run(&arguments);
    berth_driver::finish("berth", status.map(berth_driver::exit_code))
}
