//! Which addresses kernels may use. As under CUDA's unified addressing, all simulated GPUs share them.

use berth_backend::Allocation;
use berth_sys::address::{DeviceAddress, HostAddress, HostRange};
use berth_sys::lock::{RwLock, rank};
use berth_sys::os;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// CUDA's default.
const HEAP_BYTES: usize = 8 << 20;
const REMEMBERED_BLOCKS: usize = 1024;
const HEAP_ALIGNMENT: usize = 16;
/// An address so close to a block is said to be beside it.
const NEAR_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Global,
    /// From a kernel's `malloc`.
    Heap,
    Constant,
    /// The host's, which it cannot write either.
    ReadOnly,
}

/// Each by its start, with its end.
struct Ranges {
    usable: BTreeMap<usize, (usize, Kind)>,
    chunks: BTreeMap<usize, usize>,
    /// With whether it is usable too.
    pins: BTreeMap<usize, (usize, bool)>,
    /// The latest blocks of the heap that were freed.
    freed: VecDeque<Range<usize>>,
    /// The images.
    code: Vec<HostRange>,
}

static RANGES: RwLock<Ranges, rank::SimulatedMemory> = RwLock::new(Ranges {
    usable: BTreeMap::new(),
    chunks: BTreeMap::new(),
    pins: BTreeMap::new(),
    freed: VecDeque::new(),
    code: Vec::new(),
});

/// The heap of one device.
pub struct Memory {
    room: AtomicUsize,
}

struct Chunk(Box<dyn Allocation>);

pub fn new_chunk(pages: Box<dyn Allocation>, bytes: usize) -> Box<dyn Allocation> {
    RANGES.write().chunks.insert(pages.start().0, pages.start().0 + bytes);
    Box::new(Chunk(pages))
}

pub fn begin_use(range: Range<usize>, kind: Kind) {
    if !range.is_empty() {
        RANGES.write().usable.insert(range.start, (range.end, kind));
    }
}

/// Of all that starts in the range.
pub fn end_use(range: Range<usize>) {
    let mut ranges = RANGES.write();
    while let Some((&start, _)) = ranges.usable.range(range.clone()).next() {
        ranges.usable.remove(&start);
    }
}

/// As the CUDA driver does, it refuses memory that is pinned already.
pub fn pin(range: HostRange, for_kernels: Option<Kind>) -> bool {
    let (mut ranges, start, end) = (RANGES.write(), range.start.0, range.end().0);
    let is_new = ranges.pins.range(..end).next_back().is_none_or(|(_, other)| other.0 <= start);
    if is_new {
        ranges.pins.insert(start, (end, for_kernels.is_some()));
        ranges.usable.extend(for_kernels.map(|kind| (start, (end, kind))));
    }
    is_new
}

pub fn unpin(start: HostAddress) {
    let mut ranges = RANGES.write();
    if ranges.pins.remove(&start.0).is_some_and(|(_, is_usable)| is_usable) {
        ranges.usable.remove(&start.0);
    }
}

pub fn is_known(range: Range<usize>) -> bool {
    let ranges = RANGES.read();
    let chunk = ranges.chunks.range(..=range.start).next_back().map(|(_, &end)| end);
    let pin = ranges.pins.range(..=range.start).next_back().map(|(_, &(end, _))| end);
    chunk.max(pin).is_some_and(|end| range.start < end && range.end <= end)
}

pub fn add_code(image: HostRange) {
    RANGES.write().code.push(image);
}

pub fn is_code(address: usize) -> bool {
    RANGES.read().code.iter().any(|image| image.holds(HostAddress(address)))
}

pub fn usable_at(address: usize) -> Option<(Range<usize>, Kind)> {
    let ranges = RANGES.read();
    let (&start, &(end, kind)) = ranges.usable.range(..=address).next_back()?;
    (address < end).then_some((start..end, kind))
}

/// Says where an access is that no usable range holds.
#[cold]
pub fn describe(access: Range<usize>) -> String {
    let (ranges, address) = (RANGES.read(), access.start);
    let chunk = ranges.chunks.range(..=address).next_back().filter(|&(_, &end)| address < end);
    let near = chunk.map_or(
        address.saturating_sub(NEAR_BYTES)..address.saturating_add(NEAR_BYTES),
        |(&start, &end)| start..end,
    );
    let span = |(&start, &(end, _)): (&usize, &(usize, Kind))| (start, end);
    let below =
        ranges.usable.range(..=address).next_back().map(span).filter(|&(_, end)| end > near.start);
    let above = ranges.usable.range(address..near.end).next().map(span);
    let before = above.map(|(start, _)| start - address);
    match (below, above) {
        _ if address < os::PAGE => "through a null pointer".into(),
        _ if ranges.freed.iter().any(|block| block.contains(&address)) => {
            "in a block that a kernel has freed".into()
        }
        (Some((start, end)), _)
            if before.is_none_or(|before| before > address.saturating_sub(end)) =>
        {
            format!(
                "at byte {} of a block of {} bytes; look for an index out of range, or a map that is too short",
                address - start,
                end - start
            )
        }
        (_, Some((start, end))) => {
            format!(
                "at {} bytes before a block of {} bytes; look for an index out of range, or a map that starts too late",
                start - address,
                end - start
            )
        }
        _ if chunk.is_some() => "in device memory that has been freed or unmapped".into(),
        _ if os::is_mapped(HostAddress(address)) => {
            format!("at {address:#x}, which is the host's memory; map the data that it points to")
        }
        _ => format!("at {address:#x}, which is no memory of the device or of the host"),
    }
}

impl Memory {
    pub fn new(heap_bytes: Option<usize>) -> Memory {
        Memory { room: heap_bytes.unwrap_or(HEAP_BYTES).into() }
    }

    /// 0 if there is no room.
    pub fn allocate(&self, bytes: usize) -> usize {
        let take =
            |room: usize| room.checked_sub(bytes.max(1).checked_next_multiple_of(HEAP_ALIGNMENT)?);
        if self.room.fetch_update(Relaxed, Relaxed, take).is_err() {
            return 0;
        }
        // SAFETY: it takes no pointer.
        let start = unsafe { libc::malloc(bytes.max(1)) } as usize;
        begin_use(start..start + bytes.max(1), Kind::Heap);
        start
    }

    /// Tells whether a block of the heap started there.
    pub fn free(&self, start: usize) -> bool {
        let block =
            usable_at(start).filter(|(block, kind)| block.start == start && *kind == Kind::Heap);
        let Some((block, _)) = block else { return false };
        self.room.fetch_add(block.len().next_multiple_of(HEAP_ALIGNMENT), Relaxed);
        end_use(block.clone());
        let freed = &mut RANGES.write().freed;
        freed.truncate(REMEMBERED_BLOCKS);
        freed.push_front(block);
        // SAFETY: `allocate` made it, and it is no longer listed.
        unsafe { libc::free(start as *mut _) };
        true
    }
}

impl Allocation for Chunk {
    fn start(&self) -> DeviceAddress {
        self.0.start()
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        RANGES.write().chunks.remove(&self.start().0);
    }
}
