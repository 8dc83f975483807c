//! Watches one launch, for `BERTH_CHECK`. What it changes shows whether it writes only where it was claimed to.
//! Running it again on other bytes shows what its results depend on.

use super::{Argument, Facts, Target};
use crate::check::contents::{Contents, Run, Spans};
use crate::check::mappings::{self, Doubt};
use crate::check::{self, false_claim, is_told, warn};
use crate::uses::Touched;
use anyhow::{Context, Result};
use berth_abi::{Access, Touch};
use berth_memory::Block;
use berth_memory::copy::Stream;
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress};
use berth_sys::lock::MutexGuard;
use rangemap::RangeSet;
use std::sync::Arc;

/// As `float` and as `double`, these are 0 and numbers that no ordinary sum absorbs.
const FILLS: [u8; 2] = [0, 0x40];
/// A kernel whose results vary by themselves does not give the same two this often.
const CONFIRMATIONS: usize = 12;

pub struct Watch<'a> {
    target: &'a Target<'a>,
    arguments: &'a [Argument],
    facts: &'a Facts<'a>,
    touched: Vec<Touched>,
    /// Each once, with the name of an operand. The program may change an exposed block at any time.
    blocks: Vec<(&'a Arc<Block>, &'a str)>,
    before: Contents,
    _alone: Option<MutexGuard<'static, ()>>,
}

/// Where a kernel runs again, and what its blocks hold there.
struct Bench<'l> {
    stream: &'l mut Stream,
    present: Contents,
}

