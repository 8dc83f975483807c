//! A launch that is undone if one of its checks fails, or an iteration comes to an error path.

use crate::coherence::Deferred;
use crate::launch::Argument;
use crate::uses::Use;
use anyhow::{Context, Result};
use berth_abi::lifted::Fault;
use berth_backend::Piece;
use berth_memory::{Block, Pieces};
use berth_sys::address::{DeviceRange, HostAddress};
use std::sync::Arc;

/// An iteration that has read an unwritten word may come to any other.
const FAULTS: [Fault; 5] =
    [Fault::Unwritten, Fault::OutOfLimits, Fault::Errno, Fault::ErrorPath, Fault::ScratchSpace];

pub struct Trial {
    /// In the host's memory, a word for each fault.
    flags: Arc<Block>,
    backups: Vec<Backup>,
}

/// A part of a mirror as it was before the launch.
struct Backup {
    mirror: Arc<Block>,
    part: DeviceRange,
    copy: Arc<Block>,
}

impl Trial {
    /// Takes each mirror with what the kernel may write there. Its latest bytes may be nowhere else.
    pub fn begin<'a>(
        deferred: &mut Deferred,
        written: impl Iterator<Item = (&'a Arc<Block>, &'a Pieces)>,
    ) -> Result<Trial> {
        let device = deferred.device;
        let flags = device.host_memory.block(FAULTS.len() * size_of::<usize>(), 0)?;
        let mut trial = Trial { flags, backups: Vec::new() };
        for fault in FAULTS {
            trial.flag(fault)?.write_word(0);
        }
        for (mirror, pieces) in written {
            let Some((&first, &last)) = pieces.first().zip(pieces.last()) else { continue };
            let part =
                DeviceRange::between(mirror.copy_of(first).start..mirror.copy_of(last).end());
            let copy = deferred.with_room(|_| device.memory.block(part.bytes, part.start.0))?;
            let backup = Backup { mirror: mirror.clone(), part, copy };
            backup.transfer(deferred, backup.part, backup.copy.range)?;
            trial.backups.push(backup);
        }
        Ok(trial)
    }

    pub fn flags(&self) -> Argument {
        Argument { value: self.flags.range.start, block: Some(self.flags.clone()) }
    }

    /// Waits for the kernel. After a fault the mirrors are as they were.
    pub fn end(self, deferred: &mut Deferred) -> Result<Option<Fault>> {
        deferred.schedule.wait_for(&[Use::device(self.flags.range, false)])?;
        for fault in FAULTS {
            if self.flag(fault)?.read_word() != 0 {
                for backup in &self.backups {
                    backup.transfer(deferred, backup.copy.range, backup.part)?;
                    backup.mirror.mark_changed();
                }
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }

    fn flag(&self, fault: Fault) -> Result<HostAddress> {
        let address = self.flags.range.start + fault as usize * size_of::<usize>();
        self.flags.on_host(address).context("the flags are in host memory")
    }
}

impl Backup {
    fn transfer(&self, deferred: &mut Deferred, from: DeviceRange, to: DeviceRange) -> Result<()> {
        let uses = [Use::device(from, false), Use::device(to, true)];
        let piece = Piece { from: from.start.0, to: to.start.0, bytes: self.part.bytes };
        let stream = deferred.schedule.stream_for(&uses);
        deferred.schedule.run(stream, &uses, [&self.mirror, &self.copy], |stream| {
            stream.busy_queue()?.copy_many(&[piece])
        })
    }
}
