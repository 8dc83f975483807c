//! Stands in for `ptxas`, to keep an object's [PTX](berth_abi::ptx) behind its cubin.

use crate::toolchain::{Home, find_cuda};
use anyhow::{Context, Result};
use berth_abi::kept_code::symbol_prefix;
use bstr::ByteSlice;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// `berth-cc` names the toolkit in `CUDA_PATH`.
pub fn run(arguments: &[OsString]) -> Result<ExitStatus> {
    let ptxas = find_cuda(&Home::find()?, None)?.join("bin/ptxas");
    let status = Command::new(&ptxas).args(arguments).status();
    let status = status.with_context(|| format!("cannot run {}", ptxas.display()))?;
    // Clang gives the input right after the output.
    let files = arguments.windows(3).find(|words| words[0] == "--output-file");
    if let Some([_, cubin, source]) = files.filter(|_| status.success()) {
        append(cubin.as_ref(), &piece_of(source.as_ref())?)?;
    }
    Ok(status)
}

/// It leaves out the kept IR, which only the link reads.
pub fn piece_of(source: &Path) -> Result<Vec<u8>> {
    let text =
        std::fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
    let kept = symbol_prefix();
    let lines = text.lines_with_terminator().filter(|line| !line.contains_str(&kept));
    Ok(berth_abi::ptx::piece(&bstr::concat(lines)))
}

pub fn append(cubin: &Path, pieces: &[u8]) -> Result<()> {
    let file = std::fs::File::options().append(true).open(cubin);
    file.and_then(|mut file| file.write_all(pieces))
        .with_context(|| format!("cannot write {}", cubin.display()))
}
