//! Reads the little that Berth must know from Clang's command line, and sets its own options apart.

use crate::options::Options;
use crate::response_file;
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use tempfile::NamedTempFile;

/// Options whose value is the next argument, which is therefore neither an option nor an input.
const TAKES_VALUE: &[&str] = &[
    "--config",
    "--include",
    "--language",
    "--output",
    "--param",
    "--serialize-diagnostics",
    "--sysroot",
    "-B",
    "-D",
    "-F",
    "-I",
    "-L",
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "-T",
    "-U",
    "-Xanalyzer",
    "-Xassembler",
    "-Xclang",
    "-Xcuda-fatbinary",
    "-Xcuda-ptxas",
    "-Xlinker",
    "-Xpreprocessor",
    "-e",
    "-idirafter",
    "-imacros",
    "-include",
    "-include-pch",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-mllvm",
    "-o",
    "-resource-dir",
    "-target",
    "-u",
    "-x",
    "-z",
];
const TAKES_VALUE_AFTER_SUFFIX: &[&str] = &["-Xarch_", "-Xoffload-", "-Xopenmp-target"];
const STOPS_BEFORE_LINK: &[&str] = &[
    "--analyze",
    "--assemble",
    "--compile",
    "--offload-device-only",
    "--precompile",
    "--preprocess",
    "-E",
    "-M",
    "-MM",
    "-S",
    "-c",
    "-emit-ast",
    "-fsyntax-only",
];

/// What a command line asks for.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub openmp: bool,
    pub has_input: bool,
    pub stops_before_link: bool,
    /// The values of `--offload-arch`.
    pub architectures: Vec<String>,
    /// The values of `-fopenmp-targets`.
    pub targets: Vec<String>,
    /// The architecture is named in a way that Berth leaves to Clang.
    pub names_architecture_for_target: bool,
    pub cuda_path: Option<PathBuf>,
    pub version: bool,
    pub help: bool,
}

pub struct Arguments {
    pub options: Options,
    pub request: Request,
    /// For Clang.
    pub rest: Vec<OsString>,
    /// Stands in for the user's response files, when those hold options of Berth's.
    pub rewritten: Option<NamedTempFile>,
}

impl Arguments {
    pub fn read(given: &[OsString]) -> Result<Arguments> {
        let (request, ours, theirs) = scan(&response_file::expand(given)?);
        let options = Options::read(&ours)?;
        let (_, ours_in_sight, rest) = scan(given);
        if ours_in_sight == ours {
            return Ok(Arguments { options, request, rest, rewritten: None });
        }
        let mut file = NamedTempFile::new().context("cannot make a response file")?;
        file.write_all(&response_file::join(&theirs)).context("cannot write a response file")?;
        let rest = vec![crate::flags::joined("@", file.path())];
        Ok(Arguments { options, request, rest, rewritten: Some(file) })
    }
}

/// Also returns Berth's arguments and Clang's.
fn scan(arguments: &[OsString]) -> (Request, Vec<OsString>, Vec<OsString>) {
    let (mut request, mut ours, mut theirs) = (Request::default(), Vec::new(), Vec::new());
    let mut arguments = arguments.iter().cloned();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        if text.starts_with("--berth-") {
            ours.push(argument);
            continue;
        }
        request.note(&text, &argument);
        theirs.push(argument);
        if text == "--" {
            theirs.extend(&mut arguments);
        } else if TAKES_VALUE.contains(&&*text)
            || TAKES_VALUE_AFTER_SUFFIX.iter().any(|one| text.starts_with(one))
        {
            let value = arguments.next();
            let is_march =
                value.as_ref().is_some_and(|value| value.as_bytes().starts_with(b"-march="));
            request.names_architecture_for_target |=
                is_march && text.starts_with("-Xopenmp-target");
            theirs.extend(value);
        }
    }
    (request, ours, theirs)
}

impl Request {
    fn note(&mut self, text: &str, argument: &OsStr) {
        let list = |values: &str| -> Vec<_> { values.split(',').map(str::to_owned).collect() };
        match text.split_once('=').unwrap_or((text, "")) {
            ("-fopenmp", "" | "libomp" | "libiomp5") => self.openmp = true,
            ("-fopenmp" | "-fno-openmp", _) => self.openmp = false,
            ("--offload-arch", values) => self.architectures.extend(list(values)),
            ("-fopenmp-targets" | "--offload-targets", values) => self.targets.extend(list(values)),
            ("--cuda-path", _) => {
                self.cuda_path = argument
                    .as_bytes()
                    .strip_prefix(b"--cuda-path=")
                    .map(|path| OsStr::from_bytes(path).into());
            }
            ("--version", _) => self.version = true,
            ("--help" | "-help", _) => self.help = true,
            _ if STOPS_BEFORE_LINK.contains(&text) => self.stops_before_link = true,
            _ => {
                self.has_input |=
                    !text.starts_with('-') || text == "-" || text == "--" || text.starts_with("-l")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn values_are_not_read_as_options() {
        let line = "-o --berth-x -Xlinker -fopenmp -MT -c -Xarch_host -S --berth-device=cpu";
        let (request, ours, theirs) = scan(&words(line));
        assert_eq!(request, Request::default());
        assert_eq!(ours, ["--berth-device=cpu"]);
        assert_eq!(theirs, words(line)[..8]);
    }

    #[test]
    fn the_last_word_on_openmp_counts() {
        let openmp = |line| scan(&words(line)).0.openmp;
        assert!(openmp("-fno-openmp -fopenmp=libomp"));
        assert!(
            !openmp("-fopenmp -fno-openmp")
                && !openmp("-fopenmp=libgomp")
                && !openmp("-fopenmp-simd")
        );
    }
}
