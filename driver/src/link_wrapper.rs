//! Stands in for `clang-linker-wrapper`, so that all the host code in a link gets its device code.
//!
//! Clang's wrapper guesses which members of archives the linker will take. It misses those for an
//! architecture that no object has, and any that `-Bstatic` or a linker script leads to. So the linker is
//! asked first, and the wrapper gets the members that it took as objects, in place of the archives. The
//! wrapper then runs this program again as its linker, which undoes that and runs the real one.
//!
//! With all the link's objects known, it adds those of [`late_lifting`].
//!
//! The wrapper also links every archive into the CPU device's library. A process has one copy of a
//! sanitizer's runtime, so that is hidden from the wrapper too, and the library finds it when it is loaded.

use crate::late_lifting;
use crate::linked::{self, Linked};
use crate::response_file::{self, Expansion, path_after};
use crate::scratch::Scratch;
use crate::status_of;
use crate::toolchain::{Clang, Home};
use crate::words::{CPU_TRIPLE, joined};
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

const WRAPPER: &str = "clang-linker-wrapper";
/// The wrapper passes on these options, which it does not know. The first names the real linker.
const LINKER: &str = "--berth-linker=";
/// Comes before a file that is only for the wrapper.
const FOR_WRAPPER: &str = "--berth-member";
/// Holds an argument that is only for the linker.
const FOR_LINKER: &str = "--berth-host=";
/// The parts of Clang's runtime of which each library has a copy.
const IN_ANY_LIBRARY: [&str; 5] =
    ["asan_static", "builtins", "profile", "stats_client", "xray-dso"];

/// The device code of a link that no argument names as an object.
#[derive(Default)]
struct Members {
    /// Files with what the linker takes.
    taken: Vec<PathBuf>,
    /// The archives' other members.
    others: Vec<Vec<u8>>,
}

pub fn run(given: &[OsString]) -> Result<ExitStatus> {
    let expansion = response_file::expand(given)?;
    let mut scratch = Scratch::default();
    match last_value(LINKER, &expansion.words) {
        Some(linker) => {
            let words = expansion.pass(&for_linker(&expansion.words), &mut scratch)?;
            status_of(Command::new(linker).args(words))
        }
        None => run_wrapper(&find_wrapper()?, &expansion, &mut scratch),
    }
}

fn last_value<'a>(option: &str, words: &'a [OsString]) -> Option<&'a Path> {
    words.iter().rev().find_map(|word| path_after(option, word))
}

/// That of the Clang which runs this program, or else of the one that `berth-cc` would run.
fn find_wrapper() -> Result<PathBuf> {
    let beside = |clang: PathBuf| {
        Some(clang.canonicalize().ok()?.with_file_name(WRAPPER)).filter(|path| path.exists())
    };
    let parent = format!("/proc/{}/exe", std::os::unix::process::parent_id());
    beside(parent.into())
        .or_else(|| beside(Clang::locate(&Home::find().ok()?, None).ok()?))
        .with_context(|| format!("there is no {WRAPPER} beside Clang; install Clang's tools"))
}

