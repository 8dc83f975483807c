//! Checks the conditions of a kernel's fast variants against one launch, and picks the best that
//! holds. The general variant always does.

use super::arena::Table;
use super::arguments::Argument;
use crate::address::DeviceAddress;
use crate::copy::Lane;
use crate::device::Device;
use crate::module::{Kernel, Module};
use crate::report;
use anyhow::Result;
use berth_summary::{Access, Operand, Optimisation, TABLE_BYTES, Variant};

/// A table that has to be copied in first must be read this often for the copy to pay.
const READS_WORTH_A_COPY: u64 = 1 << 18;

type Refusal = &'static str;

#[derive(Default)]
pub struct Choice<'m> {
    /// `None` is the general variant.
    pub variant: Option<usize>,
    /// What the variant takes after the kernel's own arguments.
    parameters: Vec<usize>,
    pub outcome: report::Launch,
    /// Held until the kernel has finished, or until the schedule orders their next use after it.
    pub tables: Vec<Table<'m>>,
}

impl Choice<'_> {
    /// The kernel's parameters.
    pub fn words(&self, scratch: DeviceAddress, arguments: &[Argument]) -> Vec<usize> {
        let values = arguments.iter().map(|argument| argument.value.0);
        [scratch.0].into_iter().chain(values).chain(self.parameters.iter().copied()).collect()
    }

    pub fn fill_tables(&mut self, lane: &mut Lane) -> Result<()> {
        self.tables.iter_mut().try_for_each(|table| table.fill(lane))
    }
}

pub fn choose<'m>(
    device: &Device,
    module: &'m Module,
    kernel: &Kernel,
    operands: &[Argument],
    trip_count: u64,
) -> Choice<'m> {
    let summary = &kernel.summary;
    let mut fallback = None;
    for (index, variant) in
        summary.variants.iter().enumerate().filter(|(_, variant)| is_allowed(kernel, variant))
    {
        let attempt = check_disjoint(&summary.operands, operands).and_then(|()| {
            let textures = textures(device, variant, operands)?;
            Ok((tables(module, variant, &summary.operands, operands, trip_count)?, textures))
        });
        match attempt {
            Err(refusal) => fallback = fallback.or(Some(refusal)),
            Ok((tables, textures)) => {
                let offsets = tables
                    .iter()
                    .zip(&variant.tables)
                    .map(|(table, &operand)| table.offset_of(operands[operand].value));
                let outcome = report::Launch {
                    fast: true,
                    constant: !tables.is_empty(),
                    texture: !textures.is_empty(),
                    sliced: false,
                    fallback,
                };
                return Choice {
                    variant: Some(index),
                    parameters: offsets.chain(textures).collect(),
                    outcome,
                    tables,
                };
            }
        }
    }
    Choice {
        outcome: report::Launch { fallback, ..report::Launch::default() },
        ..Choice::default()
    }
}

/// Every variant takes the read-only path for what it does not place elsewhere.
fn is_allowed(kernel: &Kernel, variant: &Variant) -> bool {
    kernel.may_use(Optimisation::ReadOnly)
        && (variant.tables.is_empty() || kernel.may_use(Optimisation::Constant))
        && (variant.textures.is_empty() || kernel.may_use(Optimisation::Texture))
}

/// Nothing that the kernel only reads may share a byte with anything that it writes.
fn check_disjoint(summary: &[Operand], operands: &[Argument]) -> Result<(), Refusal> {
    let is_null = |operand: &Argument| operand.block.is_none() && operand.value == DeviceAddress(0);
    let with_access = |wanted: fn(Access) -> bool| {
        summary
            .iter()
            .zip(operands)
            .filter(move |(one, operand)| wanted(one.access) && !is_null(operand))
            .map(|(_, operand)| &operand.block)
    };
    for read in with_access(|access| access == Access::Read) {
        for written in with_access(Access::may_write) {
            let (read, written) =
                read.as_ref().zip(written.as_ref()).ok_or("a pointer's extent is unknown")?;
            if read.range.overlaps(written.range) {
                return Err("what it reads may overlap what it writes");
            }
        }
    }
    Ok(())
}

fn textures(
    device: &Device,
    variant: &Variant,
    operands: &[Argument],
) -> Result<Vec<usize>, Refusal> {
    let mut parameters = Vec::new();
    for texture in &variant.textures {
        let (Argument { value, block }, bytes) =
            (&operands[texture.operand], texture.texel.bytes() as usize);
        let block = block
            .as_ref()
            .filter(|_| value.0 % bytes == 0)
            .ok_or("a texture's extent is unknown or unaligned")?;
        let (handle, start) = block
            .texture(&*device.backend, texture.texel)
            .ok_or("an array is too large for a texture")?;
        parameters.extend([handle, ((*value - start) as isize / bytes as isize) as usize]);
    }
    Ok(parameters)
}

fn tables<'m>(
    module: &'m Module,
    variant: &Variant,
    summary: &[Operand],
    operands: &[Argument],
    trip_count: u64,
) -> Result<Vec<Table<'m>>, Refusal> {
    let place = |&index: &usize| {
        let block = operands[index].block.as_ref().ok_or("a table's extent is unknown")?;
        if block.range.bytes > TABLE_BYTES as usize {
            return Err("a table is too large for constant memory");
        }
        if let Some(table) = module.arena.find(block) {
            return Ok(table);
        }
        if trip_count.max(1).saturating_mul(summary[index].uniform_reads) < READS_WORTH_A_COPY {
            return Err("a table is read too little to copy it to constant memory");
        }
        module.arena.reserve(block).ok_or("constant memory is full")
    };
    variant.tables.iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::DeviceRange;
    use crate::memory::Block;
    use berth_summary::Source;
    use std::sync::Arc;

    /// Each operand is an access, an address and, if its extent is known, a size.
    fn check(operands: &[(Access, usize, Option<usize>)]) -> Result<(), Refusal> {
        let pairs = operands.iter().map(|&(access, start, bytes)| {
            let (name, source, value) = (String::new(), Source::Parameter(1), DeviceAddress(start));
            let block =
                bytes.map(|bytes| Arc::new(Block::borrowed(DeviceRange { start: value, bytes })));
            (
                Operand {
                    name,
                    source,
                    access,
                    bytes: None,
                    reads: 0,
                    uniform_reads: 0,
                    result_only: false,
                },
                Argument { value, block },
            )
        });
        let (summary, arguments): (Vec<_>, Vec<_>) = pairs.unzip();
        check_disjoint(&summary, &arguments)
    }

    #[test]
    fn disjoint_ranges_pass() {
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Written, 150, Some(50))]).is_ok());
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Read, 100, Some(50))]).is_ok());
        assert!(
            check(&[
                (Access::Read, 0, None),
                (Access::Unused, 7, None),
                (Access::Written, 100, Some(8))
            ])
            .is_ok()
        );
    }

    #[test]
    fn overlap_and_unknown_extents_fail() {
        assert!(check(&[(Access::Read, 100, Some(51)), (Access::Written, 150, Some(50))]).is_err());
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Unknown, 100, Some(50))]).is_err());
        assert!(check(&[(Access::Read, 100, Some(50)), (Access::Written, 900, None)]).is_err());
        assert!(check(&[(Access::Read, 900, None), (Access::Written, 100, Some(50))]).is_err());
    }
}
