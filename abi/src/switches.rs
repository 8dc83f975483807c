//! The names that `--berth-disable`, `BERTH_DISABLE`, `--berth-place`, `--berth-variants` and
//! `--berth-memory` take.

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, Serialize, Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Optimisation {
    Constant,
    ReadOnly,
    Texture,
    Pin,
    ParallelCopy,
    CopyBack,
    HostResult,
    Pool,
    Spmd,
    FuseReductions,
    Keep,
    DeadCopy,
    Overlap,
    Slice,
    Batch,
    Coalesce,
    Spread,
    Merge,
    Stage,
    Specialise,
    Unpack,
    PostedAtomics,
    Tuning,
    CrossFile,
    Widen,
    Narrow,
    Divisors,
    Inline,
    Registers,
    Replay,
    PinAhead,
    StartAhead,
    Fuse,
}

impl Optimisation {
    /// It changes the only copy of a kernel's code, so a running program cannot turn it off.
    pub fn is_compile_time_only(self) -> bool {
        matches!(
            self,
            Self::Spmd
                | Self::FuseReductions
                | Self::PostedAtomics
                | Self::CrossFile
                | Self::Inline
                | Self::Registers
        )
    }

    fn is_program_wide(self) -> bool {
        matches!(
            self,
            Self::Pin
                | Self::ParallelCopy
                | Self::Pool
                | Self::Overlap
                | Self::Batch
                | Self::Replay
                | Self::PinAhead
                | Self::StartAhead
                | Self::CrossFile
                | Self::Inline
                | Self::Registers
        )
    }
}

/// Where read-only arrays go that are not for constant memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Place {
    /// The read-only path.
    #[default]
    Auto,
    Texture,
}

/// Which variants of its kernels a file gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Variants {
    /// Those that run by default, as far as they keep compiling quick.
    #[default]
    Auto,
    /// However long they take, and with those that only tuning picks.
    All,
}

/// What the program's heap allocations are made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Heap {
    #[default]
    Host,
    Managed,
}

/// A list such as `pin,constant@filter,all@relax:6`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Disabled(Vec<Switch>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Switch {
    /// `None` stands for `all`.
    optimisation: Option<Optimisation>,
    /// `function` or `function:line`; `None` for the whole program.
    kernel: Option<String>,
}

impl Disabled {
    pub fn for_program(&self, optimisation: Optimisation) -> bool {
        self.switches_for(optimisation).any(|switch| switch.kernel.is_none())
    }

    /// `kernel` is `function:line`.
    pub fn for_kernel(&self, optimisation: Optimisation, kernel: &str) -> bool {
        let function = || kernel.rsplit_once(':').map_or(kernel, |(function, _)| function);
        self.switches_for(optimisation)
            .any(|switch| switch.kernel.as_ref().is_none_or(|k| k == kernel || k == function()))
    }

    /// The optimisations that the list spells out, as opposed to covering with `all`.
    pub fn named(&self) -> impl Iterator<Item = Optimisation> {
        self.0.iter().filter_map(|switch| switch.optimisation)
    }

    pub fn extend(&mut self, more: Disabled) {
        self.0.extend(more.0);
    }

    fn switches_for(&self, wanted: Optimisation) -> impl Iterator<Item = &Switch> {
        self.0.iter().filter(move |switch| switch.optimisation.is_none_or(|o| o == wanted))
    }
}

impl FromStr for Disabled {
    type Err = anyhow::Error;

    fn from_str(list: &str) -> Result<Self> {
        let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(parse_switch).collect::<Result<_>>().map(Disabled)
    }
}

fn parse_switch(item: &str) -> Result<Switch> {
    let (name, kernel) = match item.split_once('@') {
        Some((name, kernel)) => (name.trim(), Some(kernel.trim().to_owned())),
        None => (item, None),
    };
    ensure!(kernel.as_deref() != Some(""), "'{item}' names no kernel; write {name}@FUNCTION");
    if name == "all" {
        return Ok(Switch { optimisation: None, kernel });
    }
    let optimisation: Optimisation = name.parse().map_err(|_| {
        let names: Vec<_> = Optimisation::iter().map(|o| o.to_string()).collect();
        anyhow!("no optimisation is called '{name}'; the names are all, {}", names.join(", "))
    })?;
    ensure!(
        kernel.is_none() || !optimisation.is_program_wide(),
        "'{name}' applies to the whole program; leave out the kernel in '{item}'"
    );
    Ok(Switch { optimisation: Some(optimisation), kernel })
}

#[cfg(test)]
mod tests {
    use super::{Optimisation::*, *};

    #[test]
    fn a_switch_covers_the_program_a_function_or_a_line() {
        let disabled: Disabled = " pin, constant@ns::f,all@g:7,".parse().unwrap();
        assert!(disabled.for_program(Pin));
        assert!(!disabled.for_program(Constant));
        assert!(disabled.for_kernel(Constant, "ns::f:12"));
        assert!(!disabled.for_kernel(Texture, "ns::f:12"));
        assert!(disabled.for_kernel(Texture, "g:7"));
        assert!(!disabled.for_kernel(Texture, "g:70"));
    }

    #[test]
    fn mistakes_are_named() {
        let error = |list: &str| list.parse::<Disabled>().unwrap_err().to_string();
        assert!(error("pin,pinning").contains("'pinning'; the names are all, constant"));
        assert!(error("pool@f").contains("whole program"));
        assert!(error("constant@").contains("names no kernel"));
    }
}
