//! Compiles an object's kernels again at the device link, if they call functions that other objects define.
//!
//! Only those objects pay, and a relink takes what has not changed from the [`Cache`].

use crate::assembler;
use crate::link_cache::Cache;
use crate::toolchain::{Home, Llvm};
use crate::words::joined;
use anyhow::{Context, Result, ensure};
use berth_abi::kept_code::{KeptCode, Stage, part_name, symbol_prefix};
use berth_abi::summary_symbol;
use bstr::ByteSlice;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

pub struct Tools<'a> {
    pub clang: &'a Path,
    pub ptxas: &'a Path,
}

/// One of the link's inputs that has kept its IR.
struct Part<'d> {
    input: usize,
    code: KeptCode<'d>,
    has_kernels: bool,
    defined: Vec<&'d str>,
    undefined: Vec<&'d str>,
}

/// The contents of the variable whose name starts so.
pub fn embedded<'d>(cubin: &object::File<'d>, prefix: &str) -> Option<&'d [u8]> {
    let symbol =
        cubin.symbols().find(|symbol| symbol.name().is_ok_and(|name| name.starts_with(prefix)))?;
    let section = cubin.section_by_index(symbol.section_index()?).ok()?;
    section.data_range(symbol.address(), symbol.size()).ok()?
}

/// Returns the objects that are to replace some of the inputs, with their indices.
pub fn run(inputs: &[Vec<u8>], tools: &Tools) -> Result<Vec<(usize, Vec<u8>)>> {
    let parts: Vec<_> =
        inputs.iter().enumerate().filter_map(|(input, bytes)| Part::of(input, bytes)).collect();
    let homes = (parts.iter().enumerate())
        .flat_map(|(index, part)| part.defined.iter().map(move |&name| (name, index)));
    let homes: HashMap<_, _> = homes.collect();
    let jobs = (0..parts.len())
        .filter(|&index| parts[index].has_kernels)
        .map(|index| (&parts[index], called_by(index, &parts, &homes)));
    let jobs: Vec<_> = jobs.filter(|(_, called)| !called.is_empty()).collect();
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let home = Home::find()?;
    let own = [home.plugin(Llvm::V22), home.device_runtime(Llvm::V22)];
    let cache = Cache::open(own.iter().map(|path| &**path).chain([tools.clang, tools.ptxas]))?;
    let (threads, jobs) =
        (std::thread::available_parallelism()?.get().min(jobs.len()), Mutex::new(jobs));
    let work = || {
        let mut made = Vec::new();
        while let Some((part, called)) = jobs.lock().ok().and_then(|mut left| left.pop()) {
            let key = (&part.code.arguments, part.code.bitcode, &called);
            let compile = || compile(&home, tools, &part.code, &called);
            // Remarks come from the compiler itself.
            let object = if part.code.value_of("-Rpass").is_some() {
                compile()
            } else {
                cache.get_or_make(key, compile)
            };
            made.push((part.input, object?));
        }
        Ok(made)
    };
    let made: Result<Vec<_>> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    Ok(made?.concat())
}

impl<'d> Part<'d> {
    fn of(input: usize, bytes: &'d [u8]) -> Option<Part<'d>> {
        let cubin = object::File::parse(bytes).ok()?;
        let code = KeptCode::decode(embedded(&cubin, &symbol_prefix())?)?;
        let functions = |is_undefined| {
            let symbols = cubin
                .symbols()
                .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_local());
            symbols
                .filter(|symbol| symbol.is_undefined() == is_undefined)
                .flat_map(|symbol| symbol.name())
                .collect()
        };
        let has_kernels = cubin
            .symbols()
            .flat_map(|symbol| symbol.name())
            .any(|name| name.ends_with(&summary_symbol("")));
        Some(Part {
            input,
            code,
            has_kernels,
            defined: functions(false),
            undefined: functions(true),
        })
    }
}

/// The bitcode of the parts that one calls, at any depth.
fn called_by<'d>(caller: usize, parts: &[Part<'d>], homes: &HashMap<&str, usize>) -> Vec<&'d [u8]> {
    let (mut found, mut pending) = (BTreeSet::from([caller]), vec![caller]);
    while let Some(index) = pending.pop() {
        let called = parts[index].undefined.iter().filter_map(|name| homes.get(name).copied());
        let called = called.filter(|&other| parts[other].code.rounds_like(&parts[caller].code));
        pending.extend(called.filter(|&other| found.insert(other)));
    }
    found.remove(&caller);
    found.into_iter().map(|index| parts[index].code.bitcode).collect()
}

fn compile(home: &Home, tools: &Tools, code: &KeptCode, called: &[&[u8]]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let [source, ptx, cubin] =
        ["kernels.bc", "kernels.ptx", "kernels.cubin"].map(|name| folder.path().join(name));
    std::fs::write(&source, code.bitcode)?;
    for (index, bitcode) in called.iter().enumerate() {
        std::fs::write(folder.path().join(part_name(index)), bitcode)?;
    }
    let (plugin, mut clang) = (home.plugin(Llvm::V22), Command::new(tools.clang));
    clang
        .args(["-cc1", "-triple", "nvptx64-nvidia-cuda", "-S", "-no-integrated-as", "-w", "-load"])
        .arg(&plugin);
    clang.arg(joined("-fpass-plugin=", &plugin)).args(&code.arguments);
    clang.arg("-mllvm").arg(joined("-berth-runtime=", home.device_runtime(Llvm::V22)));
    clang.arg("-mllvm").arg(format!("-berth-link={}", Stage::Resume));
    finish(clang.arg("-o").arg(&ptx).args(["-x", "ir"]).arg(&source))?;

    let mut words = code.arguments.iter().skip_while(|&&word| word != "-target-cpu");
    let level = match code.value_of("-O") {
        Some("3" | "fast") => "-O3",
        Some("1" | "g") => "-O1",
        _ => "-O2",
    };
    let mut ptxas = Command::new(tools.ptxas);
    ptxas.args(["-m64", "-c", level, "--gpu-name"]).args(words.nth(1));
    ptxas.args(code.value_of("-debug-info-kind=").map(|_| "-lineinfo"));
    finish(ptxas.arg("-o").arg(&cubin).arg(&ptx))?;
    Ok([std::fs::read(cubin)?, assembler::piece_of(&ptx)?].concat())
}

fn finish(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} could not compile kernels with their callees from other files; compile those kernels with --berth-disable=cross-file\n{}",
        output.stderr.trim_end().as_bstr()
    );
    eprint!("{}", output.stderr.as_bstr());
    Ok(())
}
