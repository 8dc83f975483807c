//! Finds whether the foreign code in the loaded files is [isolated](berth_abi::isolation). The driver has judged the
//! objects within each file.

use crate::files::{File, Files, Owner};
use crate::os;
use berth_abi::checks::{NOTE_OWNER, Note};
use berth_abi::isolation::{breaks_isolation, hash, hashes_in};
use std::collections::HashSet;
use std::ffi::CString;

const RUNTIME: &str = "libberth.so";
const LOOK_UPS: [&str; 4] = ["dlopen", "dlmopen", "dlsym", "dlvsym"];

/// What one of the program's files takes from others.
struct Uses<'f> {
    file: &'f File,
    /// Each with whether the file only imports it, as opposed to having a definition or a copy.
    symbols: Vec<(CString, bool)>,
    unwatched: HashSet<u32>,
    is_isolated_within: bool,
}

/// It takes the loader's lock, and holds only if no checked code has run yet.
pub fn holds(files: &Files) -> bool {
    let has_foreign_code = |file: &File| file.owner == Owner::Program && !file.is_all_checked;
    if !files.all.iter().any(has_foreign_code) || files.import(|name| LOOK_UPS.contains(&name)) {
        return false;
    }
    let all = uses_in(files);
    let foreign: Vec<_> = all.iter().filter(|uses| !uses.file.is_all_checked).collect();
    let mut checked = all.iter().filter(|uses| uses.has_checks());
    foreign.iter().all(|uses| uses.keeps_to_foreign_code(files))
        && checked.all(|uses| {
            uses.starts_after_runtime() && foreign.iter().all(|other| uses.watches(other.file))
        })
}

fn uses_in(files: &Files) -> Vec<Uses<'_>> {
    let mut all = Vec::new();
    os::visit_loaded(|_, range, dynamic| {
        let notes = |kind| dynamic.notes(NOTE_OWNER).filter(move |&(found, ..)| found == kind);
        let unwatched = notes(Note::Unwatched as u32).flat_map(|(_, hashes, _)| hashes_in(hashes));
        let imported: HashSet<_> = dynamic.imports().map(|(name, _)| name).collect();
        let named: HashSet<_> = dynamic.named().collect();
        let symbols = named.into_iter().map(|name| (name.to_owned(), imported.contains(name)));
        if let Some(file) = files.at(range.start).filter(|file| file.owner == Owner::Program) {
            all.push(Uses {
                file,
                symbols: symbols.collect(),
                unwatched: unwatched.collect(),
                is_isolated_within: notes(Note::Isolated as u32).next().is_some(),
            });
        }
    });
    all
}

impl Uses<'_> {
    fn has_checks(&self) -> bool {
        !self.file.tables.is_empty()
    }

    /// The loader runs the constructors of any other library first.
    fn starts_after_runtime(&self) -> bool {
        let is_static = || os::path_at(os::own_code().start).is_none_or(|path| path.is_empty());
        self.file.path.is_empty() || (self.file.needs(RUNTIME) && !is_static())
    }

    /// Its foreign code names no checked code and none of that code's variables.
    fn keeps_to_foreign_code(&self, files: &Files) -> bool {
        let is_checked_codes = |name: &CString| {
            let address = os::definition(name).filter(|&address| files.is_programs(address));
            let holder = address.and_then(|address| Some((address, files.at(address)?)));
            holder.is_some_and(|(address, file)| {
                let is_librarys = file.copied.iter().any(|copy| copy.holds(address));
                !(file.tables.is_empty() || is_librarys || std::ptr::eq(file, self.file))
            })
        };
        let mut names = self.symbols.iter().map(|(name, _)| name);
        let is_bounded = match self.has_checks() {
            true => self.is_isolated_within,
            false => !names.clone().any(|name| breaks_isolation(&name.to_string_lossy())),
        };
        is_bounded && !names.any(is_checked_codes)
    }

    /// It uses the other file's symbols in watched calls alone.
    fn watches(&self, other: &File) -> bool {
        let is_watched = |(name, is_import): &(CString, bool)| {
            *is_import && !self.unwatched.contains(&hash(name.as_bytes()))
        };
        let is_others =
            |name| os::symbol_in(&other.path, name).is_some_and(|at| other.range.holds(at));
        std::ptr::eq(other, self.file)
            || self.symbols.iter().all(|symbol| is_watched(symbol) || !is_others(&symbol.0))
    }
}
