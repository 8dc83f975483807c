//! Reads a loaded file's dynamic section where it lies in memory, since its path may no longer lead to it.

use crate::address::{HostAddress, HostRange};
use object::LittleEndian as Endian;
use object::elf::{self, Dyn64, FileHeader64, NoteHeader32, Rela64, Sym64};
use object::read::elf::NoteIterator;
use std::ffi::CStr;
use std::slice::from_raw_parts;

/// Valid while the loader shows its file.
pub struct Dynamic<'f> {
    base: usize,
    parts: &'f [libc::Elf64_Phdr],
    entries: &'f [Dyn64<Endian>],
}

impl<'f> Dynamic<'f> {
    pub(super) fn of(base: usize, parts: &'f [libc::Elf64_Phdr]) -> Dynamic<'f> {
        let entries = parts.iter().find(|part| part.p_type == libc::PT_DYNAMIC).map(|part| {
            let count = part.p_memsz as usize / size_of::<Dyn64<Endian>>();
            // SAFETY: the loader has mapped the section there.
            unsafe { from_raw_parts(base.wrapping_add(part.p_vaddr as usize) as *const _, count) }
        });
        Dynamic { base, parts, entries: entries.unwrap_or_default() }
    }

    fn values(&self, tag: u32) -> impl Iterator<Item = usize> {
        let tag_of = |entry: &Dyn64<Endian>| entry.d_tag.get(Endian);
        let used = self.entries.iter().take_while(move |entry| tag_of(entry) != 0);
        let tagged = used.filter(move |entry| tag_of(entry) == u64::from(tag));
        tagged.map(|entry| entry.d_val.get(Endian) as usize)
    }

    /// The loader adds the base to an address, unless the section is read-only.
    fn address(&self, tag: u32) -> Option<usize> {
        self.values(tag)
            .next()
            .map(|value| if value < self.base { self.base + value } else { value })
    }

    fn name(&self, offset: usize) -> Option<&'f CStr> {
        // SAFETY: the offset is that of a C string in the file's table.
        Some(unsafe { CStr::from_ptr((self.address(elf::DT_STRTAB)? + offset) as *const _) })
    }

    /// The notes with this owner, each with its type, its contents and its own address.
    pub fn notes(&self, owner: &'f str) -> impl Iterator<Item = (u32, &'f [u8], HostAddress)> {
        let (base, parts) =
            (self.base, self.parts.iter().filter(|part| part.p_type == libc::PT_NOTE));
        let notes_in = move |part: &libc::Elf64_Phdr| {
            let start = base.wrapping_add(part.p_vaddr as usize) as *const u8;
            // SAFETY: the loader has mapped the notes there.
            let bytes = unsafe { from_raw_parts(start, part.p_memsz as usize) };
            let mut notes =
                NoteIterator::<FileHeader64<Endian>>::new(Endian, part.p_align, bytes).ok();
            std::iter::from_fn(move || notes.as_mut()?.next().ok()?)
        };
        // A note that is in no segment that is loaded has no address.
        let notes = parts.filter(|part| part.p_vaddr != 0).flat_map(notes_in);
        notes.filter(move |note| note.name() == owner.as_bytes()).map(|note| {
            let start = note.name().as_ptr() as usize - size_of::<NoteHeader32<Endian>>();
            (note.n_type(Endian), note.desc(), HostAddress(start))
        })
    }

    /// What can be neither written nor run, and so in a file that may be loaded anywhere holds no address.
    pub fn plain_data(&self) -> impl Iterator<Item = HostRange> {
        self.segments(libc::PF_R).filter(|_| self.base != 0)
    }

    pub fn code(&self) -> impl Iterator<Item = HostRange> {
        self.segments(libc::PF_R | libc::PF_X)
    }

    fn segments(&self, flags: u32) -> impl Iterator<Item = HostRange> {
        let is_wanted =
            move |part: &&libc::Elf64_Phdr| part.p_type == libc::PT_LOAD && part.p_flags == flags;
        self.parts.iter().filter(is_wanted).map(|part| HostRange {
            start: HostAddress(self.base + part.p_vaddr as usize),
            bytes: part.p_memsz as usize,
        })
    }