fn run_wrapper(wrapper: &Path, expansion: &Expansion, scratch: &mut Scratch) -> Result<ExitStatus> {
    let command = |words: &[OsString], scratch: &mut Scratch| -> Result<Command> {
        let mut command = Command::new(wrapper);
        command.args(expansion.pass(words, scratch)?);
        Ok(command)
    };
    let mut words = in_usual_form(&expansion.words);
    let linked = Linked::by(&words);
    if words.iter().any(|word| is_sanitizer_runtime(word)) {
        words = hide(&words, is_sanitizer_runtime)?;
    }
    for triple in [CPU_TRIPLE, "x86_64-unknown-linux-gnu"].iter().filter(|_| linked.is_sanitized) {
        words
            .extend(["-z", "undefs"].map(|word| format!("--device-linker={triple}={word}").into()));
    }
    if !linked.is_indirect {
        add_lifted_loops(wrapper, &mut words, &linked, &[], scratch)?;
        return status_of(&mut command(&words, scratch)?);
    }
    let trial: Vec<_> = words.iter().filter(|word| *word != "--save-temps").cloned().collect();
    let trace = trace(&mut command(&trial, scratch)?, &words)?;
    let Members { taken, others } = Members::sort(&trace, &linked, &words, scratch)?;
    add_lifted_loops(wrapper, &mut words, &linked, &taken, scratch)?;
    let mut words = hide(&words, |word| linked.names_archive(word))?;
    words.extend(taken.into_iter().flat_map(|object| [FOR_WRAPPER.into(), object.into()]));
    if !others.is_empty() {
        // Only a failure tells that the device's code needs a member which the host's does not. The wrapper
        // takes any with a kernel from an archive, so offering them at once could spoil a good link.
        let mut exact = command(&words, scratch)?;
        let exact = exact.env("TMPDIR", scratch.new_folder()?).stdout(Stdio::inherit()).output()?;
        // The wrapper names this program once it has got as far as the host's link.
        if exact.status.success() || exact.stderr.contains_str(format!("berth-{WRAPPER}")) {
            std::io::stderr().write_all(&exact.stderr)?;
            return Ok(exact.status);
        }
        words
            .extend([FOR_WRAPPER.into(), scratch.write("others.a", &archive_of(&others)?)?.into()]);
    }
    status_of(&mut command(&words, scratch)?)
}

/// `members` are the objects that the linker takes, and no argument names.
fn add_lifted_loops(
    wrapper: &Path,
    words: &mut Vec<OsString>,
    linked: &Linked,
    members: &[PathBuf],
    scratch: &mut Scratch,
) -> Result<()> {
    let named =
        words.iter().flat_map(std::fs::canonicalize).filter(|path| linked.files.contains(path));
    // The linker's list does not tell which it takes of an archive's members of one name.
    let has_namesake = |member: &PathBuf| {
        members.iter().filter(|other| other.file_name() == member.file_name()).count() > 1
    };
    let inputs: BTreeSet<_> =
        named.chain(members.iter().filter(|member| !has_namesake(member)).cloned()).collect();
    let link =
        late_lifting::Link { clang: &wrapper.with_file_name("clang"), words, files: &linked.files };
    let added = late_lifting::run(&inputs, &link, scratch)?;
    // They come before the libraries that they use.
    let place = words.iter().position(|word| word == "-o").map_or(words.len(), |output| output + 2);
    words.splice(place..place, added.into_iter().map(OsString::from));
    Ok(())
}

/// For the CPU device the wrapper hands libraries and folders to a second Clang, which knows one spelling.
fn in_usual_form(given: &[OsString]) -> Vec<OsString> {
    let mut words = Vec::new();
    for word in linked::in_short_form(given) {
        match path_after("-rpath=", &word).or(path_after("--rpath=", &word)) {
            Some(folder) => words.extend(["-rpath".into(), folder.into()]),
            None => words.push(if word == "--rpath" { "-rpath".into() } else { word }),
        }
    }
    words
}

/// An archive of Clang's runtime that belongs in the program alone.
fn is_sanitizer_runtime(word: &OsStr) -> bool {
    let name = word.as_bytes().rsplit_str("/").next().unwrap_or_default();
    let part = name.strip_prefix(b"libclang_rt.").and_then(|rest| rest.strip_suffix(b".a"));
    part.is_some_and(|part| !IN_ANY_LIBRARY.iter().any(|start| part.starts_with_str(start)))
}

/// Hides some arguments from the wrapper, and has it run this program as its linker.
fn hide(words: &[OsString], is_hidden: impl Fn(&OsStr) -> bool) -> Result<Vec<OsString>> {
    let hide = |word: &OsString| joined(if is_hidden(word) { FOR_LINKER } else { "" }, word);
    let mut edited: Vec<_> = words.iter().map(hide).collect();
    if last_value(LINKER, words).is_none() {
        let linker = last_value("--linker-path=", words).context("Clang names no linker")?;
        edited.extend([joined(LINKER, linker), joined("--linker-path=", std::env::current_exe()?)]);
    }
    Ok(edited)
}

fn for_linker(words: &[OsString]) -> Vec<OsString> {
    let (mut kept, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        if word == FOR_WRAPPER {
            words.next();
        } else if path_after(LINKER, word).is_none() {
            kept.push(path_after(FOR_LINKER, word).map_or(word.clone(), OsString::from));
        }
    }
    kept
}

