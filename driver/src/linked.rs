//! Finds the device code that a linker's arguments lead to: in objects, and in archives that are named by
//! a path, by `-l` or in a linker script.
//!
//! It may find more than the linker takes, but no less. A file that cannot be read is the linker's to report.

use crate::host_checks::Objects;
use crate::response_file::path_after;
use crate::words::joined;
use bstr::ByteSlice;
use object::read::archive::ArchiveFile;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An object that names one of these has kernels, launches or directives.
const CUDA_SIGNS: [&str; 4] = [
    "__cudaRegisterFatBinary",
    "__cudaPushCallConfiguration",
    "__cudaPopCallConfiguration",
    "__berth_memcuda_",
];
/// The section in which Clang leaves a device's code for the link.
const OFFLOAD_SIGN: &str = ".llvm.offloading";
/// That code is OpenMP's, and not only CUDA's, if the object also names one of these.
const OPENMP_SIGNS: [&str; 3] = ["__tgt_target_", "__berth_target_", "__kmpc_"];
/// An object that names one of these calls a sanitizer's runtime.
const SANITIZER_SIGNS: [&str; 7] = [
    "__asan_init",
    "__hwasan_init",
    "__msan_init",
    "__tsan_init",
    "__tysan_init",
    "__ubsan_handle_",
    "__sanitizer_cov_",
];
const SCRIPT_SIGNS: [&str; 3] = ["INPUT", "GROUP", "INCLUDE"];
/// GNU ld searches these too, and Clang does not name them.
const LINKERS_FOLDERS: [&str; 3] =
    ["/usr/local/lib/x86_64-linux-gnu", "/usr/local/lib64", "/usr/local/lib"];
/// After one of these, `-l` passes a shared library by. Each may have one dash or two.
const STATIC_SWITCHES: [&str; 4] = ["Bstatic", "dn", "non_shared", "static"];

#[derive(Default)]
pub struct Linked {
    pub cuda: bool,
    pub openmp: bool,
    pub names_cudart: bool,
    /// Some file with device code was compiled with a sanitizer.
    pub is_sanitized: bool,
    /// Some device code is in a file other than an object that an argument names.
    pub is_indirect: bool,
    pub objects: Objects,
    /// Those with device code, by each path that leads to one.
    pub archives: BTreeSet<PathBuf>,
    /// All that the arguments lead to, by their real paths.
    pub files: BTreeSet<PathBuf>,
}

#[derive(Default)]
struct Search {
    found: Linked,
    folders: Vec<PathBuf>,
    may_be_static: bool,
}

impl Linked {
    /// The `arguments` have no response files.
    pub fn by(arguments: &[OsString]) -> Linked {
        let mut search = Search::default();
        let (mut files, mut libraries) = (Vec::new(), Vec::new());
        let mut words = in_short_form(arguments).into_iter();
        while let Some(word) = words.next() {
            if let Some(folder) = path_after("-L", &word) {
                search.folders.push(folder.to_owned());
            } else if let Some(name) = path_after("-l", &word) {
                libraries.push(name.as_os_str().to_owned());
            } else if word == "-o" {
                words.next();
            } else {
                let script = path_after("--script=", &word).or(path_after("-T", &word));
                files.push(script.unwrap_or(word.as_ref()).to_owned());
                let switch = word.as_bytes().trim_start_with(|letter| letter == '-');
                search.may_be_static |= STATIC_SWITCHES.map(str::as_bytes).contains(&switch);
            }
        }
        search.folders.extend(LINKERS_FOLDERS.map(PathBuf::from));
        files.iter().for_each(|file| search.visit(file, false));
        libraries.iter().for_each(|name| search.visit_library(name));
        search.found
    }

    /// Whether an argument in [short form](in_short_form) may name one of the `archives`.
    pub fn names_archive(&self, argument: &OsStr) -> bool {
        let is_found = |name: &PathBuf| self.archives.iter().any(|archive| archive.ends_with(name));
        match path_after("-l", argument) {
            Some(library) => file_names(library.as_os_str()).iter().any(is_found),
            None => self.archives.contains(Path::new(argument)),
        }
    }
}

/// With each library as `-lNAME`, and each folder for libraries as `-LFOLDER`.
pub fn in_short_form(arguments: &[OsString]) -> Vec<OsString> {
    let mut words = arguments.iter();
    let next = || {
        let word = words.next()?;
        for (short, long) in [("-L", "--library-path"), ("-l", "--library")] {
            if word == short || word == long {
                return Some(joined(short, words.next()?));
            } else if let Some(value) = path_after(&format!("{long}="), word) {
                return Some(joined(short, value));
            }
        }
        Some(word.clone())
    };
    std::iter::from_fn(next).collect()
}

