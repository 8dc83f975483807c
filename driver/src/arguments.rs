//! Reads the little that Berth must know from Clang's command line, and sets its own options apart.

use crate::options::{Device, Options};
use crate::response_file;
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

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
const ONLY_PREPROCESSES: &[&str] = &["--preprocess", "-E", "-M", "-MM"];
const SHAPES_PREPROCESSING: &[&str] = &["-M", "-MM", "-P", "-dM"];
const NAMES_OUTPUT: &[&str] =
    &["--output", "-MD", "-MF", "-MJ", "-MMD", "-MP", "-MQ", "-MT", "-Wp,-M", "-o"];
const STOPS_BEFORE_LINK: &[&str] = &[
    "--analyze",
    "--assemble",
    "--compile",
    "--cuda-device-only",
    "--offload-device-only",
    "--precompile",
    "-S",
    "-c",
    "-emit-ast",
    "-fsyntax-only",
];

/// What a command line asks for.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub openmp: bool,
    pub openacc: bool,
    /// One of its inputs is CUDA source.
    pub cuda: bool,
    /// It names the CUDA runtime among its libraries.
    pub names_cudart: bool,
    /// It names the offload runtime, as CMake's `find_package(OpenMP)` does in place of `-fopenmp`.
    pub names_omptarget: bool,
    /// The objects and archives among its inputs.
    pub objects: Vec<PathBuf>,
    pub has_input: bool,
    pub stops_before_link: bool,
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
    /// `-flto`, in the form that shows the linker the whole program at once.
    pub full_lto: bool,
    /// The value of `-fuse-ld` or `--ld-path`.
    pub linker: Option<String>,
    pub version: bool,
    pub help: bool,
}

pub struct Arguments {
    pub options: Options,
    pub request: Request,
    /// For Clang.
    pub rest: Vec<OsString>,
    /// The same, without what names an output.
    pub without_outputs: Vec<OsString>,
    /// Holds files that `rest` names, if there are any.
    pub temporary: Option<TempDir>,
}

impl Arguments {
    /// Clang gets the user's own response files, unless something in them has to change.
    pub fn read(given: &[OsString]) -> Result<Arguments> {
        let expanded = response_file::expand(given)?;
        let Scan { request, ours, mut theirs, mut without_outputs, standard_input } =
            scan(&expanded);
        let options = Options::read(&ours)?;
        let standard_input =
            standard_input.filter(|_| request.offloads() && !request.only_preprocesses);
        // So that a build's own flags need no change to try it on the CPU device.
        let drops_gpus = options.device == Device::Cpu && !request.architectures.is_empty();
        let is_kept = |argument: &OsString| {
            !(drops_gpus && argument.as_bytes().starts_with(b"--offload-arch="))
        };
        without_outputs.retain(is_kept);
        let in_sight = scan(given).theirs;
        let is_in_sight = given.len() - in_sight.len() == expanded.len() - theirs.len();
        if is_in_sight && standard_input.is_none() && !drops_gpus {
            return Ok(Arguments {
                options,
                request,
                rest: in_sight,
                without_outputs,
                temporary: None,
            });
        }
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        if let Some(index) = standard_input {
            theirs[index] = save_standard_input(folder.path())
                .context("cannot save the standard input")?
                .into();
            theirs.insert(0, "-iquote.".into());
        }
        theirs.retain(is_kept);
        let path = folder.path().join("arguments");
        std::fs::write(&path, response_file::join(&theirs))
            .context("cannot write a response file")?;
        Ok(Arguments {
            options,
            request,
            rest: vec![crate::flags::joined("@", path)],
            without_outputs,
            temporary: Some(folder),
        })
    }
}

/// Clang reads a source once for the host and once for the device, which a pipe does not allow.
fn save_standard_input(folder: &Path) -> Result<PathBuf> {
    let (path, mut source) = (folder.join("-"), Vec::new());
    std::io::stdin().read_to_end(&mut source)?;
    std::fs::write(
        &path,
        [b"#line 1 \"<stdin>\"\n", response_file::without_bom(&source)].concat(),
    )?;
    Ok(path)
}

#[derive(Default)]
struct Scan {
    request: Request,
    ours: Vec<OsString>,
    theirs: Vec<OsString>,
    without_outputs: Vec<OsString>,
    /// Where `-` is an input among `theirs`.
    standard_input: Option<usize>,
}

