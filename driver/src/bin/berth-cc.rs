//! `berth-cc`, and `berth-c++`, `berth-fc` or `berth-nvcc` when it is called by a name that ends in `++`, `fc` or `nvcc`.

use anyhow::{Context, Result};
use berth_abi::Heap;
use berth_driver::arguments::Request;
use berth_driver::dependencies::Dependencies;
use berth_driver::flags::Flags;
use berth_driver::host_checks::HostChecks;
use berth_driver::invocation::Invocation;
use berth_driver::toolchain::{Home, find_cuda};
use berth_driver::words::{joined, may_be_unused};
use berth_driver::{fingerprint, fortran, mixed_sources, nvcc};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let (program, given) = (arguments.next().unwrap_or_default(), arguments.collect::<Vec<_>>());
    match program.as_encoded_bytes() {
        [.., b'n', b'v', b'c', b'c'] => berth_driver::finish("berth-nvcc", run_as_nvcc(&given)),
        [.., b'f', b'c'] => berth_driver::finish("berth-fc", fortran::run(&given)),
        [.., b'+', b'+'] => berth_driver::finish("berth-c++", run(true, &given)),
        _ => berth_driver::finish("berth-cc", run(false, &given)),
    }
}

/// Like nvcc, it gives every source CUDA's headers.
fn run_as_nvcc(given: &[OsString]) -> Result<ExitCode> {
    let mut words = match nvcc::translate(given)? {
        nvcc::Job::Clang(words) => words,
        nvcc::Job::Archive(mut ar) => {
            return Ok(berth_driver::exit_code(ar.status().context("cannot run ar")?));
        }
    };
    let named = Request::by_flags(&words).cuda_path;
    let home = Home::find()?;
    let headers = find_cuda(&home, named.as_deref())?.join("include");
    let folders = [headers.join("cccl"), headers].map(|folder| joined("-idirafter", folder));
    let additions = joined("--include=", home.support().join("include/berth/nvcc.h"));
    words.splice(0..0, may_be_unused(folders.into_iter().chain([additions])));
    nvcc::raise_standard(&mut words)?;
    run(true, &words)
}

fn run(is_cxx: bool, given: &[OsString]) -> Result<ExitCode> {
    let home = Home::find()?;
    let mut invocation = Invocation::read(&home, is_cxx, given)?;
    let program = if is_cxx { "berth-c++" } else { "berth-cc" };
    if let Some(status) = mixed_sources::run(&home, &mut invocation, program)? {
        return Ok(berth_driver::exit_code(status));
    }
    let Added { first, mut last, toolkit } =
        if invocation.plan.has_jobs { flags(&home, &mut invocation)? } else { Default::default() };
    let Invocation { clang, request, plan, mut line, .. } = invocation;
    let dependencies =
        if request.offloads() { Dependencies::asked_by(&plan, &line.words)? } else { None };
    last.extend(dependencies.iter().flat_map(|asked| may_be_unused([asked.flag()])));
    let mut command = line.command(&first, &last)?;
    command.envs(toolkit.map(|toolkit| ("CUDA_PATH", toolkit)));

    let cannot_run = || format!("cannot run {}", clang.program.display());
    if line.scratch.is_empty() && dependencies.is_none() && !request.version && !request.help {
        return Err(command.exec()).with_context(cannot_run);
    }
    let status = match dependencies {
        Some(dependencies) => dependencies.collect(&mut command)?,
        None => command.status().with_context(cannot_run)?,
    };
    berth_driver::add_own_answer(request.version, request.help);
    Ok(berth_driver::exit_code(status))
}

/// What Clang gets besides the user's arguments.
#[derive(Default)]
struct Added {
    /// The user's flags may override these.
    first: Vec<OsString>,
    last: Vec<OsString>,
    /// For the assembler to find.
    toolkit: Option<PathBuf>,
}

fn flags(home: &Home, invocation: &mut Invocation) -> Result<Added> {
    let linked = invocation.find_linked()?;
    let Invocation { options, clang, request, plan, line, .. } = invocation;
    request.check_openmp_library(plan.languages().next().is_some() || linked.openmp)?;
    let offloads = request.offloads() || linked.cuda || linked.openmp;
    let Added { mut first, mut last, mut toolkit } = Added::default();
    let host = HostChecks::find(home, clang, request);
    if offloads {
        line.copy_streamed_sources(plan)?;
        let Flags { offload, compile, link, keeps_ptx_with } =
            Flags::find(home, clang, options, request, linked.cuda)?;
        first.extend(compile.into_iter().chain(link.into_iter().filter(|_| plan.link.is_some())));
        last.extend((request.openmp || linked.openmp).then(|| "-fopenmp".into()));
        last.extend(offload);
        toolkit = keeps_ptx_with;
        first.extend(toolkit.as_ref().map(|_| joined("--ptxas-path=", home.assembler())));
    } else {
        let idle = [
            (options.heap == Some(Heap::Managed), "--berth-memory=managed"),
            (options.auto, "--berth-auto"),
        ];
        for (_, option) in idle.into_iter().filter(|&(is_given, _)| is_given) {
            eprintln!("warning: {option} has no effect without -fopenmp, -fopenacc or CUDA source");
        }
        // A memcuda directive here is an error, where Clang would ignore it.
        home.check(clang.llvm)?;
        first.push(joined("-fplugin=", home.front_end(clang.llvm)));
        if plan.is_for_x86_64_linux() {
            first.extend(host.compile(options));
            first.extend(host.link().into_iter().filter(|_| plan.link.is_some()));
        }
    }
    if plan.link.is_some() && plan.is_for_x86_64_linux() && !request.links_partly && !plan.assembles
    {
        first.extend(host.vouch(&linked.objects).into_iter().flatten());
    }
    first.extend(fingerprint::flags(home, invocation, &[&first[..], &last].concat())?);
    let [first, last] = [first, last].map(|flags| may_be_unused(flags).collect());
    Ok(Added { first, last, toolkit })
}
