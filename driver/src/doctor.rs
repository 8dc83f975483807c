//! `berth doctor`: what Berth found on this machine, and what to install.

use crate::flags::DEFAULT_ARCHITECTURE;
use crate::fortran;
use crate::toolchain::{self, Clang, Home};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;

/// Tells whether programs can be built and run. A machine that only builds needs no GPU.
pub fn run(home: &Home) -> bool {
    let clang = Clang::find(home, None);
    let mut checks = vec![
        ("Berth", describe_berth(home)),
        ("CUDA", toolchain::find_cuda(home, None).and_then(|root| describe_cuda(&root))),
    ];
    match clang {
        Err(error) => checks.push(("Clang", Err(error))),
        Ok(clang) => {
            let found = format!("{} at {}", clang.version, clang.program.display());
            let libomp =
                clang.libomp(home).with_context(|| format!("install libomp-{}-dev", clang.llvm));
            checks.push(("Clang", home.check(clang.llvm).map(|()| found)));
            checks.push(("libomp", libomp.map(|libomp| format!("in {}", libomp.folder.display()))));
        }
    }
    for (name, check) in &checks {
        match check {
            Ok(found) => println!("{name:<8}ok       {found}"),
            Err(error) => println!("{name:<8}MISSING  {error:#}"),
        }
    }
    match fortran::locate(home, None) {
        Ok(flang) => println!("Flang   ok       at {}", flang.display()),
        Err(absence) => println!("Flang   none     {absence:#}; only berth-fc needs it"),
    }
    let gpus = toolchain::local_architectures();
    match &gpus {
        Ok(Ok(names)) => println!("GPU     ok       {}", names.join(", ")),
        Ok(Err(absence)) => println!(
            "GPU     none     {absence}; programs are built for {DEFAULT_ARCHITECTURE}, and run here on the host or with --berth-device=cpu or sim"
        ),
        Err(error) => println!("GPU     UNUSABLE {error}"),
    }
    gpus.is_ok() && checks.iter().all(|(_, check)| check.is_ok())
}

fn describe_berth(home: &Home) -> Result<String> {
    let built = home.built_for();
    ensure!(!built.is_empty(), "there is no plugin in {}; run scripts/setup", home.0.display());
    built.iter().try_for_each(|&llvm| home.check(llvm))?;
    let built: Vec<_> = built.iter().map(ToString::to_string).collect();
    let version = env!("CARGO_PKG_VERSION");
    Ok(format!("{version} in {}, built for Clang {}", home.0.display(), built.join(" and ")))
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
