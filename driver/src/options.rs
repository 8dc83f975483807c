//! The `--berth-` options.

use anyhow::{Result, anyhow};
use berth_abi::{Disabled, Heap, Place, Variants};
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser, ValueEnum};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Device {
    #[default]
    Gpu,
    Cpu,
    Sim,
}

#[derive(Debug, Default, Parser)]
#[command(args_override_self = true)]
pub struct Options {
    /// What target regions are built for
    #[arg(
        long = "berth-device",
        value_name = "DEVICE",
        require_equals = true,
        default_value = "gpu"
    )]
    pub device: Device,

    /// Run the loops of CPU-only OpenMP on the device, where that is quicker
    #[arg(long = "berth-auto")]
    pub auto: bool,

    /// Where read-only arrays go: auto or texture
    #[arg(long = "berth-place", value_name = "PLACE", require_equals = true, value_parser = place)]
    pub place: Option<Place>,

    /// Which variants of each kernel to build: auto or all
    #[arg(long = "berth-variants", value_name = "WHICH", require_equals = true, value_parser = variants)]
    pub variants: Option<Variants>,

    /// What heap allocations are made of: host or managed
    #[arg(long = "berth-memory", value_name = "MEMORY", require_equals = true, value_parser = heap)]
    pub heap: Option<Heap>,

    /// Optimisations to turn off, such as pin,constant@filter or all
    #[arg(long = "berth-disable", value_name = "NAMES", require_equals = true, value_parser = names)]
    pub disable: Vec<String>,

    /// Link Berth's runtime into the program
    #[arg(long = "berth-static-runtime")]
    pub static_runtime: bool,

    /// The Clang to run, 22 or 19
    #[arg(long = "berth-clang", value_name = "PATH", require_equals = true)]
    pub clang: Option<PathBuf>,
}

fn place(text: &str) -> Result<Place> {
    text.parse().map_err(|_| anyhow!("expected auto or texture"))
}

fn variants(text: &str) -> Result<Variants> {
    text.parse().map_err(|_| anyhow!("expected auto or all"))
}

fn heap(text: &str) -> Result<Heap> {
    text.parse().map_err(|_| anyhow!("expected host or managed"))
}

fn names(text: &str) -> Result<String> {
    text.parse::<Disabled>().map(|_| text.to_owned())
}

impl Options {
    pub fn read(arguments: &[OsString]) -> Result<Options> {
        Options::try_parse_from([&OsString::new()].into_iter().chain(arguments)).map_err(|error| {
            match error.get(ContextKind::InvalidArg) {
                Some(option) if error.kind() == ErrorKind::UnknownArgument => {
                    anyhow!("unknown option '{option}'; Berth's options are\n{}", Options::help())
                }
                _ => anyhow!("{}", error.to_string().trim_start_matches("error: ").trim_end()),
            }
        })
    }

    pub fn help() -> String {
        Options::command()
            .disable_help_flag(true)
            .help_template("{options}")
            .render_help()
            .to_string()
    }
}
