//! The LLVMs that Berth is built for, and where their Clangs differ for the driver.

use crate::arguments::Request;
use crate::words::joined;
use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

/// CUDA 13.0, as `CUDA_VERSION` gives it. Clang 19 includes headers that it no longer has.
const TOO_NEW_FOR_19: u32 = 13000;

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
            cuda < TOO_NEW_FOR_19,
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

fn cuda_version(toolkit: &Path) -> Option<u32> {
    let header = std::fs::read(toolkit.join("include/cuda.h")).ok()?;
    let header = String::from_utf8_lossy(&header);
    header.lines().find_map(|line| line.strip_prefix("#define CUDA_VERSION ")?.trim().parse().ok())
}
