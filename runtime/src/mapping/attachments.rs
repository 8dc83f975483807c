//! OpenACC's attach and detach actions (OpenACC 3.3, 2.7.2), for an item with a `pointer`.

use super::{Item, Patch, Plan, Table};
use crate::address::DeviceAddress;

impl Table {
    /// Does nothing unless both the pointer and its target are present.
    pub fn count_attachment(&mut self, item: &Item, plan: &mut Plan) {
        let target = self.find(item).map(|one| (one.translate(item.base), one.block.clone()));
        let Some((pointer, (value, pointee))) = item.pointer.zip(target) else { return };
        let Some(holder) = self.holding_mut(pointer) else { return };
        let has_changed = holder.attached.insert(pointer, value) != Some(value);
        let count = holder.attach_counts.entry(pointer).or_default();
        *count = if has_changed { 1 } else { *count + 1 };
        if has_changed {
            holder.rows = None;
            let (slot, block) = (holder.translate(pointer), holder.block.clone());
            plan.patches.push(Patch { slot, value, block, pointee: Some(pointee) });
        }
    }

    /// At its last detachment, the device's pointer gets the host's value.
    pub fn count_detachment(&mut self, item: &Item, is_final: bool, plan: &mut Plan) {
        let Some(pointer) = item.pointer else { return };
        let Some(holder) = self.holding_mut(pointer) else { return };
        match holder.attach_counts.get_mut(&pointer) {
            None => {}
            Some(count) if *count > 1 && !is_final => *count -= 1,
            Some(_) => {
                holder.attach_counts.remove(&pointer);
                holder.attached.remove(&pointer);
                holder.rows = None;
                let (slot, block) = (holder.translate(pointer), holder.block.clone());
                let value = DeviceAddress(item.base.0);
                plan.patches.push(Patch { slot, value, block, pointee: None });
            }
        }
    }
}
