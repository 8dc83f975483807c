//! Arrays with descriptors. Flang maps a descriptor anew for each construct, and attaches the elements to it.
//!
//! A kernel gets the descriptor by value instead, so the elements are an item like a C array's.

use super::operation::Operation;
use super::{
    BOUNDS, DIMENSIONS, Editor, ITEM, MEMBERS, POINTER, VARIABLE, give_name, given_name, item_name,
};
use berth_abi::fortran::Descriptor;

/// Before the dimensions, for each of them, and for a derived type.
const HEADER_WORDS: u64 = 3;
const DIMENSION_WORDS: u64 = 3;
const ADDENDUM_WORDS: u64 = 2;
/// Stands for the descriptor of an absent argument.
const ZEROS: &str = "fir.global internal @berth.absent : !fir.array<50xi64> {
%0 = fir.zero_bits !fir.array<50xi64>
fir.has_value %0 : !fir.array<50xi64>
}";
const BYTES: &str = "!fir.ref<i8>";

/// A variable's two items.
pub struct Described {
    pub descriptor: Operation,
    pub elements: Operation,
    pub name: String,
    /// The descriptor's type.
    kind: String,
}

impl Described {
    /// Its type without `!fir.box<` and what marks an allocatable or a pointer.
    fn contents(&self) -> &str {
        ["!fir.box<", "!fir.heap<", "!fir.ptr<"]
            .iter()
            .fold(&*self.kind, |rest, wrapper| rest.strip_prefix(wrapper).unwrap_or(rest))
    }

    fn rank_and_element(&self) -> (u64, &str) {
        let shaped = self.contents().strip_prefix("!fir.array<").unwrap_or(self.contents());
        let element = shaped.trim_start_matches(|letter: char| "0123456789?x".contains(letter));
        (shaped[..shaped.len() - element.len()].matches('x').count() as u64, element)
    }

    fn is_allocatable(&self) -> bool {
        self.kind.starts_with("!fir.box<!fir.heap<")
    }

    fn for_plugin(&self, is_optional: bool) -> Descriptor {
        let (rank, element) = self.rank_and_element();
        let addendum = if element.starts_with("!fir.type<") { ADDENDUM_WORDS } else { 0 };
        Descriptor {
            array: self.name.clone(),
            words: HEADER_WORDS + DIMENSION_WORDS * rank + addendum,
            usual_stride: bytes_of(element).filter(|_| rank > 0 && !self.is_allocatable()),
            is_optional,
        }
    }
}

/// Of an intrinsic type but `character`, from how it starts.
fn bytes_of(element: &str) -> Option<u64> {
    let (name, argument) = element.split_once(['<', '>'])?;
    match name {
        "complex" => Some(2 * bytes_of(argument)?),
        "!fir.logical" => argument.split('>').next()?.parse().ok(),
        _ => Some(name.strip_prefix(['i', 'f'])?.parse::<u64>().ok()?.next_power_of_two() / 8),
    }
}

impl Editor {
    /// `None` for a component, a polymorphic variable, one of assumed rank, and one with a mapper.
    pub(super) fn described(&self, item: &str) -> Option<Described> {
        let descriptor = self.definition(item, ITEM)?.1.clone();
        let [elements] = descriptor.group(MEMBERS) else { return None };
        let elements = self.definition(elements, ITEM)?.1.clone();
        let kind = descriptor.get("var_type").filter(|kind| kind.starts_with("!fir.box<"))?;
        let (name, kind) = (item_name(&descriptor)?, kind.to_owned());
        let is_plain = [&descriptor, &elements].iter().all(|item| item.get("mapper_id").is_none());
        let found = Described { descriptor, elements, name, kind };
        (is_plain && !found.contents().starts_with("!fir.array<*")).then_some(found)
    }

