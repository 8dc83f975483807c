//! The LLVMs that Berth is built for, and where their Clangs differ for the driver.

use crate::arguments::Request;
use crate::words::joined;
use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

/// As `CUDA_VERSION` gives it. Clang 19 includes headers that it no longer has.
const CUDA_13: u32 = 13000;
const ONLY_BEFORE_CUDA_13: [&str; 3] = ["sm_70", "sm_72", "sm_101"];
const ONLY_FROM_CUDA_13: [&str; 2] = ["sm_88", "sm_110"];

const REMEDY: &str = "name Clang 22 with --berth-clang= or BERTH_CLANG";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Llvm {
    V19 = 19,
    V22 = 22,
}

impl fmt::Display for Llvm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", *self as u32)
    }
}

impl Llvm {
    /// The preferred one is first.
    pub const ALL: [Llvm; 2] = [Llvm::V22, Llvm::V19];

    /// From a version such as `19.1.7`.
    pub fn of(version: &str) -> Option<Llvm> {
        let major = version.split('.').next()?;
        Llvm::ALL.into_iter().find(|llvm| llvm.to_string() == major)
    }

    /// Refuses what only Clang 22 can compile.
    pub fn check_request(self, request: &Request, toolkit: Option<&Path>) -> Result<()> {
        if self == Llvm::V22 {
            return Ok(());
        }
        ensure!(!request.openacc, "OpenACC needs Clang 22, and this is Clang {self}; {REMEDY}");
        let cuda = toolkit.filter(|_| request.cuda).and_then(cuda_version).unwrap_or(0);
        ensure!(
            cuda < CUDA_13,
            "Clang {self} cannot compile CUDA source against CUDA {}; {REMEDY}, or CUDA 12 with --cuda-path= or CUDA_PATH",
            cuda / 1000
        );
        Ok(())
    }

    pub fn check_simulator(self) -> Result<()> {
        ensure!(
            self == Llvm::V22,
            "the simulator needs Clang 22, and this is Clang {self}; {REMEDY}"
        );
        Ok(())
    }

    pub fn check_fortran(self) -> Result<()> {
        ensure!(self == Llvm::V22, "Fortran needs LLVM 22, and this is LLVM {self}; {REMEDY}");
        Ok(())
    }

    /// What its code generator for GPUs needs, in the compiler and in the linker. That of 19 takes
    /// constructors only in a module that is marked as OpenMP's, and the plugin removes that mark.
    pub fn gpu_option(self) -> Option<&'static str> {
        (self == Llvm::V19).then_some("-nvptx-lower-global-ctor-dtor")
    }

    /// Clang's flags that hand these to the linker of a device's code.
    pub fn for_device_linker(
        self,
        triple: &str,
        flags: impl IntoIterator<Item = OsString>,
    ) -> Vec<OsString> {
        let (mut words, mut for_host) = (Vec::new(), Vec::new());
        for flag in flags {
            if self == Llvm::V19 {
                // There they reach a second Clang, and the optimiser runs before that, in the wrapper.
                words.push("-Xlinker".into());
                let option = flag.to_str().and_then(|flag| flag.strip_prefix("--plugin-opt="));
                for_host.extend(option.map(|option| joined("-Wl,--offload-opt=", option)));
            }
            words.push(flag);
        }
        // Only the wrapper knows those options, and Clang 19 runs it unasked only for OpenMP.
        for_host.extend((self == Llvm::V19).then(|| "--offload-link".into()));
        let words = words.into_iter().flat_map(|word| [joined("-Xoffload-linker-", triple), word]);
        words.chain(for_host).collect()
    }
}

/// The flag that these GPUs need, if any. Refuses one that the toolkit does not know.
pub fn flag_for_gpus<'a>(
    names: impl Iterator<Item = &'a str>,
    toolkit: &Path,
) -> Result<Option<&'static str>> {
    let mut flag = None;
    for name in names {
        let plain = name.trim_end_matches(char::is_alphabetic);
        let is_new = ONLY_FROM_CUDA_13.contains(&plain);
        if is_new || ONLY_BEFORE_CUDA_13.contains(&plain) {
            ensure!(
                cuda_version(toolkit).is_none_or(|cuda| (cuda >= CUDA_13) == is_new),
                "{name} needs CUDA {}; name that toolkit with --cuda-path= or CUDA_PATH",
                if is_new { "13 or later" } else { "12" }
            );
        }
        // Clang 22 takes CUDA 13 for 12.9, whose PTX does not have them.
        flag = flag.or(is_new.then_some("--cuda-feature=+ptx90"));
    }
    Ok(flag)
}

fn cuda_version(toolkit: &Path) -> Option<u32> {
    let header = std::fs::read(toolkit.join("include/cuda.h")).ok()?;
    let header = String::from_utf8_lossy(&header);
    header.lines().find_map(|line| line.strip_prefix("#define CUDA_VERSION ")?.trim().parse().ok())
}
