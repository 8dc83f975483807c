//! Whether a kernel has written a mapped block since its last update.
//!
//! Where a launch cannot prove it, the kernel's watcher sets a flag, which the update waits for. With no
//! watcher the block's bytes are compared. A change proves a write, but a kernel may also store what was
//! there. So where nothing has changed and the host's bytes differ, the update stops the program.

use anyhow::{Result, ensure};
use berth_memory::copy::Stream;
use berth_memory::{Block, Memory};
use berth_sys::address::{DeviceRange, HostRange};
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

const FLAG_BYTES: usize = 4;
const PIECE_BYTES: usize = 16 << 20;
/// Fills a block that holds nothing yet, so that no result of a kernel looks like what was there.
const FILLER: u8 = 0xa5;

#[derive(Default)]
pub struct Writes {
    pub is_sure: bool,
    /// The watchers of some launches set it if they write.
    flag: Option<Arc<Block>>,
    /// Of the block's bytes before a launch with no watcher, and that kernel's name.
    digest: Option<(u128, String)>,
    has_contents: bool,
}

fn digest(range: DeviceRange, stream: &mut Stream) -> Result<u128> {
    let mut hasher = Xxh3::new();
    range
        .pieces(PIECE_BYTES)
        .try_for_each(|piece| stream.read(piece).map(|bytes| hasher.update(&bytes)))?;
    Ok(hasher.digest128())
}

fn digest_on_host(range: HostRange) -> u128 {
    let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; range.bytes.min(PIECE_BYTES)]);
    for piece in range.pieces(PIECE_BYTES) {
        piece.copy_into(&mut buffer[..piece.bytes]);
        hasher.update(&buffer[..piece.bytes]);
    }
    hasher.digest128()
}

impl Writes {
    /// A watcher of the block follows in this stream.
    pub fn flag_for_watcher(
        &mut self,
        memory: &Arc<Memory>,
        stream: &mut Stream,
    ) -> Result<Arc<Block>> {
        if let Some(flag) = &self.flag {
            return Ok(flag.clone());
        }
        let flag = memory.block(FLAG_BYTES, 0)?;
        stream.write(&[0; FLAG_BYTES], flag.range.start)?;
        Ok(self.flag.insert(flag).clone())
    }

    /// To be called with nothing pending, before a launch with no watcher.
    pub fn remember_bytes(
        &mut self,
        block: &Block,
        kernel: &str,
        stream: &mut Stream,
    ) -> Result<()> {
        self.read_flag(stream)?;
        if self.is_sure || self.digest.is_some() {
            return Ok(());
        }
        if !self.has_contents {
            let filler = vec![FILLER; block.range.bytes.min(PIECE_BYTES)];
            block
                .range
                .pieces(PIECE_BYTES)
                .try_for_each(|piece| stream.write(&filler[..piece.bytes], piece.start))?;
            stream.flush()?;
        }
        self.digest = Some((digest(block.range, stream)?, kernel.to_owned()));
        Ok(())
    }

    /// [`Writes::take`] has to look at the block or at its flag, once the kernels that write it are done.
    pub fn is_in_doubt(&self) -> bool {
        !self.is_sure && (self.flag.is_some() || self.digest.is_some())
    }

    /// [`Writes::take`] may read the host's bytes too.
    pub fn is_compared(&self) -> bool {
        self.digest.is_some()
    }

    /// For an update, after which the block has its contents and counts as not written.
    pub fn take(&mut self, block: &Block, host: HostRange, stream: &mut Stream) -> Result<bool> {
        self.read_flag(stream)?;
        let mut is_written = self.is_sure;
        if let Some((before, kernel)) = self.digest.as_ref().filter(|_| !is_written) {
            is_written = digest(block.range, stream)? != *before;
            ensure!(
                is_written || digest_on_host(host) == *before,
                "kernel {kernel} may have stored the values that were there, and the host has others; to copy to the device, remap it first; to have Berth watch the kernel, see its Direction remark"
            );
        }
        *self = Writes { has_contents: true, ..Writes::default() };
        Ok(is_written)
    }

    fn read_flag(&mut self, stream: &mut Stream) -> Result<()> {
        if let Some(flag) = self.flag.take().filter(|_| !self.is_sure) {
            self.is_sure = stream.read(flag.range)? != [0; FLAG_BYTES];
        }
        Ok(())
    }
}
