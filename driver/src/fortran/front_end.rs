//! Runs Flang's front end on one source, for bitcode that no pass of LLVM's has changed.

use super::concurrent::Loops;
use super::flags::{Flags, is_among, starts};
use super::{ACTIONS, mlir, mpi, teams_loops};
use crate::plan::Job;
use crate::words::{CPU_TRIPLE, joined};
use anyhow::{Context, Result, ensure};
use berth_abi::fortran::{CODE_FILE, NOTES_FILE, Notes};
use bstr::ByteSlice;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

/// `-Rpass` only makes it track source locations.
const FOR_BITCODE: &[&str] = &["-emit-llvm-bc", "-Rpass=berth"];
const PREPROCESS: &[&str] = &["-E", "-fpreprocess-include-lines", "-w"];
/// Flang has no flag that turns LLVM's passes off.
const NO_PASSES: &[&str] =
    &["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"];
/// As Clang has it. Flang's own default is 3.1, which has no `target`.
pub const VERSION: &str = "-fopenmp-version=51";

/// Flang cannot read back all that it prints in any other form.
const GENERIC_FORM: [&str; 3] =
    ["--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope"];
/// Flang lowers `firstprivate` on `target` only with this, which also changes how it passes every unmapped scalar.
const PRIVATES: &str = "--enable-delayed-privatization-staging";
/// What Flang runs on the HLFIR that it has made, before it verifies that.
const OPENMP_PASSES: [&str; 5] = [
    "omp-maps-for-privatized-symbols",
    "omp-automap-to-target-data",
    "omp-map-info-finalization",
    "omp-mark-declare-target",
    "omp-generic-loop-conversion",
];
/// Flang says so of every version that has `target`.
const INCOMPLETE: &str = "in flang is still incomplete";
const ABORT: &str = "LLVM ERROR: aborting";

#[derive(Clone)]
struct FrontEnd<'a> {
    program: &'a Path,
    /// The job's, without what it is to make of which source.
    flags: Vec<OsString>,
    /// `-x`, the language and the file.
    source: Vec<OsString>,
    folder: &'a Path,
    is_verbose: bool,
    /// A later step will give the same warnings.
    is_quiet: bool,
}

/// A step has failed, with these messages.
type Step<T> = Result<Result<T, Output>>;

/// Leaves in `folder` what the plugin reads. Tells whether that has OpenMP.
pub fn run(job: &Job, folder: &Path, given: &Flags) -> Result<Result<bool, ExitStatus>> {
    // A job is the program, `-fc1`, flags, and `-o OUTPUT -x LANGUAGE SOURCE`.
    let (flags, source) = (&job.0[2..job.0.len() - 5], &job.0[job.0.len() - 3..]);
    let is_kept = |word: &&OsString| !is_among(word, &ACTIONS) && !starts(word, &["-flto"]);
    let flags = flags.iter().filter(is_kept).cloned().collect();
    let front_end = FrontEnd {
        program: job.0[0].as_ref(),
        flags,
        source: source.to_vec(),
        folder,
        is_verbose: given.has("-v"),
        is_quiet: false,
    };
    let outcome = front_end
        .compile_or_retry(job, given.has_stdpar)
        .with_context(|| source[2].display().to_string())?;
    Ok(outcome.map_err(|failed| report_failure(&failed, &source[2])))
}

/// Returns from a function whose step has failed.
macro_rules! step {
    ($step:expr) => {
        match $step? {
            Ok(made) => made,
            Err(failed) => return Ok(Err(failed)),
        }
    };
}

