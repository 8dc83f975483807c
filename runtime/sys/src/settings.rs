//! The environment variables, read once at the first use of the runtime.

use crate::environment::variable;
use crate::lock::{RwLock, rank};
use crate::{fatal, os, ranks};
use anyhow::{Context, Result, anyhow, bail};
use berth_abi::record::{DEFAULT_EVENTS, EVENTS_VARIABLE, FOLDER_VARIABLE};
use berth_abi::{Disabled, LOG_VARIABLE, Optimisation};
use std::env;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

/// Names the library of a tool that takes NVTX ranges.
pub const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";
const MOST_CPU_DEVICES: usize = 64;
const H100_MULTIPROCESSORS: u32 = 132;
const MOST_MULTIPROCESSORS: u32 = 1024;
const START_SECONDS: f64 = 0.3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offload {
    Default,
    Mandatory,
    Disabled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Auto {
    Choose,
    Always,
    Never,
}

pub enum Report {
    Table,
    Json(PathBuf),
    /// It is kept for a watched or a checked run, and not written.
    Unasked,
}

pub struct Settings {
    pub offload: Offload,
    pub auto: Auto,
    /// How long starting the device is expected to take.
    pub start_seconds: f64,
    pub report: Option<Report>,
    pub is_checked: bool,
    /// By `berth profile`, or by a tool that takes NVTX ranges.
    pub is_watched: bool,
    /// Both are set by `berth profile`.
    pub profile_folder: Option<PathBuf>,
    pub profile_events: u32,
    pub pin_limit: usize,
    /// By default it depends on the device.
    pub keep_limit: Option<usize>,
    pub device_heap: Option<usize>,
    pub device_stack: Option<usize>,
    pub cpu_devices: usize,
    pub cpu_memory: Option<usize>,
    pub simulator_multiprocessors: u32,
    pub simulator_seed: u64,
    pub thread_limit: Option<u32>,
    /// Set by `berth tune`.
    pub tuning_log: Option<PathBuf>,
    disabled: Disabled,
}

static SETTINGS: LazyLock<Settings> =
    LazyLock::new(|| Settings::read().unwrap_or_else(|error| fatal::fail(&error)));

/// From `--berth-disable`, as objects are loaded.
static COMPILED_OUT: OnceLock<RwLock<Disabled, rank::CompiledOut>> = OnceLock::new();

#[inline]
pub fn get() -> &'static Settings {
    &SETTINGS
}

pub fn disable(list: &str) -> Result<()> {
    COMPILED_OUT.get_or_init(RwLock::default).write().extend(list.parse()?);
    Ok(())
}

#[inline]
pub fn is_on(optimisation: Optimisation) -> bool {
    !any_list(|list| list.for_program(optimisation))
}

#[inline]
pub fn is_on_for(optimisation: Optimisation, kernel: &str) -> bool {
    !any_list(|list| list.for_kernel(optimisation, kernel))
}

#[inline]
fn any_list(disables: impl Fn(&Disabled) -> bool) -> bool {
    disables(&get().disabled) || COMPILED_OUT.get().is_some_and(|list| disables(&list.read()))
}

