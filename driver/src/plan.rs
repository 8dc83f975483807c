//! What Clang would do with a command line, as Clang itself tells under `-###`.
//!
//! Clang also takes flags from configuration files and from the environment, and has several spellings
//! for many. A job's `-record-command-line` has them all, each in its usual spelling. An empty header is
//! added to the inputs, so that a link alone has such a job too.

use crate::response_file;
use anyhow::{Context, Result};
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Spelt so as to differ from a `/dev/null` of the user's.
const EMPTY_HEADER: &str = "/dev/./null";

const BEFORE_JOB: &str = "\n \"";

#[derive(Default)]
pub struct Plan {
    /// Clang's, such as `22.1.8`.
    pub version: Option<String>,
    pub configurations: Vec<PathBuf>,
    /// Every flag of the host's compilation. There is none if Clang would only print an error or a fact.
    pub flags: Vec<OsString>,
    /// Those of the devices' compilations, which alone name the architectures under Clang 22.
    pub device_flags: Vec<OsString>,
    /// The front end's jobs, with those for the empty header.
    front_ends: Vec<Job>,
    /// Has the linker's arguments, if there is a link.
    pub link: Option<Vec<OsString>>,
    pub has_jobs: bool,
    /// Some source is assembly.
    pub assembles: bool,
}

/// A program that the compiler would run, and its arguments.
pub struct Job(pub Vec<OsString>);

impl Plan {
    /// `clang` has its arguments, of which the first must be `-###`.
    pub fn ask(mut clang: Command) -> Result<Plan> {
        clang.args(["-frecord-command-line", "-x", "c-header", EMPTY_HEADER]);
        let output = clang.stdin(Stdio::inherit()).stdout(Stdio::null()).output();
        let cannot_run = || format!("cannot run {}", clang.get_program().display());
        Ok(Plan::read(&output.with_context(cannot_run)?.stderr))
    }

    fn read(listing: &[u8]) -> Plan {
        let heading = listing.split_str(BEFORE_JOB).next().unwrap_or_default();
        let version = heading.split_once_str("clang version ");
        let version = version.and_then(|(_, rest)| rest.fields().next()?.to_str().ok());
        let files = heading.lines().filter_map(|line| line.strip_prefix(b"Configuration file: "));
        let mut plan = Plan {
            version: version.map(str::to_owned),
            configurations: files.map(|path| OsStr::from_bytes(path).into()).collect(),
            ..Plan::default()
        };
        for job in Job::all_in(listing) {
            plan.assembles |= job.has("-cc1as") || job.has("--64");
            if job.has("-cc1") {
                plan.has_jobs |= job.source().is_some();
                let record = job.values("-record-command-line").next().map(split_record);
                let flags = record.into_iter().flatten().skip(1);
                match job.is_for_device() {
                    true => plan.device_flags.extend(flags),
                    false if plan.flags.is_empty() => plan.flags.extend(flags),
                    false => {}
                }
                plan.front_ends.push(job);
            } else if job.links() {
                (plan.has_jobs, plan.link) = (true, Some(job.0[1..].to_vec()));
            }
        }
        if plan.flags.is_empty() {
            plan.flags = std::mem::take(&mut plan.device_flags);
        }
        plan
    }

    /// Whether a job of the front end gets this flag, or would if there were a source.
    pub fn front_end_has(&self, flag: &str) -> bool {
        self.front_ends.iter().any(|job| job.has(flag))
    }

    /// Checks are for programs that the runtime could run in.
    pub fn is_for_x86_64_linux(&self) -> bool {
        let mut hosts = self.front_ends.iter().filter(|job| !job.is_for_device());
        let triple = hosts.next().and_then(|job| job.values("-triple").next()).unwrap_or_default();
        triple.as_bytes().starts_with(b"x86_64") && triple.as_bytes().ends_with(b"linux-gnu")
    }

