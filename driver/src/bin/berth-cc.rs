//! `berth-cc`, and `berth-c++` when it is called by a name that ends in `++`.

use anyhow::{Context, Result};
use berth_driver::arguments::Arguments;
use berth_driver::fingerprint;
use berth_driver::flags::{Flags, joined, may_be_unused};
use berth_driver::linked::Linked;
use berth_driver::options::{Device, Options};
use berth_driver::toolchain::{Clang, Home};
use berth_summary::Heap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

const OVERRIDE: &str = "CCC_OVERRIDE_OPTIONS";

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let is_cxx = arguments.next().is_some_and(|name| name.as_encoded_bytes().ends_with(b"++"));
    let name = if is_cxx { "berth-c++" } else { "berth-cc" };
    berth_driver::finish(name, run(is_cxx, &arguments.collect::<Vec<_>>()))
}

fn run(is_cxx: bool, given: &[OsString]) -> Result<ExitCode> {
    let Arguments { options, request, rest, without_outputs, temporary } = Arguments::read(given)?;
    let home = Home::find()?;
    let clang = Clang::find(&home, options.clang.as_deref())?;
    let mut ours: Vec<OsString> = is_cxx.then(|| "--driver-mode=g++".into()).into_iter().collect();
    let linked = Linked::by(&request);
    ours.extend((linked.openmp && !request.openmp && !request.openacc).then(|| "-fopenmp".into()));
    if (request.offloads() || linked.cuda || linked.openmp) && request.has_input {
        let Flags { offload, compile, link } =
            Flags::find(&home, &clang, &options, &request, linked.cuda)?;
        let link = if request.stops_before_link { Vec::new() } else { link };
        ours.extend(may_be_unused([offload, compile, link].concat()));
        if request.only_preprocesses && !request.shapes_preprocessing {
            ours.extend(may_be_unused(fingerprint::flags(&home, &clang, &ours, &without_outputs)?));
        }
    } else if request.has_input {
        let idle = [
            (options.heap == Some(Heap::Managed), "--berth-memory=managed"),
            (options.auto, "--berth-auto"),
        ];
        for (_, option) in idle.into_iter().filter(|&(is_given, _)| is_given) {
            eprintln!("warning: {option} has no effect without -fopenmp, -fopenacc or CUDA source");
        }
        // A memcuda directive here is an error, where Clang would ignore it.
        home.check(clang.llvm)?;
        ours.extend(may_be_unused([joined("-fplugin=", home.front_end(clang.llvm))]));
    }
    let mut command = Command::new(&clang.program);
    command.args(ours).args(rest);
    // For the CPU device, Clang 22 hands a linker's -rpath=DIR to a second Clang as --rpath, which
    // that one rejects. This has it edit its own command line, quietly.
    if options.device == Device::Cpu && std::env::var_os(OVERRIDE).is_none() {
        command.env(OVERRIDE, "#s/^--rpath$/-rpath/");
    }

    let cannot_run = || format!("cannot run {}", clang.program.display());
    if temporary.is_none() && !request.version && !request.help {
        return Err(command.exec()).with_context(cannot_run);
    }
    let status = command.status().with_context(cannot_run)?;
    // After Clang's, since build systems identify a compiler by the first line.
    if request.version {
        println!("Berth {}", env!("CARGO_PKG_VERSION"));
    } else if request.help {
        print!("\nBERTH OPTIONS:\n{}", Options::help());
    }
    Ok(berth_driver::exit_code(status))
}
