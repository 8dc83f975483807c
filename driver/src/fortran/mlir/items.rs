//! The list items of a construct: their names, their map types, and optional arguments among them.

use super::descriptors::covers;
use super::operation::{Operation, block_arguments};
use super::{
    ADDRESS, DEVICE_ADDRESSES, DEVICE_POINTERS, Editor, ITEM, MEMBERS, POINTER, VARIABLE,
    give_name, given_name, is_descriptor, item_name, source_name,
};
use anyhow::{Result, ensure};

const BY_REFERENCE: &str = "#omp<variable_capture_kind(ByRef)>";

impl Editor {
    pub(super) fn note_if_optional(&mut self, variable: &Operation) {
        if variable.has_attribute("optional") {
            // A construct declares it again.
            self.optionals
                .entry(source_name(variable).to_owned())
                .or_insert_with(|| variable.clone());
        }
    }

    /// If the item is of an optional argument, the operation that defines `.present`.
    pub(super) fn presence_test(&self, item: &str, own: &str) -> Option<String> {
        let Operation { operands, operand_types, .. } = self.optional(item)?;
        Some(format!(
            "{own}.present = fir.is_present {} : ({}) -> i1",
            operands[0], operand_types[0]
        ))
    }

    fn optional(&self, item: &str) -> Option<&Operation> {
        self.optionals.get(item.split(['(', '%']).next()?)
    }

    pub(super) fn correct_item(&mut self, item: &mut Operation) {
        let kinds = item.get("map_type").unwrap_or_default().to_owned();
        if kinds.contains("implicit") {
            // Flang would map only the allocatable components that the construct names.
            item.set("partial_map", "false");
        }
        if item.get("mapper_id").is_some_and(|mapper| self.needless_mappers.contains(mapper)) {
            item.remove("mapper_id");
        }
        let is_by_value = kinds.ends_with(" implicit>");
        // A character is no scalar to OpenMP.
        if (is_by_value || kinds.ends_with(" to|implicit>"))
            && item.operand_types[0].starts_with("!fir.ref<!fir.char<")
        {
            item.set("map_type", "#omp<clause_map_flags implicit|to|from>");
            item.set("map_capture_type", BY_REFERENCE);
        }
        let variable =
            self.definition(&item.operands[0], VARIABLE).filter(|_| item.group(POINTER).is_empty());
        let Some(name) =
            item_name(item).or(variable.map(|(_, variable)| source_name(variable).to_owned()))
        else {
            return;
        };
        // Flang would read an absent argument's value.
        if is_by_value && self.optional(&name).is_some() && item.get("map_type") == Some(&kinds) {
            item.set("map_type", "#omp<clause_map_flags implicit|to|priv>");
            item.set("map_capture_type", BY_REFERENCE);
        }
        // An array's elements are a member with no name, of the variable that its descriptor is.
        let members: Vec<_> = item
            .group(MEMBERS)
            .iter()
            .filter_map(|member| self.definition(member, ITEM))
            .cloned()
            .collect();
        for (line, elements) in members.iter().filter(|(_, member)| item_name(member).is_none()) {
            let descriptors =
                members.iter().filter(|(_, other)| other.operands[0] == elements.operands[0]);
            let own = descriptors.filter_map(|(_, other)| item_name(other)).next();
            let mut elements = elements.clone();
            give_name(&mut elements, own.as_ref().unwrap_or(&name));
            self.redefine(*line, Vec::new(), elements);
        }
        give_name(item, &name);
    }

    pub(super) fn correct_for_kernel(&mut self, construct: &mut Operation, calls: bool) {
        for operand in construct.operands.clone() {
            if let Some(array) =
                self.described(&operand).filter(|array| self.may_pass_by_value(array, calls))
            {
                let items = self.pass_by_value(&array);
                construct.replace_operands([&operand, array.elements.result()], items);
            }
        }
        self.map_whole_objects(construct);
        construct.operands.iter().for_each(|operand| self.cover_elements(operand, true));
        self.correct_others(construct);
    }

    pub(super) fn correct_for_data(&mut self, construct: &mut Operation) -> Result<()> {
        let pointers =
            construct.group(DEVICE_POINTERS).iter().chain(construct.group(DEVICE_ADDRESSES));
        for (_, item) in pointers
            .filter(|_| construct.name == super::DATA_REGION)
            .filter_map(|item| self.definition(item, ITEM))
        {
            ensure!(
                !item.get("var_type").is_some_and(is_descriptor),
                "Berth cannot give the device address of '{}' here; name an array that is neither polymorphic nor a component in 'use_device_addr'",
                item_name(item).unwrap_or_default()
            );
        }
        construct.operands.iter().for_each(|operand| self.cover_elements(operand, false));
        self.correct_others(construct);
        if construct.name != "omp.target_update" {
            self.map_only_elements(construct, construct.name != "omp.target_exit_data");
        }
        Ok(())
    }

    /// Returns the first lines of the region, whose own first line is `header`.
    pub(super) fn correct_device_addresses(
        &mut self,
        region: &mut Operation,
        header: &str,
    ) -> Vec<String> {
        let (items, arguments) = (region.group(DEVICE_ADDRESSES).to_vec(), block_arguments(header));
        let mut start = vec![header.to_owned()];
        for (item, (argument, kind)) in items.iter().zip(&arguments) {
            let Some(array) = self.described(item) else { continue };
            let Some(elements) = items.iter().position(|item| item == array.elements.result())
            else {
                continue;
            };
            let (new, lines) =
                self.give_device_address(&array, (argument, kind), &arguments[elements].0);
            region.replace_operands([item, array.elements.result()], new);
            start[0] =
                start[0].replace(&format!("{argument}:"), &format!("%berth.{}:", &argument[1..]));
            start
                .extend(lines.iter().map(|line| format!("{line} loc({})", array.descriptor.place)));
        }
        start
    }

    /// The items that stay in Flang's form.
    fn correct_others(&mut self, construct: &mut Operation) {
        for operand in construct.operands.clone() {
            if let Some(array) =
                self.described(&operand).filter(|array| self.optional(&array.name).is_some())
            {
                let items = self.allow_absent(&array);
                construct.replace_operands([&operand, array.elements.result()], items);
            }
        }
        for operand in construct.operands.clone() {
            let Some((_, item)) = self.definition(&operand, ITEM).cloned() else { continue };
            let Some(name) = given_name(&item).filter(|_| !covers(&item)) else { continue };
            self.check_contiguous(&item, name);
            if self.definition(&item.operands[0], ADDRESS).is_some() || name.contains('%') {
                self.check_present(name, &item.place);
            }
        }
    }

    /// Flang reads the descriptors of an absent argument's components.
    fn check_present(&mut self, item: &str, place: &str) {
        let own = self.new_name();
        let Some(test) = self.presence_test(item, &own) else { return };
        let absent = [
            format!("{own}.true = arith.constant true"),
            format!("{own}.absent = arith.xori {own}.present, {own}.true : i1"),
        ];
        self.add(place, [test].into_iter().chain(absent));
        let message = format!(
            "'{item}' is absent, so Berth cannot map it; test 'present' outside the construct"
        );
        self.stop_if(&format!("{own}.absent"), &message, place);
    }
}
