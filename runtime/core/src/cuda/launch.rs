//! A launch of a CUDA kernel, from the program's call to the order of its steps.
//!
//! One that uses no block of the runtime's goes straight to its stream. Any other is a step in the
//! coherence layer, and has a place in one of the schedule's streams.

use super::bindings::{self, Bindings, Bound};
use super::client::{self, Client};
use super::kernel::Loaded;
use super::mirrors::{self, Loan, Mirrored};
use super::parameters::{self, Parameters, is_write_proved};
use super::queueing::Queueing;
use super::shortcut::{self, Stub};
use super::site::Site;
use super::{SUCCESS, Status, directives, watching};
use crate::coherence::{Step, Submission, has_other_writers};
use crate::lifted::places::make_current;
use crate::short_lists::{Few, Words};
use crate::uses::{Touched, Use};
use crate::{blame, launch};
use anyhow::{Result, bail, ensure};
use berth_abi::{Access, Source, Touch};
use berth_backend::cuda_program::{Geometry, ProgramFunction, ProgramStream, beside_captures};
use berth_backend::{GENERAL, Queue};
use berth_memory::Block;
use berth_memory::copy::{BorrowedStream, Stream};
use berth_memory::extents::heap;
use berth_report as report;
use berth_sys::address::HostAddress;
use berth_sys::os;
use rangemap::RangeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub struct Call<'a> {
    pub stub: Stub,
    pub geometry: Geometry,
    pub stream: ProgramStream,
    /// The array of the addresses of its arguments.
    pub list: HostAddress,
    /// It is not cooperative, and has no attributes.
    pub is_ordinary: bool,
    /// The host pass has marked it.
    pub may_defer: bool,
    /// The CUDA runtime's own launch, with another list and in another stream.
    pub make: &'a dyn Fn(HostAddress, ProgramStream) -> Status,
}

/// How the runtime learns whether the launch writes a directive's block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    Needless,
    Proof,
    Watcher,
    Comparison,
}

/// A launch with blocks of the runtime's.
struct Launch<'a> {
    queueing: Queueing<'a>,
    mapped: Few<(Bound, Evidence)>,
    mirrored: &'a [Mirrored],
}

pub fn run(call: &Call, function: ProgramFunction, site: &Site) -> Result<Status> {
    let Some(client) = client::current()? else { return Ok((call.make)(call.list, call.stream)) };
    let _line = site.enter();
    let loaded = client.kernels.find(client, function)?;
    let launch = || match directives::are_used() || heap::is_watched() {
        true => with_host_pointers(client, loaded, call, site),
        false => plain(Queueing {
            client,
            loaded,
            call,
            parameters: Parameters::read(&loaded.signature, call.list),
            blocks: Few::new(),
        }),
    };
    launch().map_err(|error| {
        blame::naming_kernel(error, loaded.name()).context(site.line().into_owned())
    })
}

impl Call<'_> {
    /// Launches the kernel that the program named, with its own list unless another is given.
    pub fn as_written(
        &self,
        loaded: &Loaded,
        list: Option<&[HostAddress]>,
        stream: ProgramStream,
        fallback: Option<&'static str>,
    ) -> Status {
        let list = list
            .filter(|list| !list.is_empty())
            .map_or(self.list, |list| HostAddress(list.as_ptr() as usize));
        let (names, make) = ((loaded.name(), GENERAL), || (self.make)(list, stream));
        let status = watching::launch(names, self.geometry, stream, make, |&made| made == SUCCESS);
        if status == SUCCESS {
            report::count_launch(loaded.name(), report::Launch { fallback, ..Default::default() });
        }
        status
    }
}

fn plain(queueing: Queueing) -> Result<Status> {
    let Queueing { client, loaded, call, .. } = queueing;
    if call.stream.is_captured() {
        // The program may give the graph's node other arguments.
        return Ok(call.as_written(loaded, None, call.stream, Some("it is captured in a graph")));
    } else if call.stream != ProgramStream::LEGACY {
        client.move_to(false)?;
    }
    let as_written = |reason| {
        let has_variants = !loaded.kernel.summary.variants.is_empty();
        call.as_written(loaded, None, call.stream, has_variants.then_some(reason))
    };
    let pace = shortcut::pace_of(call.stub, loaded);
    beside_captures(|| {
        let made = pace.launch(&loaded.timing, call.geometry, call.stream, as_written);
        made.map_or_else(|| queueing.best(call.stream), Ok)
    })
}

