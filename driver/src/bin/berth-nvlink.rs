//! What Clang runs as nvlink: see [`berth_driver::device_link`].

use berth_driver::{device_link, exit_code, finish};
use std::process::ExitCode;

fn main() -> ExitCode {
    finish("berth-nvlink", device_link::run(std::env::args_os().skip(1).collect()).map(exit_code))
}
