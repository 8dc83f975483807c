//! The flags that make Clang build with Berth.

use crate::arguments::Request;
use crate::cuda;
use crate::host_checks::HostChecks;
use crate::options::{Device, Options};
use crate::toolchain::{self, Clang, Home, Libomp, Llvm, OLDEST_ARCHITECTURE, is_supported};
use crate::words::{CPU_TRIPLE, for_plugin, joined};
use anyhow::{Result, bail, ensure};
use berth_abi::kept_code::Stage;
use std::ffi::OsString;
use std::path::PathBuf;

/// For a machine with no GPU of its own.
pub const DEFAULT_ARCHITECTURE: &str = "sm_90";
/// Version 3.3.
const OPENACC_VERSION: &str = "202211";
const GPU_TRIPLE: &str = "nvptx64-nvidia-cuda";

pub struct Flags {
    /// What both steps need. They go after the user's flags, which would otherwise undo them.
    pub offload: Vec<OsString>,
    pub compile: Vec<OsString>,
    pub link: Vec<OsString>,
    /// The toolkit, where `berth-cc` is to run its `ptxas` through [`crate::assembler`].
    pub keeps_ptx_with: Option<PathBuf>,
}

/// What the flags depend on of the machine.
struct Found<'a> {
    home: &'a Home,
    llvm: Llvm,
    libomp: Option<Libomp>,
    /// Absent for the CPU device.
    cuda: Option<PathBuf>,
    /// The flags that choose the device, where the user's own do not.
    target: Vec<String>,
}

impl Flags {
    pub fn find(
        home: &Home,
        clang: &Clang,
        options: &Options,
        request: &Request,
        links_cuda: bool,
    ) -> Result<Flags> {
        let llvm = clang.llvm;
        home.check(llvm)?;
        ensure!(
            !request.cuda || options.device != Device::Cpu,
            "the CPU device cannot run CUDA kernels; leave out --berth-device=cpu"
        );
        if options.device == Device::Sim {
            llvm.check_simulator()?;
            ensure!(
                !request.cuda,
                "the simulator cannot run CUDA kernels; leave out --berth-device=sim"
            );
        }
        ensure!(
            !(options.static_runtime && request.links_library),
            "a shared library cannot hold the runtime, since a process has one; give --berth-static-runtime only to a program's link"
        );
        let local =
            || toolchain::local_architectures().ok().and_then(Result::ok).unwrap_or_default();
        let (device, mut target) = choose_target(options.device, request, local)?;
        let cuda = (device != Device::Cpu)
            .then(|| toolchain::find_cuda(home, request.cuda_path.as_deref()))
            .transpose()?;
        llvm.check_request(request, cuda.as_deref())?;
        if let Some(toolkit) = &cuda {
            let chosen = target.iter().flat_map(|flag| flag.split(['=', ',']));
            let names = request.architectures.iter().map(String::as_str).chain(chosen);
            target.extend(toolchain::flag_for_gpus(names, toolkit)?.map(str::to_owned));
        }
        let found = Found { libomp: clang.libomp(home), home, llvm, cuda, target };
        let mut flags = Flags {
            offload: found.offload(),
            compile: found.compile(options),
            link: found.link(options, clang),
            // A CUDA program's PTX is in its fat binary. The driver would not know flags for `ptxas`.
            keeps_ptx_with: (found.cuda.clone())
                .filter(|_| options.device == Device::Gpu && !request.cuda && !request.names_ptxas),
        };
        // The link would not know those flags, and LLVM 19 compiles no kernels there.
        if found.cuda.is_some() && llvm == Llvm::V22 && !request.names_ptxas {
            flags.compile.extend(for_plugin(format!("-berth-link={}", Stage::Keep).into()));
        }
        let host = HostChecks::find(home, clang, request);
        flags.compile.splice(0..0, host.compile(options));
        flags.link.extend(host.link());
        if request.finds_libatomic {
            // Clang calls it for an atomic update or a reduction of a complex number.
            let as_needed = ["--push-state", "--as-needed", "-latomic", "--pop-state"];
            flags
                .offload
                .extend(as_needed.into_iter().flat_map(|flag| ["-Xlinker".into(), flag.into()]));
        }
        if !request.links_partly {
            let wrappers = |kind| home.support().join(format!("pages-wrappers.{kind}"));
            flags.link.extend([
                "-Xlinker".into(),
                wrappers("o").into(),
                joined("@", wrappers("options")),
            ]);
        }
        if request.checks_addresses && device == Device::Cpu {
            // The sanitizer would pad the device's variables, whose sizes must be the host's.
            flags.compile.extend(["-Xarch_device".into(), "-Wp,-mllvm,-asan-globals=0".into()]);
        }
        if request.openacc {
            ensure!(
                !request.cuda,
                "a CUDA source cannot have -fopenacc; compile it apart, and link both"
            );
            flags.offload.push("-fopenmp".into());
            flags.compile.extend(found.openacc(request.openmp));
        }
        if let Some(toolkit) = found.cuda.as_ref().filter(|_| request.cuda) {
            flags.compile.extend(cuda::compile(home, toolkit));
        }
        if let Some(toolkit) = found.cuda.as_ref().filter(|_| links_cuda) {
            flags.link.extend(cuda::link(home, toolkit, request.names_cudart));
        }
        Ok(flags)
    }
}

