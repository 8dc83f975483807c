//! Keeps a compiler cache from a stale hit.
//!
//! ccache knows a compilation by `berth-cc`'s own file, its arguments and what `-E` prints. That leaves
//! out the plugins, the Clang and the GPU that Berth chooses, and source that only the device's
//! compilation sees. So `-E` also prints a pragma with a hash of those.

use crate::flags::joined;
use crate::toolchain::{Clang, Home};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::{Command, Stdio};

/// The flags that add the pragma. `ours` are Berth's other flags, and `theirs` the user's, without those
/// that name an output.
pub fn flags(
    home: &Home,
    clang: &Clang,
    ours: &[OsString],
    theirs: &[OsString],
) -> Result<Vec<OsString>> {
    let mut hasher = DefaultHasher::new();
    for part in home.compiler_parts(clang.llvm) {
        let bytes = std::fs::read(&part);
        bytes.with_context(|| format!("cannot read {}", part.display()))?.hash(&mut hasher);
    }
    let device = Command::new(&clang.program)
        .args(ours)
        .arg("--offload-device-only")
        .args(theirs)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", clang.program.display()))?;
    let installed = clang.program.metadata()?.modified()?;
    (&clang.program, &clang.version, installed, ours, device.stdout, device.stderr)
        .hash(&mut hasher);
    let pragma = format!(r#"_Pragma("berth fingerprint {:016x}")"#, hasher.finish());
    // Only the first plain -include can be a precompiled header.
    let header = ["-include", "berth/fingerprint.h"].map(|word| joined("-Xclang=", word));
    Ok([joined("-D__BERTH_FINGERPRINT__=", pragma)].into_iter().chain(header).collect())
}
