//! Finds Berth's own files, Clang and the CUDA toolkit.

mod versions;

pub use versions::{Llvm, flag_for_gpus};

use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::env;
use std::iter::once;
use std::path::{Path, PathBuf};
use std::process::Command;

/// LLVM's own build puts its runtimes in a folder for their target.
const LIBRARY_FOLDERS: [&str; 4] =
    ["lib", "lib64", "lib/x86_64-unknown-linux-gnu", "lib/x86_64-pc-linux-gnu"];
const CLANG_REMEDY: &str =
    "install clang-22 (scripts/setup does), or name it with --berth-clang= or BERTH_CLANG";
const CUDA_PARTS: [&str; 4] =
    ["bin/ptxas", "bin/nvlink", "nvvm/libdevice/libdevice.10.bc", "include"];

/// The folder of the running program, which holds the rest of Berth.
pub struct Home(pub PathBuf);

impl Home {
    pub fn find() -> Result<Home> {
        let program = env::current_exe().context("cannot find Berth's folder")?;
        Ok(Home(program.parent().context("cannot find Berth's folder")?.to_owned()))
    }

    /// A plugin is built for one LLVM, and loads in no other.
    pub fn plugin(&self, llvm: Llvm) -> PathBuf {
        self.0.join(format!("libberth_llvm{llvm}.so"))
    }

    pub fn openacc_front_end(&self) -> PathBuf {
        self.0.join(format!("libberth_openacc{}.so", Llvm::V22))
    }

    /// The plugin for Clang's front end, which reads `#pragma memcuda`. That for 19 refuses it. Both
    /// correct OpenMP's directives.
    pub fn front_end(&self, llvm: Llvm) -> PathBuf {
        self.0.join(format!("libberth_clang{llvm}.so"))
    }

    /// Clang takes a tool from the program whose name is this and the tool's.
    pub fn tool_prefix(&self) -> PathBuf {
        self.0.join("berth-")
    }

    pub fn runtime(&self) -> PathBuf {
        self.0.join("libberth.so")
    }

    /// Holds the headers, the stand-ins for LLVM's offload library and for nvlink, and links to the
    /// toolchain that set-up found.
    pub fn support(&self) -> PathBuf {
        self.0.join("berth-support")
    }

    /// Holds the device runtime as that LLVM's bitcode, and the stand-ins for LLVM's own.
    pub fn support_for(&self, llvm: Llvm) -> PathBuf {
        self.support().join(llvm.to_string())
    }

    pub fn device_runtime(&self, llvm: Llvm) -> PathBuf {
        self.support_for(llvm).join("device.bc")
    }

    /// The files that decide what an object holds.
    pub fn compiler_parts(&self, llvm: Llvm) -> impl Iterator<Item = PathBuf> {
        let openacc = (llvm == Llvm::V22).then(|| self.openacc_front_end());
        [self.plugin(llvm), self.front_end(llvm), self.device_runtime(llvm)]
            .into_iter()
            .chain(openacc)
    }

    pub fn assembler(&self) -> PathBuf {
        self.0.join("berth-assembler")
    }

    /// The LLVMs that there is a plugin for.
    pub fn built_for(&self) -> Vec<Llvm> {
        Llvm::ALL.into_iter().filter(|&llvm| self.plugin(llvm).exists()).collect()
    }

    pub fn check(&self, llvm: Llvm) -> Result<()> {
        ensure!(
            self.plugin(llvm).exists(),
            "this Berth is not built for Clang {llvm}; run scripts/setup --add {llvm}"
        );
        for file in self.compiler_parts(llvm).chain([
            self.runtime(),
            self.0.join("berth-clang-linker-wrapper"),
            self.assembler(),
        ]) {
            ensure!(file.exists(), "{} is missing; run scripts/setup", file.display());
        }
        Ok(())
    }
}

pub struct Clang {
    pub program: PathBuf,
    pub version: String,
    pub llvm: Llvm,
}

pub struct Libomp {
    /// Where programs find it when they run.
    pub folder: PathBuf,
    /// Set-up's folder with `omp.h` and `libomp.so`, for a Clang that has neither.
    pub unpacked: Option<PathBuf>,
}

impl Clang {
    pub fn find(home: &Home, named: Option<&Path>) -> Result<Clang> {
        Clang::identify(Clang::locate(home, named)?, None)
    }

    /// The one that is named, by option or `BERTH_CLANG`; else set-up's; else one on `PATH`.
    pub fn locate(home: &Home, named: Option<&Path>) -> Result<PathBuf> {
        match named.map(Path::to_owned).or_else(|| path_in("BERTH_CLANG")) {
            Some(named) => which::which(&named).ok().with_context(|| {
                format!("there is no Clang at {}; {CLANG_REMEDY}", named.display())
            }),
            None => once(home.support().join("llvm/bin/clang"))
                .chain(home.built_for().iter().map(|llvm| format!("clang-{llvm}").into()))
                .chain(["clang".into()])
                .find_map(|candidate| which::which(candidate).ok()?.canonicalize().ok())
                .with_context(|| format!("cannot find Clang; {CLANG_REMEDY}")),
        }
    }

