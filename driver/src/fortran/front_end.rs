//! Runs Flang's front end on one source, for bitcode that no pass of LLVM's has changed.

use super::flags::{is_among, starts};
use super::{ACTIONS, mlir};
use crate::plan::Job;
use crate::words::{CPU_TRIPLE, joined};
use anyhow::{Context, Result};
use berth_abi::fortran::{CODE_FILE, PROCEDURES_FILE};
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};

/// `-Rpass` only makes it track source locations.
const FOR_BITCODE: &[&str] = &["-emit-llvm-bc", "-Rpass=berth"];
/// Flang has no flag that turns LLVM's passes off.
const NO_PASSES: &[&str] =
    &["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"];
/// As Clang has it. Flang's own default is 3.1, which has no `target`.
const VERSION: &str = "-fopenmp-version=51";
/// Flang cannot read back all that it prints in any other form.
const FOR_HLFIR: &[&str] = &[
    "-emit-hlfir",
    "-mmlir",
    "--mlir-print-op-generic",
    "-mmlir",
    "--mlir-print-debuginfo",
    "-mmlir",
    "--mlir-print-local-scope",
];
/// Flang lowers `firstprivate` on `target` only with this, which also changes how it passes every unmapped scalar.
const PRIVATES: &[&str] = &["-mmlir", "--enable-delayed-privatization-staging"];
/// Flang says so of every version that has `target`.
const INCOMPLETE: &str = "in flang is still incomplete";
const ABORT: &str = "LLVM ERROR: aborting";

struct FrontEnd<'a> {
    program: &'a OsStr,
    /// The job's, without what it is to make of which source.
    flags: Vec<OsString>,
    is_verbose: bool,
}

/// Leaves in `folder` what the plugin reads.
pub fn run(job: &Job, folder: &Path, is_verbose: bool) -> Result<ExitStatus> {
    // A job is the program, `-fc1`, flags, and `-o OUTPUT -x LANGUAGE SOURCE`.
    let (flags, source) = (&job.0[2..job.0.len() - 5], &job.0[job.0.len() - 3..]);
    let is_kept = |word: &&OsString| !is_among(word, &ACTIONS) && !starts(word, &["-flto"]);
    let mut front_end = FrontEnd {
        program: &job.0[0],
        flags: flags.iter().filter(is_kept).cloned().collect(),
        is_verbose,
    };
    let code = folder.join(CODE_FILE);
    if !job.has("-fopenmp") {
        return front_end.run(&[FOR_BITCODE, NO_PASSES], source, &code);
    }
    front_end.flags.splice(0..0, [VERSION.into(), joined("--offload-targets=", CPU_TRIPLE)]);
    if flags.iter().rfind(|word| starts(word, &["-O"])).is_none_or(|level| level == "-O0") {
        // Otherwise every assignment to an array calls Flang's library, most of which a GPU lacks.
        front_end.flags.push("-O1".into());
    }
    let hlfir = folder.join("code.mlir");
    let mut lowered = front_end.output(&[FOR_HLFIR], source, &hlfir)?;
    if !lowered.status.success() && lowered.stderr.contains_str("Unhandled clause FIRSTPRIVATE") {
        lowered = front_end.output(&[FOR_HLFIR, PRIVATES], source, &hlfir)?;
    }
    if !report(&lowered).success() {
        return Ok(lowered.status);
    }
    let corrected = mlir::corrected(&std::fs::read_to_string(&hlfir)?);
    std::fs::write(&hlfir, corrected.with_context(|| source[2].display().to_string())?)?;
    let status = front_end.run(
        &[FOR_BITCODE, NO_PASSES, &["-save-temps=obj", "-x", "mlir"]],
        &[hlfir.into()],
        &code,
    )?;
    if status.success() {
        let lowered = std::fs::read_to_string(folder.join("code-llvmir.mlir"));
        let procedures = mlir::device_procedures(&lowered.context("Flang has not saved its MLIR")?);
        std::fs::write(folder.join(PROCEDURES_FILE), procedures)?;
    }
    Ok(status)
}

impl FrontEnd<'_> {
    fn run(&self, flags: &[&[&str]], source: &[OsString], made: &Path) -> Result<ExitStatus> {
        self.output(flags, source, made).map(|ran| report(&ran))
    }

    fn output(&self, flags: &[&[&str]], source: &[OsString], made: &Path) -> Result<Output> {
        let mut command = Command::new(self.program);
        command.arg("-fc1").args(&self.flags).arg("-o").arg(made).args(flags.concat()).args(source);
        if self.is_verbose {
            eprintln!(" {command:?}");
        }
        let ran = command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output();
        ran.with_context(|| format!("cannot run {}", self.program.display()))
    }
}

/// Prints Flang's messages. After an error for what it has not implemented, it aborts, which tells the user nothing more.
fn report(ran: &Output) -> ExitStatus {
    let (messages, has_aborted) = ran
        .stderr
        .split_once_str(ABORT)
        .map_or((&*ran.stderr, false), |(before, _)| (before, true));
    for line in messages.lines_with_terminator().filter(|line| !line.contains_str(INCOMPLETE)) {
        _ = std::io::stderr().write_all(line);
    }
    if has_aborted { ExitStatus::from_raw(1 << 8) } else { ran.status }
}
