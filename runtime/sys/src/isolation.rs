//! Finds whether the foreign code in the loaded files is [isolated](berth_abi::isolation). The driver has judged the
//! objects within each file.

use crate::files::{File, Files, Owner};
use crate::os;
use berth_abi::checks::{NOTE_OWNER, Note};
use berth_abi::isolation::{breaks_isolation, hash, hashes_in};
use std::collections::HashSet;
use std::ffi::CStr;

const RUNTIME: &str = "libberth.so";
const LOOK_UPS: [&str; 4] = ["dlopen", "dlmopen", "dlsym", "dlvsym"];

/// The symbols that one of the program's files shares with others, by their hashes.
struct Symbols<'f> {
    file: &'f File,
    used: HashSet<u32>,
    /// Those that it uses other than in watched calls.
    unwatched: HashSet<u32>,
    /// Without an executable's copies of the variables of libraries.
    defined: HashSet<u32>,
    /// Its foreign code breaks no rule that concerns this file alone.
    is_isolated_within: bool,
}

/// It holds only if no checked code has run yet.
pub fn holds(files: &Files) -> bool {
    let has_foreign_code = |file: &File| file.owner == Owner::Program && !file.is_all_checked;
    if !files.all.iter().any(has_foreign_code) || files.import(|name| LOOK_UPS.contains(&name)) {
        return false;
    }
    let all = symbols_in(files);
    let checked = || all.iter().filter(|symbols| has_checks(symbols.file));
    let is_isolated = |foreign: &Symbols| {
        let mut others = checked().filter(|other| !std::ptr::eq(*other, foreign));
        foreign.is_isolated_within
            && others.all(|checked| {
                foreign.used.is_disjoint(&checked.defined)
                    && foreign.defined.is_disjoint(&checked.unwatched)
            })
    };
    all.iter().filter(|symbols| !symbols.file.is_all_checked).all(is_isolated)
        && checked().all(|symbols| starts_after_runtime(symbols.file))
}

/// Or else it has only data, which is the program's too.
fn has_checks(file: &File) -> bool {
    file.is_all_checked || !file.tables.is_empty()
}

/// The loader runs the constructors of any other library first.
fn starts_after_runtime(file: &File) -> bool {
    let is_static = || os::path_at(os::own_code().start).is_none_or(|path| path.is_empty());
    file.path.is_empty() || file.tables.is_empty() || (file.needs(RUNTIME) && !is_static())
}

fn symbols_in(files: &Files) -> Vec<Symbols<'_>> {
    let (mut all, id) = (Vec::new(), |name: &CStr| hash(name.to_bytes()));
    os::visit_loaded(|_, range, dynamic| {
        let Some(file) = files.at(range.start).filter(|file| file.owner == Owner::Program) else {
            return;
        };
        let notes = |kind| dynamic.notes(NOTE_OWNER).filter(move |&(found, ..)| found == kind);
        let listed = notes(Note::Unwatched as u32).flat_map(|(_, hashes, _)| hashes_in(hashes));
        let own = dynamic
            .exports()
            .filter(|&(_, address)| !file.copied.iter().any(|copy| copy.holds(address)));
        all.push(Symbols {
            file,
            used: dynamic.named().map(id).collect(),
            unwatched: listed.chain(dynamic.addressed().map(id)).collect(),
            defined: own.map(|(name, _)| id(name)).collect(),
            is_isolated_within: match has_checks(file) {
                true => notes(Note::Isolated as u32).next().is_some(),
                false => !dynamic.named().any(|name| breaks_isolation(&name.to_string_lossy())),
            },
        });
    });
    all
}
