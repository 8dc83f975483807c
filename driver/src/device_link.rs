//! Stands in for nvlink, to define the arena that kernels keep their tables in.
//!
//! An image has 64 KiB of constant memory, and only the link knows how much of it the user's own
//! constants take. The arena gets the rest, so placing a table can never make a link fail.

use anyhow::{Context, Result, ensure};
use berth_abi::{ARENA_SYMBOL, CONSTANT_BYTES};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

const ARENA_ALIGNMENT: u64 = 64;
/// Where ptxas puts a program's own constants.
const CONSTANT_SECTION: &str = ".nv.constant3";

pub fn run(arguments: Vec<OsString>) -> Result<ExitStatus> {
    let cuda_of = |argument: &OsString| {
        argument
            .as_bytes()
            .strip_prefix(b"--berth-cuda=")
            .map(|path| PathBuf::from(OsStr::from_bytes(path)))
    };
    let tools = arguments
        .iter()
        .find_map(cuda_of)
        .context("--berth-cuda is missing; link with berth-cc")?
        .join("bin");
    let mut arguments: Vec<_> =
        arguments.into_iter().filter(|argument| cuda_of(argument).is_none()).collect();

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let output = value_of("-o", &arguments);
    let inputs = arguments
        .iter()
        .filter(|&argument| Some(argument) != output)
        .filter_map(|argument| std::fs::read(argument).ok());
    if let Some(bytes) = arena_bytes(inputs) {
        let architecture = value_of("-arch", &arguments).context("nvlink was given no -arch")?;
        arguments.insert(0, assemble_arena(&tools, architecture, bytes, folder.path())?.into());
    }
    let nvlink = tools.join("nvlink");
    Command::new(&nvlink)
        .args(arguments)
        .status()
        .with_context(|| format!("cannot run {}", nvlink.display()))
}

fn value_of<'a>(option: &str, arguments: &'a [OsString]) -> Option<&'a OsString> {
    arguments.iter().skip_while(|argument| *argument != option).nth(1)
}

/// `None` if no kernel has a table.
fn arena_bytes(inputs: impl Iterator<Item = Vec<u8>>) -> Option<u64> {
    let (mut taken, mut alignment, mut is_wanted) = (0_u64, ARENA_ALIGNMENT, false);
    for input in inputs {
        let Ok(cubin) = object::File::parse(&*input) else { continue };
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
