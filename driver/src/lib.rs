//! Berth's commands. `berth-cc` reads its [`invocation`], finds the [`toolchain`], and runs Clang
//! with the [`flags`] that turn Berth on around the user's own.

#![forbid(unsafe_code)]

pub mod arguments;
pub mod assembler;
pub mod cuda;
mod definitions;
pub mod dependencies;
pub mod device_link;
pub mod doctor;
pub mod explain;
pub mod fingerprint;
pub mod flags;
pub mod fortran;
pub mod host_checks;
pub mod invocation;
mod isolation;
pub mod late_lifting;
mod link_cache;
pub mod link_wrapper;
mod linked;
pub mod manual;
pub mod mixed_sources;
pub mod nvcc;
pub mod options;
mod other_compilers;
pub mod plan;
mod recompile;
mod response_file;
pub mod scratch;
mod simulator_link;
pub mod toolchain;
pub mod tune;
mod undefined;
pub mod words;

use anyhow::{Context, Result};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

/// Prints an error as a compiler would.
pub fn finish(program: &str, outcome: Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("{program}: error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Adds Berth's part to `--version` or `--help`. It comes after the compiler's own, since build systems identify a compiler by
/// the first line. They may read no further.
pub fn add_own_answer(version: bool, help: bool) {
    if version {
        _ = writeln!(std::io::stdout(), "Berth {}", env!("CARGO_PKG_VERSION"));
    } else if help {
        _ = write!(std::io::stdout(), "\nBERTH OPTIONS:\n{}", options::Options::help());
    }
}

fn status_of(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// A child's status as a shell would give it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
