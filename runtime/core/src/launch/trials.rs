//! Under `berth tune`, tries the ways to run a launch before it runs for real.
//!
//! What the kernel writes is saved first and put back after every trial, so the program's results
//! are its own. A kernel that may touch memory beyond its operands, or print, is not tried.

use super::Target;
use super::arguments::Argument;
use super::tiling;
use super::variant::{self, Facts};
use crate::blame;
use crate::tuning::Outcome;
use anyhow::{Context, Result};
use berth_abi::{Access, Execution, Preference, Variant};
use berth_memory::Lease;
use berth_memory::copy::Stream;
use berth_sys::address::DeviceRange;
use std::num::NonZeroU32;
use std::time::Instant;

const THREADS: [u32; 5] = [32, 64, 128, 256, 512];
/// The least of so many runs counts.
const RUNS: usize = 3;
/// A way has to take less than this share of the best time so far, and save this many seconds.
const WORTH_KEEPING: f64 = 0.97;
const LEAST_GAIN: f64 = 2e-6;

struct Trials<'a> {
    target: &'a Target<'a>,
    facts: &'a Facts<'a>,
    arguments: &'a [Argument],
    stream: &'a mut Stream,
    saved: Vec<(DeviceRange, Lease)>,
    best: Outcome,
}

/// `None` if the launch cannot be repeated, or the device has no room to save what it writes.
pub fn run(
    target: &Target,
    facts: &Facts,
    arguments: &[Argument],
    stream: &mut Stream,
) -> Result<Option<Outcome>> {
    let summary = &target.kernel.summary;
    if summary.shape.is_none() {
        return Ok(None);
    }
    let Some(saved) = room_to_save(target, facts.operands) else { return Ok(None) };
    saved.iter().try_for_each(|(range, copy)| stream.copy_within(*range, copy.range.start))?;
    let best = Outcome {
        preference: Preference::default(),
        description: String::new(),
        default_seconds: 0.0,
        seconds: 0.0,
    };
    let mut trials = Trials { target, facts, arguments, stream, saved, best };
    let default = trials.time(&Preference::default())?.context("the default way is always open")?;
    (trials.best.default_seconds, trials.best.seconds) = (default, default);

    let entries = summary.variants.iter().map(|variant| &variant.entry).chain([&summary.entry]);
    for entry in entries {
        trials.consider(Preference { variant: Some(entry.clone()), ..Preference::default() })?;
    }
    let variant = variant::choose(target, facts, &trials.best.preference).variant;
    let (shape, request) = target.shape_and_request(variant.map(|index| &summary.variants[index]));
    if shape.is_some_and(|shape| shape.execution != Execution::Serial)
        && request.thread_limit.is_none()
    {
        for threads in THREADS {
            trials.consider(Preference {
                threads: NonZeroU32::new(threads),
                ..trials.best.preference.clone()
            })?;
        }
    }
    let variant = variant::choose(target, facts, &trials.best.preference)
        .variant
        .map(|index| &summary.variants[index]);
    for &tile in variant.and_then(|one| one.layout.as_ref()).map_or(&[][..], tiling::tiles) {
        trials.consider(Preference { tile: Some(tile), ..trials.best.preference.clone() })?;
    }
    Ok(Some(Outcome { description: describe(&trials.best.preference, variant), ..trials.best }))
}

fn room_to_save(target: &Target, operands: &[Argument]) -> Option<Vec<(DeviceRange, Lease)>> {
    let summary = &target.kernel.summary;
    let mut used = summary
        .operands
        .iter()
        .zip(operands)
        .filter(|(one, operand)| one.access != Access::Unused && !operand.is_null());
    let is_bounded = !summary.reads_elsewhere && !summary.writes_elsewhere;
    (is_bounded && used.clone().all(|(_, operand)| operand.block.is_some())).then_some(())?;
    let written = used.by_ref().filter(|(one, _)| one.access.may_write());
    let ranges = written.filter_map(|(_, operand)| Some(operand.block.as_ref()?.range));
    ranges.map(|range| Some((range, target.device.memory.lease(range.bytes).ok()?))).collect()
}

impl Trials<'_> {
    fn consider(&mut self, preference: Preference) -> Result<()> {
        let to_beat = (WORTH_KEEPING * self.best.seconds).min(self.best.seconds - LEAST_GAIN);
        if let Some(seconds) = self.time(&preference)?.filter(|&seconds| seconds < to_beat) {
            (self.best.preference, self.best.seconds) = (preference, seconds);
        }
        Ok(())
    }

    /// `None` if the preference cannot be met.
    fn time(&mut self, preference: &Preference) -> Result<Option<f64>> {
        let mut choice = variant::choose(self.target, self.facts, preference);
        if !choice.is_as_preferred {
            return Ok(None);
        }
        let (function, grid) = self.target.function_and_grid(self.facts, &choice)?;
        let words = choice.words(self.target.scratch(self.stream, grid)?, self.arguments);
        choice.fill_tables(self.stream.busy_queue()?)?;
        let mut least = f64::INFINITY;
        for _ in 0..RUNS {
            self.stream.finish()?;
            let start = Instant::now();
            self.stream.busy_queue()?.launch(function, grid, &words).context("cannot launch")?;
            self.stream.finish().map_err(blame::failed)?;
            least = least.min(start.elapsed().as_secs_f64());
            self.saved
                .iter()
                .try_for_each(|(range, copy)| self.stream.copy_within(copy.range, range.start))?;
        }
        self.stream.finish()?;
        Ok(Some(least))
    }
}

fn describe(preference: &Preference, variant: Option<&Variant>) -> String {
    let mut parts = Vec::new();
    match variant.filter(|_| preference.variant.is_some()) {
        Some(variant) => {
            let mut names: Vec<_> = variant.optimisations.iter().map(ToString::to_string).collect();
            names.extend((!variant.tables.is_empty()).then(|| "constant".into()));
            names.extend((!variant.textures.is_empty()).then(|| "texture".into()));
            parts.push(if names.is_empty() { "read-only".into() } else { names.join("+") });
        }
        None => parts.extend(preference.variant.as_ref().map(|_| "the general variant".into())),
    }
    parts.extend(preference.threads.map(|threads| format!("{threads} threads")));
    parts.extend(
        preference
            .tile
            .map(|[width, height]| format!("tiles of {} by {}", 1 << width, 1 << height)),
    );
    if parts.is_empty() { "the default".into() } else { parts.join(", ") }
}
