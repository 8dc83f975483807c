//! Finds whether the process has code that copies with CUDA and goes around the wrappers.
//!
//! Such code may count on the waits of an asynchronous copy of pageable memory, which a pin would take
//! away. So while there is any, the program's copies pin nothing.

use super::client;
use crate::address::HostAddress;
use crate::os::file_name;
use crate::{imports, pinning};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// These copy the program's memory only when they are asked to, by a function whose name shows it.
const KNOWN_FILES: [&str; 16] = [
    "ld-linux",
    "libc.",
    "libcublas",
    "libcuda.",
    "libcudart.",
    "libcufft",
    "libcurand",
    "libdl.",
    "libgcc_s.",
    "libgomp.",
    "libm.",
    "libnvidia-",
    "libomp.",
    "libpthread.",
    "librt.",
    "libstdc++.",
];
/// Every file with the wrappers calls this, and imports it unless it holds the runtime too.
const WRAPPERS_SIGN: &str = "__berth_cuda_load";

static HAS_OPENED: AtomicBool = AtomicBool::new(false);

pub fn are_present() -> bool {
    static ARE_LOADED: LazyLock<bool> = LazyLock::new(|| {
        imports::any_file(&KNOWN_FILES, |file| {
            let has_wrappers = file.imports.iter().any(|name| name == WRAPPERS_SIGN)
                || client::STARTS
                    .lock()
                    .iter()
                    .any(|&start| file.code.holds(HostAddress(start as usize)));
            is_outsider(&file.imports, has_wrappers)
        })
    });
    HAS_OPENED.load(Relaxed) || *ARE_LOADED
}

/// The program is about to open a library, and may then call any of its functions by name. A static
/// CUDA runtime opens the driver so.
pub fn note_opening(path: &str) {
    let is_driver = ["libcuda.", "libnvidia-"].iter().any(|name| file_name(path).starts_with(name));
    if !is_driver && !HAS_OPENED.swap(true, Relaxed) && super::copies::have_pinned() {
        pinning::end_all();
    }
}

/// A file that opens libraries may hold a CUDA runtime of its own.
fn is_outsider(imports: &[String], has_wrappers: bool) -> bool {
    imports.iter().any(|name| {
        let is_wrapped = has_wrappers && (name.starts_with("cuda") || name == "dlopen");
        let copies = name.starts_with("cu")
            && ["Async", "HostRegister", "GetProcAddress"].iter().any(|part| name.contains(part));
        !is_wrapped && (copies || name == "dlopen")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_one(imports: &[&str]) -> bool {
        is_outsider(
            &imports.iter().map(|&name| name.to_owned()).collect::<Vec<_>>(),
            imports.contains(&WRAPPERS_SIGN),
        )
    }

    #[test]
    fn wrapped_calls_and_synchronous_ones_keep_their_waits() {
        assert!(!is_one(&[WRAPPERS_SIGN, "cudaMemcpyAsync", "dlopen", "cublasSgemm_v2"]));
        assert!(!is_one(&["cudaMemcpy", "cublasSetVector", "curl_easy_init", "malloc"]));
    }

    #[test]
    fn any_other_way_to_an_asynchronous_copy_counts() {
        assert!(is_one(&["cudaMemcpyAsync_ptsz"]));
        assert!(is_one(&["dlopen"]));
        assert!(is_one(&[WRAPPERS_SIGN, "cublasGetVectorAsync"]));
        assert!(is_one(&[WRAPPERS_SIGN, "cuMemcpyHtoDAsync_v2"]));
    }
}
