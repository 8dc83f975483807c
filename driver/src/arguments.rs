//! Reads the little that Berth must know from Clang's flags.

use crate::plan::Plan;
use crate::response_file::path_after;
use anyhow::{Result, bail};
use std::ffi::OsString;
use std::path::PathBuf;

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
    "-J",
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
    "-Xflang",
    "-Xlinker",
    "-Xpreprocessor",
    "-dumpdir",
    "-e",
    "-fintrinsic-modules-path",
    "-idirafter",
    "-imacros",
    "-include",
    "-include-pch",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-ivfsoverlay",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-mllvm",
    "-mmlir",
    "-module-dir",
    "-o",
    "-resource-dir",
    "-rpath",
    "-target",
    "-u",
    "-x",
    "-z",
];
const TAKES_VALUE_AFTER_SUFFIX: &[&str] = &["-Xarch_", "-Xoffload-", "-Xopenmp-target"];
const FOR_PTXAS: &[&str] = &["--cuda-noopt-device-debug", "--ptxas-path", "-Xcuda-ptxas"];
const ONLY_PREPROCESSES: &[&str] = &["--preprocess", "-E", "-M", "-MM"];
const SHAPES_PREPROCESSING: &[&str] = &["-M", "-MM", "-P", "-dM"];
const NAMES_OUTPUT: &[&str] =
    &["--output", "-MD", "-MF", "-MJ", "-MMD", "-MP", "-MQ", "-MT", "-Wp,-M", "-o"];

/// What a command line asks for.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub openmp: bool,
    pub openacc: bool,
    /// One of its inputs is CUDA source.
    pub cuda: bool,
    /// It names the CUDA runtime among its libraries.
    pub names_cudart: bool,
    /// It links, and one of the linker's folders has that library.
    pub finds_libatomic: bool,
    /// The value of `-fopenmp=`, if that names a library which Clang generates no code for.
    pub foreign_openmp: Option<String>,
    /// The last of the flags that turn OpenMP on or off turns it on.
    pub names_openmp: bool,
    pub only_preprocesses: bool,
    /// Such as `-P`, with which preprocessing prints something that no compiler cache reads.
    pub shapes_preprocessing: bool,
    /// `-shared`.
    pub links_library: bool,
    /// `-r`, which makes an object for a later link.
    pub links_partly: bool,
    /// The values of `--offload-arch`.
    pub architectures: Vec<String>,
    /// The values of `-fopenmp-targets`.
    pub targets: Vec<String>,
    /// The architecture is named in a way that Berth leaves to Clang.
    pub names_architecture_for_target: bool,
    pub cuda_path: Option<PathBuf>,
    /// `-flto`, in either form.
    pub lto: bool,
    /// A `-fsanitize=` names AddressSanitizer.
    pub checks_addresses: bool,
    /// The value of `-fuse-ld` or `--ld-path`.
    pub linker: Option<String>,
    /// It gives `ptxas` flags of its own, chooses that program, or has device code built for a debugger.
    pub names_ptxas: bool,
    pub version: bool,
    pub help: bool,
}

/// Each option with its value, each input, and `--` with the inputs that follow it.
pub fn options_in(mut words: &[OsString]) -> impl Iterator<Item = &[OsString]> {
    std::iter::from_fn(move || {
        let first = words.first()?.to_string_lossy();
        let count = if first == "--" { words.len() } else { 1 + usize::from(takes_value(&first)) };
        words.split_off(..count.min(words.len()))
    })
}

pub fn takes_value(option: &str) -> bool {
    TAKES_VALUE.contains(&option)
        || TAKES_VALUE_AFTER_SUFFIX.iter().any(|start| option.starts_with(start))
}

pub fn without_outputs(words: &[OsString]) -> Vec<OsString> {
    let is_output = |word: &str| NAMES_OUTPUT.iter().any(|start| word.starts_with(start));
    let others = options_in(words).filter(|option| !is_output(&option[0].to_string_lossy()));
    others.flatten().cloned().collect()
}

