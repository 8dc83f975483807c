//! `berth profile`: runs a program, reads the record that each of its processes leaves into a
//! [`run`], and writes that as a [`page`] with its [`findings`], and as a [`trace`].

#![forbid(unsafe_code)]

mod findings;
mod page;
mod remedies;
mod run;
mod tables;
mod trace;
mod units;

use anyhow::{Context, Result, ensure};
use berth_abi::record::{DEFAULT_EVENTS, EVENTS_VARIABLE, FOLDER_VARIABLE};
use berth_abi::report::with_rank;
use run::{MOST_EVENTS, Run};
use signal_hook::consts::{SIGINT, SIGQUIT};
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

const FINDINGS_PRINTED: usize = 3;

/// Run a program, and write a page with its timeline and what to fix, and a trace for Perfetto
#[derive(clap::Args)]
pub struct Profile {
    /// The page. The trace goes beside it, with .trace.json in place of .html
    #[arg(short, long, value_name = "FILE", default_value = "berth-profile.html")]
    output: PathBuf,
    /// How many events each process records
    #[arg(long, value_name = "COUNT", default_value_t = DEFAULT_EVENTS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_EVENTS)))]
    max_events: u32,
    /// The program and its arguments. It may be a script or mpirun
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Profile {
    /// Returns the program's status.
    pub fn run(&self) -> Result<ExitStatus> {
        let page = self.page_path()?;
        let folder = std::path::absolute(&page)?.with_file_name("");
        // Ranks on other machines are more likely to share this folder than /tmp.
        let records = tempfile::Builder::new().prefix(".berth-profile-").tempdir_in(&folder);
        let records = records.with_context(|| {
            format!("cannot write in {}; name another place with --output", folder.display())
        })?;
        let status = self.run_program(records.path())?;
        let words: Vec<_> = self.command.iter().map(|word| word.to_string_lossy()).collect();
        let written = Run::read(records.path(), words.join(" "), status)
            .and_then(|run| write_results(&run, &page));
        match written {
            Ok(()) => Ok(status),
            Err(error) => {
                let kept = records.keep();
                let error = error.context(format!("the records are kept in {}", kept.display()));
                if status.success() {
                    return Err(error);
                }
                eprintln!("berth: error: {error:#}");
                Ok(status)
            }
        }
    }

    /// It always ends in `.html`, so a slip cannot overwrite a source file or the program.
    fn page_path(&self) -> Result<PathBuf> {
        let mut path = self.output.clone();
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            path.push("berth-profile");
        }
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("html")) {
            path.as_mut_os_string().push(".html");
        }
        for output in [&path, &trace_path(&path)] {
            ensure!(!output.is_dir(), "{} is a folder; use --output", output.display());
        }
        Ok(path)
    }

    fn run_program(&self, records: &Path) -> Result<ExitStatus> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        command.env(FOLDER_VARIABLE, records).env(EVENTS_VARIABLE, self.max_events.to_string());
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}", self.command[0].display()))?;
        // The terminal sends these to the program too, and what it has recorded is still wanted.
        for signal in [SIGINT, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        Ok(child.wait()?)
    }
}

fn trace_path(page: &Path) -> PathBuf {
    page.with_extension("trace.json")
}

fn write_results(run: &Run, page: &Path) -> Result<()> {
    if run.processes.is_empty() {
        let ending = if run.status.success() { "" } else { ", or it failed before it offloaded" };
        eprintln!(
            "berth: warning: no profile was written, since no process left a record: the program \
             was not built with berth-cc or berth-c++, or has no device code{ending}"
        );
        return Ok(());
    }
    // A launcher that starts `berth profile` for each rank gives them all one name.
    let page = run.only_rank().map_or(page.to_owned(), |rank| with_rank(page, rank));
    let (trace, findings) = (trace_path(&page), findings::of(run));
    write_file(&page, |file| Ok(file.write_all(page::render(run, &findings)?.as_bytes())?))?;
    write_file(&trace, |file| trace::write(run, file))?;

    let warnings = run.notices().into_iter().map(|notice| format!("berth: warning: {notice}\n"));
    let mut text: String = warnings.collect();
    text += &format!("Berth profile: {}; for Perfetto, {}\n", page.display(), trace.display());
    for one in findings.iter().take(FINDINGS_PRINTED) {
        text += &format!("  {:>9}  {}: {}\n", one.cost(), one.place, one.title);
    }
    eprint!("{text}");
    Ok(())
}

fn write_file(path: &Path, fill: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        fill(&mut file)?;
        Ok(file.flush()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