fn choose_target(
    device: Device,
    request: &Request,
    local: impl FnOnce() -> Vec<String>,
) -> Result<(Device, Vec<String>)> {
    let Request { architectures, targets, .. } = request;
    if let Some(other) = targets
        .iter()
        .find(|triple| !triple.starts_with("nvptx64") && !triple.starts_with("x86_64"))
    {
        bail!(
            "Berth cannot offload to {other}; it builds for NVIDIA GPUs and, with --berth-device=cpu, for the CPU device"
        );
    }
    let cpu_targets = targets.iter().filter(|triple| triple.starts_with("x86_64")).count();
    if device == Device::Cpu || cpu_targets > 0 {
        ensure!(
            cpu_targets == targets.len() && device != Device::Sim,
            "a program is for GPUs or for the CPU device, not both; leave out -fopenmp-targets"
        );
        let named = targets.is_empty().then(|| format!("-fopenmp-targets={CPU_TRIPLE}"));
        return Ok((Device::Cpu, named.into_iter().collect()));
    }
    for name in architectures.iter().filter(|name| *name != "native") {
        ensure!(
            is_supported(name),
            "Berth cannot build for {name}; it needs an NVIDIA GPU of sm_{OLDEST_ARCHITECTURE} or later"
        );
    }
    if !architectures.is_empty() {
        return Ok((Device::Gpu, Vec::new()));
    } else if request.names_architecture_for_target {
        let named = targets.is_empty().then(|| format!("-fopenmp-targets={GPU_TRIPLE}"));
        return Ok((Device::Gpu, named.into_iter().collect()));
    }
    let local = (device == Device::Gpu)
        .then(local)
        .filter(|names| !names.is_empty())
        .map_or(DEFAULT_ARCHITECTURE.into(), |names| names.join(","));
    Ok((Device::Gpu, vec![format!("--offload-arch={local}")]))
}

