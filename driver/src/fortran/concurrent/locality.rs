//! Decides whether a loop's iterations may run at once, and which variables each must then have to itself.
//!
//! `do concurrent` promises that no iteration reads what another has written, but not that they write different elements:
//! several may use one variable for scratch. So a variable with no locality of its own is
//!
//! - shared, if no iteration reads back what it has written, or if no two write the same element;
//! - private, if all write the same elements, and what they leave there is not needed;
//! - and otherwise a reason to leave the loop on the host.
//!
//! A loop that plainly breaks the promise, as a sum with no `reduce` does, gets the result of running it in order.

use super::super::mlir::procedure::Use;
use super::super::mlir::{mentions_descriptor, source_name};
use super::super::source::is_in_name;
use super::accesses::{Access, Step};
use super::body::{Body, is_array, scalar_type};

/// Of a private array that the program has not asked for.
const MOST_ELEMENTS: u64 = 1024;

#[derive(Default)]
pub struct Plan {
    pub private: Vec<String>,
    /// Private, and given the original's value in each iteration.
    pub initialised: Vec<String>,
    /// Private scalars whose last value is needed, each with its type.
    pub kept: Vec<(String, String)>,
    /// Scalars that are only written, and components that OpenMP would leave out.
    pub mapped: Vec<String>,
    pub reductions: Vec<(String, String)>,
}

fn may_alias(access: &Access) -> bool {
    let through_pointer =
        access.path.iter().any(|step| matches!(step, Step::Component { is_pointer: true, .. }));
    let is_equivalenced = access.variable().1.operand_types[0].starts_with("!fir.ptr<");
    through_pointer
        || is_equivalenced
        || ["pointer", "target"]
            .iter()
            .any(|attribute| access.variable().1.has_attribute(attribute))
}

impl<'p> Body<'p> {
    /// An error is why the loop stays on the host.
    pub fn plan(&self) -> Result<Plan, String> {
        let (mut plan, header) = (Plan::default(), &self.of.header);
        for accesses in self.variables() {
            for access in &accesses {
                plan.mapped.extend(self.maps(access)?);
            }
            let Some(first) = accesses
                .iter()
                .find(|access| access.writes)
                .or(accesses.first().filter(|_| !header.local_init.is_empty()))
            else {
                continue;
            };
            let (name, outside) = (self.name(first)?, self.outside(first));
            if header.local_init.contains(&name) && outside.declaration.has_attribute("pointer") {
                return Err(format!(
                    "'{name}' is a pointer in 'local_init'; point a local one at its target"
                ));
            } else if self.is_local(&name)
                || header.reduce.iter().any(|(_, reduced)| *reduced == name)
                || !first.writes
            {
                continue;
            } else if self.may_change_mask(&name, &accesses) {
                return Err(format!(
                    "its mask reads '{name}', which other iterations write; keep the mask in an array of its own"
                ));
            } else if header.shared.contains(&name) || !self.is_scratch(&accesses) {
                for write in accesses.iter().filter(|access| {
                    access.writes && scalar_type(self.outside(access).kind()).is_some()
                }) {
                    plan.mapped.push(self.name(write)?);
                }
            } else if let Some(kind) = scalar_type(outside.kind()) {
                self.plan_scalar(name, &accesses, kind, &mut plan)?;
            } else if self.can_be_private(&accesses) && !self.is_needed_later(first) {
                if self.reads_original(&accesses) {
                    &mut plan.initialised
                } else {
                    &mut plan.private
                }
                .push(name);
            } else {
                return Err(format!(
                    "two iterations may write an element of '{name}' that one of them reads; name it in 'local', or in 'shared' if they never do"
                ));
            }
        }
        // Flang crashes on a local copy of a private array.
        let is_private = |name: &&String| {
            self.is_local(name) || plan.private.contains(name) || plan.initialised.contains(name)
        };
        let is_array = |name: &&String| {
            self.iteration.accesses.iter().any(|access| {
                source_name(access.variable().1) == *name
                    && is_array(&access.variable().1.operand_types[0])
            })
        };
        if let Some(name) =
            self.of.inner.iter().flat_map(|(_, names)| names).filter(is_private).find(is_array)
        {
            return Err(format!(
                "both it and a loop within it have the array '{name}' for themselves; give the two different arrays"
            ));
        }
        plan.mapped.sort();
        plan.mapped.dedup();
        Ok(plan)
    }

    /// The mask is for the values from before the loop.
    fn may_change_mask(&self, name: &str, accesses: &[&Access]) -> bool {
        let is_named = self
            .of
            .header
            .masks
            .iter()
            .any(|mask| mask.split(|letter| !is_in_name(letter)).any(|word| word == name));
        let is_own = |write: &&&Access| {
            accesses.iter().all(|other| {
                !self.iteration.may_overlap(write, other) || self.iteration.are_same(write, other)
            })
        };
        is_named
            && !accesses
                .iter()
                .filter(|access| access.writes)
                .all(|write| is_own(&write) && !self.iteration.ignores_an_index(write))
    }

