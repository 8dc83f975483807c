//! Tells the program's loaded files from those of the libraries that Berth knows, and reads what they import.
//!
//! The program's files are the executable, what is preloaded, and what those need or open. The search
//! stops at a known library, since what that needs or opens never gets the program's pointers.

use crate::address::{HostAddress, HostRange};
use crate::os;
use berth_abi::checks::{NOTE_OWNER, Note};
use std::collections::BTreeSet;
use std::ffi::{CStr, CString};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Program,
    C,
    Cxx,
    OpenMp,
    Mpi,
    CudaDriver,
    CudaRuntime,
    /// Copies the program's memory only when it is asked to, by a function whose name shows it.
    CudaLibrary,
    /// Any other known library, or a file that only known libraries load.
    System,
}

/// By the part of a file's name before `.so`.
const KNOWN: [(Owner, &[&str]); 8] = [
    (
        Owner::C,
        &[
            "libc",
            "libm",
            "librt",
            "libpthread",
            "libdl",
            "linux-vdso",
            "ld-linux-x86-64",
            "libgcc_s",
        ],
    ),
    (Owner::Cxx, &["libstdc++", "libc++", "libc++abi"]),
    (Owner::OpenMp, &["libomp", "libiomp5", "libgomp"]),
    (
        Owner::Mpi,
        &[
            "libmpi",
            "libmpich",
            "libmpi_cray",
            "libmpi_gnu",
            "libmpi_intel",
            "libmpi_mpifh",
            "libmpi_usempif08",
            "libmpi_usempi_ignore_tkr",
            "libmpifort",
            "libmpichfort",
        ],
    ),
    (Owner::CudaDriver, &["libcuda"]),
    (Owner::CudaRuntime, &["libcudart"]),
    (Owner::CudaLibrary, &["libcublas", "libcublasLt", "libcufft", "libcurand"]),
    (
        Owner::System,
        &[
            "libatomic",
            "libberth",
            "libgfortran",
            "libunwind",
            "libmpi_cxx",
            "libmpicxx",
            "libmpichcxx",
            "libopen-pal",
            "libopen-rte",
        ],
    ),
];

pub struct File {
    /// Empty for the executable.
    pub path: String,
    pub range: HostRange,
    pub owner: Owner,
    /// Its words for the table of checks. It has several if a tool has made an object's symbols local.
    pub tables: Vec<HostAddress>,
    /// Those for watched calls.
    pub watches: Vec<HostAddress>,
    /// It has no other code.
    pub is_all_checked: bool,
    pub plain_data: Vec<HostRange>,
    pub code: Vec<HostRange>,
    /// None of these is read of a known library.
    pub copied: Vec<HostRange>,
    imported: Vec<String>,
    needed: Vec<String>,
}

/// The names of the files that were opened, each with the code that asked.
pub type Openings = BTreeSet<(HostAddress, String)>;

pub struct Files {
    pub all: Vec<File>,
    pub opened: Openings,
}

/// The address is in this known library. It takes no survey of the files.
pub fn is_in(address: HostAddress, owner: Owner) -> bool {
    os::path_at(address).and_then(|path| known_owner(&path)) == Some(owner)
}

/// Where a known library keeps the address of a function that it imports.
pub fn import_slots(owner: Owner, name: &CStr) -> Vec<HostAddress> {
    let mut slots = Vec::new();
    os::visit_loaded(|path, _, dynamic| {
        if known_owner(path) == Some(owner) {
            let imports = dynamic.imports().filter(|&(imported, _)| imported == name);
            slots.extend(imports.map(|(_, slot)| slot));
        }
    });
    slots
}

/// The function that the loader binds this word to.
pub fn name_in_slot(slot: HostAddress) -> Option<CString> {
    let mut found = None;
    os::visit_loaded(|_, range, dynamic| {
        if range.holds(slot) {
            found = dynamic
                .lazy_calls()
                .find(|(_, word)| word.start == slot)
                .map(|(name, _)| name.into());
        }
    });
    found
}

pub fn known_owner(path: &str) -> Option<Owner> {
    let (stem, _) = os::file_name(path).split_once(".so")?;
    if stem.starts_with("libnvidia-") {
        return Some(Owner::CudaDriver);
    }
    KNOWN.iter().find(|(_, names)| names.contains(&stem)).map(|&(owner, _)| owner)
}

