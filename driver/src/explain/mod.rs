//! `berth explain`: compiles each source into a temporary folder, and sorts the optimisation
//! [`records`] of the host and the device into an [`account`] of each kernel.

mod account;
mod records;

use crate::arguments::takes_value;
use crate::invocation::Invocation;
use crate::toolchain::Home;
use crate::words::joined;
use account::Account;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Output, Stdio};

const SOURCES: [&str; 10] = ["c", "cc", "cpp", "cxx", "c++", "cp", "C", "cu", "i", "ii"];
/// Each step of Clang would begin a record in a file anew, and so lose the device's. With no
/// folder to count from, a remark has its file's name as Clang was given it. ptxas refuses the
/// comments that would then have that name, unless it is ASCII.
const RECORDING: [&str; 5] = [
    "-fsave-optimization-record=yaml",
    "-foptimization-record-file=-",
    "-foptimization-record-passes=^berth$",
    "-fdebug-compilation-dir=.",
    "-fno-verbose-asm",
];

pub fn run(home: &Home, given: &[OsString]) -> Result<ExitCode> {
    let (sources, flags) = split(&crate::response_file::expand(given)?.words);
    ensure!(!sources.is_empty(), "name a source file of C, C++ or CUDA, as in: berth explain x.c");
    let mut remarks = Vec::new();
    for source in &sources {
        let Output { status, stdout, .. } = compile(home, &flags, source)?;
        if !status.success() {
            return Ok(crate::exit_code(status));
        }
        remarks.extend(records::read(&String::from_utf8_lossy(&stdout))?);
    }
    match std::io::stdout().write_all(Account::of(&remarks).to_string().as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// The sources, and the flags. After `-x`, a source may have any name.
fn split(arguments: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let (mut sources, mut flags) = (Vec::new(), Vec::<OsString>::new());
    let (mut is_value, mut has_language) = (false, false);
    for argument in arguments {
        let text = argument.to_string_lossy();
        let is_option = !is_value && text.starts_with('-') && text != "-";
        let is_source = Path::new(argument)
            .extension()
            .is_some_and(|one| SOURCES.iter().any(|known| one == *known));
        if !is_option && !is_value && (is_source || has_language) {
            sources.push(argument.clone());
        } else if !is_option || !text.trim_start_matches('-').starts_with("save-temps") {
            flags.push(argument.clone());
        }
        has_language |= is_option && (text.starts_with("-x") || text.starts_with("--language"));
        is_value = is_option && takes_value(&text);
    }
    (sources, flags)
}

/// The user's flags come between the defaults, which they override, and what names the outputs.
fn compile(home: &Home, flags: &[OsString], source: &OsString) -> Result<Output> {
    let Invocation { request, .. } =
        Invocation::read(home, false, &[flags, std::slice::from_ref(source)].concat())?;
    ensure!(
        !(request.only_preprocesses || request.version || request.help)
            && flags.iter().all(|flag| flag != "-fsyntax-only" && flag != "-###"),
        "the source has to be compiled; leave out -E, -M, -MM, -fsyntax-only, -###, --help and --version"
    );
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let compiler = home.0.join("berth-cc");
    let mut command = Command::new(&compiler);
    command.arg("-O2").args((!request.offloads()).then_some("-fopenmp"));
    // A build's flags for its link have nothing to do here.
    command.args(flags).arg("-Qunused-arguments").args(RECORDING).arg("-c").arg(source);
    command.arg(joined("-MF", folder.path().join("dependencies")));
    command.arg("-o").arg(folder.path().join("object"));
    let output = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    output.with_context(|| format!("cannot run {}", compiler.display()))
}
