//! Follows what each mapping would hold on a plain implementation, to find the program's own mistakes.
//!
//! A block whose address the program has been given is left out, since anything may copy to or from it.

use super::contents::Spans;
use super::{is_on, warn};
use crate::mapping::{Item, Plan};
use crate::uses::Touched;
use berth_abi::Touch;
use berth_backend::Direction;
use berth_memory::Block;
use berth_sys::address::{DeviceRange, HostAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use berth_sys::os;
use rangemap::RangeSet;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// A larger copy back is of an array, and not of a residual or a count.
const SCALAR_BYTES: usize = 64;

struct Shadow {
    block: Weak<Block>,
    /// `file:line: 'name'`, as a warning starts.
    label: String,
    /// What has been uploaded, or may have been written.
    defined: Spans,
    /// What was last copied either way, and no kernel has written since.
    in_step: Spans,
    /// The kernel that changed it last, until it is read or copied back.
    unclaimed: Option<String>,
    /// A kernel has read what another left in it, so it may be working space.
    has_served: bool,
    /// Another array has come back since its last change.
    is_superseded: bool,
}

/// Bytes that a kernel may read, and that may not be what the program means.
pub struct Doubt {
    label: String,
    pub block: DeviceRange,
    pub spans: Spans,
    /// The block's original, if the bytes are an earlier copy of it. Otherwise they have no value.
    pub host: Option<HostRange>,
    /// No byte of the block has a value.
    pub is_whole: bool,
}

static SHADOWS: Mutex<BTreeMap<usize, Shadow>, rank::Shadows> = Mutex::new(BTreeMap::new());

fn key(block: &Arc<Block>) -> usize {
    Arc::as_ptr(block) as usize
}

impl Doubt {
    pub fn warning(&self, kernel: &str, is_sure: bool) -> String {
        let (label, reads) = (&self.label, if is_sure { "reads" } else { "may read" });
        match self.host {
            None => format!(
                "{label} is not uploaded, and kernel {kernel} {reads} bytes of it that nothing has written; map it with 'to' or 'tofrom', or update it"
            ),
            Some(_) => format!(
                "{label} has changed on the host since it was copied, and kernel {kernel} {reads} the old values; a clause copies nothing that is present, so update it"
            ),
        }
    }
}

/// A construct has made a mapping.
pub fn note_created(item: &Item, block: &Arc<Block>) {
    if let Some(name) = is_on().then(|| item.name()).flatten() {
        let shadow = Shadow {
            block: Arc::downgrade(block),
            label: format!("{}: '{name}'", item.row.line()),
            defined: Spans::new(),
            in_step: Spans::new(),
            unclaimed: None,
            has_served: false,
            is_superseded: false,
        };
        SHADOWS.lock().insert(key(block), shadow);
    }
}

/// The runtime has given these bytes a value of its own.
pub fn note_filled(block: &Arc<Block>, range: DeviceRange) {
    if is_on()
        && let Some(shadow) = SHADOWS.lock().get_mut(&key(block))
    {
        shadow.defined.insert(range.span());
        shadow.in_step.remove(range.span());
    }
}

/// The plan is about to be carried out, at once or not.
pub fn note_plan(plan: &Plan) {
    if !is_on() {
        return;
    }
    for patch in &plan.patches {
        note_filled(&patch.block, DeviceRange { start: patch.slot, bytes: size_of::<usize>() });
    }
    let mut shadows = SHADOWS.lock();
    for one in plan.transfers_around_pointers().iter().filter(|one| one.host.bytes > 0) {
        if one.direction == Direction::ToHost && one.host.bytes > SCALAR_BYTES {
            shadows.values_mut().for_each(|shadow| shadow.is_superseded = true);
        }
        let Some(shadow) = shadows.get_mut(&key(&one.block)) else { continue };
        let span = DeviceRange { start: one.device, bytes: one.host.bytes }.span();
        match one.direction {
            Direction::ToDevice => shadow.defined.insert(span.clone()),
            Direction::ToHost if shadow.defined.is_empty() && !one.block.is_exposed() => {
                warn(format!(
                    "{} is copied back over the host's values, though nothing has written it on the device; map it with 'to' or 'tofrom', or leave out 'from'",
                    shadow.label
                ))
            }
            Direction::ToHost => shadow.unclaimed = None,
        }
        shadow.in_step.insert(span);
        for patch in plan.patches.iter().filter(|patch| Arc::ptr_eq(&patch.block, &one.block)) {
            shadow.in_step.remove(patch.slot..patch.slot + size_of::<usize>());
        }
    }
    plan.removed.iter().filter_map(|block| shadows.remove(&key(block))).for_each(Shadow::end);
}

/// `linked` are the host's bytes that the runtime knows to have a device's value.
pub fn doubts(touched: &[Touched], linked: &RangeSet<HostAddress>) -> Vec<Doubt> {
    let mut reads = BTreeMap::<usize, (&Arc<Block>, Spans)>::new();
    let is_read =
        |one: &&Touched| one.touch == Touch::Read && one.range.bytes > 0 && !one.block.is_exposed();
    for one in touched.iter().filter(is_read) {
        reads
            .entry(key(&one.block))
            .or_insert((&one.block, Spans::new()))
            .1
            .insert(one.range.span());
    }
    let (shadows, mut doubts) = (SHADOWS.lock(), Vec::new());
    for (key, (block, read)) in reads {
        let Some(shadow) = shadows.get(&key) else { continue };
        let doubt = |spans, host| Doubt {
            label: shadow.label.clone(),
            block: block.range,
            spans,
            host,
            is_whole: shadow.defined.is_empty(),
        };
        let undefined = read.iter().flat_map(|span| shadow.defined.gaps(span));
        doubts.push(doubt(undefined.collect(), None));
        // The program may have freed the original of a mapping that it never ends.
        let is_there = |host: &HostRange| {
            [0, host.bytes - 1].iter().all(|&at| os::is_readable(host.start + at))
        };
        if let Some(host) = block.original_of(block.range).filter(is_there) {
            let mut copied = &read & &shadow.in_step;
            for span in linked.overlapping(host.span()).cloned().map(HostRange::between) {
                span.intersection(host)
                    .into_iter()
                    .for_each(|part| copied.remove(block.copy_of(part).span()));
            }
            doubts.push(doubt(copied, Some(host)));
        }
    }
    doubts.retain(|doubt| !doubt.spans.is_empty());
    doubts
}

pub fn note_launch(
    kernel: &str,
    touched: &[Touched],
    [reads_anywhere, writes_anywhere]: [bool; 2],
    has_changed: impl Fn(DeviceRange) -> bool,
) {
    let mut shadows = SHADOWS.lock();
    let read = |shadow: &mut Shadow| shadow.has_served |= shadow.unclaimed.take().is_some();
    for shadow in shadows.values_mut().filter(|_| reads_anywhere) {
        read(shadow);
        if let Some(block) = shadow.block.upgrade().filter(|_| writes_anywhere) {
            shadow.defined.insert(block.range.span());
            shadow.in_step.clear();
        }
    }
    let mut touched: Vec<_> = touched.iter().filter(|one| one.range.bytes > 0).collect();
    touched.sort_by_key(|one| one.touch);
    for one in touched {
        let Some(shadow) = shadows.get_mut(&key(&one.block)) else { continue };
        if one.touch == Touch::Read {
            // Space that a kernel reads, and that nothing has filled, is that kernel's own.
            shadow.has_served |= shadow.defined.is_empty();
            read(shadow);
            continue;
        }
        shadow.defined.insert(one.range.span());
        shadow.in_step.remove(one.range.span());
        if has_changed(one.range) {
            (shadow.unclaimed, shadow.is_superseded) = (Some(kernel.to_owned()), false);
        }
    }
}

pub(super) fn end_all() {
    std::mem::take(&mut *SHADOWS.lock()).into_values().for_each(Shadow::end);
}

impl Shadow {
    fn end(self) {
        let is_followed = self.block.upgrade().is_some_and(|block| !block.is_exposed());
        let is_working_space = self.has_served && self.is_superseded;
        if let Some(kernel) = self.unclaimed.filter(|_| is_followed && !is_working_space) {
            warn(format!(
                "{} never comes back, though kernel {kernel} has changed it; if the host needs it, map it with 'from' or 'tofrom', or update it",
                self.label
            ));
        }
    }
}
