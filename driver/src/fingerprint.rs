//! Keeps a compiler cache from a stale hit.
//!
//! ccache knows a compilation by the compiler's own file, its arguments and what `-E` prints. That leaves
//! out the plugins, the Clang and the GPU that Berth chooses, flags from configuration files, and source
//! that only the device's compilation sees. So `-E` also prints a pragma with a hash of those. Where ccache
//! would not see that pragma, it is kept from caching.

use crate::arguments::without_outputs;
use crate::invocation::Invocation;
use crate::toolchain::Home;
use crate::words::joined;
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Stdio;

/// What `berth-cc` adds to `ours`, its other flags.
pub fn flags(home: &Home, invocation: &Invocation, ours: &[OsString]) -> Result<Vec<OsString>> {
    let Invocation { request, plan, line, .. } = invocation;
    let has_hidden_flags = !plan.configurations.is_empty() || line.overrides.is_some();
    Ok(match request.only_preprocesses {
        _ if !request.offloads() && !has_hidden_flags => Vec::new(),
        true if !request.shapes_preprocessing => with_pragma(home, invocation, ours)?,
        // In its depend mode, ccache reads this file and runs no preprocessor.
        false if plan.front_end_has("-dependency-file") => uncached(home).into(),
        _ => Vec::new(),
    })
}

/// For a compilation that no fingerprint stands for.
pub fn uncached(home: &Home) -> [OsString; 2] {
    // By its path, since -MMD leaves out the headers of a system folder.
    include(home.support().join("include/berth/uncached.h"))
}

/// Only the first plain `-include` can be a precompiled header.
fn include(header: impl AsRef<OsStr>) -> [OsString; 2] {
    [joined("-Xclang=", "-include"), joined("-Xclang=", header)]
}

fn with_pragma(home: &Home, invocation: &Invocation, ours: &[OsString]) -> Result<Vec<OsString>> {
    let Invocation { clang, request, plan, line, .. } = invocation;
    let mut hasher = DefaultHasher::new();
    for part in home.compiler_parts(clang.llvm) {
        let bytes = std::fs::read(&part);
        bytes.with_context(|| format!("cannot read {}", part.display()))?.hash(&mut hasher);
    }
    if request.offloads() {
        let mut device = line.clang();
        device.args(without_outputs(&line.words)).args(ours).arg("--offload-device-only");
        let device = device.stdin(Stdio::null()).output();
        let device = device.with_context(|| format!("cannot run {}", clang.program.display()))?;
        (device.stdout, device.stderr).hash(&mut hasher);
    }
    let flags = [&plan.flags, &plan.device_flags].map(|flags| without_outputs(flags));
    let installed = clang.program.metadata()?.modified()?;
    (&clang.program, &clang.version, installed, ours, flags).hash(&mut hasher);
    let pragma = format!(r#"_Pragma("berth fingerprint {:016x}")"#, hasher.finish());
    let header = include(home.support().join("include/berth/fingerprint.h"));
    Ok([joined("-D__BERTH_FINGERPRINT__=", pragma)].into_iter().chain(header).collect())
}
