//! Finds Berth's own files, Clang and the CUDA toolkit.

use anyhow::{Context, Result, ensure};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The plugin is built for this LLVM and loads in no other.
pub const LLVM_MAJOR: &str = "22";
const CUDA_PARTS: [&str; 4] =
    ["bin/ptxas", "bin/nvlink", "nvvm/libdevice/libdevice.10.bc", "include"];

/// The folder of the running program, which holds the rest of Berth.
pub struct Home(pub PathBuf);

impl Home {
    pub fn find() -> Result<Home> {
        let program = env::current_exe().context("cannot find Berth's folder")?;
        Ok(Home(program.parent().context("cannot find Berth's folder")?.to_owned()))
    }

    pub fn plugin(&self) -> PathBuf {
        self.0.join(format!("libberth_llvm{LLVM_MAJOR}.so"))
    }

    pub fn openacc_front_end(&self) -> PathBuf {
        self.0.join(format!("libberth_openacc{LLVM_MAJOR}.so"))
    }

    /// The plugin for Clang's front end, which reads `#pragma memcuda`.
    pub fn front_end(&self) -> PathBuf {
        self.0.join(format!("libberth_clang{LLVM_MAJOR}.so"))
    }

    pub fn runtime(&self) -> PathBuf {
        self.0.join("libberth.so")
    }

    /// Holds the device runtime, the stand-ins for LLVM's offload libraries and for nvlink, and
    /// links to the toolchain that set-up found.
    pub fn support(&self) -> PathBuf {
        self.0.join("berth-support")
    }

    pub fn device_runtime(&self) -> PathBuf {
        self.support().join("device.bc")
    }

    pub fn check(&self) -> Result<()> {
        for file in [
            self.plugin(),
            self.front_end(),
            self.openacc_front_end(),
            self.runtime(),
            self.device_runtime(),
        ] {
            ensure!(file.exists(), "{} is missing; run scripts/setup", file.display());
        }
        Ok(())
    }
}

pub struct Clang {
    pub program: PathBuf,
    pub version: String,
}

impl Clang {
    /// The one that is named, by option or `BERTH_CLANG`; else set-up's; else the one on `PATH`.
    pub fn find(home: &Home, named: Option<&Path>) -> Result<Clang> {
        let remedy = format!(
            "install clang-{LLVM_MAJOR} (scripts/setup does), or name it with --berth-clang= or BERTH_CLANG"
        );
        let program = match named.map(Path::to_owned).or_else(|| path_in("BERTH_CLANG")) {
            Some(named) => which::which(&named)
                .ok()
                .with_context(|| format!("there is no Clang at {}; {remedy}", named.display()))?,
            None => [
                home.support().join("llvm/bin/clang"),
                format!("clang-{LLVM_MAJOR}").into(),
                "clang".into(),
            ]
            .into_iter()
            .find_map(|candidate| which::which(candidate).ok()?.canonicalize().ok())
            .with_context(|| format!("cannot find Clang; {remedy}"))?,
        };
        let output = Command::new(&program)
            .arg("-dumpversion")
            .output()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        ensure!(
            version.split('.').next() == Some(LLVM_MAJOR),
            "{} has version '{version}', and Berth needs Clang {LLVM_MAJOR}; {remedy}",
            program.display()
        );
        Ok(Clang { program, version })
    }

    /// A program of the same LLVM.
    fn tool(&self, name: &str) -> Option<PathBuf> {
        Some(self.program.canonicalize().ok()?.with_file_name(name))
    }

    /// Of the linkers, only this LLVM's own can run the plugin.
    pub fn has_lld(&self) -> bool {
        self.tool("ld.lld").is_some_and(|lld| lld.exists())
    }

    /// The folder of this LLVM's libomp.
    pub fn library_folder(&self) -> Option<PathBuf> {
        Some(self.tool("clang")?.parent()?.with_file_name("lib"))
            .filter(|folder| folder.join("libomp.so").exists())
    }

    /// The architectures of this machine's NVIDIA GPUs, each once.
    pub fn local_architectures(&self) -> Vec<String> {
        let output = self.tool("nvptx-arch").and_then(|tool| Command::new(tool).output().ok());
        let listing = output
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
            .unwrap_or_default();
        let names: std::collections::BTreeSet<_> =
            listing.lines().filter(|line| line.starts_with("sm_")).collect();
        names.into_iter().map(str::to_owned).collect()
    }
}

/// The toolkit that is named, by `--cuda-path` or `CUDA_PATH`; else set-up's; else the machine's.
pub fn find_cuda(home: &Home, named: Option<&Path>) -> Result<PathBuf> {
    let remedy = "run scripts/setup, name one with --cuda-path= or CUDA_PATH, or build with --berth-device=cpu";
    let lacks = |root: &Path| CUDA_PARTS.into_iter().find(|part| !root.join(part).exists());
    if let Some(root) = named.map(Path::to_owned).or_else(|| path_in("CUDA_PATH")) {
        if let Some(part) = lacks(&root) {
            anyhow::bail!("{} is not a CUDA toolkit: it has no {part}; {remedy}", root.display());
        }
        return Ok(std::path::absolute(root)?);
    }
    let on_path = which::which("ptxas")
        .ok()
        .and_then(|ptxas| Some(ptxas.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let candidates = [
        Some(home.support().join("cuda")),
        path_in("CUDA_HOME"),
        on_path,
        Some("/usr/local/cuda".into()),
    ];
    let found = candidates.into_iter().flatten().find(|root| lacks(root).is_none());
    Ok(found.with_context(|| format!("cannot find a CUDA toolkit; {remedy}"))?.canonicalize()?)
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