fn with_host_pointers(
    client: &Client,
    loaded: &Loaded,
    call: &Call,
    site: &Site,
) -> Result<Status> {
    let signature = &loaded.signature;
    if berth_sys::checked::are_on() {
        make_current(&[parameters::list_on_host(signature, call.list)])?;
        make_current(&parameters::on_host(signature, call.list).collect::<Few<_>>())?;
    }
    let mut parameters = Parameters::read(signature, call.list);
    let Bindings { mapped, unmapped } = bindings::bind(client, signature, &mut parameters);
    let mirrored = match heap::is_watched() {
        true => mirrors::survey(loaded, &parameters, call.geometry, &unmapped, site)?,
        false => check_unused(loaded, &parameters, &unmapped, site).map(|()| Vec::new())?,
    };
    let blocks = mapped.iter().map(|one| one.block.clone()).collect();
    let queueing = Queueing { client, loaded, call, parameters, blocks };
    if mapped.is_empty() && mirrored.is_empty() {
        return plain(queueing);
    }
    ensure!(
        !call.stream.is_captured(),
        "a launch with host pointers cannot be captured in a graph; give it device pointers"
    );
    let is_guessed = mirrored.iter().any(Mirrored::is_guessed);
    if is_guessed && queueing.checker().is_none() {
        mirrors::check_starts(&mirrored, signature)?;
    }
    let mapped = evidence(&queueing, mapped, is_guessed);
    let is_shared = !mirrored.is_empty() && (has_other_writers() || os::in_parallel() != 0);
    let compares = mapped.iter().any(|&(_, evidence)| evidence == Evidence::Comparison);
    let launch = Launch { queueing, mapped, mirrored: &mirrored };
    let may_defer = call.may_defer && launch::may_defer(&loaded.kernel) && !compares && !is_shared;
    let mut step = client.begin_step(may_defer)?;
    let status = launch.run(&mut step, is_shared)?;
    step.end().map(|()| status)
}

/// A structure may hold pointers that are for the host alone.
fn check_unused(
    loaded: &Loaded,
    parameters: &Parameters,
    unmapped: &[usize],
    site: &Site,
) -> Result<()> {
    for pointer in unmapped.iter().map(|&index| &loaded.signature.pointers[index]) {
        if pointer.word.is_some() && pointer.access != Access::Unused {
            let value = HostAddress(parameters.get(pointer));
            let name = site.name_of(value, &pointer.name);
            bail!(
                "'{name}' ({value}) is a host pointer that is not mapped; map it with #pragma memcuda map, or compile with --berth-auto"
            );
        }
    }
    Ok(())
}

/// A launch that `is_checked` cannot run as the watcher too.
fn evidence(queueing: &Queueing, mapped: Few<Bound>, is_checked: bool) -> Few<(Bound, Evidence)> {
    let Queueing { loaded, call, parameters, .. } = queueing;
    let signature = &loaded.signature;
    let is_open = |one: &Bound| {
        one.access.may_write()
            && one.directive.as_ref().is_some_and(|directive| !directive.writes.lock().is_sure)
    };
    let is_proved = |one: &&Bound| {
        is_open(one)
            && one.pointer.is_some_and(|index| {
                is_write_proved(&signature.pointers[index], signature, parameters, call.geometry)
            })
    };
    let proved: Few<_> = mapped.iter().filter(is_proved).map(|one| one.block.range).collect();
    let may_watch = || {
        call.is_ordinary
            && !is_checked
            && loaded.watcher().is_some_and(|watcher| call.geometry.suits(watcher, loaded.original))
    };
    let mut room = signature.kept_blocks();
    let mut take_room = || room.checked_sub(1).map(|left| room = left).is_some();
    let mut evidence = |one: &Bound| match one.pointer {
        _ if !is_open(one) || call.geometry.threads() == 0 => Evidence::Needless,
        _ if proved.contains(&one.block.range) => Evidence::Proof,
        pointer if may_watch() && (pointer.is_some() || take_room()) => Evidence::Watcher,
        _ => Evidence::Comparison,
    };
    mapped.iter().map(|one| (one.clone(), evidence(one))).collect()
}