/// The files that `-l` looks for in each folder.
fn file_names(library: &OsStr) -> Vec<PathBuf> {
    let with =
        |ending: &str| OsString::from_iter(["lib".as_ref(), library, ending.as_ref()]).into();
    path_after(":", library).map_or_else(|| vec![with(".so"), with(".a")], |name| vec![name.into()])
}

impl Search {
    fn visit_library(&mut self, name: &OsStr) {
        self.found.names_cudart |=
            ["cudart", ":libcudart"].iter().any(|start| name.as_bytes().starts_with_str(start));
        // CMake's `find_package(OpenMP)` names the offload runtime in place of `-fopenmp`.
        self.found.openmp |= name == "omptarget";
        let names = file_names(name);
        let paths =
            self.folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let most = if self.may_be_static { usize::MAX } else { 1 };
        for path in paths.filter(|path| path.is_file()).take(most).collect::<Vec<_>>() {
            self.visit(&path, true);
        }
    }

    fn visit(&mut self, path: &Path, is_indirect: bool) {
        self.found.names_cudart |=
            path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libcudart"));
        let Ok(real) = path.canonicalize() else { return };
        if !self.found.files.insert(real.clone()) {
            self.found
                .archives
                .extend(self.found.archives.contains(&real).then(|| path.to_owned()));
            return;
        }
        let Some(bytes) = read_unless_linked(path) else { return };
        if let Some(members) = members(path, &bytes) {
            if members.filter(|(_, member)| self.note(path, member, true)).count() > 0 {
                self.found.archives.extend([path.to_owned(), real]);
            }
        } else if bytes.contains(&0) {
            self.note(path, &bytes, is_indirect);
        } else if SCRIPT_SIGNS.iter().any(|sign| bytes.contains_str(sign)) {
            self.visit_script(path, &bytes);
        }
    }

    /// Takes every word for the name of a file, a library or a folder.
    fn visit_script(&mut self, path: &Path, text: &[u8]) {
        let quoted = text.split_str("\"").skip(1).step_by(2);
        let bare = text.fields_with(|letter| letter.is_whitespace() || "(),;".contains(letter));
        for word in quoted.chain(bare).map(OsStr::from_bytes) {
            if let Some(name) = path_after("-l", word) {
                self.visit_library(name.as_os_str());
            } else if Path::new(word).is_dir() {
                self.folders.push(word.into());
            } else {
                let near = [Path::new(""), path.parent().unwrap_or(path)].map(Path::to_owned);
                for folder in [&near, &self.folders[..]].concat() {
                    self.visit(&folder.join(word), true);
                }
            }
        }
    }

    /// Tells whether the object has device code that is still to be linked.
    fn note(&mut self, file: &Path, object: &[u8], is_indirect: bool) -> bool {
        self.found.objects.add(file, object);
        let (has, has_code) = (|sign: &str| object.contains_str(sign), has_device_code(object));
        self.found.cuda |= CUDA_SIGNS.into_iter().any(has);
        self.found.openmp |= has_code && OPENMP_SIGNS.into_iter().any(has);
        self.found.is_sanitized |= has_code && SANITIZER_SIGNS.into_iter().any(has);
        self.found.is_indirect |= has_code && is_indirect;
        has_code
    }
}

pub fn has_device_code(object: &[u8]) -> bool {
    object.contains_str(OFFLOAD_SIGN)
}

/// `None` for a program or a shared library, whose device code is linked already, and for a stream.
pub fn read_unless_linked(path: &Path) -> Option<Vec<u8>> {
    let mut file = path.is_file().then(|| std::fs::File::open(path))?.ok()?;
    let mut bytes = Vec::new();
    file.by_ref().take(18).read_to_end(&mut bytes).ok()?;
    let is_relocatable = bytes.ends_with(&object::elf::ET_REL.to_le_bytes());
    (is_relocatable || !bytes.starts_with(&object::elf::ELFMAG)).then_some(())?;
    file.read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// The names and the contents of an archive's members. A thin archive's names are paths from its folder.
pub fn members<'a>(
    path: &'a Path,
    bytes: &'a [u8],
) -> Option<impl Iterator<Item = (&'a Path, Cow<'a, [u8]>)>> {
    Some(ArchiveFile::parse(bytes).ok()?.members().flatten().filter_map(move |member| {
        let name = Path::new(OsStr::from_bytes(member.name()));
        let contents = match member.is_thin() {
            true => std::fs::read(path.parent()?.join(name)).ok()?.into(),
            false => member.data(bytes).ok()?.into(),
        };
        Some((name, contents))
    }))
}
