//! A piece of device memory that holds the program's data, and what is known of changes to it.

use super::Lease;
use crate::address::{DeviceAddress, DeviceRange, HostAddress};
use crate::backend::{Backend, Texture};
use crate::report;
use berth_summary::Texel;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

const TEXTURE_ALIGNMENT: usize = 512;

/// Orders all changes to all blocks.
static CLOCK: AtomicU64 = AtomicU64::new(1);
/// When a kernel last wrote to memory that nothing names.
static CHANGED_ANYWHERE: AtomicU64 = AtomicU64::new(0);

/// Two equal stamps are of one block, which did not change between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u64, u64);

pub struct Block {
    pub range: DeviceRange,
    changed: AtomicU64,
    /// The program knows its address, and may write it in ways that the runtime does not see.
    exposed: AtomicBool,
    /// Declared before the lease, so that they are destroyed first.
    textures: Mutex<Vec<(Texel, Box<dyn Texture>)>>,
    /// Absent for a global of an image, or for memory that the program owns.
    lease: Option<Lease>,
}

/// To be called once a write through an unknown pointer has finished.
pub fn mark_all_changed() {
    CHANGED_ANYWHERE.store(CLOCK.fetch_add(1, SeqCst), SeqCst);
}

impl Block {
    pub(super) fn leased(range: DeviceRange, lease: Lease) -> Block {
        report::MAPPED.raise(range.bytes);
        let mut block = Block::borrowed(range);
        block.lease = Some(lease);
        block
    }

    pub fn borrowed(range: DeviceRange) -> Block {
        let changed = CLOCK.fetch_add(1, SeqCst).into();
        Block { range, changed, exposed: false.into(), textures: Mutex::default(), lease: None }
    }

    /// To be called once a write has finished.
    pub fn mark_changed(&self) {
        self.changed.store(CLOCK.fetch_add(1, SeqCst), SeqCst);
    }

    pub fn expose(&self) {
        self.exposed.store(true, SeqCst);
    }

    /// `None` if it may change unseen.
    pub fn stamp(&self) -> Option<Stamp> {
        (!self.exposed.load(SeqCst))
            .then(|| Stamp(self.changed.load(SeqCst), CHANGED_ANYWHERE.load(SeqCst)))
    }

    /// Where the host reaches one of its addresses, if the block is in pinned host memory.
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
        if self.lease.is_some() {
            report::MAPPED.lower(self.range.bytes);
        }
    }
}