impl Settings {
    fn read() -> Result<Settings> {
        let disabled: Disabled = variable("BERTH_DISABLE", str::parse)?.unwrap_or_default();
        if let Some(name) = disabled.named().find(|one| one.is_compile_time_only()) {
            bail!("BERTH_DISABLE: '{name}' is decided when compiling; use --berth-disable={name}");
        }
        let profile_folder = path(FOLDER_VARIABLE);
        let is_watched = profile_folder.is_some() || path(NVTX_VARIABLE).is_some();
        let is_checked = variable("BERTH_CHECK", switch)?.unwrap_or(false);
        Ok(Settings {
            offload: variable("OMP_TARGET_OFFLOAD", offload)?.unwrap_or(Offload::Default),
            auto: variable("BERTH_AUTO", auto)?.unwrap_or(Auto::Choose),
            start_seconds: variable("BERTH_START_SECONDS", seconds)?.unwrap_or(START_SECONDS),
            report: report().or((is_watched || is_checked).then_some(Report::Unasked)),
            is_checked,
            is_watched,
            profile_folder,
            profile_events: variable(EVENTS_VARIABLE, positive)?.unwrap_or(DEFAULT_EVENTS),
            pin_limit: variable("BERTH_PIN_LIMIT", size)?.unwrap_or_else(default_pin_limit),
            keep_limit: variable("BERTH_KEEP_LIMIT", size)?,
            device_heap: variable("BERTH_DEVICE_HEAP", size)?,
            device_stack: variable("BERTH_DEVICE_STACK", size)?,
            cpu_devices: variable("BERTH_CPU_DEVICES", device_count)?.unwrap_or(1),
            cpu_memory: variable("BERTH_CPU_MEMORY", size)?,
            simulator_multiprocessors: variable("BERTH_SIM_MULTIPROCESSORS", multiprocessors)?
                .unwrap_or(H100_MULTIPROCESSORS),
            simulator_seed: variable("BERTH_SIM_SEED", seed)?.unwrap_or(0),
            // libomp warns of a bad value.
            thread_limit: variable("OMP_THREAD_LIMIT", positive).unwrap_or_default(),
            tuning_log: path(LOG_VARIABLE),
            disabled,
        })
    }
}

fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn report() -> Option<Report> {
    let path = path("BERTH_REPORT")?;
    match path.to_str().map(str::trim) {
        Some("" | "0") => None,
        Some("1") => Some(Report::Table),
        _ => Some(Report::Json(std::path::absolute(&path).unwrap_or(path))),
    }
}

fn multiprocessors(text: &str) -> Result<u32> {
    let count = text.parse().ok().filter(|count| (1..=MOST_MULTIPROCESSORS).contains(count));
    count.with_context(|| format!("expected a number from 1 to {MOST_MULTIPROCESSORS}"))
}

fn seed(text: &str) -> Result<u64> {
    text.parse().ok().context("expected a whole number that is not negative")
}

fn offload(text: &str) -> Result<Offload> {
    match text.to_ascii_lowercase().as_str() {
        "default" => Ok(Offload::Default),
        "mandatory" => Ok(Offload::Mandatory),
        "disabled" => Ok(Offload::Disabled),
        _ => bail!("expected default, mandatory or disabled"),
    }
}

fn auto(text: &str) -> Result<Auto> {
    match text.to_ascii_lowercase().as_str() {
        "always" => Ok(Auto::Always),
        "never" => Ok(Auto::Never),
        _ => bail!("expected always or never; leave it unset to have Berth choose"),
    }
}

fn switch(text: &str) -> Result<bool> {
    match text {
        "0" | "1" => Ok(text == "1"),
        _ => bail!("expected 1 or 0"),
    }
}

fn seconds(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0)
        .context("expected seconds, such as 0.3")
}

fn size(text: &str) -> Result<usize> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text);
    bytes
        .map(|bytes| bytes as usize)
        .map_err(|_| anyhow!("expected a size such as 0, 4096, 512M or 2G"))
}

fn positive(text: &str) -> Result<u32> {
    text.parse().map(NonZeroU32::get).map_err(|_| anyhow!("expected a positive whole number"))
}

fn device_count(text: &str) -> Result<usize> {
    let count = text.parse().ok().filter(|&count| count <= MOST_CPU_DEVICES);
    count.with_context(|| format!("expected a number from 0 to {MOST_CPU_DEVICES}"))
}

fn default_pin_limit() -> usize {
    os::usable_memory() / 2 / ranks::local_count() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_and_never_guessed() {
        for (text, bytes) in
            [("0", 0), ("4096", 4096), ("512M", 512 << 20), ("1.5 GiB", 3 << 29), ("2kb", 2048)]
        {
            assert_eq!(size(text).unwrap(), bytes, "{text}");
        }
        for text in ["-1", "lots", "1,5G", "50%"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