    /// A procedure can reach the device's copy of a `declare target` variable, and a module's file does not say which those are.
    pub(super) fn may_pass_by_value(&self, array: &Described, kernel_calls: bool) -> bool {
        let variable = self.definition(&array.descriptor.operands[0], VARIABLE);
        let symbol =
            variable.and_then(|(_, variable)| variable.get("uniq_name")).unwrap_or_default();
        let is_of_module = symbol.starts_with("\"_QM") && !symbol.contains('F');
        self.globals
            .get(symbol)
            .map_or(!(is_of_module && kernel_calls), |is_on_device| !is_on_device)
    }

    /// For elements that stay in Flang's form, whose size it takes from their declared type. That is wrong for a polymorphic array,
    /// for characters whose length is not a constant, and for a pointer's target with gaps.
    pub(super) fn cover_elements(&mut self, operand: &str, is_for_kernel: bool) {
        let Some((line, elements)) = self.definition(operand, ITEM).cloned() else { return };
        let Some(name) = given_name(&elements)
            .filter(|_| !elements.group(DIMENSIONS).is_empty() && !covers(&elements))
        else {
            return;
        };
        let (own, first, name) =
            (format!("%berth.covered{line}"), self.lines.len(), name.to_owned());
        let mut descriptor = elements.clone();
        let written = &elements.operand_types[0];
        if written.starts_with("!fir.ref<!fir.array<") && written.ends_with(",?>>>") {
            let Some((_, variable)) = self.definition(&elements.operands[0], VARIABLE) else {
                return;
            };
            let (value, kind) =
                (format!("{}#0", variable.result()), written.replacen("!fir.ref<", "!fir.box<", 1));
            let copy = [
                format!("{own}.copy = fir.alloca {kind}"),
                format!("fir.store {value} to {own}.copy : !fir.ref<{kind}>"),
            ];
            self.add(&elements.place, copy);
            (descriptor.operands[0], descriptor.operand_types[0]) =
                (format!("{own}.copy"), format!("!fir.ref<{kind}>"));
        } else if elements.group(POINTER).is_empty()
            || elements.get("mapper_id").is_some()
            || !(written.starts_with("!fir.ref<!fir.class<")
                || (is_for_kernel && written.starts_with("!fir.ref<!fir.box<!fir.ptr<")))
        {
            return;
        }
        let reference = &descriptor.operand_types[0];
        let kind = reference["!fir.ref<".len()..reference.len() - 1].to_owned();
        let array = Described { descriptor, elements, name, kind };
        self.cover_with_gaps(&array, &own, &array.descriptor.operands[0], is_for_kernel);
        let (mut item, bounds) = (array.elements.clone(), format!("{own}.all"));
        let pointers = array
            .elements
            .operands
            .iter()
            .zip(&array.elements.operand_types)
            .map(|(value, kind)| (&**value, &**kind));
        let pointers: Vec<_> = pointers.take(1 + item.group(POINTER).len()).collect();
        item.set_groups(&[&pointers[..1], &pointers[1..], &[], &[(&bounds, "!omp.map_bounds_ty")]]);
        item.set("var_type", "i8");
        let earlier = self.lines.split_off(first);
        self.redefine(line, earlier, item);
    }

    fn cover_with_gaps(
        &mut self,
        array: &Described,
        own: &str,
        descriptor: &str,
        is_for_kernel: bool,
    ) {
        let (kinds, line) = (
            array.elements.get("map_type").unwrap_or_default(),
            self.cover(array, own, descriptor),
        );
        // What lies in a gap must go up before it comes back.
        if !is_for_kernel || (kinds.contains("from") && !kinds.contains("to")) {
            self.stop_at_gaps(&format!("{own}.gaps"), &array.name, &line);
        } else if !array.is_allocatable() {
            self.stop_at_gaps_in_team(own, &array.name, &line);
        }
    }