impl Request {
    /// `given` is the command line, which may have flags that no job of the `plan` gets.
    pub fn of(plan: &Plan, given: &[OsString], openacc: bool) -> Request {
        let mut words = plan.flags.iter().chain(&plan.device_flags).chain(given);
        let names_ptxas =
            words.any(|word| FOR_PTXAS.iter().any(|start| path_after(start, word).is_some()));
        let [host, device, given] = [&plan.flags, &plan.device_flags, given].map(Request::by_flags);
        // Clang 22 tells the architectures only to a device's job, and a link alone has none.
        let for_link = plan.languages().next().is_none().then_some(&given);
        let named = [&device, &host].into_iter().chain(for_link);
        let architectures = named.flat_map(|flags| flags.architectures.clone()).collect();
        Request {
            openmp: plan.front_end_has("-fopenmp"),
            openacc,
            cuda: plan.languages().any(|language| language.as_encoded_bytes().starts_with(b"cuda")),
            architectures,
            names_ptxas,
            ..if plan.flags.is_empty() { given } else { host }
        }
    }

    pub fn offloads(&self) -> bool {
        self.openmp || self.openacc || self.cuda
    }

    /// For a step that compiles a source or links device code.
    pub fn check_openmp_library(&self, has_code: bool) -> Result<()> {
        match &self.foreign_openmp {
            Some(library) if has_code && (self.names_openmp || self.openacc) => bail!(
                "with -fopenmp={library}, Clang ignores every directive and links no device code; use -fopenmp"
            ),
            _ => Ok(()),
        }
    }

    pub fn by_flags(words: &[OsString]) -> Request {
        let mut request = Request::default();
        options_in(words).for_each(|option| request.note(option));
        request
    }

    fn note(&mut self, option: &[OsString]) {
        let list = |values: &str| -> Vec<_> { values.split(',').map(str::to_owned).collect() };
        let text = &*option[0].to_string_lossy();
        self.shapes_preprocessing |= SHAPES_PREPROCESSING.contains(&text);
        self.only_preprocesses |= ONLY_PREPROCESSES.contains(&text);
        match text.split_once('=').unwrap_or((text, "")) {
            ("-fopenmp", "") => self.names_openmp = true,
            ("-fopenmp", library) => {
                self.names_openmp = true;
                self.foreign_openmp =
                    (!matches!(library, "libomp" | "libiomp5")).then(|| library.to_owned());
            }
            ("-fno-openmp", _) => self.names_openmp = false,
            ("--offload-arch" | "--cuda-gpu-arch", names) => self.architectures.extend(list(names)),
            ("--no-offload-arch" | "--no-cuda-gpu-arch", names) => {
                self.architectures.retain(|name| names != "all" && !list(names).contains(name));
            }
            ("-fopenmp-targets" | "--offload-targets", values) => self.targets.extend(list(values)),
            (name, _) if name.starts_with("-Xopenmp-target") => {
                self.names_architecture_for_target |=
                    option.last().is_some_and(|value| path_after("-march=", value).is_some());
            }
            ("--cuda-path", _) => {
                self.cuda_path = path_after("--cuda-path=", &option[0]).map(PathBuf::from);
            }
            ("-flto", _) => self.lto = true,
            ("-fsanitize", names) => self.checks_addresses |= names.contains("address"),
            ("-fno-lto", _) => self.lto = false,
            ("-fuse-ld" | "--ld-path", linker) => self.linker = Some(linker.to_owned()),
            ("-shared" | "--shared", _) => self.links_library = true,
            ("-r", _) => self.links_partly = true,
            ("--version", _) => self.version = true,
            ("--help" | "-help", _) => self.help = true,
            _ => {}
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn values_are_not_read_as_options() {
        let line = "-o -shared -Xlinker -r -MT -E -Xarch_host -flto -- --version";
        assert_eq!(Request::by_flags(&words(line)), Request::default());
    }

    #[test]
    fn outputs_are_set_apart_with_their_values() {
        let line = "-E -o a.i -MD -MF a.d -MTa.o -I -o -Wp,-MD,b.d --output=c.i a.c";
        assert_eq!(without_outputs(&words(line)), words("-E -I -o a.c"));
    }

    #[test]
    fn an_architecture_can_be_taken_back() {
        let named = |line| Request::by_flags(&words(line)).architectures;
        assert_eq!(named("--offload-arch=sm_80,sm_90 --no-offload-arch=sm_80"), ["sm_90"]);
        assert!(named("--cuda-gpu-arch=sm_80 --no-offload-arch=all").is_empty());
    }
}
