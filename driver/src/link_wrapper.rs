//! Stands in for `clang-linker-wrapper`, so that all the host code in a link gets its device code.
//!
//! Clang's wrapper guesses which members of archives the linker will take. It misses those for an
//! architecture that no object has, and any that `-Bstatic` or a linker script leads to. So the linker is
//! asked first, and the wrapper gets the members that it took as objects. The wrapper then runs this
//! program again as its linker, which takes those files out and runs the real one.

use crate::flags::joined;
use crate::linked::{self, Linked};
use crate::response_file::{self, path_after};
use crate::scratch::Scratch;
use crate::toolchain::{Clang, Home};
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

const WRAPPER: &str = "clang-linker-wrapper";
/// The wrapper passes on these options, which it does not know. The first names the real linker.
const LINKER: &str = "--berth-linker=";
/// Comes before a file that is only for the wrapper.
const FOR_WRAPPER: &str = "--berth-member";
/// Holds an argument that is only for the linker.
const FOR_LINKER: &str = "--berth-host=";

pub fn run(given: &[OsString]) -> Result<ExitStatus> {
    let expansion = response_file::expand(given)?;
    let mut scratch = Scratch::default();
    let (program, words) = match last_value(LINKER, &expansion.words) {
        Some(linker) => (linker.to_owned(), for_linker(&expansion.words)),
        None => {
            let wrapper = find_wrapper()?;
            let words = for_wrapper(&wrapper, &expansion, &mut scratch)?;
            (wrapper, words)
        }
    };
    let status = Command::new(&program).args(expansion.pass(&words, &mut scratch)?).status();
    status.with_context(|| format!("cannot run {}", program.display()))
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

fn for_wrapper(
    wrapper: &Path,
    expansion: &response_file::Expansion,
    scratch: &mut Scratch,
) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    for word in &linked::in_short_form(&expansion.words) {
        // For the CPU device, Clang 22 would hand these to a second Clang as --rpath, which that rejects.
        match path_after("-rpath=", word).or(path_after("--rpath=", word)) {
            Some(folder) => words.extend(["-rpath".into(), folder.into()]),
            None => words.push(if word == "--rpath" { "-rpath".into() } else { word.clone() }),
        }
    }
    if !Linked::by(&words).is_indirect {
        return Ok(words);
    }
    let trace =
        trace(Command::new(wrapper).args(expansion.pass(&words, scratch)?), &words, scratch)?;
    let linker = last_value("--linker-path=", &words).context("Clang names no linker")?;
    let mut added =
        vec![joined(LINKER, linker), joined("--linker-path=", std::env::current_exe()?)];
    let Taken { objects, archives } = Taken::read(&trace, &words, scratch)?;
    // The archives too, for members that only the device's code needs.
    for file in objects.iter().chain(&archives) {
        added.extend([FOR_WRAPPER.into(), file.into()]);
    }
    // The wrapper would take a whole archive's members a second time, and a shared library for an archive.
    let is_hidden = |word: &OsString| match path_after("-l", word) {
        Some(library) => linked::file_names(library.as_os_str())
            .iter()
            .any(|name| archives.iter().any(|archive| archive.ends_with(name))),
        None => word == "--whole-archive" || word == "-whole-archive",
    };
    let hide = |word| if is_hidden(&word) { joined(FOR_LINKER, word) } else { word };
    Ok(words.into_iter().map(hide).chain(added).collect())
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
fn trace(wrapper: &mut Command, words: &[OsString], scratch: &mut Scratch) -> Result<Vec<u8>> {
    // With any object in place of the device's code, the wrapper links none.
    let any_object = Home::find()?.support().join("cuda-wrappers.o");
    wrapper.arg(joined("--override-image=openmp=", any_object));
    // GNU ld lists members only at the second.
    wrapper.args(["--trace", "--trace", "-o"]).arg(scratch.path("trial")?);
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

/// The device code in a linker's trace.
#[derive(Default)]
struct Taken {
    /// Copies of the archives' members, and objects that no argument names.
    objects: Vec<PathBuf>,
    archives: BTreeSet<PathBuf>,
}

impl Taken {
    fn read(trace: &[u8], words: &[OsString], scratch: &mut Scratch) -> Result<Taken> {
        let mut seen: BTreeSet<_> = words.iter().flat_map(std::fs::canonicalize).collect();
        let (mut found, mut taken) = (Taken::default(), BTreeMap::<_, BTreeSet<_>>::new());
        for line in trace.lines().map(|line| line.strip_prefix(b"trace: ").unwrap_or(line)) {
            let path = Path::new(OsStr::from_bytes(line));
            if let Some((archive, member)) = member_in(line) {
                taken.entry(archive).or_default().insert(member);
            } else if path.canonicalize().is_ok_and(|real| seen.insert(real))
                && let Some(bytes) = linked::read_unless_linked(path)
                && linked::members(path, &bytes).is_none()
                && linked::has_device_code(&bytes)
            {
                found.objects.push(path.to_owned());
            }
        }
        for (archive, names) in taken {
            let bytes = linked::read_unless_linked(&archive).unwrap_or_default();
            // A linker may give a thin archive's member by its whole path.
            let is_taken =
                |name: &Path| names.iter().any(|taken| taken.file_name() == name.file_name());
            for (name, member) in linked::members(&archive, &bytes).into_iter().flatten() {
                if is_taken(name) && linked::has_device_code(&member) {
                    found.objects.push(scratch.write(name, &member)?);
                    found.archives.insert(archive.clone());
                }
            }
        }
        Ok(found)
    }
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