impl<'a> Launch<'a> {
    /// A deferred step has mirrors of the host's memory, and an eager one borrows its bytes for the launch.
    fn run(mut self, step: &mut Step, is_shared: bool) -> Result<Status> {
        let Queueing { client, loaded, call, .. } = self.queueing;
        let (mirrors, loans) = match step.deferred() {
            Some(deferred) => {
                let parameters = &mut self.queueing.parameters;
                (mirrors::fill(self.mirrored, deferred, loaded, parameters)?, Vec::new())
            }
            None => (Default::default(), self.borrow(step.stream(0), is_shared)?),
        };
        self.queueing.blocks.extend(mirrors.iter().cloned());
        let whole =
            |block: &Arc<Block>, touch| Touched { block: block.clone(), range: block.range, touch };
        let mut touched: Few<_> =
            self.mapped.iter().map(|(one, _)| whole(&one.block, Touch::Read)).collect();
        touched.extend(
            self.mapped
                .iter()
                .filter(|(one, _)| one.access.may_write())
                .map(|(one, _)| whole(&one.block, Touch::Write)),
        );
        let mut uses: Few<_> =
            touched.iter().map(|one| Use::device(one.range, one.touch != Touch::Read)).collect();
        let of_mirrors =
            self.mirrored.iter().zip(&mirrors).flat_map(|(one, mirror)| one.uses(mirror));
        uses.extend(of_mirrors.map(|(range, writes)| Use::device(range, writes)));
        let is_deferred = step.deferred().is_some();
        let is_in_own_stream =
            is_deferred && self.add_globals(&mut uses) && self.keeps_to_own_blocks();
        let stream = step.stream_for(&uses);
        step.prepare(&touched, &RangeSet::new(), stream)?;
        if is_deferred && (is_in_own_stream || call.stream != ProgramStream::LEGACY) {
            client.move_to(is_in_own_stream)?;
        }
        let (watched, flags) = self.watched(step.stream(stream))?;
        let mut status = SUCCESS;
        step.submit(
            Submission { name: loaded.name(), stream, uses: &uses },
            self.queueing.blocks.iter().chain(&flags),
            |stream| self.enqueue(stream, is_in_own_stream, &watched).map(|made| status = made),
        )?;
        let written =
            || self.mirrored.iter().zip(&mirrors).filter(|(one, _)| !one.written.is_empty());
        if touched.iter().any(|one| one.touch == Touch::Write) || written().next().is_some() {
            step.landmark(stream)?;
        }
        self.note_writes(status);
        if let Some(deferred) = step.deferred() {
            for (mirrored, mirror) in written() {
                mirror.mark_changed();
                mirrored.note_written(mirror, deferred)?;
            }
        }
        loans.iter().try_for_each(|loan| loan.give_back(step.stream(stream)))?;
        Ok(status)
    }

