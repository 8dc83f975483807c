//! Counts the definitions of each name in a link's objects and archives, whether or not the linker takes them.

use crate::linked;
use object::{Object, ObjectSymbol};
use std::collections::HashMap;
use std::path::Path;

#[derive(Default)]
pub struct Definitions {
    /// How many there are, of which so many are strong.
    counts: HashMap<Vec<u8>, [usize; 2]>,
    /// Some input is bitcode, which may define anything.
    is_partial: bool,
}

impl Definitions {
    pub fn of<'a>(files: impl Iterator<Item = &'a Path>) -> Definitions {
        let mut all = Definitions::default();
        for path in files {
            let Some(bytes) = linked::read_unless_linked(path) else { continue };
            match linked::members(path, &bytes) {
                Some(members) => members.for_each(|(_, member)| all.add(&member)),
                None => all.add(&bytes),
            }
        }
        all
    }

    fn add(&mut self, object: &[u8]) {
        self.is_partial |= object.starts_with(b"BC\xc0\xde");
        let Ok(file) = object::File::parse(object) else { return };
        for symbol in file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined()) {
            let [all, strong] =
                self.counts.entry(symbol.name_bytes().unwrap_or_default().into()).or_default();
            (*all, *strong) = (*all + 1, *strong + usize::from(!symbol.is_weak()));
        }
    }

    /// The linker has no other to choose.
    pub fn has_only_one(&self, name: &str) -> bool {
        !self.is_partial && self.counts.get(name.as_bytes()) == Some(&[1, 1])
    }

    /// The inputs define all the hidden symbols that another object needs.
    pub fn suffice_for(&self, object: &[u8]) -> bool {
        let Ok(file) = object::File::parse(object) else { return false };
        let is_hidden = |symbol: &object::Symbol| matches!(symbol.flags(), object::SymbolFlags::Elf { st_other, .. } if st_other & 3 == object::elf::STV_HIDDEN);
        let mut needed = file
            .symbols()
            .filter(|symbol| symbol.is_undefined() && !symbol.is_weak() && is_hidden(symbol));
        needed.all(|symbol| {
            symbol
                .name_bytes()
                .is_ok_and(|name| name == b"__dso_handle" || self.counts.contains_key(name))
        })
    }
}
