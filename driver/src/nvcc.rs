//! Turns nvcc's command line into `berth-c++`'s. An option that is not nvcc's passes through.

use crate::arguments::{takes_value, without_outputs};
use crate::response_file;
use crate::toolchain::is_supported;
use crate::words::{joined, may_be_unused, value_of};
use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy)]
enum Meaning {
    /// It takes no value, and stands for these flags.
    Flags(&'static [&'static str]),
    /// Each item of its list follows this flag, as the same word if that ends in `=` or is one letter.
    Each(&'static str),
    /// Its value follows this flag.
    Whole(&'static str),
    /// Its value is for nvcc alone.
    Unneeded,
    /// Each value with the flags that it stands for.
    Choice(&'static [(&'static str, &'static [&'static str])]),
    Architectures,
    ForHost,
    Optimise,
    OptionsFile,
    OutputFolder,
    Refused(&'static str),
}

use Meaning::*;

const APPROXIMATE: &[&str] = &[
    "-fgpu-approx-transcendentals",
    "-fgpu-flush-denormals-to-zero",
    "-Xarch_device",
    "-fapprox-func",
    "-Xarch_device",
    "-freciprocal-math",
];
const SHARED_RUNTIME: &str = "-lcudart";
const NO_RUNTIME: &str = "--cudart=none";
const DEVICE_DEBUG: &str = "--cuda-noopt-device-debug";
const ARCHIVE: &str = "--lib";
const STOPS_EARLY: [&str; 6] = ["-c", "-E", "-M", "-MM", "-S", "--version"];

