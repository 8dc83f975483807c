//! Stands in for nvlink, to define the arena that kernels keep their tables in, and to make the simulator's image.
//!
//! An image has 64 KiB of constant memory, and only the link knows how much of it the user's own
//! constants take. The arena gets the rest, so placing a table can never make a link fail.

use crate::response_file::path_after;
use crate::simulator_link;
use anyhow::{Context, Result, ensure};
use berth_abi::{ARENA_SYMBOL, CONSTANT_BYTES};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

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
    let inputs = arguments.iter().filter(|&argument| Some(argument) != output.as_ref());
    let inputs: Vec<_> = inputs.flat_map(std::fs::read).collect();
    let cubins: Vec<_> = inputs.iter().flat_map(|input| object::File::parse(&**input)).collect();
    let arena_bytes = arena_bytes(&cubins);
    if let Some(bytes) = arena_bytes {
        let architecture = value_of("-arch", &arguments).context("nvlink was given no -arch")?;
        arguments.insert(0, assemble_arena(&tools, architecture, bytes, folder.path())?.into());
    }
    let mut nvlink = Command::new(tools.join("nvlink"));
    let cannot_run = || format!("cannot run {}", tools.join("nvlink").display());
    nvlink.args(arguments);
    let parts: Vec<_> = cubins.iter().filter_map(simulator_link::ir_in).collect();
    if parts.is_empty() {
        return nvlink.status().with_context(cannot_run);
    }
    ensure!(
        parts.len() == cubins.len(),
        "part of the program has no code for the simulator; compile and link all of it with --berth-device=sim, or none"
    );
    let linked = nvlink.arg("-v").output().with_context(cannot_run)?;
    let listing = String::from_utf8_lossy(&linked.stderr);
    let messages = listing.lines().filter(|line| !line.starts_with(simulator_link::INFORMATION));
    messages.for_each(|line| eprintln!("{line}"));
    if !linked.status.success() {
        return Ok(linked.status);
    }
    let link =
        simulator_link::Link { clang: &clang?, parts: &parts, arena_bytes, listing: &listing };
    link.run(folder.path(), &output.context("nvlink was given no -o")?)
}

fn value_of<'a>(option: &str, arguments: &'a [OsString]) -> Option<&'a OsString> {
    arguments.iter().skip_while(|argument| *argument != option).nth(1)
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
        make_empty(&mut image).context("cannot read the constant arena's object")?;
        std::fs::write(&cubin, image)?;
    }
    Ok(cubin)
}

/// PTX has no empty array, so this zeroes the sizes of the arena's section and symbol.
fn make_empty(image: &mut [u8]) -> Option<()> {
    let cubin = ElfFile64::<Endianness>::parse(&*image).ok()?;
    let section = &cubin.section_by_name(CONSTANT_SECTION)?.elf_section_header().sh_size;
    let symbol = &cubin.symbol_by_name(ARENA_SYMBOL)?.elf_symbol().st_size;
    for size in
        [section, symbol].map(|field| std::ptr::from_ref(field).addr() - image.as_ptr().addr())
    {
        image[size..][..size_of::<u64>()].fill(0);
    }
    Some(())
}