    /// Also remembers the bytes of the blocks that will be compared.
    fn borrow(&mut self, stream: &mut BorrowedStream, is_shared: bool) -> Result<Vec<Loan<'a>>> {
        let (device, loaded) = (self.queueing.client.device, self.queueing.loaded);
        for (one, _) in
            self.mapped.iter().filter(|&&(_, evidence)| evidence == Evidence::Comparison)
        {
            one.directive.iter().try_for_each(|directive| {
                directive.writes.lock().remember_bytes(&one.block, loaded.name(), stream)
            })?;
        }
        let loans = self.mirrored.iter().map(|one| Loan::upload(one, device, stream, is_shared));
        let loans: Vec<_> = loans.collect::<Result<_>>()?;
        for loan in &loans {
            loan.point_at(loaded, &mut self.queueing.parameters);
            self.queueing.blocks.push(loan.block.clone());
        }
        Ok(loans)
    }

    /// Tells whether the extents of all the globals that the kernel uses are known.
    fn add_globals(&self, uses: &mut Few<Use>) -> bool {
        let kernel = &self.queueing.loaded.kernel;
        kernel.summary.operands.iter().all(|operand| {
            let Source::Global(index) = operand.source else { return true };
            let used = kernel.globals[index]
                .1
                .as_ref()
                .map(|block| Use::device(block.range, operand.access.may_write()));
            used.map(|one| uses.push(one)).is_some()
        })
    }

    /// Then the schedule sees all that the kernel depends on, and it need not stay in the default stream.
    fn keeps_to_own_blocks(&self) -> bool {
        let Queueing { loaded, call, ref parameters, .. } = self.queueing;
        let signature = &loaded.signature;
        let is_own = |index: usize| {
            self.mapped.iter().any(|(one, _)| one.pointer == Some(index))
                || self.mirrored.iter().any(|one| one.pointers().contains(&index))
        };
        let mut pointers = signature.pointers.iter().enumerate();
        call.stream == ProgramStream::LEGACY
            && call.is_ordinary
            && !signature.reads_elsewhere
            && !signature.writes_elsewhere
            && pointers.all(|(index, one)| {
                one.access == Access::Unused || parameters.get(one) == 0 || is_own(index)
            })
    }

    /// The watcher's words, or none if the launch needs no watcher; and the flags among them.
    fn watched(&self, stream: &mut Stream) -> Result<(Words, Few<Arc<Block>>)> {
        let (mut words, mut flags) = (Words::new(), Few::new());
        if self.mapped.iter().all(|&(_, evidence)| evidence != Evidence::Watcher) {
            return Ok((words, flags));
        }
        let signature = &self.queueing.loaded.signature;
        let watched_through = |pointer| {
            let all = self.mapped.iter().filter(|&&(_, evidence)| evidence == Evidence::Watcher);
            all.map(|(bound, _)| bound).filter(move |bound| bound.pointer == pointer)
        };
        let pointers = signature.pointers.iter().enumerate();
        let written = pointers.filter(|(_, pointer)| pointer.access.may_write());
        let kept = (0..signature.kept_blocks()).map(|place| watched_through(None).nth(place));
        for watched in written.map(|(index, _)| watched_through(Some(index)).next()).chain(kept) {
            let Some(Bound { block, directive: Some(directive), .. }) = watched else {
                words.extend([0; 3]);
                continue;
            };
            let flag = directive
                .writes
                .lock()
                .flag_for_watcher(&self.queueing.client.device.memory, stream)?;
            words.extend([block.range.start.0, block.range.bytes, flag.range.start.0]);
            flags.push(flag);
        }
        Ok((words, flags))
    }

    /// In the program's stream, the kernel follows what is in the runtime's, which then waits for it.
    fn enqueue(
        &self,
        stream: &mut BorrowedStream,
        is_in_own_stream: bool,
        watched: &[usize],
    ) -> Result<Status> {
        let Queueing { client, call, .. } = self.queueing;
        let launch = |stream| {
            let Queueing { loaded, ref parameters, .. } = self.queueing;
            let limits = mirrors::limits(self.mirrored, &loaded.signature, parameters);
            if let Some((limits, checker)) =
                limits.and_then(|all| Some((all, self.queueing.checker()?)))
            {
                self.queueing.instrumented(
                    stream,
                    checker,
                    &limits,
                    "it has to check where its host pointers lead",
                )
            } else if watched.is_empty() {
                self.queueing.best(stream)
            } else {
                self.queueing.watcher(stream, watched)
            }
        };
        let stream = stream.busy_queue()?;
        if is_in_own_stream {
            return launch(ProgramStream(stream.handle()));
        }
        let mut programs = call.stream.queue(client.context);
        programs.follow(&stream.mark()?)?;
        let status = launch(call.stream)?;
        stream.follow(&programs.mark()?)?;
        Ok(status)
    }

    fn note_writes(&self, status: Status) {
        for (one, evidence) in
            self.mapped.iter().filter(|(one, _)| status == SUCCESS && one.access.may_write())
        {
            one.block.mark_changed();
            if let Some(directive) = one.directive.as_ref().filter(|_| *evidence == Evidence::Proof)
            {
                directive.writes.lock().is_sure = true;
            }
            if one.access == Access::Unknown {
                one.block.expose();
                self.queueing.client.has_exposed_blocks.store(true, Relaxed);
            }
        }
    }
}