/// The short name and the long one, without their dashes.
const OPTIONS: &[(&str, &str, Meaning)] = &[
    ("arch", "gpu-architecture", Architectures),
    ("code", "gpu-code", Architectures),
    ("gencode", "generate-code", Architectures),
    ("Xcompiler", "compiler-options", ForHost),
    ("Xlinker", "linker-options", Each("-Xlinker")),
    ("Xptxas", "ptxas-options", Each("-Xcuda-ptxas")),
    ("maxrregcount", "maxrregcount", Each("-Xcuda-ptxas --maxrregcount=")),
    ("I", "include-path", Each("-I")),
    ("D", "define-macro", Each("-D")),
    ("U", "undefine-macro", Each("-U")),
    ("L", "library-path", Each("-L")),
    ("l", "library", Each("-l")),
    ("isystem", "system-include", Each("-isystem")),
    ("include", "pre-include", Each("-include")),
    ("std", "std", Each("-std=")),
    ("O", "optimize", Optimise),
    ("optf", "options-file", OptionsFile),
    (
        "x",
        "x",
        Choice(&[("cu", &["-xcuda"]), ("cuda", &["-xcuda"]), ("c", &["-xc"]), ("c++", &["-xc++"])]),
    ),
    ("o", "output-file", Whole("-o")),
    ("odir", "output-directory", OutputFolder),
    ("link", "link", Flags(&[])),
    ("E", "preprocess", Flags(&["-E"])),
    ("M", "generate-dependencies", Flags(&["-M"])),
    ("MM", "generate-nonsystem-dependencies", Flags(&["-MM"])),
    ("MD", "generate-dependencies-with-compile", Flags(&["-MD"])),
    ("MMD", "generate-nonsystem-dependencies-with-compile", Flags(&["-MMD"])),
    ("MP", "generate-dependency-targets", Flags(&["-MP"])),
    ("MF", "dependency-output", Whole("-MF")),
    ("MT", "dependency-target-name", Whole("-MT")),
    ("keep-dir", "keep-dir", Unneeded),
    ("c", "compile", Flags(&["-c"])),
    ("dc", "device-c", Flags(&["-c", "-fgpu-rdc"])),
    ("dw", "device-w", Flags(&["-c"])),
    ("rdc", "relocatable-device-code", Choice(&[("true", &["-fgpu-rdc"]), ("false", &[])])),
    ("ptx", "ptx", Flags(&["-S", "--offload-device-only"])),
    ("cubin", "cubin", Flags(&["-c", "--offload-device-only"])),
    ("g", "debug", Flags(&["-g"])),
    ("G", "device-debug", Flags(&["-g", DEVICE_DEBUG])),
    ("lineinfo", "generate-line-info", Flags(&["-Xarch_device", "-gline-directives-only"])),
    ("keep", "keep", Flags(&["-save-temps"])),
    ("res-usage", "resource-usage", Flags(&["-Xcuda-ptxas", "-v"])),
    ("use_fast_math", "use_fast_math", Flags(APPROXIMATE)),
    ("ftz", "ftz", Choice(&[("true", &["-fgpu-flush-denormals-to-zero"]), ("false", &[])])),
    ("fmad", "fmad", Choice(&[("true", &[]), ("false", &["-ffp-contract=off"])])),
    (
        "cudart",
        "cudart",
        Choice(&[("static", &[]), ("shared", &[SHARED_RUNTIME]), ("none", &[NO_RUNTIME])]),
    ),
    (
        "default-stream",
        "default-stream",
        Choice(&[
            ("legacy", &[]),
            ("null", &[]),
            (
                "per-thread",
                &["-fgpu-default-stream=per-thread", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"],
            ),
        ]),
    ),
    ("w", "disable-warnings", Flags(&["-w"])),
    ("V", "version", Flags(&["--version"])),
    ("v", "verbose", Flags(&["-v"])),
    ("dryrun", "dryrun", Flags(&["-###"])),
    ("shared", "shared", Flags(&["-shared"])),
    ("m64", "m64", Flags(&[])),
    ("expt-extended-lambda", "expt-extended-lambda", Flags(&[])),
    ("extended-lambda", "extended-lambda", Flags(&[])),
    ("expt-relaxed-constexpr", "expt-relaxed-constexpr", Flags(&[])),
    ("extra-device-vectorization", "extra-device-vectorization", Flags(&[])),
    ("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", Flags(&[])),
    ("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", Flags(&[])),
    ("allow-unsupported-compiler", "allow-unsupported-compiler", Flags(&[])),
    ("restrict", "restrict", Flags(&[])),
    ("src-in-ptx", "source-in-ptx", Flags(&[])),
    ("Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", Flags(&[])),
    ("ccbin", "compiler-bindir", Unneeded),
    ("diag-suppress", "diag-suppress", Unneeded),
    ("m", "machine", Unneeded),
    ("prec-div", "prec-div", Unneeded),
    ("prec-sqrt", "prec-sqrt", Unneeded),
    ("t", "threads", Unneeded),
    ("Werror", "Werror", Unneeded),
    ("Xcudafe", "Xcudafe", Unneeded),
    ("Xfatbin", "fatbin-options", Unneeded),
    ("dlink", "device-link", Refused("leave that step out, and link the objects with berth-nvcc")),
    ("lib", "lib", Flags(&[ARCHIVE])),
];

/// What the options have said, besides the words that they stand for.
#[derive(Default)]
struct Translation {
    words: Vec<OsString>,
    architectures: Vec<String>,
    names_old_architecture: bool,
    host_level: Option<OsString>,
    folder: Option<PathBuf>,
    c_sources: Vec<PathBuf>,
    other_inputs: Vec<PathBuf>,
}

pub enum Job {
    /// The arguments of `berth-c++`.
    Clang(Vec<OsString>),
    Archive(Command),
}

pub fn translate(given: &[OsString]) -> Result<Job> {
    let mut all = Translation::default();
    all.add(&response_file::expand(given)?.words)?;
    if all.words.contains(&ARCHIVE.into()) {
        return all.archive().map(Job::Archive);
    }
    all.place_output()?;
    if all.has_only_objects() {
        // What `-Xcompiler -fopenmp` has compiled needs libomp, which also serves GCC's objects.
        all.words
            .iter_mut()
            .filter(|word| *word == "-lgomp")
            .for_each(|word| *word = "-fopenmp".into());
    }
    let Translation { mut words, mut architectures, names_old_architecture, host_level, .. } = all;
    if all.other_inputs.is_empty() {
        words.retain(|word| !word.as_bytes().starts_with(b"-std=c++"));
    }
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let needs_runtime = !STOPS_EARLY.into_iter().chain([SHARED_RUNTIME, NO_RUNTIME]).any(has);
    // nvcc's -O is for the host alone. Berth keeps data on the device only beside optimised code.
    let is_debugged = has(DEVICE_DEBUG);
    let default = if is_debugged { "0" } else { "2" };
    let mut first = vec![joined("-O", host_level.unwrap_or(default.into()))];
    first.extend(["-Xarch_device", if is_debugged { "-O0" } else { "-O3" }].map(OsString::from));
    if names_old_architecture && architectures.is_empty() {
        eprintln!(
            "berth-nvcc: warning: every GPU that is named is too old, so this builds for the default one"
        );
    }
    architectures.sort();
    architectures.dedup();
    first.extend(architectures.iter().map(|name| joined("--offload-arch=", name)));
    first.extend(is_debugged.then(|| DEVICE_DEBUG.into()));
    words.retain(|word| word != NO_RUNTIME && word != DEVICE_DEBUG);
    words.extend(needs_runtime.then(|| "-lcudart_static".into()));
    Ok(Job::Clang(may_be_unused(first).chain(words).collect()))
}

/// From CUDA 13 on, Thrust, CUB and libcu++ refuse a standard before C++17. Sources that include them get that
/// one, with what it took out of the language.
pub fn raise_standard(words: &mut Vec<OsString>) -> Result<()> {
    let Some(at) = words.iter().rposition(|word| word == "-std=c++11" || word == "-std=c++14")
    else {
        return Ok(());
    };
    let mut preprocess = Command::new(std::env::current_exe()?);
    preprocess.arg0("berth-c++").args(without_outputs(words));
    let listed = preprocess.args(["-M", "--offload-host-only"]).output();
    if listed.context("cannot run berth-c++")?.stderr.contains_str("requires at least C++") {
        let raised = ["-std=c++17", "-Wno-register", "-Wno-dynamic-exception-spec"];
        words.splice(at..=at, raised.map(OsString::from));
    }
    Ok(())
}

impl Translation {
    fn add(&mut self, given: &[OsString]) -> Result<()> {
        let mut rest = given.iter();
        while let Some(word) = rest.next() {
            let Some((meaning, attached)) = look_up(word) else {
                let value = takes_value(&word.to_string_lossy()).then(|| rest.next()).flatten();
                self.pass(word, value);
                continue;
            };
            let mut value = || {
                let found = attached.or_else(|| rest.next().map(OsString::as_os_str));
                found.with_context(|| format!("{} needs a value", word.display()))
            };
            match meaning {
                Flags(flags) => self.words.extend(flags.iter().map(OsString::from)),
                Each(flag) => items(value()?, flag.starts_with("-X"))
                    .for_each(|item| self.add_after(flag, &item)),
                Whole(flag) => self.words.extend([flag.into(), value()?.to_owned()]),
                OutputFolder => self.folder = Some(value()?.into()),
                Unneeded => _ = value()?,
                Choice(choices) => {
                    let value = value()?;
                    let Some((_, flags)) = choices.iter().find(|(name, _)| value == *name) else {
                        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                        bail!(
                            "{} takes {}, not '{}'",
                            word.display(),
                            names.join(" or "),
                            value.display()
                        );
                    };
                    self.words.extend(flags.iter().map(OsString::from));
                }
                Architectures => self.add_architectures(&value()?.to_string_lossy()),
                ForHost => items(value()?, true).for_each(|item| self.add_for_host(&item)),
                Optimise => self.host_level = Some(value()?.to_owned()),
                OptionsFile => self.add(&response_file::expand(&[joined("@", value()?)])?.words)?,
                Refused(remedy) => bail!("Berth has no {}; {remedy}", word.display()),
            }
        }
        Ok(())
    }

    /// `berth-c++` would take a C source for C++.
    fn pass(&mut self, word: &OsString, value: Option<&OsString>) {
        if word.as_bytes().starts_with(b"-") {
            return self.words.extend([word].into_iter().chain(value).cloned());
        }
        let has_language = self.words.iter().any(|word| word.as_bytes().starts_with(b"-x"));
        let is_c = !has_language && Path::new(word).extension() == Some("c".as_ref());
        if is_c || !(has_language || self.c_sources.is_empty()) {
            self.words.push(if is_c { "--language=c" } else { "--language=none" }.into());
        }
        self.words.push(word.clone());
        if is_c { &mut self.c_sources } else { &mut self.other_inputs }.push(word.into());
    }

    fn has_only_objects(&self) -> bool {
        let is_object = |input: &PathBuf| {
            input
                .extension()
                .is_some_and(|end| ["o", "obj", "a", "so"].iter().any(|one| end == *one))
        };
        self.c_sources.is_empty() && self.other_inputs.iter().all(is_object)
    }

    fn archive(&self) -> Result<Command> {
        ensure!(
            self.has_only_objects(),
            "Berth takes -lib with objects only; compile with -c first"
        );
        let named = value_of("-o", &self.words);
        let archive = Path::new(named.map_or("a.a".as_ref(), OsString::as_os_str));
        // `ar` would keep an earlier archive's other members.
        if archive.is_file()
            && self.other_inputs.iter().all(|input| archive != input && Path::new(input).exists())
        {
            std::fs::remove_file(archive)
                .with_context(|| format!("cannot replace {}", archive.display()))?;
        }
        let mut ar = Command::new("ar");
        ar.arg("rcs").arg(archive).args(&self.other_inputs);
        Ok(ar)
    }

    /// `-odir` holds the objects that no `-o` names.
    fn place_output(&mut self) -> Result<()> {
        let has = |flag: &str| self.words.iter().any(|word| word == flag);
        let Some(folder) = self.folder.as_ref().filter(|_| !has("-o") && has("-c")) else {
            return Ok(());
        };
        let [source] = &[&self.c_sources[..], &self.other_inputs].concat()[..] else {
            bail!("Berth takes -odir with one source only; compile each in a command of its own");
        };
        let object = folder.join(source.with_extension("o").file_name().unwrap_or_default());
        self.words.extend(["-o".into(), object.into()]);
        Ok(())
    }

    fn add_after(&mut self, flags: &str, item: &OsStr) {
        for flag in flags.split(' ') {
            if flag.len() == 2 || flag.ends_with('=') {
                return self.words.push(joined(flag, item));
            }
            self.words.push(flag.into());
        }
        self.words.push(item.into());
    }

    fn add_for_host(&mut self, flag: &OsStr) {
        let is_of_processor = ["-m", "-ffast-math", "-Ofast"]
            .iter()
            .any(|start| flag.as_bytes().starts_with_str(start));
        match response_file::path_after("-O", flag) {
            Some(level) if !is_of_processor => self.host_level = Some(level.into()),
            _ => self.words.extend(
                is_of_processor.then(|| "-Xarch_host".into()).into_iter().chain([flag.into()]),
            ),
        }
    }

    /// Of `sm_80`, `compute_80` or `arch=compute_80,code=[sm_80,sm_86]`.
    fn add_architectures(&mut self, value: &str) {
        for name in value.split([',', '=', '[', ']', '"', '\\']) {
            let number =
                ["sm_", "compute_", "lto_"].into_iter().find_map(|start| name.strip_prefix(start));
            match number.map(|number| format!("sm_{number}")) {
                Some(real) if is_supported(&real) => self.architectures.push(real),
                Some(_) => self.names_old_architecture = true,
                None => self.architectures.extend((name == "native").then(|| name.to_owned())),
            }
        }
    }
}

/// With the value that is part of the word.
fn look_up(word: &OsStr) -> Option<(Meaning, Option<&OsStr>)> {
    let text = word.as_bytes().strip_prefix(b"-")?;
    let (name, value) =
        text.split_once_str("=").map_or((text, None), |(name, value)| (name, Some(value)));
    let name = name.strip_prefix(b"-").unwrap_or(name);
    let named =
        OPTIONS.iter().find(|(short, long, _)| name == short.as_bytes() || name == long.as_bytes());
    let by_letter = || {
        let letter =
            OPTIONS.iter().filter(|(short, ..)| ["I", "D", "U", "L", "l", "O"].contains(short));
        letter.into_iter().find_map(|&(short, _, meaning)| {
            Some((meaning, Some(text.strip_prefix(short.as_bytes())?)))
        })
    };
    let (meaning, value) = named.map(|&(.., meaning)| (meaning, value)).or_else(by_letter)?;
    Some((meaning, value.map(OsStr::from_bytes)))
}

/// A list has commas between its items, but for those in quotes or after a backslash. One for another tool may
/// have spaces too.
fn items(list: &OsStr, splits_at_spaces: bool) -> impl Iterator<Item = OsString> {
    let (mut is_quoted, mut last) = (false, 0);
    let parts = list.as_bytes().split(move |&byte| {
        is_quoted ^= byte == b'"';
        let is_escaped = std::mem::replace(&mut last, byte) == b'\\';
        (byte == b',' && !is_quoted && !is_escaped) || (byte == b' ' && splits_at_spaces)
    });
    let unquoted = move |part| {
        if splits_at_spaces { <[u8]>::trim_with(part, |letter| letter == '"') } else { part }
    };
    let parts = parts.map(unquoted).filter(|part| !part.is_empty());
    parts.map(|part| OsString::from_vec(part.replace(r"\,", ",")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::tests::words;

    fn translated(line: &str) -> String {
        let Job::Clang(mut all) = translate(&words(line)).unwrap() else { panic!("an archive") };
        all.retain(|word| !word.as_bytes().ends_with(b"-no-unused-arguments"));
        all.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn each_spelling_of_an_architecture_counts_once() {
        let line = "-c -arch sm_80 -gencode=arch=compute_35,code=sm_35 --generate-code arch=compute_80,code=[sm_86,compute_80]";
        assert_eq!(
            translated(line),
            "-O2 -Xarch_device -O3 --offload-arch=sm_80 --offload-arch=sm_86 -c"
        );
    }

    #[test]
    fn lists_are_split_and_values_are_not_read_as_options() {
        assert_eq!(
            translated(
                r#"-O1 -Ia,b -DS="x,y" -lineinfo -lm -Xcompiler -fPIC,-march=native -o -dc a.c"#
            ),
            r#"-O1 -Xarch_device -O3 -Ia -Ib -DS="x,y" -Xarch_device -gline-directives-only -lm -fPIC -Xarch_host -march=native -o -dc --language=c a.c -lcudart_static"#
        );
    }

    #[test]
    fn an_output_has_several_spellings() {
        let after_levels = |line| translated(line).replace("-O2 -Xarch_device -O3 ", "");
        assert_eq!(after_levels("-c src/k.cu -odir out"), "-c src/k.cu -o out/k.o");
        assert_eq!(after_levels("-c k.cu -odir out -o=a,b.o"), "-c k.cu -o a,b.o");
        assert_eq!(
            after_levels(r"--compile -std=c++14 h.c --output-file h.o -Xcompiler -Wl\,-z"),
            "-c --language=c h.c -o h.o -Wl,-z"
        );
    }

    #[test]
    fn a_bad_value_is_refused_with_the_good_ones() {
        let error = translate(&words("-rdc=yes")).err().unwrap();
        assert_eq!(error.to_string(), "-rdc=yes takes true or false, not 'yes'");
    }
}
