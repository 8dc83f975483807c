//! Stands in for nvlink. It has kernels compiled again with their callees, defines the arena that kernels keep
//! their tables in, carries the objects' PTX into the image, and makes the simulator's image.
//!
//! An image has 64 KiB of constant memory, and only the link knows how much of it the user's own
//! constants take. The arena gets the rest, so placing a table can never make a link fail.

use crate::recompile::{self, Tools, embedded};
use crate::response_file::path_after;
use crate::words::value_of;
use crate::{assembler, simulator_link, undefined};
use anyhow::{Context, Result, ensure};
use berth_abi::kept_code::symbol_prefix;
use berth_abi::simulator::IR_PREFIX;
use berth_abi::{ARENA_SYMBOL, CONSTANT_BYTES, ptx};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, U64};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

const ARENA_ALIGNMENT: u64 = 64;
/// Where ptxas puts a program's own constants.
const CONSTANT_SECTION: &str = ".nv.constant3";

pub fn run(mut arguments: Vec<OsString>) -> Result<ExitStatus> {
    let mut take = |option: &str| {
        let taken =
            arguments.extract_if(.., |argument| path_after(option, argument).is_some()).last();
        let path = taken.and_then(|argument| Some(path_after(option, &argument)?.to_owned()));
        path.with_context(|| format!("{option} is missing; link with berth-cc"))
    };
    let (tools, clang) = (take("--berth-cuda=")?.join("bin"), take("--berth-clang="));

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let output = value_of("-o", &arguments).cloned();
    let read =
        |argument| (Some(argument) != output.as_ref()).then(|| std::fs::read(argument).ok())?;
    let mut inputs: Vec<_> =
        arguments.iter().map(|argument| read(argument).unwrap_or_default()).collect();
    let mut replace = |index: usize, object: &[u8]| {
        let path = folder.path().join(format!(
            "{index}-{}",
            Path::new(&arguments[index]).file_name().unwrap_or_default().display()
        ));
        arguments[index] = path.clone().into();
        std::fs::write(path, object)
    };
    let recompile = |clang| recompile::run(&inputs, &Tools { clang, ptxas: &tools.join("ptxas") });
    for (index, object) in clang.as_deref().ok().map(recompile).transpose()?.unwrap_or_default() {
        replace(index, &object)?;
        inputs[index] = object;
    }
    // The program needs no IR. The driver crashes on a variable in global memory that has no byte at all.
    for (index, object) in inputs.iter_mut().enumerate() {
        cut_last_variable(object, &symbol_prefix(), 1)
            .map(|()| replace(index, object))
            .transpose()?;
    }
    let cubins: Vec<_> = inputs.iter().flat_map(|input| object::File::parse(&**input)).collect();
    let arena_bytes = arena_bytes(&cubins);
    let mut arena = Vec::new();
    if let Some(bytes) = arena_bytes {
        let architecture = value_of("-arch", &arguments).context("nvlink was given no -arch")?;
        let path = assemble_arena(&tools, architecture, bytes, folder.path())?;
        arena = std::fs::read(&path)?;
        arguments.insert(0, path.into());
    }
    let mut nvlink = Command::new(tools.join("nvlink"));
    let cannot_run = || format!("cannot run {}", tools.join("nvlink").display());
    nvlink.args(arguments);
    let parts: Vec<_> = cubins.iter().filter_map(|cubin| embedded(cubin, IR_PREFIX)).collect();
    ensure!(
        parts.is_empty() || parts.len() == cubins.len(),
        "part of the program has no code for the simulator; compile and link all of it with --berth-device=sim, or none"
    );
    let is_simulated = !parts.is_empty();
    nvlink.args(is_simulated.then_some("-v")).stdout(Stdio::inherit());
    let linked = nvlink.output().with_context(cannot_run)?;
    let listing = String::from_utf8_lossy(&linked.stderr);
    let messages = listing
        .lines()
        .filter(|line| !(is_simulated && line.starts_with(simulator_link::INFORMATION)));
    messages.for_each(|line| eprintln!("{}", undefined::explain(line, &cubins)));
    if !linked.status.success() {
        return Ok(linked.status);
    }
    let output = output.context("nvlink was given no -o")?;
    if !is_simulated {
        assembler::append(output.as_ref(), &all_ptx([&arena].into_iter().chain(&inputs)))?;
        return Ok(linked.status);
    }
    let link =
        simulator_link::Link { clang: &clang?, parts: &parts, arena_bytes, listing: &listing };
    link.run(folder.path(), &output)
}

