//! OpenACC's attach and detach actions (OpenACC 3.3, 2.7.2), for an item with a `pointer`.

use super::{Item, Patch, Plan, Table};
use berth_abi::MapType;
use berth_sys::address::DeviceAddress;

impl Table {
    /// Does nothing unless the pointer is present, and is null or has a target that is present too.
    pub fn count_attachment(&mut self, item: &Item, plan: &mut Plan) {
        if item.base.0 == 0 {
            return self.detach(item, plan);
        }
        let target = self.find(item).map(|one| (one.translate(item.base), one.extent()));
        let Some((pointer, (value, pointee))) = item.pointer.zip(target) else { return };
        let Some(holder) = self.holding_mut(pointer) else { return };
        let patch =
            Patch { slot: holder.translate(pointer), value, block: holder.block.clone(), pointee };
        let has_changed = holder.attach(pointer, &patch) != Some(value);
        let count = holder.attach_counts.entry(pointer).or_default();
        *count = if has_changed { 1 } else { *count + 1 };
        if has_changed {
            holder.rows = None;
            plan.patches.push(patch);
        }
    }

    /// A clause that leaves an item does nothing, not even to its pointer, where its own count is 0.
    pub fn is_counted(&mut self, item: &Item) -> bool {
        let start = self.find(item).map(|mapping| mapping.host.start);
        let mapping = start.and_then(|start| self.holding_mut(start));
        mapping.is_some_and(|mapping| *mapping.counter(item.kind.contains(MapType::HOLD)) > 0)
    }

    pub fn count_detachment(&mut self, item: &Item, is_final: bool, plan: &mut Plan) {
        let Some(pointer) = item.pointer else { return };
        let Some(holder) = self.holding_mut(pointer) else { return };
        match holder.attach_counts.get_mut(&pointer) {
            None => {}
            Some(count) if *count > 1 && !is_final => *count -= 1,
            Some(_) => self.detach(item, plan),
        }
    }

    /// The device's pointer gets the host's value.
    fn detach(&mut self, item: &Item, plan: &mut Plan) {
        let Some(pointer) = item.pointer else { return };
        let Some(holder) = self.holding_mut(pointer) else { return };
        holder.attach_counts.remove(&pointer);
        holder.attached.remove(&pointer);
        holder.rows = None;
        let (slot, block) = (holder.translate(pointer), holder.block.clone());
        plan.patches.push(Patch { slot, value: DeviceAddress(item.base.0), block, pointee: None });
    }
}