    /// Returns the items that take the place of the descriptor's and the elements'.
    pub(super) fn pass_by_value(&mut self, array: &Described) -> [String; 2] {
        let own = self.new_name();
        let descriptor = self.address_of_descriptor(array, &own);
        let is_optional = descriptor != array.descriptor.operands[0];
        self.cover_with_gaps(array, &own, &descriptor, true);

        let mut literal = array.descriptor.clone();
        literal.set_groups(&[&[(&descriptor, reference(array))], &[], &[], &[]]);
        literal.remove("members_index");
        literal.set("map_type", "#omp<clause_map_flags literal>");
        give_name(&mut literal, &array.for_plugin(is_optional).to_name());
        let elements = covering(&array.elements, &own);
        [
            self.define(format!("{own}.literal"), literal),
            self.define(format!("{own}.item"), elements),
        ]
    }

    /// In a data directive.
    pub(super) fn allow_absent(&mut self, array: &Described) -> [String; 2] {
        let own = self.new_name();
        let descriptor = self.address_of_descriptor(array, &own);
        let [mut whole, mut elements] = [array.descriptor.clone(), array.elements.clone()];
        self.add(
            &whole.place,
            [format!(
                "{own}.field = fir.box_offset {descriptor} base_addr : ({}) -> {}",
                whole.operand_types[0], elements.operand_types[1]
            )],
        );
        elements.operands.splice(..2, [descriptor.clone(), format!("{own}.field")]);
        let elements = self.define(format!("{own}.elements"), elements);
        whole.operands = vec![descriptor, elements.clone()];
        [self.define(format!("{own}.whole"), whole), elements]
    }

    /// For `use_device_addr`, under which Flang has the host read the device's copy of the descriptor. Returns two items that
    /// ask for the elements' address, and what defines the region's `argument` from that `address`.
    pub(super) fn give_device_address(
        &mut self,
        array: &Described,
        (argument, argument_type): (&str, &str),
        address: &str,
    ) -> ([String; 2], Vec<String>) {
        let (own, kind, reference) = (self.new_name(), &array.kind, reference(array));
        let descriptor = self.address_of_descriptor(array, &own);
        self.cover(array, &own, &descriptor);
        let items =
            [("whole", &array.descriptor), ("elements", &array.elements)].map(|(name, item)| {
                let mut item = covering(item, &own);
                item.set("map_type", "#omp<clause_map_flags return_param>");
                self.define(format!("{own}.{name}"), item)
            });
        let definition = match argument_type == reference {
            true => format!("{argument} = fir.convert {own}.copy : ({reference}) -> {reference}"),
            false => format!("{argument} = fir.load {own}.copy : {reference}"),
        };
        let start = vec![
            format!("{own}.copy = fir.alloca {kind}"),
            format!("fir.store {own}.box to {own}.copy : {reference}"),
            format!("{own}.slot = fir.convert {own}.copy : ({reference}) -> !llvm.ptr"),
            format!(
                "{own}.device = fir.convert {address} : ({}) -> !llvm.ptr",
                array.elements.result_types
            ),
            format!("llvm.store {own}.device, {own}.slot : !llvm.ptr, !llvm.ptr"),
            definition,
        ];
        (items, start)
    }

    fn address_of_descriptor(&mut self, array: &Described, own: &str) -> String {
        let (written, reference) = (&array.descriptor.operands[0], reference(array));
        let Some(test) = self.presence_test(&array.name, own) else { return written.clone() };
        self.declarations.insert(ZEROS.to_owned());
        let choice = [
            test,
            format!("{own}.zeros = fir.address_of(@berth.absent) : !fir.ref<!fir.array<50xi64>>"),
            format!(
                "{own}.none = fir.convert {own}.zeros : (!fir.ref<!fir.array<50xi64>>) -> {reference}"
            ),
            format!(
                "{own}.descriptor = arith.select {own}.present, {written}, {own}.none : {reference}"
            ),
        ];
        self.add(&array.descriptor.place, choice);
        format!("{own}.descriptor")
    }