/// Empty unless every object has its own.
fn all_ptx<'a>(files: impl Iterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    let objects = files.filter(|file| object::File::parse(&***file).is_ok());
    let pieces: Vec<_> = objects.map(|object| ptx::split(object).1).collect();
    if pieces.contains(&&[][..]) { Vec::new() } else { pieces.concat() }
}

/// `None` if no kernel has a table.
fn arena_bytes(cubins: &[object::File]) -> Option<u64> {
    let (mut taken, mut alignment, mut is_wanted) = (0_u64, ARENA_ALIGNMENT, false);
    for cubin in cubins {
        is_wanted |= cubin
            .symbols()
            .any(|symbol| symbol.is_undefined() && symbol.name() == Ok(ARENA_SYMBOL));
        for section in cubin.sections().filter(|section| section.name() == Ok(CONSTANT_SECTION)) {
            taken = taken.next_multiple_of(section.align().max(1)) + section.size();
            alignment = alignment.max(section.align());
        }
    }
    is_wanted.then(|| CONSTANT_BYTES.saturating_sub(taken.next_multiple_of(alignment)))
}

fn assemble_arena(
    tools: &Path,
    architecture: &OsStr,
    bytes: u64,
    folder: &Path,
) -> Result<PathBuf> {
    let (source, cubin) = (folder.join("arena.ptx"), folder.join("arena.cubin"));
    let declared = bytes.max(1);
    let header = ".version 6.3\n.target sm_70\n.address_size 64";
    std::fs::write(
        &source,
        format!(
            "{header}\n.visible .const .align {ARENA_ALIGNMENT} .b8 {ARENA_SYMBOL}[{declared}];\n"
        ),
    )?;
    let mut ptxas = Command::new(tools.join("ptxas"));
    let status = ptxas
        .args(["-c", "--gpu-name"])
        .arg(architecture)
        .arg(&source)
        .arg("-o")
        .arg(&cubin)
        .status();
    ensure!(
        status.context("cannot run ptxas")?.success(),
        "ptxas could not assemble the constant arena"
    );
    if bytes == 0 {
        let mut image = std::fs::read(&cubin)?;
        // PTX has no empty array.
        cut_last_variable(&mut image, ARENA_SYMBOL, 0)
            .context("cannot read the constant arena's object")?;
        std::fs::write(&cubin, image)?;
    } else {
        assembler::append(&cubin, &assembler::piece_of(&source)?)?;
    }
    Ok(cubin)
}

/// Leaves so many bytes of the variable whose name starts so, if it ends its section.
fn cut_last_variable(image: &mut [u8], prefix: &str, bytes: u64) -> Option<()> {
    let cubin = ElfFile64::<Endianness>::parse(&*image).ok()?;
    let symbol =
        cubin.symbols().find(|symbol| symbol.name().is_ok_and(|name| name.starts_with(prefix)))?;
    let section = cubin.section_by_index(symbol.section_index()?).ok()?;
    (symbol.address() + symbol.size() == section.size()).then_some(())?;
    let offset = |field: &U64<Endianness>| std::ptr::from_ref(field).addr() - image.as_ptr().addr();
    let sizes = [
        (offset(&section.elf_section_header().sh_size), symbol.address() + bytes),
        (offset(&symbol.elf_symbol().st_size), bytes),
    ];
    for (offset, size) in sizes {
        image[offset..][..size_of::<u64>()].copy_from_slice(&size.to_le_bytes());
    }
    Some(())
}