impl Found<'_> {
    fn unpacked_libomp(&self) -> Option<&PathBuf> {
        self.libomp.as_ref()?.unpacked.as_ref()
    }

    fn offload(&self) -> Vec<OsString> {
        let mut flags: Vec<_> = self.target.iter().map(OsString::from).collect();
        if let Some(cuda) = &self.cuda {
            flags.extend([joined("--cuda-path=", cuda), "-Wno-unknown-cuda-version".into()]);
        }
        flags
    }

    fn compile(&self, options: &Options) -> Vec<OsString> {
        let home = self.home;
        let mut flags = Vec::new();
        // Remarks name variables as the source does.
        flags.push("-fno-discard-value-names".into());
        flags.push(joined("-fplugin=", home.front_end(self.llvm)));
        flags.push(joined("-idirafter", home.support().join("include")));
        flags.extend(self.unpacked_libomp().map(|folder| joined("-idirafter", folder)));
        if self.cuda.is_some() {
            flags.push(joined("-isystem", home.support().join("include/berth/gpu")));
            // The plugin links the device runtime itself, after it has seen the calls.
            let empty = home.support_for(self.llvm).join("empty.bc");
            flags.push(joined("--libomptarget-nvptx-bc-path=", empty));
        }
        let runtime = joined("-berth-runtime=", home.device_runtime(self.llvm));
        let place = options.place.map(|place| joined("-berth-place=", place.to_string()));
        let variants = options.variants.map(|which| joined("-berth-variants=", which.to_string()));
        let heap = options.heap.map(|heap| joined("-berth-memory=", heap.to_string()));
        let auto = options.auto.then(|| "-berth-auto".into());
        let gpu = self.cuda.as_ref().and(self.llvm.gpu_option()).map(OsString::from);
        let simulate = (options.device == Device::Sim).then(|| "-berth-simulate".into());
        for option in
            [Some(runtime), place, variants, heap, auto, gpu, simulate].into_iter().flatten()
        {
            flags.extend(for_plugin(option));
        }
        flags
    }

    /// The directives become OpenMP's. A program that did not ask for OpenMP does not get to see it.
    fn openacc(&self, has_openmp: bool) -> Vec<OsString> {
        let languages = if has_openmp { "with_openmp" } else { "alone" };
        vec![
            joined("-fplugin=", self.home.openacc_front_end()),
            joined("-fplugin-arg-berthacc-", languages),
            joined("-D_OPENACC=", OPENACC_VERSION),
            "-Xarch_device".into(),
            "-D__BERTH_DEVICE_CODE__".into(),
            joined("--include=", self.home.support().join("include/berth/openacc.h")),
            // Before GCC's, whose routines are another library's.
            joined("-isystem", self.home.support().join("include")),
            "-Wno-openmp-mapping".into(),
        ]
    }

    fn link(&self, options: &Options, clang: &Clang) -> Vec<OsString> {
        let (home, support) = (self.home, self.home.support());
        let device_runtime = home.support_for(self.llvm);
        let runtime = if options.static_runtime { support.join("static") } else { home.0.clone() };
        // Clang asks for libomptarget and its device runtime, and finds Berth's in these folders.
        let folders =
            [&device_runtime, &support, &runtime].into_iter().chain(self.unpacked_libomp());
        let mut flags: Vec<_> = folders.map(|folder| joined("-L", folder)).collect();
        // Clang then runs `link_wrapper`.
        flags.push(joined("-B", home.tool_prefix()));
        let shared = (!options.static_runtime).then_some(&runtime);
        for folder in shared.into_iter().chain(self.libomp.as_ref().map(|one| &one.folder)) {
            flags.extend(["-rpath".into(), folder.into()]);
        }
        if options.static_runtime {
            // libomp, the C library and the program's own libraries find the runtime by name.
            let exports = joined("--dynamic-list=", runtime.join("exports"));
            let for_linker =
                [exports, "--undefined=berth_settle".into(), "-lberth".into(), "-lm".into()];
            flags.extend(for_linker.into_iter().flat_map(|flag| ["-Xlinker".into(), flag]));
        }
        if let Some(cuda) = &self.cuda {
            // Clang's wrapper takes nvlink from this toolkit, where it is `device_link`. LLVM's
            // OpenMP optimiser assumes LLVM's device runtime.
            let for_nvlink = [
                joined("-L", &device_runtime),
                "-lompdevice".into(),
                "--plugin-opt=-openmp-opt-disable".into(),
                joined("--cuda-path=", &support),
                joined("--ptxas-path=", cuda.join("bin")),
                joined("--berth-cuda=", cuda),
            ];
            // The simulator's image and kernels with other files' callees take this Clang.
            let compiler =
                (self.llvm == Llvm::V22).then(|| joined("--berth-clang=", &clang.program));
            let option = self.llvm.gpu_option().map(|option| joined("--plugin-opt=", option));
            // The simulator also needs the IR of what is optimised at the link.
            let plugin = (options.device == Device::Sim)
                .then(|| joined("--plugin-opt=-load-pass-plugin=", home.plugin(self.llvm)));
            let for_nvlink = for_nvlink.into_iter().chain(compiler).chain(option).chain(plugin);
            flags.extend(self.llvm.for_device_linker(GPU_TRIPLE, for_nvlink));
        }
        flags
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(
        device: Device,
        architectures: &[&str],
        targets: &[&str],
        local: &[&str],
    ) -> Result<Vec<String>> {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        let request = Request {
            architectures: owned(architectures),
            targets: owned(targets),
            ..Request::default()
        };
        choose_target(device, &request, || owned(local)).map(|(_, flags)| flags)
    }

    #[test]
    fn the_architecture_is_the_users_then_the_machines_then_the_default() {
        assert!(target(Device::Gpu, &["sm_90a"], &[], &["sm_80"]).unwrap().is_empty());
        assert_eq!(
            target(Device::Gpu, &[], &["nvptx64"], &["sm_80", "sm_89"]).unwrap(),
            ["--offload-arch=sm_80,sm_89"]
        );
        assert_eq!(target(Device::Gpu, &[], &[], &[]).unwrap(), ["--offload-arch=sm_90"]);
    }

    #[test]
    fn other_devices_are_refused_by_name() {
        let error = |device, architectures, targets| {
            target(device, architectures, targets, &[]).unwrap_err().to_string()
        };
        assert!(error(Device::Gpu, &["gfx90a"], &[]).contains("gfx90a"));
        assert!(error(Device::Gpu, &["sm_61"], &[]).contains("sm_70 or later"));
        assert!(error(Device::Gpu, &[], &["amdgcn-amd-amdhsa"]).contains("amdgcn"));
        assert!(error(Device::Cpu, &[], &["nvptx64"]).contains("not both"));
    }
}
