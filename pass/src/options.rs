//! The plugin's command-line options, which the driver sets.

use anyhow::{Context, Result};
use berth_abi::checks::Coverage;
use berth_abi::kept_code::Stage;
use berth_abi::{Disabled, Heap, Place, Variants};
use std::ffi::OsStr;
use std::path::PathBuf;

pub struct Options {
    /// The device runtime. Without it the program is for LLVM's offload runtime, and the plugin
    /// does only what needs nothing of Berth's.
    pub runtime: Option<PathBuf>,
    pub disabled: Disabled,
    /// `disabled` as it was written, for the runtime.
    pub disabled_list: String,
    pub place: Place,
    pub variants: Variants,
    pub heap: Heap,
    /// Which host functions get checks.
    pub checks: Option<Coverage>,
    /// Parallel regions are lifted to the device.
    pub auto: bool,
    pub link: Option<Stage>,
    /// The folder with Flang's code, which the module is to take in.
    pub fortran: Option<PathBuf>,
}

impl Options {
    pub fn parse(
        [runtime, fortran]: [&OsStr; 2],
        [disable, place, variants, memory, checks, link]: [&str; 6],
        auto: bool,
    ) -> Result<Options> {
        Ok(Options {
            runtime: (!runtime.is_empty()).then(|| runtime.into()),
            disabled: disable.parse()?,
            disabled_list: disable.to_owned(),
            place: place.parse().ok().context("-berth-place takes auto or texture")?,
            variants: variants.parse().ok().context("-berth-variants takes auto or all")?,
            heap: memory.parse().ok().context("-berth-memory takes host or managed")?,
            checks: (!checks.is_empty())
                .then(|| {
                    checks.parse().ok().context("-berth-checks takes all, at-link or launching")
                })
                .transpose()?
                .or((!runtime.is_empty()).then_some(Coverage::All)),
            auto,
            fortran: (!fortran.is_empty()).then(|| fortran.into()),
            link: (!link.is_empty())
                .then(|| link.parse().ok().context("-berth-link takes keep, resume or lift"))
                .transpose()?,
        })
    }
}
