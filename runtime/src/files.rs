//! Tells the program's loaded files from those of the libraries that Berth knows, and reads what they import.
//!
//! The program's files are the executable, what is preloaded, and what those need or open. The search
//! stops at a known library, since what that needs or opens never gets the program's pointers.

use crate::address::{HostAddress, HostRange};
use crate::os;
use object::elf::DT_NEEDED;
use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, ReadCache, RelocationTarget};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::sync::Arc;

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
    (Owner::Mpi, &["libmpi", "libmpich", "libmpi_cray", "libmpi_gnu", "libmpi_intel"]),
    (Owner::CudaDriver, &["libcuda"]),
    (Owner::CudaRuntime, &["libcudart"]),
    (Owner::CudaLibrary, &["libcublas", "libcublasLt", "libcufft", "libcurand"]),
    (
        Owner::System,
        &[
            "libberth",
            "libgfortran",
            "libunwind",
            "libmpi_cxx",
            "libmpicxx",
            "libmpichcxx",
            "libmpi_mpifh",
            "libmpi_usempif08",
            "libmpi_usempi_ignore_tkr",
            "libmpifort",
            "libmpichfort",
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
    /// Of the program's files alone, unless they cannot be read.
    symbols: Option<Arc<Symbols>>,
}

struct Symbols {
    imported: Vec<String>,
    /// The names of the files that it needs.
    needed: Vec<String>,
}

pub struct Files {
    pub all: Vec<File>,
    /// The names of the files that were opened, each with the code that asked.
    pub opened: BTreeSet<(HostAddress, String)>,
}

static OPENED: Mutex<BTreeSet<(HostAddress, String)>> = Mutex::new(BTreeSet::new());

/// Notes a call of `dlopen` by code that is not the runtime's.
pub fn note_opening(caller: HostAddress, path: &str) {
    OPENED.lock().insert((caller, os::file_name(path).to_owned()));
}

/// What is derived from the loaded files, and derived anew after they change.
pub struct Derived<T> {
    derive: fn(Files) -> T,
    latest: Mutex<Option<(u64, Arc<T>)>>,
}

impl<T> Derived<T> {
    pub const fn new(derive: fn(Files) -> T) -> Self {
        Derived { derive, latest: Mutex::new(None) }
    }

    pub fn forget(&self) {
        *self.latest.lock() = None;
    }

    /// Holds no lock while it asks the loader, whose own lock a constructor's thread may hold.
    pub fn get(&self) -> Arc<T> {
        let generation = os::load_count() + OPENED.lock().len() as u64;
        let known = self.latest.lock().clone().filter(|&(made, _)| made == generation);
        known.map(|(_, value)| value).unwrap_or_else(|| {
            let value = Arc::new(os::keeping_errno(|| (self.derive)(Files::survey())));
            *self.latest.lock() = Some((generation, value.clone()));
            value
        })
    }
}

/// The address is in this known library. It takes no survey of the files.
pub fn is_in(address: HostAddress, owner: Owner) -> bool {
    let holder = os::loaded_files().into_iter().find(|(_, range)| range.holds(address));
    holder.and_then(|(path, _)| known_owner(&path)) == Some(owner)
}

/// Where a known library keeps the address of a function that it imports.
pub fn import_slots(owner: Owner, name: &CStr) -> Vec<HostAddress> {
    let slots = |(path, range): (String, HostRange)| {
        let file = ReadCache::new(std::fs::File::open(path).ok()?);
        let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
        let symbol = elf.dynamic_symbols().find(|one| one.name_bytes() == Ok(name.to_bytes()))?;
        let base = elf.segments().map(|segment| segment.address()).min()?;
        let uses = elf
            .dynamic_relocations()?
            .filter(|(_, one)| one.target() == RelocationTarget::Symbol(symbol.index()));
        Some(uses.map(|(address, _)| range.start + (address - base) as usize).collect::<Vec<_>>())
    };
    let files = os::loaded_files().into_iter().filter(|(path, _)| known_owner(path) == Some(owner));
    files.filter_map(slots).flatten().collect()
}

pub fn known_owner(path: &str) -> Option<Owner> {
    let (stem, _) = os::file_name(path).split_once(".so")?;
    if stem.starts_with("libnvidia-") {
        return Some(Owner::CudaDriver);
    }
    KNOWN.iter().find(|(_, names)| names.contains(&stem)).map(|&(owner, _)| owner)
}

impl Files {
    fn survey() -> Files {
        let describe = |(path, range): (String, HostRange)| {
            let owner = known_owner(&path).unwrap_or(Owner::System);
            File { path, range, owner, symbols: None }
        };
        let all = os::loaded_files().into_iter().map(describe).collect();
        let mut files = Files { all, opened: OPENED.lock().clone() };
        let sees_openings = os::are_interposed(&[c"dlopen"]);
        let mut wanted = BTreeSet::new();
        while let Some(index) = files.next_of_program(&wanted, sees_openings) {
            let file = &mut files.all[index];
            (file.owner, file.symbols) = (Owner::Program, file.read_once());
            wanted.extend(file.symbols.iter().flat_map(|symbols| symbols.needed.clone()));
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

    /// Whether one of the program's files imports a `wanted` name, or cannot be read.
    pub fn import(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.all.iter().any(|file| file.imports(&wanted))
    }
}

impl File {
    pub fn imports(&self, wanted: impl Fn(&str) -> bool) -> bool {
        let has = |symbols: &Arc<Symbols>| symbols.imported.iter().any(|name| wanted(name));
        self.owner == Owner::Program && self.symbols.as_ref().is_none_or(has)
    }

    fn read_once(&self) -> Option<Arc<Symbols>> {
        type Key = (String, HostAddress, usize);
        static READ: Mutex<BTreeMap<Key, Option<Arc<Symbols>>>> = Mutex::new(BTreeMap::new());
        let key = (self.path.clone(), self.range.start, self.range.bytes);
        READ.lock().entry(key).or_insert_with(|| read(&self.path).map(Arc::new)).clone()
    }
}

fn read(path: &str) -> Option<Symbols> {
    let path = if path.is_empty() { "/proc/self/exe" } else { path };
    let file = ReadCache::new(std::fs::File::open(path).ok()?);
    let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let (entries, names) = sections.dynamic(endian, &file).ok()??;
    let names = sections.strings(endian, &file, names).ok()?;
    let needed = entries.iter().filter(|entry| entry.tag32(endian) == Some(DT_NEEDED));
    let needed =
        needed.filter_map(|entry| str::from_utf8(names.get(entry.val32(endian)?).ok()?).ok());
    let imports = elf.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    Some(Symbols {
        imported: imports.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect(),
        needed: needed.map(|path| os::file_name(path).to_owned()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_executable_is_the_programs_and_the_c_library_is_not() {
        let files = Files::survey();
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