    pub fn needed(&self) -> impl Iterator<Item = &'f CStr> {
        self.values(elf::DT_NEEDED).filter_map(|offset| self.name(offset))
    }

    /// Each symbol that the file takes from another, with a word in which it keeps its address.
    pub fn imports(&self) -> impl Iterator<Item = (&'f CStr, HostAddress)> {
        let is_import = |_, symbol: &Sym64<Endian>| symbol.st_shndx.get(Endian) == elf::SHN_UNDEF;
        self.relocated(is_import).map(|(name, place)| (name, place.start))
    }

    /// All symbols that the loader looks up for it.
    pub fn named(&self) -> impl Iterator<Item = &'f CStr> {
        self.relocated(|_, _| true).map(|(name, _)| name)
    }

    /// Those of them that it defines too, or uses other than by a call through a stub.
    pub fn addressed(&self) -> impl Iterator<Item = &'f CStr> {
        let is_addressed = |kind, symbol: &Sym64<Endian>| {
            kind != elf::R_X86_64_JUMP_SLOT || symbol.st_value.get(Endian) != 0
        };
        self.relocated(is_addressed).map(|(name, _)| name)
    }

    /// The symbols that it exports. Asking the loader would run the file's constructors, if it has yet to.
    pub fn exports(&self) -> impl Iterator<Item = (&'f CStr, HostAddress)> {
        let table = self.address(elf::DT_SYMTAB).zip(self.symbol_count());
        // SAFETY: the file has so many symbols there.
        let all = table
            .map(|(start, count)| unsafe { from_raw_parts(start as *const Sym64<Endian>, count) });
        let defined = all
            .into_iter()
            .flatten()
            .filter(|symbol| symbol.st_shndx.get(Endian) != elf::SHN_UNDEF);
        defined.filter_map(|symbol| {
            let address = self.base.wrapping_add(symbol.st_value.get(Endian) as usize);
            Some((self.name(symbol.st_name.get(Endian) as usize)?, HostAddress(address)))
        })
    }

    /// Only the hash table tells it.
    fn symbol_count(&self) -> Option<usize> {
        // SAFETY: each table's header gives the lengths of its parts, and a chain ends with an odd word.
        unsafe {
            if let Some(table) = self.address(elf::DT_HASH) {
                return Some(*(table as *const u32).add(1) as usize);
            }
            let table = self.address(elf::DT_GNU_HASH)? as *const u32;
            let [buckets, first, filter_words] = [0, 1, 2].map(|index| *table.add(index) as usize);
            let buckets = from_raw_parts(table.add(4 + 2 * filter_words), buckets);
            let (chains, last) = (buckets.as_ptr_range().end, *buckets.iter().max()? as usize);
            let end = (last.checked_sub(first).filter(|_| last > 0)?..)
                .find(|&index| *chains.add(index) & 1 != 0)?;
            Some(first + end + 1)
        }
    }

    /// The functions that the loader may bind at their first calls, with their words.
    pub fn lazy_calls(&self) -> impl Iterator<Item = (&'f CStr, HostRange)> {
        self.relocated(|kind, _| kind == elf::R_X86_64_JUMP_SLOT)
    }

    /// The variables of libraries that the loader has moved into this executable.
    pub fn copied(&self) -> impl Iterator<Item = (&'f CStr, HostRange)> {
        self.relocated(|kind, _| kind == elf::R_X86_64_COPY)
    }

    fn relocated(
        &self,
        is_wanted: fn(u32, &Sym64<Endian>) -> bool,
    ) -> impl Iterator<Item = (&'f CStr, HostRange)> {
        let table = |(start, bytes)| {
            let count = self.values(bytes).next()? / size_of::<Rela64<Endian>>();
            // SAFETY: the file has so many relocations there.
            Some(unsafe { from_raw_parts(self.address(start)? as *const Rela64<Endian>, count) })
        };
        let tables = [(elf::DT_RELA, elf::DT_RELASZ), (elf::DT_JMPREL, elf::DT_PLTRELSZ)];
        let symbols = self.address(elf::DT_SYMTAB).map(|start| start as *const Sym64<Endian>);
        tables.into_iter().filter_map(table).flatten().filter_map(move |relocation| {
            let index = Some(relocation.r_sym(Endian, false)).filter(|&index| index > 0)?;
            // SAFETY: a relocation names one of the file's symbols.
            let symbol = unsafe { &*symbols?.add(index as usize) };
            is_wanted(relocation.r_type(Endian, false), symbol).then_some(())?;
            let slot = self.base.wrapping_add(relocation.r_offset.get(Endian) as usize);
            let place =
                HostRange { start: HostAddress(slot), bytes: symbol.st_size.get(Endian) as usize };
            Some((self.name(symbol.st_name.get(Endian) as usize)?, place))
        })
    }
}
