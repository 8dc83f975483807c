//! The structures that Clang 19 and 22 pass, from `OMPKinds.def` and `Frontend/Offloading/Utility.h`.

use crate::map_entry::Mapper;
use anyhow::{Result, ensure};
use berth_abi::REQUIRES_UNIFIED_MEMORY;
use berth_abi::fortran::{LAUNCH_BYTES, VALUE_COUNT_SHIFT};
use berth_backend::Grid;
use berth_core::library::Library;
use berth_core::source_text::unless_unknown;
use berth_memory::unified;
use berth_sys::address::{HostAddress, HostRange};
use std::ffi::{CStr, c_char};
use std::slice;

const OPENMP_ENTRY: u16 = 1;
const INDIRECT_FUNCTION: u32 = 0x8;
/// Clang 22 has an entry for the virtual table of each class that a clause maps.
const VIRTUAL_TABLE: u32 = 0x20;
const REQUIREMENTS: u32 = 0x10;
const KERNEL_ARGUMENTS_VERSION: u32 = 3;

#[repr(C)]
pub struct Ident {
    _flags: [i32; 4],
    /// `;file;function;line;column;;`
    source: *const c_char,
}

#[repr(C)]
pub struct Descriptor {
    image_count: i32,
    images: *const Image,
    entries: Span<Entry>,
}

#[repr(C)]
struct Image {
    bytes: Span<u8>,
    _entries: Span<Entry>,
}

#[repr(C)]
struct Span<T> {
    begin: *const T,
    end: *const T,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Entry {
    reserved: u64,
    version: u16,
    kind: u16,
    flags: u32,
    address: HostAddress,
    name: *const c_char,
    bytes: usize,
    data: u64,
    _auxiliary: usize,
}

/// What Clang 19 has in place of an [`Entry`].
#[repr(C)]
struct Entry19 {
    address: HostAddress,
    name: *const c_char,
    bytes: usize,
    flags: u32,
    data: u32,
}

/// The parallel arrays that describe a construct's items.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Clauses {
    pub bases: *mut HostAddress,
    pub starts: *const HostAddress,
    pub sizes: *const usize,
    pub kinds: *const u64,
    /// `;expression;file;line;column;;` for each, or null.
    pub names: *const *const c_char,
    pub mappers: *const Option<Mapper>,
}

#[repr(C)]
pub struct KernelArguments {
    version: u32,
    pub count: i32,
    pub clauses: Clauses,
    pub trip_count: u64,
    flags: u64,
    pub teams: [i32; 3],
    pub thread_limit: [i32; 3],
    shared_bytes: u32,
}

/// # Safety
/// `text` is null, or one of Clang's strings.
pub unsafe fn string<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

impl Ident {
    /// `file:line`, if the program was compiled with `-g`.
    pub fn position(&self) -> Option<String> {
        // SAFETY: Clang makes this a C string.
        let text = unless_unknown(unsafe { string(self.source) }?)?.strip_suffix(";;")?;
        // A file's name may have a `;`.
        let mut fields = text.rsplitn(4, ';');
        let line = fields.nth(1)?;
        Some(format!("{}:{line}", fields.nth(1)?))
    }
}

impl<T> Span<T> {
    /// # Safety
    /// The elements must outlive the result.
    unsafe fn get<'a>(&self) -> &'a [T] {
        let count = (self.end as usize - self.begin as usize) / size_of::<T>();
        // SAFETY: the caller's promise.
        if count == 0 { &[] } else { unsafe { slice::from_raw_parts(self.begin, count) } }
    }
}