    /// The languages of the sources, by Clang's names.
    pub fn languages(&self) -> impl Iterator<Item = &OsStr> {
        let jobs = self.front_ends.iter().filter(|job| job.source().is_some());
        jobs.filter_map(|job| job.values("-x").last())
    }

    /// That of a source, in the host's compilation.
    pub fn language_of(&self, source: &OsStr) -> Option<&OsStr> {
        let job = self.front_ends.iter().find(|job| job.source() == Some(source))?;
        job.values("-x").last()
    }

    /// The sources in C or C++, if there is one in CUDA too.
    pub fn sources_beside_cuda(&self) -> Vec<&OsStr> {
        let has_cuda = self.languages().any(|language| language == "cuda");
        let is_plain = |source: &&OsStr| {
            self.language_of(source).is_some_and(|language| language == "c" || language == "c++")
        };
        self.front_ends
            .iter()
            .filter_map(Job::source)
            .filter(is_plain)
            .filter(|_| has_cuda)
            .collect()
    }

    /// The sources, and the files that flags include in them.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.front_ends
            .iter()
            .flat_map(|job| {
                job.source().into_iter().chain(job.values("-include")).chain(job.values("-imacros"))
            })
            .map(Path::new)
    }

    /// Each source with the file that gets its dependencies. A device's job may have a temporary one, so the
    /// host's come first.
    pub fn dependency_files(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let (devices, hosts): (Vec<_>, Vec<_>) =
            self.front_ends.iter().partition(|job| job.is_for_device());
        let jobs = hosts.into_iter().chain(devices);
        jobs.filter_map(|job| job.source().zip(job.values("-dependency-file").last()))
    }
}

impl Job {
    pub fn all_in(listing: &[u8]) -> impl Iterator<Item = Job> {
        listing.split_str(BEFORE_JOB).skip(1).map(|part| {
            let quoted = &part[..part.rfind_byte(b'"').map_or(0, |last| last + 1)];
            Job(response_file::split(&[b"\"", quoted].concat()))
        })
    }

    pub fn links(&self) -> bool {
        self.has("--eh-frame-hdr")
    }

    fn is_for_device(&self) -> bool {
        self.has("-fopenmp-is-target-device") || self.has("-fcuda-is-device")
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    pub fn values(&self, option: &'static str) -> impl Iterator<Item = &OsStr> {
        self.0.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1])
    }

    /// `None` for the empty header.
    pub fn source(&self) -> Option<&OsStr> {
        self.0.last().map(|input| &**input).filter(|&input| input != EMPTY_HEADER)
    }
}

/// A record has a space between its words, and a backslash before each space or backslash within one.
fn split_record(record: &OsStr) -> Vec<OsString> {
    let (mut words, mut word, mut bytes) = (Vec::new(), Vec::new(), record.as_bytes().iter());
    while let Some(&byte) = bytes.next() {
        match byte {
            b'\\' => word.extend(bytes.next()),
            b' ' => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain([word]).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_the_flags_the_sources_and_the_link() {
        let plan = Plan::read(
            br#"Debian clang version 22.1.8 (1)
Configuration file: /a b.cfg
 (in-process)
 "clang" "-cc1" "-record-command-line" "clang -D A=\\ \"\\\\ a.c" "-fopenmp" "-x" "c" "a.c"
 (in-process)
 "clang" "-cc1" "-x" "c-header" "/dev/./null"
 "ld" "--eh-frame-hdr" "a
b.o"
"#,
        );
        assert_eq!(plan.version.as_deref(), Some("22.1.8"));
        assert_eq!(plan.configurations, [Path::new("/a b.cfg")]);
        assert_eq!(plan.flags, ["-D", "A= \"\\", "a.c"]);
        assert!(plan.front_end_has("-fopenmp") && plan.sources().eq([Path::new("a.c")]));
        assert_eq!(plan.link.unwrap(), ["--eh-frame-hdr", "a\nb.o"]);
    }
}
