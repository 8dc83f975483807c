//! Holds the directories and the schedules of two devices against a model that makes every copy at once.
//!
//! A kernel is a copy on the device. The CPU device does its work as late as it may, so a missing wait shows.

use super::*;
use crate::mapping::Item;
use crate::uses::{Touched, Use};
use berth_abi::MapType;
use berth_backend::cpu::Cpu;
use berth_report::Row;
use berth_sys::address::HostAddress;
use fastrand::Rng;
use rangemap::RangeSet;
use std::ops::Range;

const ARRAYS: usize = 4;
const WORDS: usize = 500;
const WORD: usize = size_of::<usize>();
/// A quarter of it may be kept, which is less than all the arrays.
const DEVICE_BYTES: usize = 48 << 10;

/// `None` is a value that no program may rely on.
type Values = Vec<Option<usize>>;
/// The words that are mapped, and the device's value for each word of the array.
type Mapping = (Range<usize>, Values);

struct World {
    random: Rng,
    deferred: Deferred,
    starts: [HostAddress; ARRAYS],
    host: [Values; ARRAYS],
    /// For each device and array.
    mapped: [[Option<Mapping>; ARRAYS]; 2],
    reads: usize,
}

impl World {
    fn new(seed: u64) -> World {
        let deferred_on = |number| {
            let device = Device::new(number, 2, Arc::new(Cpu::new(DEVICE_BYTES)));
            Deferred::new(Box::leak(Box::new(device))).unwrap()
        };
        World {
            random: Rng::with_seed(seed),
            deferred: Deferred { others: vec![deferred_on(1)], ..deferred_on(0) },
            starts: [(); ARRAYS].map(|()| HostRange::of_mut(vec![0; WORDS * WORD].leak()).start),
            host: [(); ARRAYS].map(|()| vec![Some(0); WORDS]),
            mapped: Default::default(),
            reads: 0,
        }
    }

    fn part_of(&mut self, whole: Range<usize>) -> Range<usize> {
        let start = self.random.usize(whole.clone());
        if self.random.bool() { whole } else { start..self.random.usize(start + 1..=whole.end) }
    }

    fn range(&self, array: usize, words: &Range<usize>) -> HostRange {
        HostRange { start: self.starts[array] + words.start * WORD, bytes: words.len() * WORD }
    }

    fn turn_to_other_device(&mut self) {
        let mut other = self.deferred.others.pop().unwrap();
        std::mem::swap(&mut self.deferred, &mut other);
        self.deferred.others.push(other);
    }

    /// Maps a part of the array, or else updates or unmaps it.
    fn construct(&mut self, array: usize) -> Result<()> {
        let device = self.deferred.device.number;
        let present = self.mapped[device][array].as_ref().map(|(words, _)| words.clone());
        let words = self.part_of(present.clone().unwrap_or(0..WORDS));
        let (is_update, moves) = (self.random.bool(), self.random.u32(..4) > 0);
        let kind = match present {
            None if moves => MapType::TO,
            Some(_) if is_update && self.random.bool() => MapType::TO,
            Some(_) if is_update || moves => MapType::FROM,
            _ => MapType::empty(),
        };
        let (range, base, row) = (self.range(array, &words), self.starts[array], Row::default());
        let items =
            [Item { range, base, pointer: None, kind, is_shared: false, source: None, row }];
        let mapping = &mut self.mapped[device][array];
        let (_, values) = mapping.get_or_insert_with(|| (words.clone(), vec![None; WORDS]));
        let (on_host, on_device) = (&mut self.host[array][words.clone()], &mut values[words]);
        match kind {
            MapType::TO => on_device.copy_from_slice(on_host),
            MapType::FROM => on_host.copy_from_slice(on_device),
            _ => {}
        }
        match present {
            None => drop(self.deferred.enter(&items)?),
            Some(_) if is_update => {
                let plan = self.deferred.device.table_for(&items).update(&items)?;
                self.deferred.carry_out(&plan)?;
            }
            Some(_) => {
                *mapping = None;
                let plan = self.deferred.device.table_for(&items).exit(&items, None)?;
                self.deferred.carry_out(&plan)?;
            }
        }
        self.deferred.keep_within_limit()
    }

    fn kernel(&mut self, from: usize, to: usize) -> Result<()> {
        let device = self.deferred.device;
        let mapped = &self.mapped[device.number];
        let (Some((source, values)), Some((target, _))) =
            (mapped[from].clone(), mapped[to].clone())
        else {
            return Ok(());
        };
        let (source, target) = (self.part_of(source), self.part_of(target));
        let count = source.len().min(target.len());
        let [source, target] = [source, target].map(|words| words.start..words.start + count);
        let write = if self.random.bool() { Touch::Write } else { Touch::Overwrite };
        let touched =
            [(from, &source, Touch::Read), (to, &target, write)].map(|(array, words, touch)| {
                let host = self.range(array, words);
                let block = device.table_for(&[]).holding(host.start).unwrap().block.clone();
                Touched { range: block.copy_of(host), block, touch }
            });
        self.mapped[device.number][to].as_mut().unwrap().1[target].copy_from_slice(&values[source]);

        let [read, written] = &touched;
        let uses = [Use::device(read.range, false), Use::device(written.range, true)];
        let stream = self.deferred.schedule.stream_for(&uses);
        self.deferred.prepare(&touched, &RangeSet::new(), stream)?;
        self.deferred.schedule.run(stream, &uses, [&read.block, &written.block], |stream| {
            stream.copy_within(read.range, written.range.start)
        })
    }

    fn access(&mut self, array: usize, touch: Touch) -> Result<()> {
        let words = self.part_of(0..WORDS);
        self.deferred.touch(&[self.range(array, &words)], touch, Cause::Construct)?;
        if touch != Touch::Overwrite {
            self.compare(array, words.clone());
        }
        for word in words.filter(|_| touch != Touch::Read) {
            if touch == Touch::Overwrite || self.random.bool() {
                let value = *self.host[array][word].insert(self.random.usize(..));
                (self.starts[array] + word * WORD).write_word(value);
            }
        }
        Ok(())
    }

    fn compare(&mut self, array: usize, words: Range<usize>) {
        for (word, expected) in words.filter_map(|word| Some((word, self.host[array][word]?))) {
            assert_eq!((self.starts[array] + word * WORD).read_word(), expected, "{array}[{word}]");
            self.reads += 1;
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.deferred.flush(Cause::Eager)?;
        assert!(self.deferred.all().all(Deferred::is_idle));
        (0..ARRAYS).for_each(|array| self.compare(array, 0..WORDS));
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let array = self.random.usize(..ARRAYS);
        let other = (array + self.random.usize(1..ARRAYS)) % ARRAYS;
        match self.random.u32(..100) {
            0..45 => self.construct(array)?,
            45..75 => self.kernel(array, other)?,
            75..82 => self.access(array, Touch::Read)?,
            82..87 => self.access(array, Touch::Write)?,
            87..94 => self.access(array, Touch::Overwrite)?,
            94..99 => self.turn_to_other_device(),
            _ => self.flush()?,
        }
        Ok(())
    }
}

#[test]
fn the_host_reads_what_it_would_if_every_copy_were_made_at_once() {
    for seed in 0..20 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..2000).try_for_each(|_| world.step()).and_then(|()| world.flush()).unwrap();
        assert!(world.reads > 10_000, "too few values were defined");
    }
}