/// Links the host's code alone, and returns the linker's list of what it took. An error that is not for
/// want of the device code comes again in the real link.
fn trace(wrapper: &mut Command, words: &[OsString]) -> Result<Vec<u8>> {
    // After an error the wrapper leaves its own objects, which must be gone when the list is read.
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    wrapper.env("TMPDIR", folder.path());
    // With any object in place of the device's code, the wrapper links none.
    let any_object = Home::find()?.support().join("cuda-wrappers.o");
    wrapper.arg(joined("--override-image=openmp=", any_object));
    // GNU ld lists members only at the second.
    wrapper.args(["--trace", "--trace", "-o"]).arg(folder.path().join("trial"));
    // Under -flto, the linker can stop before it optimises.
    wrapper.args(last_value("-plugin-opt=", words).map(|_| "-plugin-opt=emit-llvm"));
    let output = wrapper.output().with_context(|| format!("cannot run {WRAPPER}"))?;
    ensure!(
        !output.stdout.is_empty(),
        "the linker does not list its inputs under --trace, so the device code of archives cannot be found\n{}",
        output.stderr.trim_end().as_bstr()
    );
    Ok(output.stdout)
}

impl Members {
    fn sort(
        trace: &[u8],
        linked: &Linked,
        words: &[OsString],
        scratch: &mut Scratch,
    ) -> Result<Members> {
        let mut members = Members::default();
        let mut seen: BTreeSet<_> = words.iter().flat_map(std::fs::canonicalize).collect();
        let archives = linked.archives.iter().flat_map(std::fs::canonicalize);
        let mut taken: BTreeMap<_, _> =
            archives.map(|archive| (archive, BTreeSet::new())).collect();
        for line in trace.lines().map(|line| line.strip_prefix(b"trace: ").unwrap_or(line)) {
            let path = Path::new(OsStr::from_bytes(line));
            if let Some((archive, member)) = member_in(line) {
                // A linker may give a thin archive's member by another path, or as a file of its own.
                taken.entry(archive).or_default().insert(member.file_name());
            } else if path.canonicalize().is_ok_and(|real| seen.insert(real))
                && let Some(bytes) = linked::read_unless_linked(path)
                && linked::members(path, &bytes).is_none()
                && linked::has_device_code(&bytes)
            {
                members.taken.push(path.to_owned());
            }
        }
        let listed: Vec<_> = members.taken.iter().flat_map(std::fs::read).collect();
        for (archive, names) in taken {
            let bytes = linked::read_unless_linked(&archive).unwrap_or_default();
            let all = linked::members(&archive, &bytes).into_iter().flatten();
            for (name, member) in all.filter(|(_, member)| linked::has_device_code(member)) {
                if names.contains(&name.file_name()) {
                    members.taken.push(scratch.write(name, &member)?);
                } else if !listed.iter().any(|object| **object == *member) {
                    members.others.push(member.into_owned());
                }
            }
        }
        Ok(members)
    }
}

/// Its index is empty, since only the wrapper is to take anything from it.
fn archive_of(members: &[Vec<u8>]) -> Result<Vec<u8>> {
    let mut archive = object::archive::MAGIC.to_vec();
    let named = members.iter().map(|member| ("member.o/", &member[..]));
    for (name, bytes) in [("/", &[0; 4][..])].into_iter().chain(named) {
        writeln!(archive, "{name:<16}{0:<12}{0:<6}{0:<6}{0:<8}{1:<10}`", 0, bytes.len())?;
        archive.extend(bytes);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    Ok(archive)
}

/// The archive and the member in `archive(member)`, or in GNU ld's `(archive)member`. Either name may
/// have brackets of its own.
fn member_in(line: &[u8]) -> Option<(PathBuf, &Path)> {
    let path = |bytes| Path::new(OsStr::from_bytes(bytes));
    let forms = [(line.strip_suffix(b")"), "("), (line.strip_prefix(b"("), ")")];
    forms.into_iter().find_map(|(text, bracket)| {
        let text = text?;
        let at = text.find_iter(bracket).find(|&at| path(&text[..at]).is_file())?;
        Some((path(&text[..at]).canonicalize().ok()?, path(&text[at + 1..])))
    })
}