impl Span<Entry> {
    /// # Safety
    /// The entries are all of one Clang's, and live.
    unsafe fn read(&self) -> Vec<Entry> {
        /// The second word of the only [`Entry`] that has no address.
        const FOR_REQUIREMENTS: usize =
            (REQUIREMENTS as usize) << 32 | (OPENMP_ENTRY as usize) << 16 | 1;
        let as_19 = Span::<Entry19> { begin: self.begin.cast(), end: self.end.cast() };
        // SAFETY: the caller's promise, and an `Entry19` is the shorter of the two.
        let old = unsafe { as_19.get() };
        // An `Entry` starts with 0, as does the `Entry19` for requirements.
        let is_19 = old.first().is_some_and(|first| {
            first.address.0 != 0
                || (first.bytes == 0
                    && first.flags == REQUIREMENTS
                    && first.name.addr() != FOR_REQUIREMENTS)
        });
        if !is_19 {
            // SAFETY: the caller's promise.
            return unsafe { self.get() }.to_vec();
        }
        let upgrade = |&Entry19 { address, name, bytes, flags, data }| Entry {
            reserved: 0,
            version: 1,
            kind: OPENMP_ENTRY,
            flags,
            address,
            name,
            bytes,
            data: data.into(),
            _auxiliary: 0,
        };
        old.iter().map(upgrade).collect()
    }
}

impl Descriptor {
    pub fn key(&self) -> HostAddress {
        HostAddress(std::ptr::from_ref(self) as usize)
    }

    pub fn library(&self) -> Result<Library> {
        // SAFETY: all of it is in the registering file, which stays loaded until it unregisters.
        let (images, entries) = unsafe {
            let images = slice::from_raw_parts(self.images, self.image_count as usize);
            (images.iter().map(|image| image.bytes.get()).collect(), self.entries.read())
        };
        let mut library = Library { key: self.key(), images, ..Library::default() };
        for entry in entries {
            ensure!(
                entry.reserved == 0 && entry.version <= 1,
                "part of the program is from a Clang other than 19 or 22; recompile it with berth-cc"
            );
            if entry.flags & REQUIREMENTS != 0
                && entry.kind == OPENMP_ENTRY
                && entry.data & REQUIRES_UNIFIED_MEMORY != 0
            {
                unified::require();
            }
            if entry.kind != OPENMP_ENTRY || entry.address.0 == 0 {
                continue;
            }
            // SAFETY: an entry with an address has a name.
            let name = unsafe { CStr::from_ptr(entry.name) }.to_string_lossy().into_owned();
            match entry.bytes {
                _ if entry.flags & INDIRECT_FUNCTION != 0 => {
                    library.functions.push((entry.address, name))
                }
                bytes if entry.flags & VIRTUAL_TABLE != 0 => {
                    library.virtual_tables.push((HostRange { start: entry.address, bytes }, name))
                }
                0 => library.kernels.push((entry.address, name)),
                bytes => library.variables.push((HostRange { start: entry.address, bytes }, name)),
            }
        }
        Ok(library)
    }
}

impl KernelArguments {
    pub fn is_nowait(&self) -> bool {
        self.flags & 1 != 0
    }

    /// What a Fortran kernel takes after its items.
    ///
    /// # Safety
    /// These are the arguments of a launch, where the compiler has put them.
    pub unsafe fn values<'a>(this: *const Self) -> &'a [usize] {
        const _: () = assert!(size_of::<KernelArguments>() as u64 == LAUNCH_BYTES);
        // SAFETY: they follow the structure, as many as its flags say.
        unsafe {
            slice::from_raw_parts(this.add(1).cast(), ((*this).flags >> VALUE_COUNT_SHIFT) as usize)
        }
    }

    /// As the clauses give it. A size that they leave out is 0 here.
    pub fn grid(&self) -> Grid {
        let sizes = |given: [i32; 3]| given.map(|size| (size as u32).max(1));
        let ([blocks, blocks_yz @ ..], [threads, threads_yz @ ..]) =
            (sizes(self.teams), sizes(self.thread_limit));
        Grid {
            blocks,
            threads,
            blocks_yz,
            threads_yz,
            barrier_threads: 0,
            shared_bytes: self.shared_bytes,
        }
    }

    pub fn check_version(&self) -> Result<()> {
        let version = self.version;
        ensure!(
            version == KERNEL_ARGUMENTS_VERSION,
            "this kernel's arguments have version {version}, from another Clang; recompile it with berth-cc"
        );
        Ok(())
    }
}

/// A constant C string of the calling file's.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> &'static CStr {
        // SAFETY: it is not used after the call or the launch that it comes with.
        unsafe { string(self.0) }.unwrap_or_default()
    }
}
