//! Array sections in clauses. Flang maps as many elements as a section has, from its first one on.

use super::operation::Operation;
use super::{BOUNDS, DIMENSION, DIMENSIONS, Editor};
use berth_abi::fortran::IN_TEAM;

/// The operands of a dimension's bounds.
const FIRST: usize = 0;
const LAST: usize = 1;
const EXTENT: usize = 2;
const STRIDE: usize = 3;

impl Editor {
    /// The operation that reads a dimension's lower bound, extent and stride from the array's descriptor.
    fn dimension(&self, bounds: &Operation) -> Option<&Operation> {
        self.definition(bounds.group(STRIDE).first()?, DIMENSION).map(|(_, operation)| operation)
    }

    /// Flang gives a dimension with a single subscript the extent 1, and then finds the section's start by the extents.
    pub(super) fn give_true_extent(&self, bounds: &mut Operation) {
        if let Some(dimension) =
            self.dimension(bounds).filter(|_| bounds.group(FIRST) == bounds.group(LAST))
        {
            bounds.operands[EXTENT] = format!("{}#1", dimension.result());
        }
    }

    /// Adds a test, at run time, of whether the item has gaps.
    pub(super) fn check_contiguous(&mut self, item: &Operation, name: &str) {
        let own = self.new_name();
        let Some(test) = self.gaps_test(item, &own) else { return };
        // The item itself has the place of its declaration.
        let bounds = self.definition(&item.group(DIMENSIONS)[0], BOUNDS);
        let place = bounds.map_or(&item.place, |(_, bounds)| &bounds.place).clone();
        self.add(&place, test);
        self.stop_at_gaps(&format!("{own}.gaps"), name, &place);
    }

    pub(super) fn stop_at_gaps(&mut self, flag: &str, name: &str, place: &str) {
        let message = format!(
            "'{name}' is not contiguous, so Berth cannot map or update it here; name the whole array, or whole columns of it"
        );
        self.stop_if(flag, &message, place);
    }

    /// A kernel's item takes its gaps along, and another thread may be writing those.
    pub(super) fn stop_at_gaps_in_team(&mut self, own: &str, name: &str, place: &str) {
        self.declarations.insert(format!("func.func private @{IN_TEAM}() -> i1"));
        let test = [
            format!("{own}.team = fir.call @{IN_TEAM}() : () -> i1"),
            format!("{own}.races = arith.andi {own}.gaps, {own}.team : i1"),
        ];
        self.add(place, test);
        let message = format!(
            "'{name}' is not contiguous, so Berth cannot map it within a parallel region; give it the 'contiguous' attribute"
        );
        self.stop_if(&format!("{own}.races"), &message, place);
    }

    /// Along each dimension with several elements, the stride must be the size of all that the earlier ones cover.
    fn gaps_test(&self, item: &Operation, own: &str) -> Option<Vec<String>> {
        let dimensions =
            item.group(DIMENSIONS).iter().map(|bounds| Some(&self.definition(bounds, BOUNDS)?.1));
        let dimensions: Vec<_> = dimensions.collect::<Option<_>>()?;
        let mut test = vec![
            format!("{own}.one = arith.constant 1 : index"),
            format!("{own}.gaps0 = arith.constant false"),
            format!("{own}.some0 = arith.constant true"),
        ];
        let mut strides = Vec::new();
        let in_variable =
            item.operand_types[0].strip_prefix("!fir.ref<").and_then(|kind| kind.strip_suffix('>'));
        let descriptor = match (self.dimension(dimensions.first()?), in_variable) {
            (Some(dimension), _) => {
                Some((dimension.operands[0].clone(), &*dimension.operand_types[0]))
            }
            (None, Some(kind)) if kind.starts_with("!fir.box<") => {
                test.push(format!("{own}.box = fir.load {} : !fir.ref<{kind}>", item.operands[0]));
                Some((format!("{own}.box"), kind))
            }
            _ => None,
        };
        // The strides in an implicit item's bounds are those of a contiguous array.
        if let Some((descriptor, kind)) = descriptor {
            test.push(format!("{own}.size0 = fir.box_elesize {descriptor} : ({kind}) -> index"));
            for rank in 0..dimensions.len() {
                test.push(format!("{own}.rank{rank} = arith.constant {rank} : index"));
                test.push(format!("{own}.own{rank}:3 = fir.box_dims {descriptor}, {own}.rank{rank} : ({kind}, index) -> (index, index, index)"));
                strides.push(format!("{own}.own{rank}#2"));
            }
        } else {
            let mut extents = item.get("var_type")?.strip_prefix("!fir.array<")?.split('x');
            let mut stride = 1;
            test.push(format!("{own}.size0 = arith.constant 1 : index"));
            for rank in 0..dimensions.len() {
                test.push(format!("{own}.stride{rank} = arith.constant {stride} : index"));
                strides.push(format!("{own}.stride{rank}"));
                stride *= extents.next()?.parse::<u64>().ok()?;
            }
        }
        for (rank, (bounds, stride)) in dimensions.iter().zip(strides).enumerate() {
            let (first, last, next) =
                (bounds.group(FIRST).first()?, bounds.group(LAST).first()?, rank + 1);
            test.extend([
                format!("{own}.span{rank} = arith.subi {last}, {first} : index"),
                format!("{own}.count{rank} = arith.addi {own}.span{rank}, {own}.one : index"),
                format!("{own}.several{rank} = arith.cmpi sgt, {last}, {first} : index"),
                format!("{own}.any{rank} = arith.cmpi sge, {last}, {first} : index"),
                format!("{own}.differs{rank} = arith.cmpi ne, {stride}, {own}.size{rank} : index"),
                format!(
                    "{own}.gap{rank} = arith.andi {own}.several{rank}, {own}.differs{rank} : i1"
                ),
                format!("{own}.gaps{next} = arith.ori {own}.gaps{rank}, {own}.gap{rank} : i1"),
                format!("{own}.some{next} = arith.andi {own}.some{rank}, {own}.any{rank} : i1"),
                format!(
                    "{own}.size{next} = arith.muli {own}.size{rank}, {own}.count{rank} : index"
                ),
            ]);
        }
        let rank = dimensions.len();
        test.push(format!("{own}.gaps = arith.andi {own}.gaps{rank}, {own}.some{rank} : i1"));
        Some(test)
    }
}
