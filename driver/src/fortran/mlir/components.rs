//! Allocatable and pointer components in clauses that leave out their object.
//!
//! Flang maps the part of the object that holds their descriptors. No later construct could then map another such component
//! beside it, or the whole object. So a data directive maps only the elements, and a kernel the whole object.

use super::operation::Operation;
use super::{DATA_REGION, Editor, ITEM, MEMBERS, POINTER};

/// An item, with its line.
type Item = (usize, Operation);

/// A literal, which a data directive passes over.
fn without_effect(item: &Operation) -> Operation {
    let mut literal = item.clone();
    literal.set_groups(&[&[(&item.operands[0], &item.operand_types[0])], &[], &[], &[]]);
    literal.remove("members_index");
    literal.set("partial_map", "false");
    literal.set("map_type", "#omp<clause_map_flags literal>");
    literal
}

impl Editor {
    /// Each descriptor with its elements, if the object's item is only for those.
    fn components_of(&self, object: &Operation) -> Option<Vec<[Item; 2]>> {
        (object.get("partial_map") == Some("true")).then_some(())?;
        let members =
            object.group(MEMBERS).iter().map(|member| self.definition(member, ITEM).cloned());
        let (elements, descriptors): (Vec<_>, Vec<_>) = members
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .partition(|(_, member)| !member.group(POINTER).is_empty());
        let is_plain = |(_, elements): &&Item| {
            !elements.get("var_type").is_some_and(|kind| kind.contains("!fir.box<"))
                && elements.get("mapper_id").is_none()
        };
        let pair = |descriptor: Item| {
            let own = elements
                .iter()
                .find(|(_, elements)| elements.operands[0] == descriptor.1.operands[0])
                .filter(is_plain)?;
            (own.0 < descriptor.0).then(|| [descriptor, own.clone()])
        };
        descriptors
            .into_iter()
            .map(pair)
            .collect::<Option<Vec<_>>>()
            .filter(|pairs| pairs.len() == elements.len())
    }

    pub(super) fn map_whole_objects(&mut self, kernel: &Operation) {
        for operand in &kernel.operands {
            let found = self
                .definition(operand, ITEM)
                .filter(|(_, object)| self.components_of(object).is_some());
            let Some((line, mut object)) = found.cloned() else { continue };
            object.set("partial_map", "false");
            object.set("map_type", "#omp<clause_map_flags to|from|implicit>");
            self.redefine(line, Vec::new(), object);
        }
    }

    /// On entry, an object that is on the device already gets its descriptors anew, with the elements attached.
    pub(super) fn map_only_elements(&mut self, directive: &Operation, is_entry: bool) {
        // Other directives have their dependences first, which are gone by now.
        let has_device = !directive.group(usize::from(directive.name != DATA_REGION)).is_empty();
        let device = has_device.then(|| (&*directive.operands[0], &*directive.operand_types[0]));
        for operand in &directive.operands {
            let Some((line, object)) = self.definition(operand, ITEM).cloned() else { continue };
            let Some(components) = self.components_of(&object) else { continue };
            self.redefine(line, Vec::new(), without_effect(&object));
            for [(descriptor_line, descriptor), (elements_line, elements)] in components {
                let mut attachment = without_effect(&descriptor);
                if is_entry {
                    attachment = Operation {
                        results: attachment.results,
                        result_types: attachment.result_types,
                        ..elements.clone()
                    };
                    attachment.set("map_type", "#omp<clause_map_flags attach|always>");
                    self.update_descriptor(descriptor, device);
                }
                self.redefine(descriptor_line, Vec::new(), attachment);

                let (base, slot) =
                    (format!("%berth.base{elements_line}"), &elements.operand_types[POINTER]);
                let load = format!(
                    "{base} = fir.load {} : {slot} loc({})",
                    elements.operands[POINTER], elements.place
                );
                let address = &slot["!fir.llvm_ptr<".len()..slot.len() - 1];
                let bounds: Vec<_> = elements
                    .operands
                    .iter()
                    .zip(&elements.operand_types)
                    .skip(POINTER + 1)
                    .map(|(value, kind)| (&**value, &**kind))
                    .collect();
                let mut alone = elements.clone();
                alone.set_groups(&[&[(&base, address)], &[], &[], &bounds]);
                self.redefine(elements_line, vec![load], alone);
            }
        }
    }

    fn update_descriptor(&mut self, mut descriptor: Operation, device: Option<(&str, &str)>) {
        let (kind, place) = (descriptor.result_types.clone(), descriptor.place.clone());
        descriptor.set("map_type", "#omp<clause_map_flags to>");
        let item = self.define(self.new_name(), descriptor);
        let device =
            device.map(|(number, kind)| format!("device({number} : {kind})")).unwrap_or_default();
        self.add(&place, [format!("omp.target_update {device} map_entries({item} : {kind})")]);
    }
}
