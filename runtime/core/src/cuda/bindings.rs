//! Finds what each pointer of a launch points to: a mapped block, memory that the GPU reaches anyway, or
//! other memory of the host's.

use super::client::Client;
use super::parameters::Parameters;
use crate::directive::Directive;
use crate::mapping::{Mapping, Table};
use crate::short_lists::Few;
use berth_abi::Access;
use berth_abi::cuda::{Pointer, Signature};
use berth_memory::{Block, extents, pinning};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;
use std::sync::Arc;

/// A mapped block that a launch may use.
#[derive(Clone)]
pub struct Bound {
    pub block: Arc<Block>,
    pub directive: Option<Arc<Directive>>,
    pub access: Access,
    /// The number of the signature's pointer that leads to it, unless an earlier kernel kept one.
    pub pointer: Option<usize>,
}

#[derive(Default)]
pub struct Bindings {
    pub mapped: Few<Bound>,
    /// The numbers of the pointers to the host's other memory.
    pub unmapped: Few<usize>,
}

/// Replaces the pointers into mapped blocks.
pub fn bind(client: &Client, signature: &Signature, parameters: &mut Parameters) -> Bindings {
    let (table, mut bindings) = (client.device.table_for(&[]), Bindings::default());
    let values: Few<_> =
        signature.pointers.iter().map(|one| HostAddress(parameters.get(one))).collect();
    for (index, (pointer, &value)) in
        signature.pointers.iter().zip(&values).enumerate().filter(|(_, (_, value))| value.0 != 0)
    {
        if let Some(mapping) = mapping_for(&table, pointer, value, &values) {
            parameters.set(pointer, mapping.translate(value).0);
            bindings.mapped.push(Bound::to(mapping, pointer.access, Some(index)));
        } else if is_on_host(client, value) && !client.empty.has(value) {
            bindings.unmapped.push(index);
        }
    }
    let goes_elsewhere = signature.reads_elsewhere || signature.writes_elsewhere;
    if goes_elsewhere && client.has_exposed_blocks.load(std::sync::atomic::Ordering::Relaxed) {
        let access = if signature.writes_elsewhere { Access::Written } else { Access::Read };
        let exposed =
            table.all().filter(|mapping| mapping.directive.is_some() && mapping.block.is_exposed());
        bindings.mapped.extend(exposed.map(|mapping| Bound::to(mapping, access, None)));
    }
    bindings
}

/// Where one block ends and the next starts, a pointer is the first one's end if the kernel only
/// compares it, and has another into that block.
fn mapping_for<'t>(
    table: &'t Table,
    pointer: &Pointer,
    value: HostAddress,
    all: &[HostAddress],
) -> Option<&'t Mapping> {
    let ended =
        table.holding(HostAddress(value.0 - 1)).filter(|mapping| mapping.host.end() == value);
    let is_paired = ended.is_some_and(|mapping| all.iter().any(|&other| mapping.host.holds(other)));
    match table.holding(value) {
        _ if is_paired && pointer.access == Access::Unused => ended,
        None if is_paired || extents::holding(value).is_none() => ended,
        found => found,
    }
}

/// The driver also knows memory that only the runtime has pinned.
fn is_on_host(client: &Client, start: HostAddress) -> bool {
    match client.device.backend.is_known(HostRange { start, bytes: 1 }) {
        true => pinning::pinned_at(start).is_some(),
        false => extents::holding(start).is_some() || os::is_readable(start),
    }
}

impl Bound {
    fn to(mapping: &Mapping, access: Access, pointer: Option<usize>) -> Bound {
        Bound {
            block: mapping.block.clone(),
            directive: mapping.directive.clone(),
            access,
            pointer,
        }
    }
}
