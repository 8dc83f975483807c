//! `berth doctor`: what Berth found on this machine, and what to install.

use crate::flags::DEFAULT_ARCHITECTURE;
use crate::toolchain::{self, Clang, Home, LLVM_MAJOR};
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

/// Tells whether programs can be built. A machine that only builds needs no GPU.
pub fn run(home: &Home) -> bool {
    let clang = Clang::find(home, None);
    let mut checks = vec![
        (
            "Berth",
            home.check().map(|()| format!("{} in {}", env!("CARGO_PKG_VERSION"), home.0.display())),
        ),
        ("CUDA", toolchain::find_cuda(home, None).and_then(|root| describe_cuda(&root))),
    ];
    let mut gpus = Vec::new();
    match clang {
        Err(error) => checks.push(("Clang", Err(error))),
        Ok(clang) => {
            let libomp =
                clang.library_folder().with_context(|| format!("install libomp-{LLVM_MAJOR}-dev"));
            checks.push(("Clang", Ok(format!("{} at {}", clang.version, clang.program.display()))));
            checks.push(("libomp", libomp.map(|folder| format!("in {}", folder.display()))));
            gpus = clang.local_architectures();
        }
    }
    for (name, check) in &checks {
        match check {
            Ok(found) => println!("{name:<8}ok       {found}"),
            Err(error) => println!("{name:<8}MISSING  {error:#}"),
        }
    }
    match gpus.is_empty() {
        true => println!(
            "GPU     none     programs are built for {DEFAULT_ARCHITECTURE}, and run here on the host or with --berth-device=cpu; to use a GPU, install the NVIDIA driver"
        ),
        false => println!("GPU     ok       {}", gpus.join(", ")),
    }
    checks.iter().all(|(_, check)| check.is_ok())
}

fn describe_cuda(root: &Path) -> Result<String> {
    let output = Command::new(root.join("bin/ptxas"))
        .arg("--version")
        .output()
        .context("cannot run ptxas")?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text
        .split_whitespace()
        .find_map(|word| word.strip_prefix('V'))
        .context("ptxas gives no version")?;
    Ok(format!("{version} at {}", root.display()))
}
