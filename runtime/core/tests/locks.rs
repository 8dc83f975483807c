//! Has shuttle interleave deferred and eager steps of several threads at every lock. A deadlock or a lost wake-up
//! exceeds its limit on steps, and a missing wait shows in the values.

use anyhow::Result;
use berth_abi::{MapType, Touch};
use berth_backend::cpu::Cpu;
use berth_core::coherence::{self, Cause, Step, Submission, Waits};
use berth_core::device::Device;
use berth_core::mapping::Item;
use berth_core::uses::{Touched, Use};
use berth_report::Row;
use berth_sys::address::HostRange;
use berth_sys::{lock, threads};
use rangemap::RangeSet;
use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::RandomScheduler;
use shuttle::{Config, Runner};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const THREADS: usize = 3;
const CONSTRUCTS: usize = 4;
const SCHEDULES: usize = 1500;
const SHARED_VALUE: usize = 77;

/// Of the eager steps, and of the deferred.
static COUNTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

fn new_word(value: usize) -> HostRange {
    HostRange::of_mut(value.to_ne_bytes().to_vec().leak())
}

fn item(range: HostRange, kind: MapType) -> Item<'static> {
    let row = Row::default();
    Item { range, base: range.start, pointer: None, kind, is_shared: false, source: None, row }
}

fn begin(device: &'static Device) -> Result<Step> {
    let mut step = Step::begin(device, thread_rng().gen_bool(0.7).then_some(Waits::AtClock))?;
    COUNTS[usize::from(step.deferred().is_some())].fetch_add(1, Relaxed);
    Ok(step)
}

/// A data region around a kernel that copies, as three steps.
fn copy_on(device: &'static Device, from: HostRange, to: HostRange) -> Result<()> {
    let items = [item(from, MapType::TO), item(to, MapType::FROM)];
    begin(device)?.enter(&[items[0], item(to, MapType::empty())])?;

    let mut step = begin(device)?;
    let touched = [(from, Touch::Read), (to, Touch::Overwrite)].map(|(host, touch)| {
        let block = device.table_for(&items).holding(host.start).unwrap().block.clone();
        Touched { range: block.copy_of(host), block, touch }
    });
    let [read, written] = &touched;
    let uses = &[Use::device(read.range, false), Use::device(written.range, true)];
    let stream = step.stream_for(uses);
    step.prepare(&touched, &RangeSet::new(), stream)?;
    step.submit(
        Submission { name: "copy", stream, uses },
        [&read.block, &written.block],
        |stream| stream.copy_within(read.range, written.range.start),
    )?;
    drop(step);

    let mut step = begin(device)?;
    step.exit(&[item(from, MapType::empty()), items[1]])?;
    step.end()
}

fn work(
    devices: [&'static Device; 2],
    shared: HostRange,
    [own, result]: [HostRange; 2],
) -> Result<()> {
    for _ in 0..CONSTRUCTS {
        let (value, device) = (thread_rng().r#gen(), devices[thread_rng().gen_range(0..2)]);
        coherence::touch(&[own], Touch::Write, Cause::Construct)?;
        own.start.write_word(value);
        let (from, expected) =
            if thread_rng().r#gen() { (own, value) } else { (shared, SHARED_VALUE) };
        copy_on(device, from, result)?;
        match thread_rng().gen_bool(0.8) {
            true => coherence::touch(&[result], Touch::Read, Cause::Construct)?,
            false => coherence::flush(Cause::Eager)?,
        }
        assert_eq!(result.start.read_word(), expected);
    }
    Ok(())
}

#[test]
fn every_thread_ends_and_reads_its_own_results() {
    let devices = [0, 1]
        .map(|number| &*Box::leak(Box::new(Device::new(number, 2, Arc::new(Cpu::new(1 << 30))))));
    let (shared, words) = (new_word(SHARED_VALUE), [(); THREADS].map(|()| [0; 2].map(new_word)));
    threads::note_thread();
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    Runner::new(RandomScheduler::new_from_seed(1, SCHEDULES), config).run(move || {
        lock::give_way_with(shuttle::thread::yield_now);
        let all = words.map(|words| shuttle::thread::spawn(move || work(devices, shared, words)));
        all.into_iter().for_each(|thread| thread.join().unwrap().unwrap());
        assert!(devices.iter().all(|device| !device.holds_data()));
    });
    assert!(COUNTS.iter().all(|count| count.load(Relaxed) > SCHEDULES));
}
