//! Which of the user's arguments are for Flang's front end, and which for the steps after it.

use crate::arguments::options_in;
use crate::options::Options;
use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// Each list has how its flags start. Flang does not get these.
const FOR_BERTH: &[&str] = &[
    "--berth-",
    "--cuda-path",
    "--offload-",
    "-R",
    "-Xarch_",
    "-Xcuda-",
    "-Xoffload-",
    "-Xopenmp-target",
    "-fno-caret-diagnostics",
    "-fopenmp-targets",
    "-foptimization-record-",
    "-fsave-optimization-record",
    "-fverify-intermediate-code",
];
/// MPICH's `mpif90` passes these of GCC's, which change no result.
const IGNORED: &[&str] = &[
    "-fallow-argument-mismatch",
    "-fallow-invalid-boz",
    "-ffile-prefix-map=",
    "-fstack-protector",
];
/// These shape the code, in a compilation and in a link with `-flto`.
const FOR_CODE: &[&str] = &[
    "--gcc-",
    "--sysroot",
    "--target",
    "-B",
    "-O",
    "-fPI",
    "-fdata-sections",
    "-ffast-math",
    "-ffat-lto-objects",
    "-ffunction-sections",
    "-flto",
    "-fno-PI",
    "-fno-fast-math",
    "-fno-lto",
    "-fno-pi",
    "-fno-slp-vectorize",
    "-fno-unroll-loops",
    "-fno-vectorize",
    "-fpi",
    "-fprofile-",
    "-fslp-vectorize",
    "-funroll-loops",
    "-fveclib",
    "-fvectorize",
    "-g",
    "-march",
    "-mcmodel",
    "-mllvm",
    "-mtune",
    "-pthread",
    "-target",
];
const FOR_LINK: &[&str] = &[
    "--ld-path",
    "--output",
    "--rtlib",
    "-L",
    "-T",
    "-Wl,",
    "-Xlinker",
    "-fuse-ld",
    "-l",
    "-no-pie",
    "-nodefaultlibs",
    "-nostartfiles",
    "-nostdlib",
    "-o",
    "-pie",
    "-rdynamic",
    "-rpath",
    "-rtlib",
    "-shared",
    "-static",
    "-z",
];
/// These lists have whole flags.
const OPENMP: &[&str] = &["-fopenmp", "-fopenmp=libomp", "-fno-openmp"];
const STDPAR: &[&str] = &["-stdpar", "-stdpar=gpu", "-fdo-concurrent-to-openmp=device"];
/// The first puts the files beside the output.
pub const SAVE_TEMPS: [&str; 4] =
    ["-save-temps=obj", "-save-temps", "--save-temps", "-save-temps=cwd"];
const SHORT_FOR_LINK: &[&str] = &["-e", "-r", "-s", "-u", "-v"];
const FORM_OF_OUTPUT: &[&str] = &["-S", "-emit-llvm"];

pub struct Flags {
    pub options: Options,
    pub for_flang: Vec<OsString>,
    pub has_stdpar: bool,
    all: Vec<OsString>,
}

pub fn starts(word: &OsStr, with: &[&str]) -> bool {
    with.iter().any(|start| word.as_encoded_bytes().starts_with(start.as_bytes()))
}

pub fn is_among(word: &OsStr, flags: &[&str]) -> bool {
    flags.iter().any(|flag| word == *flag)
}

fn is_shared(word: &OsStr) -> bool {
    starts(word, FOR_BERTH) || starts(word, FOR_CODE) || is_among(word, OPENMP)
}

/// Flang does not know `-s`.
fn is_for_flang(word: &OsStr) -> bool {
    ![FOR_BERTH, IGNORED].iter().any(|list| starts(word, list))
        && ![STDPAR, &SAVE_TEMPS, &["-s"]].iter().any(|list| is_among(word, list))
}

fn options_where(words: &[OsString], is_wanted: impl Fn(&OsStr) -> bool) -> Vec<OsString> {
    options_in(words).filter(|option| is_wanted(&option[0])).flatten().cloned().collect()
}

impl Flags {
    pub fn sort(words: &[OsString]) -> Result<Flags> {
        for option in options_in(words) {
            let flag = option[0].to_string_lossy();
            match flag.split('=').next().unwrap_or_default() {
                "-fopenacc" => {
                    bail!("Berth has no OpenACC for Fortran; use OpenMP's target constructs")
                }
                "--berth-auto" => bail!(
                    "--berth-auto is for C and C++; use OpenMP's target constructs in Fortran"
                ),
                "-stdpar" if !is_among(&option[0], STDPAR) => {
                    bail!(
                        "Berth has no {flag}; use -stdpar, which runs 'do concurrent' on the device"
                    )
                }
                _ => {}
            }
        }
        Ok(Flags {
            options: Options::read(&options_where(words, |word| starts(word, &["--berth-"])))?,
            for_flang: options_where(words, is_for_flang),
            has_stdpar: options_in(words).any(|option| is_among(&option[0], STDPAR)),
            all: words.to_vec(),
        })
    }

    pub fn has(&self, flag: &str) -> bool {
        options_in(&self.all).any(|option| option[0] == flag)
    }

    /// Without the source and the output.
    pub fn for_compilation(&self) -> Vec<OsString> {
        let mut words =
            options_where(&self.all, |word| is_shared(word) || is_among(word, FORM_OF_OUTPUT));
        let level = options_where(&self.all, |word| starts(word, &["-O"])).pop();
        if level.is_none_or(|level| level == "-O0") {
            // Flang's code comes without the marks that keep a kernel from being optimised.
            words.extend(["-Xarch_device".into(), "-O2".into()]);
        }
        words.push("-c".into());
        words
    }

    /// With each source's object in its place.
    pub fn for_link(&self, objects: &[(&OsStr, PathBuf)]) -> Vec<OsString> {
        let mut objects = objects.iter().peekable();
        let mut words = Vec::new();
        for option in options_in(&self.all) {
            let word = &*option[0];
            if let Some((_, object)) = objects.next_if(|(source, _)| *source == word) {
                words.push(object.into());
            } else if !starts(word, &["-"])
                || is_shared(word)
                || starts(word, FOR_LINK)
                || is_among(word, SHORT_FOR_LINK)
            {
                words.extend_from_slice(option);
            }
        }
        words
    }
}
