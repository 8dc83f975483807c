//! What a CUDA program needs beyond Berth's other flags: the directives, the wrappers and the CUDA runtime.

use crate::toolchain::Home;
use crate::words::joined;
use std::ffi::OsString;
use std::path::Path;

pub fn compile(home: &Home, toolkit: &Path) -> Vec<OsString> {
    vec![
        joined("--include=", home.support().join("include/berth/memcuda.h")),
        "--cuda-include-ptx=all".into(),
        // From CUDA 13 on, Thrust and CUB are here.
        joined("-idirafter", toolkit.join("include/cccl")),
    ]
}

/// Like nvcc, it links the static CUDA runtime unless one is named. Clang puts the user's own `-L` before
/// those that go straight to the linker.
pub fn link(home: &Home, toolkit: &Path, names_cudart: bool) -> Vec<OsString> {
    let support = home.support();
    let mut flags = vec![support.join("cuda-wrappers.o").into(), "-lberth".into()];
    let folder =
        ["lib64", "lib"].map(|name| toolkit.join(name)).into_iter().find(|one| one.exists());
    if let Some(folder) = &folder {
        flags.extend([joined("-L", folder), "-rpath".into(), folder.into()]);
    }
    flags.push(match (names_cudart, folder) {
        (true, _) => joined("-L", support.join("cudart")),
        (false, Some(folder)) => folder.join("libcudart_static.a").into(),
        (false, None) => "-lcudart_static".into(),
    });
    let for_linker = flags.into_iter().flat_map(|flag| ["-Xlinker".into(), flag]);
    for_linker.chain([joined("@", support.join("cuda-wrappers.options"))]).collect()
}
