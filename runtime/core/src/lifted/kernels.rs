//! Chooses which of a lifted loop's kernels a launch takes, and gives it the words that only that one has.

use super::arrangement::limits;
use super::places::Unknown;
use super::survey::{Run, Stop, Survey};
use super::{Work, choice, spread};
use crate::device::Device;
use crate::module::{Kernel, Module};
use berth_abi::lifted::ScratchBlock;
use berth_sys::address::HostAddress;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Loaded {
    pub module: Arc<Module>,
    pub kernel: Kernel,
}

#[derive(Default)]
pub struct Kernels {
    /// By their symbols.
    loaded: HashMap<String, Arc<Loaded>>,
    /// An iteration of the spread kernel has read what another wrote to a private variable.
    pub is_spread_refuted: bool,
}

pub struct Chosen<'a> {
    pub loaded: Arc<Loaded>,
    /// The parameters for the flags of its faults.
    pub flags: Vec<usize>,
    pub scratch: &'a [ScratchBlock],
    /// For each iteration.
    pub threads: usize,
    pub is_spread: bool,
}

impl Kernels {
    /// Adds to the run's words.
    pub fn choose<'a>(
        &mut self,
        device: &Device,
        work: &Work<'a>,
        run: &mut Run,
    ) -> Result<Chosen<'a>, Stop> {
        let of = work.of;
        let mut chosen = |symbol: &str, flags: Option<usize>, scratch: &'a [ScratchBlock]| {
            let flags = flags.into_iter().chain(of.error_flags).collect();
            let loaded = Self::load(&mut self.loaded, device, symbol)?;
            Ok::<_, Stop>(Chosen { loaded, flags, scratch, threads: 1, is_spread: false })
        };
        let Some(symbol) = of.symbol.as_ref().filter(|_| !run.is_checked(work)) else {
            let unknown = || Stop::Refused(Unknown.of(&guessed_array(work, run.survey)));
            let checks = of.checks.as_ref().ok_or_else(unknown)?;
            run.words.resize(checks.parameters, 0);
            run.words[checks.watches_errno] = run.watches_errno.into();
            add_limits(work, run.survey, &mut run.words);
            return chosen(&checks.symbol, Some(checks.faults), &checks.scratch);
        };
        let plain = chosen(symbol, None, &of.scratch)?;
        let spread = of.spread.as_ref().filter(|spread| {
            let digits = of.digits + spread.families.len();
            !self.is_spread_refuted && !spreads_as_far(&plain.loaded.kernel, run.survey, digits)
        });
        let Some((spread, counts)) =
            spread.and_then(|spread| Some((spread, spread::proved_counts(work, run)?)))
        else {
            return Ok(plain);
        };
        let terms = spread.families.iter().flat_map(|family| &family.counts);
        let own: Vec<_> = terms.filter_map(|term| Some(term.value(&run.words)? as usize)).collect();
        run.words.extend([&[0], &counts[..], &own].concat());
        let flags = spread.may_fail.then_some(spread.faults);
        let threads = counts.iter().product();
        Ok(Chosen { threads, is_spread: true, ..chosen(&spread.symbol, flags, &spread.scratch)? })
    }

    fn load(
        known: &mut HashMap<String, Arc<Loaded>>,
        device: &Device,
        symbol: &str,
    ) -> Result<Arc<Loaded>, Stop> {
        if !known.contains_key(symbol) {
            let (module, kernel) =
                device.lifted_kernel(symbol)?.ok_or(Stop::Refused(choice::NO_CODE.into()))?;
            known.insert(symbol.to_owned(), Arc::new(Loaded { module, kernel }));
        }
        Ok(known[symbol].clone())
    }
}

/// One of its variants has so many digits, and the launch is likely to take that.
fn spreads_as_far(kernel: &Kernel, survey: &Survey, digits: usize) -> bool {
    let mut layouts = kernel.summary.variants.iter().filter_map(|variant| variant.layout.as_ref());
    layouts.any(|layout| layout.counts.len() >= digits) && survey.writes_disjoint_blocks()
}

fn guessed_array(work: &Work, survey: &Survey) -> String {
    let guessed = work.of.arrays.iter().zip(&survey.given).find(|(_, given)| given.is_guessed);
    guessed.map(|(array, _)| array.name.clone()).unwrap_or_default()
}

fn add_limits(work: &Work, survey: &Survey, words: &mut [usize]) {
    for (array, given) in work.of.arrays.iter().zip(&survey.given) {
        for (index, pointer) in array.pointers.iter().enumerate() {
            let piece = given.places.get(index).and_then(|place| Some(place.as_ref()?.piece));
            let limits = limits(HostAddress(words[pointer.parameter]), piece);
            pointer
                .limits
                .iter()
                .for_each(|&first| words[first..][..limits.len()].copy_from_slice(&limits));
        }
    }
}