fn scan(arguments: &[OsString]) -> Scan {
    let Scan { mut request, mut ours, mut theirs, mut without_outputs, mut standard_input } =
        Scan::default();
    let mut arguments = arguments.iter().cloned();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        if text.starts_with("--berth-") {
            ours.push(argument);
            continue;
        }
        request.note(&text, &argument);
        // Clang would check the directives, and then ignore them.
        if is_openacc_switch(&text) {
            continue;
        }
        let start = theirs.len();
        standard_input = standard_input.or((text == "-").then_some(start));
        theirs.push(argument);
        if text == "--" {
            theirs.extend(&mut arguments);
        } else if takes_value(&text) {
            let value = arguments.next();
            let is_march =
                value.as_ref().is_some_and(|value| value.as_bytes().starts_with(b"-march="));
            request.names_architecture_for_target |=
                is_march && text.starts_with("-Xopenmp-target");
            let language = value.as_ref().filter(|_| text == "-x" || text == "--language");
            request.cuda |= language.is_some_and(|language| is_cuda(&language.to_string_lossy()));
            theirs.extend(value);
        }
        if !NAMES_OUTPUT.iter().any(|one| text.starts_with(one)) {
            without_outputs.extend_from_slice(&theirs[start..]);
        }
    }
    Scan { request, ours, theirs, without_outputs, standard_input }
}

pub fn takes_value(option: &str) -> bool {
    TAKES_VALUE.contains(&option)
        || TAKES_VALUE_AFTER_SUFFIX.iter().any(|one| option.starts_with(one))
}

fn is_openacc_switch(argument: &str) -> bool {
    matches!(argument, "-fopenacc" | "-fno-openacc")
}

fn is_cuda(language: &str) -> bool {
    matches!(language, "cu" | "cuda" | "cuda-cpp-output")
}

impl Request {
    pub fn offloads(&self) -> bool {
        self.openmp || self.openacc || self.cuda
    }

    fn note_input(&mut self, text: &str, argument: &OsStr) {
        let (path, library) = (Path::new(argument), text.strip_prefix("-l"));
        self.has_input = true;
        self.names_cudart |= text.starts_with("-lcudart")
            || text.rsplit(['/', ':']).next().is_some_and(|name| name.starts_with("libcudart"));
        self.names_omptarget |= library == Some("omptarget");
        match path.extension().and_then(OsStr::to_str).filter(|_| library.is_none()) {
            Some("cu" | "cui") => self.cuda = true,
            Some("o" | "a") => self.objects.push(path.to_owned()),
            _ => {}
        }
    }

    fn note(&mut self, text: &str, argument: &OsStr) {
        let list = |values: &str| -> Vec<_> { values.split(',').map(str::to_owned).collect() };
        self.shapes_preprocessing |= SHAPES_PREPROCESSING.contains(&text);
        match text.split_once('=').unwrap_or((text, "")) {
            ("-fopenmp", "" | "libomp" | "libiomp5") => self.openmp = true,
            ("-fopenmp" | "-fno-openmp", _) => self.openmp = false,
            ("-fopenacc", _) => self.openacc = true,
            ("-fno-openacc", _) => self.openacc = false,
            ("--offload-arch" | "--cuda-gpu-arch", values) => {
                self.architectures.extend(list(values))
            }
            ("-fopenmp-targets" | "--offload-targets", values) => self.targets.extend(list(values)),
            ("--cuda-path", _) => {
                self.cuda_path = argument
                    .as_bytes()
                    .strip_prefix(b"--cuda-path=")
                    .map(|path| OsStr::from_bytes(path).into());
            }
            ("-flto", kind) => self.full_lto = kind != "thin",
            ("-fno-lto", _) => self.full_lto = false,
            ("-fuse-ld" | "--ld-path", linker) => self.linker = Some(linker.to_owned()),
            ("-shared" | "--shared", _) => self.links_library = true,
            ("-r", _) => self.links_partly = true,
            ("--version", _) => self.version = true,
            ("--help" | "-help", _) => self.help = true,
            _ if ONLY_PREPROCESSES.contains(&text) => {
                (self.only_preprocesses, self.stops_before_link) = (true, true);
            }
            _ if STOPS_BEFORE_LINK.contains(&text) => self.stops_before_link = true,
            ("--language", language) => self.cuda |= is_cuda(language),
            _ if text.starts_with("-x") => self.cuda |= is_cuda(&text[2..]),
            _ if !text.starts_with('-')
                || text == "-"
                || text == "--"
                || text.starts_with("-l") =>
            {
                self.note_input(text, argument)
            }
            _ => {}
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
        let Scan { request, ours, theirs, .. } = scan(&words(line));
        assert_eq!(request, Request::default());
        assert_eq!(ours, ["--berth-device=cpu"]);
        assert_eq!(theirs, words(line)[..8]);
    }

    #[test]
    fn outputs_are_set_apart_with_their_values() {
        let line = "-E -o a.i -MD -MF a.d -MTa.o -I -o -Wp,-MD,b.d --output=c.i a.c";
        assert_eq!(scan(&words(line)).without_outputs, words("-E -I -o a.c"));
    }

    #[test]
    fn the_last_word_on_openmp_counts() {
        let openmp = |line| scan(&words(line)).request.openmp;
        assert!(openmp("-fno-openmp -fopenmp=libomp"));
        assert!(
            !openmp("-fopenmp -fno-openmp")
                && !openmp("-fopenmp=libgomp")
                && !openmp("-fopenmp-simd")
        );
    }
}