impl FrontEnd<'_> {
    fn compile_or_retry(&self, job: &Job, has_stdpar: bool) -> Step<bool> {
        let outcome = self.compile(job, has_stdpar)?;
        if outcome
            .as_ref()
            .is_err_and(|failed| teams_loops::may_be_cause(&failed.stderr.to_str_lossy()))
            && let Some(text) = teams_loops::spelt_out(&step!(self.with_openmp().text(PREPROCESS)))
        {
            return self.with_source(&text)?.compile(job, has_stdpar);
        }
        Ok(outcome)
    }

    fn compile(&self, job: &Job, has_stdpar: bool) -> Step<bool> {
        let (has_openmp, code) = (job.has("-fopenmp"), self.folder.join(CODE_FILE));
        let own = if has_openmp { self.with_openmp() } else { self.clone() };
        let own = step!(own.with_mpi_module(job));
        let text = match has_stdpar {
            true => step!(own.text(PREPROCESS)),
            false => String::new(),
        };
        let (hlfir, mut notes) = match Loops::find(&text, has_openmp) {
            Some(loops) => step!(own.lower_loops(&loops, job)),
            None if has_openmp => (step!(own.lower()), Notes::default()),
            None => return Ok(own.run(&[FOR_BITCODE, NO_PASSES].concat(), &code)?.map(|()| false)),
        };
        let corrected = self.folder.join("code.mlir");
        std::fs::write(&corrected, mlir::corrected(&hlfir)?)?;
        let last = FrontEnd {
            source: vec!["-x".into(), "mlir".into(), corrected.into()],
            ..self.with_openmp()
        };
        step!(last.run(&[FOR_BITCODE, NO_PASSES, &["-save-temps=obj"]].concat(), &code));
        let lowered = std::fs::read_to_string(self.folder.join("code-llvmir.mlir"));
        notes
            .procedures
            .extend(mlir::device_procedures(&lowered.context("Flang has not saved its MLIR")?));
        std::fs::write(self.folder.join(NOTES_FILE), serde_json::to_string(&notes)?)?;
        Ok(Ok(true))
    }

    fn with_openmp(&self) -> Self {
        let mut changed = self.clone();
        changed.flags.splice(
            0..0,
            ["-fopenmp".into(), VERSION.into(), joined("--offload-targets=", CPU_TRIPLE)],
        );
        if self.flags.iter().rfind(|word| starts(word, &["-O"])).is_none_or(|level| level == "-O0")
        {
            // Otherwise every assignment to an array calls Flang's library, which is slow on a GPU.
            changed.flags.push("-O1".into());
        }
        changed
    }

    fn with_mpi_module(mut self, job: &Job) -> Step<Self> {
        if let Some(text) = mpi::source(&module_folders(job)) {
            let (path, mut alone) = (self.folder.join("mpi.f90"), self.clone());
            std::fs::write(&path, text)?;
            // Its file must be the same for every source, and so must not depend on the default kinds.
            alone.flags =
                job.values("-I").flat_map(|folder| ["-I".into(), folder.into()]).collect();
            alone.source = vec!["-module-dir".into(), self.folder.into(), path.into()];
            step!(alone.text(&["-fsyntax-only", "-w"]));
            self.flags.splice(0..0, ["-I".into(), self.folder.into()]);
        }
        Ok(Ok(self))
    }

    /// For a source that the preprocessor has printed. Flang has given its warnings already.
    fn with_source(&self, text: &str) -> Result<Self> {
        // Its ending gives its form.
        let ending = Path::new(&self.source[2]).extension().unwrap_or("f90".as_ref());
        let (path, mut changed) =
            (self.folder.join("source").with_extension(ending), self.with_openmp());
        std::fs::write(&path, encode_latin1_lossy(text))?;
        changed.source[2] = path.into();
        changed.flags.retain(|word| !starts(word, &["-Werror", "-cpp", "-ffixed-line-length"]));
        changed.flags.extend(["-w", "-nocpp"].map(OsString::from));
        Ok(changed)
    }

    fn lower_loops(&self, loops: &Loops, job: &Job) -> Step<(String, Notes)> {
        step!(self.text(&["-fsyntax-only"]));
        let probe = step!(FrontEnd { is_quiet: true, ..self.with_source(&loops.probe())? }.lower());
        let mut decisions = loops.decide(&probe, &module_folders(job));
        let hlfir = loop {
            match self.with_source(&decisions.source())?.lower()? {
                Err(failed) if decisions.withdraw(&failed.stderr.to_str_lossy()) => {}
                lowered => break step!(anyhow::Ok(lowered)),
            }
        };
        let procedures = decisions.exported.iter().map(|symbol| symbol[1..].to_owned()).collect();
        Ok(Ok((hlfir, Notes { procedures, refusals: decisions.refusals() })))
    }

    /// To HLFIR.
    fn lower(&self) -> Step<String> {
        let for_mlir = |flags: &[&'static str]| -> Vec<_> {
            flags.iter().flat_map(|&flag| ["-mmlir", flag]).collect()
        };
        let mut flags = [vec!["-emit-hlfir"], for_mlir(&GENERIC_FORM)].concat();
        let mut lowered = self.text(&flags)?;
        let says = |lowered: &Result<_, Output>, text| {
            lowered.as_ref().is_err_and(|failed| failed.stderr.contains_str(text))
        };
        if says(&lowered, "Unhandled clause FIRSTPRIVATE") {
            flags.extend(for_mlir(&[PRIVATES]));
            lowered = self.text(&flags)?;
        }
        if says(&lowered, "using value defined outside the region") {
            return self.lower_with_constants(&flags);
        }
        Ok(lowered)
    }

    /// Takes the HLFIR from before Flang rejects it. Flang prints it for each of its operations, so it is stopped after one.
    fn lower_with_constants(&self, flags: &[&str]) -> Step<String> {
        let dump = [
            "--mlir-print-ir-before-all",
            "--mlir-print-ir-module-scope",
            "--mlir-disable-threading",
        ]
        .map(|flag| ["-mmlir", flag]);
        let (made, unverified) = (self.folder.join("text"), self.folder.join("unverified.mlir"));
        let mut flang = self
            .command(&[flags, &dump.concat()].concat(), &made)
            .stderr(Stdio::piped())
            .spawn()?;
        let lines =
            BufReader::new(flang.stderr.take().expect("it is piped")).lines().map_while(Result::ok);
        let mut lines = lines.skip_while(|line| !line.starts_with("\"builtin.module\""));
        let module: Vec<_> =
            lines.by_ref().take_while(|line| !line.starts_with("// -----//")).collect();
        flang.kill().and_then(|()| flang.wait())?;
        ensure!(
            !module.is_empty(),
            "Flang rejects its own code for a kernel, and does not show it"
        );
        std::fs::write(&unverified, mlir::with_constants_in_kernels(&module.join("\n")))?;

        let mut rest = Command::new(self.program.with_file_name("fir-opt"));
        rest.args(OPENMP_PASSES.map(|pass| format!("--{pass}")))
            .args(GENERIC_FORM)
            .arg(unverified)
            .arg("-o")
            .arg(&made);
        step!(self.finish(&mut rest));
        Ok(Ok(std::fs::read_to_string(made)?))
    }

    /// What the flags have Flang print, with a letter for each byte, since a source's strings may have any encoding.
    fn text(&self, flags: &[&str]) -> Step<String> {
        let made = self.folder.join("text");
        std::fs::write(&made, "")?;
        step!(self.run(flags, &made));
        Ok(Ok(decode_latin1(&std::fs::read(made)?).into_owned()))
    }

    fn run(&self, flags: &[&str], made: &Path) -> Step<()> {
        self.finish(&mut self.command(flags, made))
    }

    fn command(&self, flags: &[&str], made: &Path) -> Command {
        let mut command = Command::new(self.program);
        command.arg("-fc1").args(&self.flags).arg("-o").arg(made).args(flags).args(&self.source);
        if self.is_verbose {
            eprintln!(" {command:?}");
        }
        command
    }

    /// Prints the warnings of a command that succeeds.
    fn finish(&self, command: &mut Command) -> Step<()> {
        let ran = command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output();
        let ran = ran.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        // Flang goes on after some errors in a clause, and leaves out what it cannot do.
        let has_succeeded = ran.status.success()
            && !ran.stderr.lines_with_terminator().any(|line| line.starts_with(b"error: "));
        if has_succeeded && !self.is_quiet {
            print(&ran.stderr);
        }
        Ok(if has_succeeded { Ok(()) } else { Err(ran) })
    }
}

/// Where Flang looks for a module's file, in order.
fn module_folders(job: &Job) -> Vec<PathBuf> {
    let folders =
        [".".as_ref()].into_iter().chain(job.values("-I")).chain(job.values("-module-dir"));
    folders.map(PathBuf::from).collect()
}

pub fn print(messages: &[u8]) {
    for line in messages.lines_with_terminator().filter(|line| !line.contains_str(INCOMPLETE)) {
        _ = std::io::stderr().write_all(line);
    }
}

/// After an error for what it has not implemented, Flang aborts, which tells the user nothing more.
fn report_failure(ran: &Output, source: &OsStr) -> ExitStatus {
    match ran.stderr.split_once_str(ABORT) {
        Some((before, _)) => print(before),
        None if ran.status.signal().is_some() => {
            print(&ran.stderr);
            eprintln!(
                "{}: error: Flang has crashed on this file; -v shows its command",
                source.display()
            );
        }
        None => print(&ran.stderr),
    }
    ExitStatus::from_raw(1 << 8)
}
