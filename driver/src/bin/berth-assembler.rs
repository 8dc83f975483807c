//! What Clang runs as ptxas: see [`berth_driver::assembler`].

use berth_driver::{assembler, exit_code, finish};
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    finish("berth-assembler", assembler::run(&arguments).map(exit_code))
}