    /// Two iterations may write an element that one of them reads.
    fn is_scratch(&self, accesses: &[&Access]) -> bool {
        let iteration = &self.iteration;
        let writes: Vec<_> = accesses.iter().copied().filter(|access| access.writes).collect();
        let updates_in_turn = |write: &&Access| {
            iteration.ignores_an_index(write)
                && accesses.iter().any(|read| read.reads && iteration.are_same(write, read))
        };
        let reads_back = |write: &&Access| {
            let later = iteration.procedure.after(&[write.node], |node| {
                self.nodes.contains(&node) && node != *self.nodes.start()
            });
            // A procedure may read back what it writes.
            let is_later = |read: &Access| {
                (read.reads && later[read.node])
                    || (read.node == write.node && iteration.procedure.is(read.node, "fir.call"))
            };
            let overlaps = |read: &Access| match read.symbol() == write.symbol() {
                true => iteration.may_overlap(write, read),
                false => may_alias(write) && may_alias(read),
            };
            iteration.accesses.iter().filter(|read| is_later(read) && overlaps(read)).any(|read| {
                let is_rival = |other: &&Access| {
                    read.symbol() != other.symbol() || iteration.may_overlap(other, read)
                };
                !iteration
                    .are_disjoint(&writes.iter().copied().filter(is_rival).collect::<Vec<_>>())
            })
        };
        writes.iter().any(updates_in_turn) || writes.iter().any(reads_back)
    }

    /// The nodes that an iteration can come to while the variable has something of its original value.
    fn before_replaced(&self, accesses: &[&Access]) -> Vec<bool> {
        let is_passed = |node| {
            self.nodes.contains(&node)
                && node != *self.nodes.end()
                && !is_replaced_at(accesses, node)
        };
        self.iteration.procedure.after(&[*self.nodes.start()], is_passed)
    }

    fn reads_original(&self, accesses: &[&Access]) -> bool {
        let reached = self.before_replaced(accesses);
        accesses.iter().any(|access| access.reads && reached[access.node])
    }

    /// Something may read the value that the loop leaves. A later run of the loop itself counts.
    fn is_needed_later(&self, variable: &Access) -> bool {
        let (procedure, (node, declaration)) = (self.iteration.procedure, variable.variable());
        let is_own = procedure
            .source(Use(node, 0))
            .is_some_and(|storage| procedure.is(storage, "fir.alloca"))
            && !declaration.has_attribute("internal_assoc");
        let accesses: Vec<_> =
            self.accesses.iter().filter(|other| other.symbol() == variable.symbol()).collect();
        let later = procedure.after(&[self.exit], |node| !is_replaced_at(&accesses, node));
        !is_own || accesses.iter().any(|access| access.reads && later[access.node])
    }

    fn can_be_private(&self, accesses: &[&Access]) -> bool {
        let kind =
            accesses[0].variable().1.operand_types[0].strip_prefix("!fir.ref<").unwrap_or("?");
        let extents = kind
            .strip_prefix("!fir.array<")
            .unwrap_or_default()
            .split('x')
            .map_while(|extent| extent.parse::<u64>().ok());
        let is_alike =
            |access: &&Access| !access.writes || self.iteration.indices_in(access).is_empty();
        extents.fold(1, u64::saturating_mul) <= MOST_ELEMENTS
            && !kind.contains('?')
            && !mentions_descriptor(kind)
            && accesses.iter().all(|access| is_alike(access) && is_only_name(access))
    }

    fn plan_scalar(
        &self,
        name: String,
        accesses: &[&Access],
        kind: String,
        plan: &mut Plan,
    ) -> Result<(), String> {
        if !accesses.iter().all(|access| is_only_name(access)) {
            return Err(format!(
                "every iteration uses '{name}', which may have another name; use a variable of the loop's own"
            ));
        } else if self.reads_original(accesses) {
            let operator = self.reduction(accesses).ok_or_else(|| {
                format!("an iteration may read '{name}' before it writes it; name it in 'local', 'local_init' or 'reduce'")
            })?;
            plan.reductions.push((operator.to_owned(), name));
        } else if !self.is_needed_later(accesses[0]) {
            plan.private.push(name);
        } else if self.always_replaces(accesses) {
            plan.kept.push((name, kind));
        } else {
            return Err(format!(
                "only some iterations write '{name}', whose value may be needed later; name it in 'local'"
            ));
        }
        Ok(())
    }

    /// And then comes to the end of the body.
    fn always_replaces(&self, accesses: &[&Access]) -> bool {
        let (start, end) = (*self.nodes.start(), *self.nodes.end());
        let reached = self
            .iteration
            .procedure
            .after(&[start], |node| self.nodes.contains(&node) && node != end);
        let leaves_early = reached
            .iter()
            .enumerate()
            .any(|(node, &is_reached)| is_reached && !self.nodes.contains(&node));
        !leaves_early && !self.before_replaced(accesses)[end]
    }
}

fn is_replaced_at(accesses: &[&Access], node: usize) -> bool {
    accesses.iter().any(|access| access.node == node && access.replaces_all())
}

/// No pointer or associate name leads to the variable.
fn is_only_name(access: &Access) -> bool {
    access.names.len() == 1 && !may_alias(access) && !access.variable().1.has_attribute("optional")
}
