//! Makes the simulator's image, a shared library for the host, of the IR that a device link's inputs carry.
//!
//! nvlink has linked the same inputs first. So what a GPU's link refuses is refused, and each kernel has the
//! registers and the shared memory that decide its grid on a GPU.

use crate::toolchain::{Home, Llvm};
use crate::words::{CPU_TRIPLE, joined};
use anyhow::{Context, Result};
use berth_abi::ARENA_SYMBOL;
use berth_abi::kept_code::part_name;
use berth_abi::simulator::{LIBRARY_FILE, LINK_FLAG, RESOURCES_PREFIX};
use std::ffi::OsStr;
use std::fmt::Write;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// Starts each line that nvlink prints for `-v`.
pub const INFORMATION: &str = "nvlink info";

pub struct Link<'a> {
    pub clang: &'a Path,
    pub parts: &'a [&'a [u8]],
    pub arena_bytes: Option<u64>,
    /// What nvlink has printed for `-v`.
    pub listing: &'a str,
}

impl Link<'_> {
    pub fn run(&self, folder: &Path, output: &OsStr) -> Result<ExitStatus> {
        let (home, module) = (Home::find()?, folder.join("image.ll"));
        for (index, part) in self.parts.iter().enumerate() {
            std::fs::write(folder.join(part_name(index)), part)?;
        }
        let library = home.support_for(Llvm::V22).join(LIBRARY_FILE);
        std::fs::copy(&library, folder.join(LIBRARY_FILE))
            .with_context(|| format!("{} is missing; run scripts/setup", library.display()))?;
        std::fs::write(&module, self.first_module())?;
        let mut clang = Command::new(self.clang);
        clang.env_remove("CCC_OVERRIDE_OPTIONS").args([
            "--no-default-config",
            "-O0",
            "-fPIC",
            "-shared",
            "-w",
        ]);
        clang.arg(joined("-fpass-plugin=", home.plugin(Llvm::V22))).arg(module);
        clang.args(["-Wl,-Bsymbolic,--no-undefined,--strip-all", "-lm", "-o"]).arg(output);
        clang.status().with_context(|| format!("cannot run {}", self.clang.display()))
    }

    /// The plugin links the parts into it.
    fn first_module(&self) -> String {
        let mut text = format!(
            "target triple = \"{CPU_TRIPLE}\"\n!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{LINK_FLAG}\", i32 1}}\n"
        );
        if let Some(bytes) = self.arena_bytes {
            _ = writeln!(
                text,
                "@{ARENA_SYMBOL} = addrspace(4) global [{bytes} x i8] zeroinitializer, align 64"
            );
        }
        for (kernel, [registers, shared]) in resources(self.listing) {
            _ = writeln!(
                text,
                "@\"{RESOURCES_PREFIX}{kernel}\" = constant [2 x i32] [i32 {registers}, i32 {shared}]"
            );
        }
        text
    }
}

/// Each kernel's symbol, with its registers and its bytes of shared memory.
fn resources(listing: &str) -> impl Iterator<Item = (&str, [u32; 2])> {
    listing.split("Function properties for '").skip(1).filter_map(|entry| {
        let (kernel, rest) = entry.split_once('\'')?;
        let count = |unit| rest.split_once(unit)?.0.rsplit(' ').next()?.parse().ok();
        Some((kernel, [count(" registers")?, count(" bytes smem")?]))
    })
}