impl<'a> Watch<'a> {
    /// Nothing else may be queued.
    pub fn begin(
        target: &'a Target<'a>,
        arguments: &'a [Argument],
        facts: &'a Facts<'a>,
        stream: &mut Stream,
    ) -> Result<Watch<'a>> {
        let _alone = check::alone();
        let mut blocks = Vec::<(&Arc<Block>, &str)>::new();
        for (operand, argument) in target.kernel.summary.operands.iter().zip(facts.operands) {
            let is_new = |block: &&Arc<Block>| {
                !block.is_exposed()
                    && block.range.bytes > 0
                    && !blocks.iter().any(|(other, _)| other.range.overlaps(block.range))
            };
            blocks.extend(
                argument.block.as_ref().filter(is_new).map(|block| (block, &*operand.name)),
            );
        }
        let before = Contents::read(blocks.iter().map(|(block, _)| block.range), stream)?;
        Ok(Watch {
            target,
            arguments,
            facts,
            touched: target.touched(facts),
            blocks,
            before,
            _alone,
        })
    }

    /// The kernel has finished. At the `linked` addresses the host's memory need not be current.
    pub fn end(self, linked: &RangeSet<HostAddress>, stream: &mut Stream) -> Result<()> {
        let after = self.before.read_again(stream)?;
        let bench = &mut Bench { stream, present: after.clone() };
        let (reads_anywhere, writes_anywhere) = self.target.reach(self.facts.operands);
        let written = self.spans(|touch| touch != Touch::Read);
        if !writes_anywhere
            && let Some(address) = after.difference_in(&self.before, &self.outside(&written))
        {
            return Err(false_claim(format!(
                "it changed {}, which it was not to write",
                self.name(address)
            )));
        }
        let can_repeat = !reads_anywhere && !self.writes_exposed_block();
        check::count_launch(can_repeat);
        if can_repeat {
            self.verify_skipped_uploads(bench)?;
        }
        let kernel = &self.target.kernel.summary.name;
        for doubt in mappings::doubts(&self.touched, linked) {
            let warning = doubt.warning(kernel, can_repeat);
            if !is_told(&warning) && self.is_mistake(&doubt, can_repeat, &written, bench)? {
                warn(warning);
            }
        }
        after.write_over(&bench.present, bench.stream)?;
        let has_changed = |range: DeviceRange| {
            after.difference_in(&self.before, &Spans::from_iter([range.span()])).is_some()
        };
        mappings::note_launch(
            kernel,
            &self.touched,
            [reads_anywhere, writes_anywhere],
            has_changed,
        );
        Ok(())
    }

    /// An upload is skipped where the kernel was claimed to overwrite a byte, or not to touch it.
    fn verify_skipped_uploads(&self, bench: &mut Bench) -> Result<()> {
        let mut skipped = self.outside(&self.spans(|touch| touch != Touch::Overwrite));
        let globals =
            self.blocks.iter().filter(|(block, _)| !block.is_from(&self.target.device.memory));
        globals.for_each(|(block, _)| skipped.remove(block.range.span()));
        if skipped.is_empty() {
            return Ok(());
        }
        let overwritten = self.spans(|touch| touch == Touch::Overwrite);
        match self.dependence(self.filled(&skipped), &overwritten, bench)? {
            None => Ok(()),
            Some(address) => Err(false_claim(format!(
                "{} depends on bytes that the kernel was to overwrite or not to touch, and that need no upload",
                self.name(address)
            ))),
        }
    }

    fn is_mistake(
        &self,
        doubt: &Doubt,
        can_repeat: bool,
        written: &Spans,
        bench: &mut Bench,
    ) -> Result<bool> {
        let starts = match doubt.host {
            None if !can_repeat => {
                return Ok(doubt.is_whole && !written.overlaps(&doubt.block.span()));
            }
            None => self.filled(&doubt.spans),
            Some(_) if !can_repeat => return Ok(false),
            Some(host) => {
                let update = |part: DeviceRange, bytes: &mut [u8]| {
                    host.part(part.start - doubt.block.start, part.bytes).copy_into(bytes);
                };
                [self.before.clone(), self.before.changed(&doubt.spans, update)]
            }
        };
        Ok(starts[0] != starts[1] && self.dependence(starts, &Spans::new(), bench)?.is_some())
    }

    /// A byte of the results that is always different after these two starts.
    fn dependence(
        &self,
        starts: [Contents; 2],
        must_write: &Spans,
        bench: &mut Bench,
    ) -> Result<Option<DeviceAddress>> {
        let mut run = |before: &Contents| -> Result<Contents> {
            before.write_over(&bench.present, bench.stream)?;
            self.target.run_general(self.facts, self.arguments, bench.stream).context(
                "BERTH_CHECK ran it again, with other values in bytes that hold nothing of the program's",
            )?;
            bench.present = before.read_again(bench.stream)?;
            Ok(bench.present.clone())
        };
        let [one, other] = starts.map(|before| run(&before).map(|after| Run { before, after }));
        let runs = [one?, other?];
        let Some(address) = runs[0].differs_from(&runs[1], must_write) else { return Ok(None) };
        for earlier in runs.iter().cycle().take(2 * CONFIRMATIONS) {
            if run(&earlier.before)? != earlier.after {
                return Ok(None);
            }
        }
        Ok(Some(address))
    }

    fn filled(&self, spans: &Spans) -> [Contents; 2] {
        FILLS.map(|fill| self.before.changed(spans, |_, bytes| bytes.fill(fill)))
    }

    fn writes_exposed_block(&self) -> bool {
        let mut operands = self.target.kernel.summary.operands.iter().zip(self.facts.operands);
        operands.any(|(operand, argument)| {
            operand.access > Access::Read
                && argument.block.as_ref().is_some_and(|block| block.is_exposed())
        })
    }

    fn spans(&self, wanted: fn(Touch) -> bool) -> Spans {
        let touched = self.touched.iter().filter(|one| wanted(one.touch) && one.range.bytes > 0);
        touched.map(|one| one.range.span()).collect()
    }

    /// The rest of the blocks.
    fn outside(&self, spans: &Spans) -> Spans {
        let gaps =
            |(block, _): &(&Arc<Block>, _)| spans.gaps(&block.range.span()).collect::<Vec<_>>();
        self.blocks.iter().flat_map(gaps).collect()
    }

    fn name(&self, address: DeviceAddress) -> String {
        let holder = self.blocks.iter().find(|(block, _)| block.range.holds(address));
        let (block, name) = holder.expect("only the blocks are compared");
        format!("byte {} of '{name}'", address - block.range.start)
    }
}