    /// Runs it only if its `version` is not known.
    pub fn identify(program: PathBuf, version: Option<String>) -> Result<Clang> {
        let version = match version {
            Some(version) => version,
            None => {
                let output = Command::new(&program).arg("-dumpversion").output();
                let output = output.with_context(|| format!("cannot run {}", program.display()))?;
                String::from_utf8_lossy(&output.stdout).trim().to_owned()
            }
        };
        let llvm = Llvm::of(&version).with_context(|| {
            let program = program.display();
            format!(
                "{program} has version '{version}', and Berth needs Clang 22 or 19; {CLANG_REMEDY}"
            )
        })?;
        Ok(Clang { program, version, llvm })
    }

    /// A program of the same LLVM.
    fn tool(&self, name: &str) -> Option<PathBuf> {
        Some(self.program.canonicalize().ok()?.with_file_name(name))
    }

    /// Of the linkers, only this LLVM's own can run the plugin.
    pub fn has_lld(&self) -> bool {
        self.tool("ld.lld").is_some_and(|lld| lld.exists())
    }

    /// This LLVM's own, or else the one that set-up unpacked for it.
    pub fn libomp(&self, home: &Home) -> Option<Libomp> {
        let prefix = self.tool("clang")?.parent()?.parent()?.to_owned();
        let mut own = LIBRARY_FOLDERS.iter().map(|name| prefix.join(name));
        if let Some(folder) = own.find(|folder| folder.join("libomp.so").exists()) {
            return Some(Libomp { folder, unpacked: None });
        }
        let unpacked = home.support_for(self.llvm).join("omp");
        let folder = unpacked.join("libomp.so").canonicalize().ok()?.parent()?.to_owned();
        Some(Libomp { folder, unpacked: Some(unpacked) })
    }
}

/// The architectures of this machine's NVIDIA GPUs, each once. As [`berth_libcuda::gpu_count`], it tells
/// a driver that cannot serve them from their absence.
pub fn local_architectures() -> Result<Result<Vec<String>>> {
    Ok(berth_libcuda::gpu_count()?.and_then(|count| {
        let numbers =
            (0..count).map(berth_libcuda::architecture).collect::<Result<BTreeSet<_>>>()?;
        Ok(numbers.iter().map(|number| format!("sm_{number}")).collect())
    }))
}

/// The toolkit that is named, by `--cuda-path` or `CUDA_PATH`; else set-up's; else the machine's.
pub fn find_cuda(home: &Home, named: Option<&Path>) -> Result<PathBuf> {
    let remedy = "run scripts/setup, name one with --cuda-path= or CUDA_PATH, or build with --berth-device=cpu";
    let lacks = |root: &Path| CUDA_PARTS.into_iter().find(|part| !root.join(part).exists());
    if let Some(root) = named.map(Path::to_owned).or_else(|| path_in("CUDA_PATH")) {
        if has_headers_apart(&root) {
            return links_for(home, &root);
        } else if let Some(part) = lacks(&root) {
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
    let found = candidates
        .into_iter()
        .flatten()
        .find(|root| lacks(root).is_none() && !has_headers_apart(root));
    Ok(found.with_context(|| format!("cannot find a CUDA toolkit; {remedy}"))?.canonicalize()?)
}

/// The device runtime relies on threads of a warp making progress independently.
pub const OLDEST_ARCHITECTURE: u32 = 70;

/// Of a name such as `sm_90a`.
pub fn is_supported(architecture: &str) -> bool {
    let digits =
        architecture.strip_prefix("sm_").map(|rest| rest.trim_end_matches(char::is_alphabetic));
    digits.and_then(|digits| digits.parse().ok()) >= Some(OLDEST_ARCHITECTURE)
}

/// As conda lays a toolkit out.
fn has_headers_apart(root: &Path) -> bool {
    !root.join("include/cuda.h").exists()
        && root.join("targets/x86_64-linux/include/cuda.h").exists()
}

/// Set-up's folder of links, which shows Clang such a toolkit in the usual layout.
fn links_for(home: &Home, root: &Path) -> Result<PathBuf> {
    let links = home.support().join("cuda");
    let tools = |root: &Path| root.join("bin").canonicalize().ok();
    ensure!(
        tools(root).is_some() && tools(root) == tools(&links),
        "{0} has CUDA's headers in targets/, where Clang does not look; run scripts/setup with CUDA_PATH={0}",
        root.display()
    );
    Ok(links.canonicalize()?)
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
