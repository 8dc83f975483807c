//! A piece of device memory that holds the program's data, and what is known of changes to it.

use crate::pool::ALIGNMENT;
use crate::shadow::{Shadow, Stamp};
use crate::{Lease, Memory, Packing};
use anyhow::Result;
use berth_abi::Texel;
use berth_backend::{Backend, Texture};
use berth_report as report;
use berth_sys::address::{DeviceAddress, DeviceRange, HostAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

const TEXTURE_ALIGNMENT: usize = 512;

/// Orders all changes to all blocks.
static CLOCK: AtomicU64 = AtomicU64::new(1);
/// When a kernel last wrote to memory that nothing names.
static CHANGED_ANYWHERE: AtomicU64 = AtomicU64::new(0);

type Textures = Vec<(Texel, Box<dyn Texture>)>;

pub struct Block {
    pub range: DeviceRange,
    changed: AtomicU64,
    /// When it was made, or 0 once a kernel has written it.
    unwritten_since: AtomicU64,
    used: AtomicU64,
    /// The program knows its address, and may write it in ways that the runtime does not see.
    exposed: AtomicBool,
    /// The host range that it is a copy of starts here. A private copy has none.
    original: OnceLock<HostAddress>,
    /// What a mirror has in place of an original.
    packing: OnceLock<Packing>,
    link_changes: AtomicU64,
    /// It is not mapped, and counts against the limit on kept copies.
    kept: AtomicBool,
    /// Declared before the lease, so that they are destroyed first.
    textures: Mutex<Textures, rank::Textures>,
    pub shadow: Mutex<Shadow, rank::Shadow>,
    /// The packed block that it is a piece of.
    whole: Option<Arc<Block>>,
    /// Absent for a global of an image, or for memory that the program owns.
    lease: Option<Lease>,
}

/// To be called once a write through an unknown pointer has finished.
#[inline]
pub fn mark_all_changed() {
    CHANGED_ANYWHERE.store(CLOCK.fetch_add(1, SeqCst), SeqCst);
}

impl Memory {
    /// A block of `bytes`, placed so that the address `offset` bytes before it is well aligned.
    pub fn block(self: &Arc<Self>, bytes: usize, offset: usize) -> Result<Arc<Block>> {
        let padding = offset % ALIGNMENT;
        // One byte more, so that a pointer to the end of a block is never in the next.
        let lease = self.reserve(bytes.saturating_add(padding + 1))?;
        let range = lease.range.part(padding, bytes);
        self.backend.mark_undefined(range);
        self.backend.note_use(range);
        Ok(Arc::new(Block::leased(range, lease)))
    }

    /// [`Memory::block`] could have made this block from these numbers.
    pub fn could_make(&self, block: &Block, bytes: usize, offset: usize) -> bool {
        block.is_from(self)
            && block.range.bytes == bytes
            && block.range.start.0 % ALIGNMENT == offset % ALIGNMENT
    }
}

impl Block {
    fn leased(range: DeviceRange, lease: Lease) -> Block {
        report::MAPPED.raise(range.bytes);
        let mut block = Block::borrowed(range);
        block.lease = Some(lease);
        block
    }

    pub fn borrowed(range: DeviceRange) -> Block {
        let now = CLOCK.fetch_add(1, SeqCst);
        Block {
            range,
            changed: now.into(),
            unwritten_since: now.into(),
            used: now.into(),
            exposed: false.into(),
            original: OnceLock::new(),
            packing: OnceLock::new(),
            link_changes: 0.into(),
            kept: false.into(),
            textures: Mutex::default(),
            shadow: Mutex::default(),
            whole: None,
            lease: None,
        }
    }

    /// A block for one piece of a packed one. It is copied as a part of that, which it does not see.
    pub fn piece(self: &Arc<Block>, host: HostRange) -> Block {
        let mut piece = Block::borrowed(self.copy_of(host));
        piece.whole = Some(self.clone());
        piece.expose();
        piece
    }

    #[inline]
    pub fn whole(self: &Arc<Block>) -> &Arc<Block> {
        self.whole.as_ref().unwrap_or(self)
    }

    /// To be called once a write has finished.
    #[inline]
    pub fn mark_changed(&self) {
        self.changed.store(CLOCK.fetch_add(1, SeqCst), SeqCst);
    }

    /// As [`Block::mark_changed`], for a kernel's write.
    #[inline]
    pub fn mark_written(&self) {
        self.unwritten_since.store(0, Relaxed);
        self.mark_changed();
    }

    /// Otherwise all that it holds has come from the host.
    pub fn may_be_written(&self) -> bool {
        self.unwritten_since.load(Relaxed) <= CHANGED_ANYWHERE.load(SeqCst)
    }

    #[inline]
    pub fn note_use(&self) {
        self.used.store(CLOCK.fetch_add(1, Relaxed), Relaxed);
    }

    /// Rises with the time of the last work on the block.
    #[inline]
    pub fn last_use(&self) -> u64 {
        self.used.load(Relaxed)
    }

    #[inline]
    pub fn expose(&self) {
        self.exposed.store(true, SeqCst);
    }

    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.exposed.load(SeqCst)
    }

    #[inline]
    pub fn is_from(&self, memory: &Memory) -> bool {
        self.lease.as_ref().is_some_and(|lease| std::ptr::eq(&*lease.memory, memory))
    }

    #[inline]
    pub fn set_original(&self, start: HostAddress) {
        _ = self.original.set(start);
    }

    /// The host bytes that a part of the block is a copy of.
    #[inline]
    pub fn original_of(&self, part: DeviceRange) -> Option<HostRange> {
        let start = *self.original.get()? + (part.start - self.range.start);
        Some(HostRange { start, bytes: part.bytes })
    }

    /// The part of the block that is a copy of these host bytes.
    #[inline]
    pub fn copy_of(&self, host: HostRange) -> DeviceRange {
        let offset = match self.packing() {
            Some(packing) => packing.offset_of(host.start),
            None => host.start - *self.original.get().expect("a copy of host memory"),
        };
        DeviceRange { start: self.range.start + offset, bytes: host.bytes }
    }

    pub fn set_packing(&self, packing: Packing) {
        _ = self.packing.set(packing);
    }

    #[inline]
    pub fn packing(&self) -> Option<&Packing> {
        self.packing.get()
    }

    /// While this stays the same, no link to the block has ended or changed its holder.
    #[inline]
    pub fn link_changes(&self) -> u64 {
        self.link_changes.load(SeqCst)
    }

    #[inline]
    pub fn note_link_change(&self) {
        self.link_changes.fetch_add(1, SeqCst);
    }

    #[inline]
    pub fn is_kept(&self) -> bool {
        self.kept.load(SeqCst)
    }

    pub fn set_kept(&self, kept: bool) {
        if let Some(lease) = self.lease.as_ref().filter(|_| self.kept.swap(kept, SeqCst) != kept) {
            match kept {
                true => lease.memory.kept_bytes.fetch_add(lease.range.bytes, SeqCst),
                false => lease.memory.kept_bytes.fetch_sub(lease.range.bytes, SeqCst),
            };
        }
    }

    /// `None` if it may change unseen.
    #[inline]
    pub fn stamp(&self) -> Option<Stamp> {
        (!self.is_exposed())
            .then(|| Stamp(self.changed.load(SeqCst), CHANGED_ANYWHERE.load(SeqCst)))
    }

    /// Where the host reaches one of its addresses, if the block is in pinned host memory.
    #[inline]
    pub fn on_host(&self, address: DeviceAddress) -> Option<HostAddress> {
        self.lease.as_ref().is_some_and(Lease::is_on_host).then_some(HostAddress(address.0))
    }

    /// The handle of a texture that covers the block, and the address of its first texel.
    pub fn texture(&self, backend: &dyn Backend, texel: Texel) -> Option<(usize, DeviceAddress)> {
        let start = DeviceAddress(self.range.start.0 / TEXTURE_ALIGNMENT * TEXTURE_ALIGNMENT);
        let mut textures = self.textures.lock();
        if textures.iter().all(|(known, _)| *known != texel) {
            let covered = DeviceRange { start, bytes: self.range.end() - start };
            textures.push((texel, backend.new_texture(covered, texel)?));
        }
        textures
            .iter()
            .find(|(known, _)| *known == texel)
            .map(|(_, texture)| (texture.handle(), start))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.set_kept(false);
        if self.lease.is_some() {
            report::MAPPED.lower(self.range.bytes);
        }
    }
}
