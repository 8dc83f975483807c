//! Describes the [fields](crate::nest::unpack) that a nest takes, in the terms of a summary.

use crate::analysis::operands::Classification;
use crate::device_code::{FieldFootprint, Holder, Kernel};
use crate::llvm::Module;
use crate::remarks::{Id, variable_name};
use berth_abi::{Access, Field, Footprint, Source, Term, Touch};

/// Marks the holders as read, since the launch may fall back to the general variant. `None` if one is not an operand.
pub fn with_sources(
    fields: &[Field<Holder>],
    classification: &mut Classification,
) -> Option<Vec<Field<Source>>> {
    let with_source = |Field { holder, offset, bytes }: &Field<Holder>| {
        let found = classification.operands.iter_mut().find(|found| match holder {
            Holder::Parameter(index) => found.operand.source == Source::Parameter(*index),
            Holder::Global(name) => found.value.is_global() && found.value.name() == *name,
        })?;
        if found.operand.access == Access::Unused {
            (found.operand.access, found.operand.fields_only) = (Access::Read, true);
        }
        Some(Field { holder: found.operand.source, offset: *offset, bytes: *bytes })
    };
    fields.iter().map(with_source).collect()
}

pub fn remark(module: &Module, kernel: &Kernel, fields: &[Field<Holder>]) {
    let mut holders: Vec<_> = fields.iter().map(|field| &field.holder).collect();
    holders.sort();
    holders.dedup();
    for holder in holders.into_iter().filter_map(|holder| holder.value(module, kernel.function)) {
        let name = variable_name(holder).unwrap_or_default();
        kernel.done(
            None,
            Id::Unpack,
            &format!("the launch reads '{name}', and passes its values as arguments"),
        );
    }
}

/// Renumbers a footprint's fields as the nest's. The kernel has `own` parameters before either.
pub fn footprint(
    (modelled, mut footprint): FieldFootprint,
    own: usize,
    fields: &[Field<Holder>],
) -> Option<Footprint> {
    let mut numbers: Vec<_> = (0..own).map(Some).collect();
    for field in modelled {
        let holder = match field.holder {
            Holder::Parameter(index) => numbers[index].map(Holder::Parameter),
            global => Some(global),
        };
        let same = holder.map(|holder| Field { holder, ..field });
        // A word that is loaded both as a pointer and as a number has two parameters.
        let mut found = (own..).zip(fields).filter(|(_, field)| Some(*field) == same.as_ref());
        numbers.push(found.next().filter(|_| found.next().is_none()).map(|(number, _)| number));
    }
    let renumber = |term: &mut Term| {
        term.parameters().into_iter().all(|index| numbers[index].is_some()).then_some(())?;
        term.substitute(&|index| Term::Parameter(numbers[index].expect("just checked")));
        Some(())
    };
    renumber(&mut footprint.last)?;
    for condition in &mut footprint.conditions {
        renumber(&mut condition.left).and(renumber(&mut condition.right))?;
    }
    for reach in &mut footprint.reaches {
        reach.parameter = numbers[reach.parameter]?;
        if reach.address.as_mut().is_some_and(|address| renumber(address).is_none()) {
            (reach.address, reach.touch) = (None, reach.touch.min(Touch::Write));
        }
    }
    // The general variant reads a holder's fields too.
    let is_holder = |index| fields.iter().any(|field| field.holder == Holder::Parameter(index));
    footprint.reaches.retain(|reach| !is_holder(reach.parameter));
    Some(footprint)
}
