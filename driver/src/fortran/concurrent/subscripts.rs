//! How the element that an access names varies from one iteration to another.

use super::super::mlir::procedure::{Procedure, Use};
use super::accesses::{Access, Step, place};
use std::collections::HashSet;

/// One iteration of a loop, in its probe.
pub struct Iteration<'p> {
    pub procedure: &'p Procedure,
    /// The symbols of the loop's indices.
    pub indices: Vec<&'p str>,
    pub accesses: Vec<&'p Access<'p>>,
}

/// An integer that is a sum or a product of indices and of what no iteration changes.
#[derive(Clone, PartialEq, Eq)]
struct Formula {
    text: String,
    /// The only index in it, if no two values of that give the same result.
    index: Option<usize>,
    is_fixed: bool,
}

impl Iteration<'_> {
    fn writes_of(&self, variable: &Access) -> Vec<&Access<'_>> {
        let writes = self
            .accesses
            .iter()
            .filter(|other| other.writes && other.symbol() == variable.symbol());
        writes.copied().collect()
    }

    fn index_of(&self, variable: &Access) -> Option<usize> {
        self.indices.iter().position(|&index| index == variable.symbol())
    }

    fn formula(&self, value: Use, depth: usize) -> Option<Formula> {
        const MOST_DEPTH: usize = 12;
        let procedure = self.procedure;
        let node = procedure.origin(value).filter(|_| depth < MOST_DEPTH)?;
        let fixed = |text: String| Some(Formula { text, index: None, is_fixed: true });
        let operand = |number| self.formula(Use(node, number), depth + 1);
        match procedure.name(node) {
            "arith.constant" => fixed(procedure.constant(node)?.to_owned()),
            "fir.load" => {
                let loaded = place(procedure, Use(node, 0))?;
                let components =
                    loaded.path.iter().map(|step| Some(format!("%{}", step.component()?)));
                let text =
                    format!("{}{}", loaded.symbol(), components.collect::<Option<String>>()?);
                if let Some(index) = self.index_of(&loaded) {
                    return Some(Formula { text, index: Some(index), is_fixed: false });
                }
                let is_overlapping = |write: &&Access| self.may_overlap_by_name(write, &loaded);
                match self.writes_of(&loaded).into_iter().filter(is_overlapping).collect::<Vec<_>>()
                    [..]
                {
                    [] => fixed(text),
                    [write]
                        if write.path.is_empty() && procedure.is(write.node, "hlfir.assign") =>
                    {
                        self.formula(Use(write.node, 0), depth + 1)
                    }
                    _ => None,
                }
            }
            name @ ("arith.addi" | "arith.subi" | "arith.muli") => {
                let (left, right) = (operand(0)?, operand(1)?);
                let keeps_apart = |other: &Formula| match name {
                    "arith.muli" => other.text.parse::<i64>().is_ok_and(|factor| factor != 0),
                    _ => other.is_fixed,
                };
                let index = left
                    .index
                    .filter(|_| keeps_apart(&right))
                    .or(right.index.filter(|_| keeps_apart(&left)));
                Some(Formula {
                    text: format!("{name}({}, {})", left.text, right.text),
                    index,
                    is_fixed: left.is_fixed && right.is_fixed,
                })
            }
            _ => None,
        }
    }

    /// Within `if (i == n)`, a subscript `n` is `i`.
    fn subscript(&self, access: &Access, position: usize) -> Option<Formula> {
        const EQUAL: &str = "0 : i64";
        let (procedure, &Step::Subscript(value)) = (self.procedure, access.path.get(position)?)
        else {
            return None;
        };
        let written = self.formula(value, 0)?;
        let branches = procedure
            .around(access.node)
            .filter(|&(opener, region)| region == 0 && procedure.is(opener, "fir.if"));
        let mut equals = branches.filter_map(|(opener, _)| {
            let test = procedure
                .origin(Use(opener, 0))
                .filter(|&test| procedure.is(test, "arith.cmpi"))?;
            (procedure.operation(test)?.get("predicate") == Some(EQUAL)).then_some(())?;
            let (left, right) = (self.formula(Use(test, 0), 0)?, self.formula(Use(test, 1), 0)?);
            let (varying, fixed) = if left.is_fixed { (right, left) } else { (left, right) };
            (fixed == written && fixed.is_fixed).then_some(varying)
        });
        Some(equals.next().unwrap_or(written))
    }

    fn may_overlap_by_name(&self, left: &Access, right: &Access) -> bool {
        let [left, right] =
            [&left.path, &right.path].map(|path| path.iter().filter_map(Step::component));
        left.zip(right).all(|(left, right)| left == right)
    }

    /// Of two accesses to one variable.
    pub fn may_overlap(&self, left: &Access, right: &Access) -> bool {
        let number =
            |access: &Access, position| self.subscript(access, position)?.text.parse::<i64>().ok();
        let differs = |position| {
            number(left, position)
                .zip(number(right, position))
                .is_some_and(|(left, right)| left != right)
        };
        self.may_overlap_by_name(left, right) && !(0..aligned(&[left, right])).any(differs)
    }

    /// No two iterations write one element: each index has a subscript to itself, which is the same in all the writes.
    pub fn are_disjoint(&self, writes: &[&Access]) -> bool {
        let tells_apart = |index, position| {
            let first =
                self.subscript(writes[0], position).filter(|formula| formula.index == Some(index));
            first.is_some() && writes.iter().all(|write| self.subscript(write, position) == first)
        };
        (0..self.indices.len())
            .all(|index| (0..aligned(writes)).any(|position| tells_apart(index, position)))
    }

    /// They name the same element, in every iteration.
    pub fn are_same(&self, left: &Access, right: &Access) -> bool {
        let is_same = |position: usize| match left.path[position] {
            Step::Subscript(_) => self.subscript(left, position) == self.subscript(right, position),
            _ => true,
        };
        self.may_overlap(left, right) && (0..aligned(&[left, right])).all(is_same)
    }

    /// Iterations that differ in one index alone name the same element, if both come to the access.
    pub fn ignores_an_index(&self, access: &Access) -> bool {
        let mut found = self.indices_in(access);
        found.extend(
            (0..access.path.len()).filter_map(|position| self.subscript(access, position)?.index),
        );
        found.len() < self.indices.len()
    }

    /// Those that the subscripts may depend on.
    pub fn indices_in(&self, access: &Access) -> HashSet<usize> {
        let (procedure, mut found) = (self.procedure, HashSet::new());
        let (mut pending, mut seen) = (values_in(access), HashSet::new());
        while let Some(value) = pending.pop() {
            let Some(node) = procedure.source(value).filter(|&node| seen.insert(node)) else {
                continue;
            };
            let Some(variable) = place(procedure, value) else {
                pending.extend(procedure.uses(node));
                // A region may use any value.
                if procedure
                    .nodes
                    .get(node + 1)
                    .is_some_and(|next| next.parent.is_some_and(|(opener, _)| opener == node))
                    && !procedure.is(node, "fir.do_loop")
                {
                    return (0..self.indices.len()).collect();
                }
                continue;
            };
            found.extend(self.index_of(&variable));
            pending.extend(values_in(&variable));
            pending.extend(
                self.writes_of(&variable).into_iter().flat_map(|write| procedure.uses(write.node)),
            );
        }
        found
    }
}

fn values_in(access: &Access) -> Vec<Use> {
    let values = access.path.iter().flat_map(|step| match step {
        Step::Component { .. } => &[][..],
        Step::Subscript(value) => std::slice::from_ref(value),
        Step::Part(values) => values,
    });
    values.copied().collect()
}

/// For so many steps, the paths have their subscripts in the same dimensions. Those of a section are the section's own.
fn aligned(accesses: &[&Access]) -> usize {
    let is_component = |access: &Access, position: usize| {
        Some(matches!(access.path.get(position)?, Step::Component { .. }))
    };
    let is_alike = |&position: &usize| {
        let first = is_component(accesses[0], position);
        first.is_some()
            && accesses.iter().all(|access| {
                is_component(access, position) == first && position < access.direct_steps
            })
    };
    (0..).take_while(is_alike).count()
}
