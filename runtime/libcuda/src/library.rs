//! Finds the driver's library, past any of the stubs that a CUDA toolkit has for linking.
//!
//! A stub has the driver's soname, so the loader answers with one that comes first on its path, or that
//! the process has loaded under any name. The search then goes on through the loader's other folders.

use cudarc::driver::sys::CUresult;
use std::ffi::{CStr, CString, OsStr, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{NonNull, null_mut};
use std::sync::OnceLock;

const SONAME: &str = "libcuda.so.1";
/// The name that a toolkit gives its stub.
const LINK_NAME: &str = "libcuda.so";
const LOADER_CACHE: &str = "/etc/ld.so.cache";
/// What a stub answers to every call. Those from before CUDA 11 answer -1.
const STUB_STATUSES: [c_int; 2] = [CUresult::CUDA_ERROR_STUB_LIBRARY as c_int, -1];

/// Never closed, since the runtime holds the driver's exit handlers back.
static DRIVER: OnceLock<Result<Library, String>> = OnceLock::new();

/// A handle of `dlopen`, which is closed when this is dropped.
pub struct Library(usize);

/// The driver, or why there is none. The first call starts it.
pub fn driver() -> &'static Result<Library, String> {
    start(|| {})
}

/// As [`driver`]. If this call starts it, `when_loaded` runs before that.
pub fn start(when_loaded: fn()) -> &'static Result<Library, String> {
    DRIVER.get_or_init(|| {
        let elsewhere = std::iter::once_with(other_candidates).flatten();
        let candidates = [SONAME.into()].into_iter().chain(elsewhere).chain([LINK_NAME.into()]);
        let mut first_stub = None;
        for library in candidates.filter_map(|path| Library::open(&path, libc::RTLD_LAZY)) {
            // SAFETY: cuda.h gives the function this type.
            let init = unsafe { library.function::<extern "C" fn(c_uint) -> c_int>("cuInit") };
            let Some(init) = init else { continue };
            when_loaded();
            if !STUB_STATUSES.contains(&init(0)) {
                return Ok(library);
            }
            first_stub.get_or_insert_with(|| file_of(init as _));
        }
        Err(match first_stub {
            Some(stub) => format!(
                "the NVIDIA driver is not installed, and {stub} is only a CUDA toolkit's stub"
            ),
            None => format!("the NVIDIA driver ({SONAME}) is not installed"),
        })
    })
}

pub fn is_started() -> bool {
    let is_started_by_program = || {
        let loaded = Library::open(SONAME.as_ref(), libc::RTLD_LAZY | libc::RTLD_NOLOAD)?;
        // SAFETY: cuda.h gives the function this type. It fails until the driver is started.
        let count =
            unsafe { loaded.function::<extern "C" fn(&mut c_int) -> c_int>("cuDeviceGetCount") }?;
        Some(count(&mut 0) == 0)
    };
    matches!(DRIVER.get(), Some(Ok(_))) || is_started_by_program() == Some(true)
}

impl Library {
    fn open(path: &Path, flags: c_int) -> Option<Library> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: neither the driver nor a stub asks anything of the code that loads it.
        let handle = NonNull::new(unsafe { libc::dlopen(path.as_ptr(), flags) })?;
        Some(Library(handle.as_ptr() as usize))
    }

    /// # Safety
    /// `F` is the type of a pointer to that function, which is called only while the library is open.
    pub unsafe fn function<F>(&self, name: &str) -> Option<F> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is open, and the caller's promise.
        unsafe { std::mem::transmute_copy(&libc::dlsym(self.0 as _, name.as_ptr())) }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this owns the handle, and none of its symbols is kept.
        unsafe { libc::dlclose(self.0 as _) };
    }
}

fn file_of(code: *const c_void) -> String {
    // SAFETY: zero is a valid `Dl_info`. For a loaded function, dladdr gives a path as a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        match libc::dladdr(code, &mut info) {
            0 => SONAME.into(),
            _ => CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned(),
        }
    }
}

/// Every file of the driver's name that the loader knows.
fn other_candidates() -> Vec<PathBuf> {
    let cache = std::fs::read(LOADER_CACHE).unwrap_or_default();
    // The cache ends in a table of C strings, among which are the libraries' paths.
    let cached = cache.split(|&byte| byte == 0).map(|text| Path::new(OsStr::from_bytes(text)));
    let cached = cached.filter(|path| path.is_absolute() && path.ends_with(SONAME));
    let on_path = search_folders().into_iter().map(|folder| folder.join(SONAME));
    on_path.chain(cached.map(Path::to_owned)).collect()
}

/// The program's rpath, `LD_LIBRARY_PATH` and the system's folders, in the loader's order.
fn search_folders() -> Vec<PathBuf> {
    /// The header of a `Dl_serinfo`, with its size and count, or a `Dl_serpath`, with its name and flags.
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Record(usize, c_uint);
    let mut records = vec![Record(0, 0); 2];
    // SAFETY: the first request gives the header, and so the size of what the second writes. Each
    // folder's name is a C string within the vector.
    unsafe {
        let program = libc::dlopen(null_mut(), libc::RTLD_LAZY);
        libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, records.as_mut_ptr().cast());
        let Record(bytes, count) = records[0];
        records.resize(bytes / size_of::<Record>() + 2, records[0]);
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, records.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let names = records[1..][..count as usize].iter().map(|path| CStr::from_ptr(path.0 as _));
        names.map(|name| OsStr::from_bytes(name.to_bytes()).into()).collect()
    }
}