    /// Defines `.box`, `.base`, `.gaps`, and `.all`: the bounds of the bytes from the item's lowest element to its highest.
    /// Returns the item's place.
    fn cover(&mut self, array: &Described, own: &str, descriptor: &str) -> String {
        let (kind, reference) = (&array.kind, reference(array));
        let mut lines = vec![
            format!("{own}.box = fir.load {descriptor} : {reference}"),
            format!("{own}.base = fir.box_addr {own}.box : ({kind}) -> {BYTES}"),
            format!("{own}.zero = arith.constant 0 : index"),
            format!("{own}.one = arith.constant 1 : index"),
            format!("{own}.low0 = arith.constant 0 : index"),
            format!("{own}.end0 = fir.box_elesize {own}.box : ({kind}) -> index"),
            format!("{own}.bytes0 = fir.box_elesize {own}.box : ({kind}) -> index"),
        ];
        let dimensions = array.elements.group(DIMENSIONS).iter();
        let dimensions: Vec<_> =
            dimensions.filter_map(|bounds| self.definition(bounds, BOUNDS)).collect();
        for (rank, (_, bounds)) in dimensions.iter().enumerate() {
            let (first, last, next) = (&bounds.operands[0], &bounds.operands[1], rank + 1);
            lines.extend([
                format!("{own}.rank{rank} = arith.constant {rank} : index"),
                format!("{own}.own{rank}:3 = fir.box_dims {own}.box, {own}.rank{rank} : ({kind}, index) -> (index, index, index)"),
                format!("{own}.first{rank} = arith.muli {first}, {own}.own{rank}#2 : index"),
                format!("{own}.last{rank} = arith.muli {last}, {own}.own{rank}#2 : index"),
                format!("{own}.least{rank} = arith.minsi {own}.first{rank}, {own}.last{rank} : index"),
                format!("{own}.most{rank} = arith.maxsi {own}.first{rank}, {own}.last{rank} : index"),
                format!("{own}.low{next} = arith.addi {own}.low{rank}, {own}.least{rank} : index"),
                format!("{own}.end{next} = arith.addi {own}.end{rank}, {own}.most{rank} : index"),
                format!("{own}.span{rank} = arith.subi {last}, {first} : index"),
                format!("{own}.signed{rank} = arith.addi {own}.span{rank}, {own}.one : index"),
                format!("{own}.count{rank} = arith.maxsi {own}.signed{rank}, {own}.zero : index"),
                format!("{own}.bytes{next} = arith.muli {own}.bytes{rank}, {own}.count{rank} : index"),
            ]);
        }
        let rank = dimensions.len();
        lines.extend([
            format!("{own}.empty = arith.cmpi eq, {own}.bytes{rank}, {own}.zero : index"),
            format!("{own}.low = arith.select {own}.empty, {own}.zero, {own}.low{rank} : index"),
            format!("{own}.end = arith.select {own}.empty, {own}.zero, {own}.end{rank} : index"),
            format!("{own}.high = arith.subi {own}.end, {own}.one : index"),
            format!("{own}.length = arith.subi {own}.end, {own}.low : index"),
            format!("{own}.all = omp.map.bounds lower_bound({own}.low : index) upper_bound({own}.high : index) extent({own}.length : index)"),
            format!("{own}.gaps = arith.cmpi ne, {own}.length, {own}.bytes{rank} : index"),
        ]);
        let place =
            dimensions.first().map_or(&array.descriptor, |(_, bounds)| bounds).place.clone();
        self.add(&place, lines);
        place
    }
}

/// The type of the descriptor's address.
fn reference(array: &Described) -> &str {
    &array.descriptor.operand_types[0]
}

/// An item of the bytes that [`Editor::cover`] has found.
fn covering(item: &Operation, own: &str) -> Operation {
    let (mut item, base, bounds) = (item.clone(), format!("{own}.base"), format!("{own}.all"));
    item.set_groups(&[&[(&base, BYTES)], &[], &[], &[(&bounds, "!omp.map_bounds_ty")]]);
    item.remove("members_index");
    item.set("var_type", "i8");
    item
}

pub fn covers(item: &Operation) -> bool {
    item.operands
        .last()
        .is_some_and(|bounds| bounds.starts_with("%berth") && bounds.ends_with(".all"))
}
