//! `berth-fc`. Flang's front end turns each source into bitcode, and `berth-cc` does the rest: it compiles an empty module, into
//! which the plugin takes that code, and it links.

mod concurrent;
mod flags;
mod front_end;
mod mlir;
mod mpi;
mod source;
mod teams_loops;

use crate::invocation::in_own_terms;
use crate::plan::Job;
use crate::response_file::{self, Expansion};
use crate::scratch::Scratch;
use crate::status_of;
use crate::toolchain::{Clang, Home};
use crate::words::{for_plugin, joined};
use anyhow::{Context, Result, ensure};
use berth_abi::fortran::CODE_FILE;
use bstr::ByteSlice;
use flags::{Flags, SAVE_TEMPS, starts};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

/// The front end's actions that make code.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];

struct Build {
    flags: Flags,
    expansion: Expansion,
    scratch: Scratch,
}

pub fn run(given: &[OsString]) -> Result<ExitCode> {
    let expansion = response_file::expand(given)?;
    let flags = Flags::sort(&in_own_terms(&expansion.words)?)?;
    let flang = locate(&Home::find()?, flags.options.clang.as_deref())?;
    let mut build = Build { flags, expansion, scratch: Scratch::default() };
    let words = build.expansion.pass(&build.flags.for_flang, &mut build.scratch)?;
    let listing = Command::new(&flang).arg("-###").args(&words).stdout(Stdio::null()).output();
    let listing = listing.with_context(|| format!("cannot run {}", flang.display()))?;
    let jobs: Vec<_> = Job::all_in(&listing.stderr).collect();
    let makes_code = |job: &Job| job.links() || ACTIONS.iter().any(|action| job.has(action));
    if !listing.status.success() || build.flags.has("-###") || !jobs.iter().any(makes_code) {
        let has_default_version = jobs.iter().any(|job| {
            job.has("-fopenmp") && !job.0.iter().any(|word| starts(word, &["-fopenmp-version"]))
        });
        let version = has_default_version.then_some(front_end::VERSION);
        let mut command = Command::new(&flang);
        let ran = command
            .args(version)
            .args(&words)
            .stdin(Stdio::inherit())
            .stdout(Stdio::inherit())
            .output()?;
        front_end::print(&ran.stderr);
        crate::add_own_answer(build.flags.has("--version"), build.flags.has("--help"));
        return Ok(crate::exit_code(ran.status));
    }
    for line in listing.stderr.lines().filter(|line| line.contains_str(": warning: ")) {
        eprintln!("{}", line.as_bstr());
    }
    build.run(&jobs).map(crate::exit_code)
}

/// The Flang beside the Clang that `berth-cc` runs, whose bitcode that Clang can read.
pub fn locate(home: &Home, named: Option<&Path>) -> Result<PathBuf> {
    let clang = Clang::find(home, named)?;
    clang.llvm.check_fortran()?;
    let flang = clang.program.canonicalize()?.with_file_name("flang");
    ensure!(
        flang.exists(),
        "there is no Flang at {}; install it, which Debian calls flang-22",
        flang.display()
    );
    Ok(flang)
}

impl Build {
    fn run(&mut self, jobs: &[Job]) -> Result<ExitStatus> {
        let link = jobs.iter().find(|job| job.links());
        let (mut objects, mut status) = (Vec::new(), ExitStatus::default());
        for job in jobs.iter().filter(|job| !job.links()) {
            let source = job.source().unwrap_or_default();
            ensure!(
                job.has("-fc1"),
                "{} is not Fortran; compile it with berth-cc",
                source.display()
            );
            let folder = self.scratch.new_folder()?;
            let output = match link {
                Some(_) => folder.join("code.o"),
                None => job.values("-o").last().context("Flang names no output")?.into(),
            };
            // As Flang does, it reports the errors of every source.
            let compiled = self.compile(job, &folder, &output)?;
            if status.success() {
                status = compiled;
            }
            let named = link.unwrap_or(job).values("-o").last().map(Path::new);
            self.save_temporaries(&folder, source.as_ref(), named)?;
            objects.push((source, output));
        }
        match link {
            Some(link) if status.success() => self.link(link, &objects),
            _ => Ok(status),
        }
    }

    fn compile(&mut self, job: &Job, folder: &Path, output: &Path) -> Result<ExitStatus> {
        let has_openmp = match front_end::run(job, folder, &self.flags)? {
            Ok(has_openmp) => has_openmp,
            Err(status) => return Ok(status),
        };
        let source = job
            .source()
            .filter(|source| Path::new(source).is_file())
            .unwrap_or("/dev/null".as_ref());
        // Clang parses none of the source, but can quote its lines in a remark.
        let skip = format!("-Xclang=-preamble-bytes={},1", Path::new(source).metadata()?.len());
        let mut words = self.flags.for_compilation();
        words.extend(has_openmp.then(|| "-fopenmp".into()));
        words.extend(for_plugin(joined("-berth-fortran=", folder)));
        words.extend(
            [skip.as_ref(), "-xc".as_ref(), source, "-o".as_ref(), output.as_os_str()]
                .map(OsStr::to_owned),
        );
        self.run_berth_cc(&words)
    }

    /// Flang's MLIR and bitcode, and the source that it was given, if those were made.
    fn save_temporaries(&self, folder: &Path, source: &Path, output: Option<&Path>) -> Result<()> {
        let Some(flag) = SAVE_TEMPS.iter().position(|flag| self.flags.has(flag)) else {
            return Ok(());
        };
        let beside = output.and_then(Path::parent).filter(|_| flag == 0).unwrap_or(".".as_ref());
        let rewritten = Path::new("source").with_extension(source.extension().unwrap_or_default());
        for (made, ending) in
            [("code.mlir".as_ref(), "mlir"), (CODE_FILE.as_ref(), "bc"), (&*rewritten, "i")]
        {
            let kept = beside.join(source.file_name().unwrap_or_default()).with_extension(ending);
            if folder.join(made).exists() {
                std::fs::copy(folder.join(made), &kept)
                    .with_context(|| format!("cannot write {}", kept.display()))?;
            }
        }
        Ok(())
    }

    fn link(&mut self, job: &Job, objects: &[(&OsStr, PathBuf)]) -> Result<ExitStatus> {
        let mut words = self.flags.for_link(objects);
        words.extend(self.flags.has_stdpar.then(|| "-fopenmp".into()));
        let is_for_runtime = |word: &&OsString| starts(word, &["-L"]);
        words.extend(job.0.iter().filter(is_for_runtime).cloned());
        if job.has("-lflang_rt.runtime") {
            words.extend(["-lflang_rt.runtime", "-latomic", "-lm"].map(OsString::from));
        }
        self.run_berth_cc(&words)
    }

    fn run_berth_cc(&mut self, words: &[OsString]) -> Result<ExitStatus> {
        let mut command = Command::new(Home::find()?.0.join("berth-cc"));
        status_of(
            command.arg("-Qunused-arguments").args(self.expansion.pass(words, &mut self.scratch)?),
        )
    }
}
