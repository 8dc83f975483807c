//! Puts one launch in a stream: as the best variant that its arguments allow, as the kernel's watcher, or
//! as the program made it.

use super::client::Client;
use super::kernel::Loaded;
use super::launch::Call;
use super::parameters::Parameters;
use super::{SUCCESS, Status, allocations, watching};
use crate::launch::{self, Argument, Facts, Request, Target};
use crate::short_lists::{Few, Words};
use anyhow::{Context, Result};
use berth_abi::{Access, Operand, Preference, Source};
use berth_backend::cuda::has_happened;
use berth_backend::cuda_program::ProgramStream;
use berth_backend::{Function, Queue};
use berth_memory::Block;
use berth_report as report;
use berth_sys::address::DeviceAddress;
use std::sync::Arc;

/// The program may change a table unseen, so each launch copies it again. That takes some microseconds
/// in the stream, which only a long kernel repays.
const READS_WORTH_A_COPY: u64 = 1 << 24;

pub struct Queueing<'a> {
    pub client: &'a Client,
    pub loaded: &'a Loaded,
    pub call: &'a Call<'a>,
    pub parameters: Parameters,
    /// The runtime's own blocks that the parameters point into.
    pub blocks: Few<Arc<Block>>,
}

impl Queueing<'_> {
    pub fn best(&self, stream: ProgramStream) -> Result<Status> {
        let (kernel, image) = (&self.loaded.kernel, self.loaded.image);
        if kernel.summary.variants.is_empty() || !self.call.is_ordinary {
            return Ok(self.general(stream, None));
        }
        let fields = &self.loaded.signature.variant_fields;
        let words = self.parameters.words(fields);
        let operands: Few<_> =
            kernel.summary.operands.iter().map(|one| self.operand(one, &words)).collect();
        let mut facts = Facts::with_parameters(words, &operands);
        let mut arena_user = kernel
            .summary
            .variants
            .iter()
            .any(|one| !one.tables.is_empty())
            .then(|| image.arena_user.lock());
        let id = arena_user.as_ref().map(|_| stream.id()).transpose()?;
        let is_free = |user: &(u64, _)| Some(user.0) == id || has_happened(&user.1);
        facts.reads_worth_a_copy = arena_user
            .as_ref()
            .is_some_and(|user| user.as_ref().is_none_or(is_free))
            .then_some(READS_WORTH_A_COPY);
        let request = Request { trip_count: self.call.geometry.threads(), ..Request::default() };
        let target = Target {
            device: self.client.device,
            module: &image.module,
            kernel,
            items: &[],
            request,
        };
        let mut choice = launch::choose(&target, &facts, &Preference::default());
        let Some(variant) = choice.variant else {
            return Ok(self.general(stream, choice.outcome.fallback));
        };
        let function = image.module.function(kernel, Some(variant)).ok();
        let Some(function) =
            function.filter(|one| self.call.geometry.suits(one, self.loaded.original))
        else {
            return Ok(self.general(stream, Some("its blocks are too large for the fast variant")));
        };
        let mut queue = stream.queue(self.client.context);
        let more: Words = self
            .parameters
            .fields(fields)
            .into_iter()
            .chain(choice.parameters.iter().copied())
            .collect();
        // The CUDA runtime's own launch then tells the program what is wrong.
        if choice.fill_tables(&mut queue).and_then(|()| self.copy(stream, function, &more)).is_err()
        {
            return Ok(self.general(stream, None));
        }
        if let Some((user, id)) =
            arena_user.as_deref_mut().zip(id).filter(|_| !choice.tables.is_empty())
        {
            *user = Some((id, queue.mark()?));
        }
        report::count_launch(self.loaded.name(), choice.outcome);
        Ok(SUCCESS)
    }

    /// `watched` has the words that the watcher takes after the fields.
    pub fn watcher(&self, stream: ProgramStream, watched: &[usize]) -> Result<Status> {
        let function = self.loaded.watcher().context("its watcher is gone")?;
        self.instrumented(stream, function, watched, "it has to tell which blocks it writes")
    }

    /// `None` if the launch cannot run as the kernel's checker.
    pub fn checker(&self) -> Option<&Function> {
        let suits = |checker: &&Function| self.call.geometry.suits(checker, self.loaded.original);
        self.loaded.checker().filter(|_| self.call.is_ordinary).filter(suits)
    }

    /// Launches a copy that takes more words after the fields.
    pub fn instrumented(
        &self,
        stream: ProgramStream,
        function: &Function,
        words: &[usize],
        reason: &'static str,
    ) -> Result<Status> {
        let more: Words = self
            .parameters
            .fields(&self.loaded.signature.fields)
            .into_iter()
            .chain(words.iter().copied())
            .collect();
        self.copy(stream, function, &more).with_context(|| {
            format!("cannot launch the copy of it that is needed because {reason}")
        })?;
        let launch = report::Launch { fallback: Some(reason), ..Default::default() };
        report::count_launch(self.loaded.name(), launch);
        Ok(SUCCESS)
    }

    fn copy(&self, stream: ProgramStream, function: &Function, more: &[usize]) -> Result<()> {
        let geometry = self.call.geometry;
        let launch = || stream.launch(function, geometry, &mut self.parameters.list(more));
        watching::launch(function.names(), geometry, stream, launch, Result::is_ok)
    }

    fn general(&self, stream: ProgramStream, fallback: Option<&'static str>) -> Status {
        let list = self.parameters.list(&[]);
        self.call.as_written(self.loaded, Some(&list), stream, fallback)
    }

    fn operand(&self, operand: &Operand, words: &[usize]) -> Argument {
        let value = match operand.source {
            Source::Parameter(index) => DeviceAddress(words[index]),
            Source::Global(index) => {
                let (value, block) = self.loaded.kernel.globals[index].clone();
                return Argument { value, block };
            }
        };
        let own = self
            .blocks
            .iter()
            .find(|block| (block.range.start..=block.range.end()).contains(&value));
        let is_used = operand.access != Access::Unused && value.0 != 0;
        let of_program = || is_used.then(|| allocations::block_at(value))?;
        Argument { value, block: own.cloned().or_else(of_program) }
    }
}
