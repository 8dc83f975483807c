//! What the runtime asks of the dynamic loader.

use super::symbols::Dynamic;
use crate::address::{HostAddress, HostRange};
use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// glibc's request to `dladdr1` for a symbol's ELF entry.
const RTLD_DL_SYMENT: c_int = 1;

pub(super) fn find_symbol(name: &CStr) -> *mut c_void {
    // SAFETY: dlsym only reads the name.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

pub fn symbol(name: &CStr) -> Option<HostAddress> {
    Some(HostAddress(find_symbol(name) as usize)).filter(|address| address.0 != 0)
}

/// Looks in the files that every library sees.
fn global_symbol(name: &CStr) -> Option<HostAddress> {
    // SAFETY: it loads nothing, and the handle is closed after its one use.
    unsafe {
        let file = libc::dlopen(c"".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        let address = HostAddress(libc::dlsym(file, name.as_ptr()) as usize);
        libc::dlclose(file);
        Some(address).filter(|address| address.0 != 0)
    }
}

/// The name and the ELF entry of the exported symbol at an address.
pub fn symbol_at(address: HostAddress) -> Option<(&'static CStr, &'static libc::Elf64_Sym)> {
    let (mut info, mut entry) = (MaybeUninit::zeroed(), std::ptr::null_mut());
    // SAFETY: for this request dladdr1 leaves `entry` null, or pointing at a symbol that has a name.
    unsafe {
        libc::dladdr1(address.as_ptr(), info.as_mut_ptr(), &mut entry, RTLD_DL_SYMENT);
        let entry = entry.cast::<libc::Elf64_Sym>().as_ref()?;
        Some((CStr::from_ptr(info.assume_init().dli_sname), entry))
    }
}

/// The function that a call of this address runs. In an executable that is not position-independent,
/// the address of a library's function is that of a stub.
pub fn definition_of(function: HostAddress) -> HostAddress {
    let stub = symbol_at(function).filter(|(_, entry)| entry.st_shndx == 0);
    let defined = |name| {
        let mut found = None;
        visit_loaded(|path, _, dynamic| {
            if found.is_none() && !path.is_empty() {
                found =
                    dynamic.exports().find_map(|(own, address)| (own == name).then_some(address));
            }
        });
        found
    };
    stub.and_then(|(name, _)| defined(name)).unwrap_or(function)
}

/// The function that the runtime's own calls of this name run.
pub fn definition(name: &CStr) -> Option<HostAddress> {
    symbol(name).map(definition_of)
}

/// The definition that comes after the runtime's, or null.
pub fn next_definition(name: &CStr) -> HostAddress {
    // SAFETY: dlsym only reads the name.
    HostAddress(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize)
}

/// The program's calls of all these functions come to the runtime.
pub fn are_interposed(names: &[&CStr]) -> bool {
    let is_own = |address| own_code().holds(definition_of(address));
    names.iter().all(|name| global_symbol(name).is_some_and(is_own))
}

/// Every library sees a definition of this name that is not the runtime's.
pub fn is_defined_elsewhere(name: &CStr) -> bool {
    global_symbol(name).is_some() && !are_interposed(&[name])
}

/// The address is in the code or the variables of the executable or of a library.
pub fn is_in_file(address: HostAddress) -> bool {
    loaded_files().iter().any(|(_, range)| range.holds(address))
}

/// Empty for the executable.
pub fn path_at(address: HostAddress) -> Option<String> {
    loaded_files().into_iter().find(|(_, range)| range.holds(address)).map(|(path, _)| path)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Visits each loaded file, until `visit` returns false.
fn visit_files(mut visit: impl FnMut(&libc::dl_phdr_info) -> bool) {
    type Visit<'v> = &'v mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn each(
        file: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a file, and `visit` is the closure below.
        unsafe { (!(*visit.cast::<Visit>())(&*file)).into() }
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: the closure outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// Visits the path, the memory and the dynamic section of each loaded file. The executable is first, and
/// its path is empty. It does not wait for a constructor that another thread runs.
pub fn visit_loaded(mut visit: impl FnMut(&str, HostRange, Dynamic)) {
    visit_files(|file| {
        // SAFETY: the loader gives so many headers, and a C string.
        let (parts, path) = unsafe {
            let parts = std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
            (parts, CStr::from_ptr(file.dlpi_name).to_string_lossy())
        };
        let loaded = || parts.iter().filter(|part| part.p_type == libc::PT_LOAD);
        let start = loaded().map(|part| part.p_vaddr).min();
        let end = loaded().map(|part| part.p_vaddr + part.p_memsz).max();
        let [start, end] = [start, end]
            .map(|offset| HostAddress(file.dlpi_addr.wrapping_add(offset.unwrap_or(0)) as usize));
        visit(&path, HostRange::between(start..end), Dynamic::of(file.dlpi_addr as usize, parts));
        true
    });
}

pub fn loaded_files() -> Vec<(String, HostRange)> {
    let mut found = Vec::new();
    visit_loaded(|path, range, _| found.push((path.to_owned(), range)));
    found
}

/// Rises whenever a file is loaded or unloaded.
pub fn load_count() -> u64 {
    let mut count = 0;
    visit_files(|file| {
        count = file.dlpi_adds + file.dlpi_subs;
        false
    });
    count
}

/// Runs `call` while no file can be unloaded, unless the [`load_count`] has changed. Tells whether it ran.
pub fn while_loaded(count: u64, mut call: impl FnMut()) -> bool {
    let mut has_run = false;
    visit_files(|file| {
        has_run = (file.dlpi_adds + file.dlpi_subs == count).then(&mut call).is_some();
        false
    });
    has_run
}

// The linker defines these for the section that the static runtime has its code in.
std::arch::global_asm!(
    ".weak __start_berth_code, __stop_berth_code",
    ".hidden __start_berth_code, __stop_berth_code, __berth_static_code",
    ".globl __berth_static_code",
    ".pushsection .data.rel.ro.berth_static_code, \"aw\"",
    ".balign 8",
    "__berth_static_code: .quad __start_berth_code, __stop_berth_code",
    ".popsection",
);

/// The runtime's code: all of its library, or a part of the executable.
pub fn own_code() -> HostRange {
    unsafe extern "C" {
        safe static __berth_static_code: [HostAddress; 2];
    }
    static OWN: LazyLock<HostRange> = LazyLock::new(|| {
        let ([start, end], here) =
            (__berth_static_code, HostAddress(own_code as *const () as usize));
        let in_executable = HostRange::between(start..end);
        let files = loaded_files().into_iter().map(|(_, range)| range);
        [in_executable]
            .into_iter()
            .chain(files)
            .find(|one| one.holds(here))
            .unwrap_or(in_executable)
    });
    *OWN
}

/// A failing `operator new` would call the program's own code.
#[inline]
pub fn has_new_handler() -> bool {
    static GET: LazyLock<Option<extern "C" fn() -> usize>> = LazyLock::new(|| {
        // SAFETY: null becomes `None`, and std::get_new_handler() returns a pointer.
        unsafe { std::mem::transmute(find_symbol(c"_ZSt15get_new_handlerv")) }
    });
    GET.is_none_or(|get| get() != 0)
}

/// The definition of a function that comes after this library's. Where the C library comes before this one,
/// and still a call arrives, it is the C library's.
pub struct Next(&'static CStr, AtomicPtr<c_void>);

impl Next {
    pub const fn new(name: &'static CStr) -> Next {
        Next(name, AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline]
    pub fn address(&self) -> *mut c_void {
        if self.1.load(Relaxed).is_null() {
            let next = Some(next_definition(self.0)).filter(|next| next.0 != 0);
            self.1.store(next.or_else(|| symbol(self.0)).unwrap_or_default().as_ptr(), Relaxed);
        }
        self.1.load(Relaxed)
    }

    /// # Safety
    /// The C library gives the function this type.
    pub unsafe fn get<Function>(&self) -> Function {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }
}