impl Files {
    /// Unless the runtime `sees_openings`, every file that is not known is the program's.
    pub fn survey(opened: Openings, sees_openings: bool) -> Files {
        let mut files = Files { all: Vec::new(), opened };
        os::visit_loaded(|path, range, dynamic| {
            let (known, text) =
                (known_owner(path), |name: &CStr| name.to_string_lossy().into_owned());
            let (mut imported, mut needed, mut copied) = (Vec::new(), Vec::new(), Vec::new());
            if known.is_none() {
                imported.extend(dynamic.imports().map(|(name, _)| text(name)));
                dynamic.copied().for_each(|(name, range)| {
                    imported.push(text(name));
                    copied.push(range);
                });
                needed.extend(dynamic.needed().map(|path| os::file_name(&text(path)).to_owned()));
            }
            let owner = known.unwrap_or(Owner::System);
            let notes = |kind: Note| {
                dynamic.notes(NOTE_OWNER).filter(move |&(found, ..)| found == kind as u32)
            };
            let word = |(_, distance, start): (_, &[u8], HostAddress)| {
                Some(HostAddress(
                    start.0.wrapping_add(usize::from_le_bytes(*distance.first_chunk()?)),
                ))
            };
            let [tables, watches] = [Note::Table, Note::Watch].map(|kind| {
                notes(kind).filter_map(word).collect::<BTreeSet<_>>().into_iter().collect()
            });
            let is_all_checked =
                notes(Note::Whole).next().is_some() && notes(Note::Unchecked).next().is_none();
            let (path, plain_data) = (path.to_owned(), dynamic.plain_data().collect());
            files.all.push(File {
                path,
                range,
                owner,
                tables,
                watches,
                is_all_checked,
                plain_data,
                code: dynamic.code().collect(),
                copied,
                imported,
                needed,
            });
        });
        let mut needed = BTreeSet::new();
        while let Some(index) = files.next_of_program(&needed, sees_openings) {
            files.all[index].owner = Owner::Program;
            needed.extend(files.all[index].needed.iter().cloned());
        }
        files
    }

    fn next_of_program(&self, needed: &BTreeSet<String>, sees_openings: bool) -> Option<usize> {
        let is_needed = |file: &File| needed.contains(os::file_name(&file.path));
        let is_opened = |file: &File| {
            let mut names =
                self.opened.iter().filter(|(_, name)| name == os::file_name(&file.path));
            !sees_openings || names.any(|&(caller, _)| self.is_programs(caller))
        };
        // The loader puts the executable and what is preloaded first.
        let first_needed = self.all.iter().position(is_needed).unwrap_or(self.all.len());
        self.all.iter().zip(0..).position(|(file, index)| {
            file.owner == Owner::System
                && known_owner(&file.path).is_none()
                && (index < first_needed || is_needed(file) || is_opened(file))
        })
    }

    #[inline]
    pub fn at(&self, address: HostAddress) -> Option<&File> {
        self.all.iter().find(|file| file.range.holds(address))
    }

    /// Code that is in no file counts as the program's.
    pub fn owner_of(&self, address: HostAddress) -> Owner {
        match os::own_code().holds(address) {
            true => Owner::System,
            false => self.at(address).map_or(Owner::Program, |file| file.owner),
        }
    }

    pub fn is_programs(&self, address: HostAddress) -> bool {
        self.owner_of(address) == Owner::Program
    }

    /// Whether one of the program's files imports a `wanted` name.
    pub fn import(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.all.iter().any(|file| file.imports(&wanted))
    }
}

impl File {
    pub fn needs(&self, library: &str) -> bool {
        self.needed.iter().any(|name| name.starts_with(library))
    }

    pub fn imports(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.owner == Owner::Program && self.imported.iter().any(|name| wanted(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_executable_is_the_programs_and_the_c_library_is_not() {
        let files = Files::survey(Openings::new(), true);
        assert_eq!(files.all[0].owner, Owner::Program);
        assert!(files.import(|name| name == "dlsym"));
        assert_eq!(files.owner_of(os::symbol(c"fputs").unwrap()), Owner::C);
    }

    #[test]
    fn a_library_is_known_by_its_whole_name() {
        assert_eq!(known_owner("/usr/lib/libstdc++.so.6"), Some(Owner::Cxx));
        for path in ["./solver-c++", "libmy-c++.so", "libmpiP.so", "/libc.so.6/libmine.so"] {
            assert_eq!(known_owner(path), None, "{path}");
        }
    }
}
