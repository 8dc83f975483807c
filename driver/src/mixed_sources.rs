//! Compiles the other sources of a command with CUDA source apart, since Clang would give them CUDA's wrappers of headers.

use crate::arguments::{options_in, without_outputs};
use crate::invocation::Invocation;
use crate::toolchain::{Home, find_cuda};
use crate::words::joined;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// `None` unless the sources are mixed.
pub fn run(home: &Home, invocation: &mut Invocation, program: &str) -> Result<Option<ExitStatus>> {
    let Invocation { plan, request, line, ours, .. } = invocation;
    let others = plan.sources_beside_cuda();
    if others.is_empty() {
        return Ok(None);
    }
    let run = |words: &[OsString]| {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg0(program)
            .args(&*ours)
            .args(words)
            .arg("-Wno-unused-command-line-argument")
            .status()
            .context("cannot run berth-cc")
    };
    let is_input = |option: &[OsString]| !option[0].as_encoded_bytes().starts_with(b"-");
    let headers =
        joined("-idirafter", find_cuda(home, request.cuda_path.as_deref())?.join("include"));
    let (mut rest, mut language) = (Vec::new(), None);
    for option in options_in(&line.words) {
        let text = option[0].to_string_lossy();
        if text.starts_with("-x") || text.starts_with("--language") {
            language = Some(option);
        }
        if !is_input(option) || !others.contains(&&*option[0]) {
            rest.extend_from_slice(option);
            continue;
        }
        let object = line
            .scratch
            .new_folder()?
            .join(Path::new(&option[0]).with_extension("o").file_name().unwrap_or_default());
        let words =
            if plan.link.is_some() { without_outputs(&line.words) } else { line.words.clone() };
        // A C source's line has the standard of the others.
        let is_c = plan.language_of(&option[0]).is_some_and(|language| language == "c");
        let applies = |flag: &&[OsString]| {
            !(is_input(flag) || is_c && flag[0].to_string_lossy().contains("std=c++"))
        };
        let flags = options_in(&words).filter(applies).flatten().cloned().chain([headers.clone()]);
        let mut alone: Vec<_> = flags.collect();
        alone.extend(language.unwrap_or(&["-xnone".into()]).iter().chain(option).cloned());
        if plan.link.is_some() {
            alone.extend(["-c".into(), "-o".into(), object.clone().into()]);
            rest.extend(["-xnone".into(), object.into()]);
            rest.extend(language.into_iter().flatten().cloned());
        }
        let status = run(&alone)?;
        if !status.success() {
            return Ok(Some(status));
        }
    }
    run(&rest).map(Some)
}
