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

use super::super::mlir::procedure::{Procedure, Use};
use super::super::mlir::source_name;
use super::accesses::{Access, Step, place};
use super::loops::{Header, Range};
use super::subscripts::Iteration;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Of a private array that the program has not asked for.
const MOST_ELEMENTS: u64 = 1024;

#[derive(Default)]
pub struct Plan {
    pub private: Vec<String>,
    /// Private, and given the original's value in each iteration.
    pub initialised: Vec<String>,
    /// Private scalars whose last value is needed, each with its type.
    pub kept: Vec<(String, String)>,
    /// Scalars that are only written, and pointers among components.
    pub mapped: Vec<String>,
    pub reductions: Vec<(String, String)>,
}

/// A variable or a component that a loop uses.
pub struct Item {
    pub name: String,
    /// What must hold, in turn, before a directive can name it.
    pub tests: Vec<String>,
    pub is_written: bool,
}

pub struct Body<'p> {
    iteration: Iteration<'p>,
    header: &'p Header,
    /// From the probe's first mark to its second.
    nodes: RangeInclusive<usize>,
    /// The mark after the loop.
    exit: usize,
    /// The whole procedure's.
    accesses: &'p [Access<'p>],
}

fn type_of<'p>(variable: &Access<'p>) -> &'p str {
    &variable.name.1.operand_types[0]
}

/// As a declaration spells it, for a scalar of an intrinsic type but `character`.
fn scalar_type(variable: &Access) -> Option<String> {
    let kind = |name: &str| Some(name.get(1..)?.parse::<u32>().ok()? / 8);
    let name = type_of(variable).strip_prefix("!fir.ref<")?.trim_end_matches('>');
    Some(match name.split_once('<') {
        Some(("complex", part)) => format!("complex({})", kind(part)?),
        Some(("!fir.logical", kind)) => format!("logical({kind})"),
        Some(_) => return None,
        None => {
            format!("{}({})", if name.starts_with('i') { "integer" } else { "real" }, kind(name)?)
        }
    })
}

fn holds_descriptor(kind: &str) -> bool {
    let fields = kind.split_once("!fir.type<").map_or("", |(_, fields)| fields);
    fields.contains("!fir.box<") || fields.contains("!fir.class<")
}

fn is_array(kind: &str) -> bool {
    kind.split("!fir.type<").next().is_some_and(|outside| outside.contains("!fir.array<"))
}

fn may_alias(access: &Access) -> bool {
    let through_pointer =
        access.path.iter().any(|step| matches!(step, Step::Component { is_pointer: true, .. }));
    let is_equivalenced = access.variable.1.operand_types[0].starts_with("!fir.ptr<");
    through_pointer
        || is_equivalenced
        || ["pointer", "target"].iter().any(|attribute| access.variable.1.has_attribute(attribute))
}

impl<'p> Body<'p> {
    pub fn new(
        procedure: &'p Procedure,
        accesses: &'p [Access<'p>],
        [begin, end, exit]: [usize; 3],
        header: &'p Header,
    ) -> Body<'p> {
        let nodes = begin..=end;
        let runs = procedure.after(&[*nodes.start()], |node| nodes.contains(&node));
        let own = accesses.iter().filter(|access| {
            runs[access.node] && access.node < *nodes.end() && access.node > *nodes.start()
        });
        // The innermost declaration of each name.
        let symbol = |range: &Range| {
            let mut before = accesses.iter().filter(|access| access.node < *nodes.start());
            before
                .rfind(|access| access.writes && access.source_name() == range.index)
                .map_or("", Access::symbol)
        };
        let iteration = Iteration {
            procedure,
            indices: header.ranges.iter().map(symbol).collect(),
            accesses: own.collect(),
        };
        Body { iteration, header, nodes, exit, accesses }
    }

    /// The accesses to each variable that is declared outside the loop.
    fn variables(&self) -> impl Iterator<Item = Vec<&'p Access<'p>>> + use<'p> {
        let mut variables = BTreeMap::<_, Vec<_>>::new();
        for &access in
            self.iteration.accesses.iter().filter(|access| !self.nodes.contains(&access.variable.0))
        {
            variables.entry(access.symbol()).or_default().push(access);
        }
        variables
            .into_values()
            .filter(|accesses| !accesses[0].variable.1.has_attribute("parameter"))
    }

    /// What a kernel would find mapped, but for arrays whose elements have descriptors.
    pub fn items(&self) -> Vec<Item> {
        let mut items = BTreeMap::new();
        for access in self
            .variables()
            .flatten()
            .filter(|access| !self.is_local(access) && !self.is_assumed_size(access))
        {
            if let Some((name, tests)) = self.item_of(access) {
                items
                    .entry(name.clone())
                    .or_insert(Item { name, tests, is_written: false })
                    .is_written |= access.writes;
            }
        }
        items.into_values().collect()
    }

    /// The first part of the access's path that holds no descriptor.
    fn item_of(&self, access: &Access) -> Option<(String, Vec<String>)> {
        const TESTS: [(&str, &str); 3] =
            [("optional", "present"), ("allocatable", "allocated"), ("pointer", "associated")];
        let (mut name, mut tests, mut steps) =
            (source_name(access.variable.1).to_owned(), Vec::new(), access.path.iter());
        let (mut part, mut kind) = (access.variable.1, &access.variable.1.operand_types[0]);
        loop {
            tests.extend(
                TESTS
                    .iter()
                    .filter(|(attribute, _)| part.has_attribute(attribute))
                    .map(|(_, test)| format!("{test}({name})")),
            );
            if !holds_descriptor(kind) {
                break;
            }
            let Step::Component { name: component, node, .. } =
                steps.next().filter(|_| !is_array(kind))?
            else {
                return None;
            };
            (name, part) =
                (format!("{name}%{component}"), self.iteration.procedure.operation(*node)?);
            kind = &part.result_types;
        }
        tests.extend(is_array(kind).then(|| format!("is_contiguous({name})")));
        // A kernel takes a scalar that it only reads from the host.
        (access.writes || scalar_type(access).is_none()).then_some((name, tests))
    }

    /// It works on data whose size is not a constant.
    pub fn may_be_large(&self) -> bool {
        self.variables().any(|accesses| type_of(accesses[0]).contains('?'))
    }

    fn is_local(&self, variable: &Access) -> bool {
        self.header
            .local
            .iter()
            .chain(&self.header.local_init)
            .any(|name| name == variable.source_name())
    }

    fn is_assumed_size(&self, variable: &Access) -> bool {
        let procedure = self.iteration.procedure;
        let shape = procedure.source(Use(variable.name.0, 1));
        let mut extents = shape
            .into_iter()
            .flat_map(|shape| procedure.uses(shape))
            .filter_map(|extent| procedure.origin(extent));
        extents.any(|extent| procedure.is(extent, "fir.assumed_size_extent"))
    }

    /// An error is why the loop stays on the host.
    pub fn plan(&self) -> Result<Plan, String> {
        let mut plan = Plan::default();
        for accesses in self.variables() {
            let (first, name) = (accesses[0], accesses[0].source_name().to_owned());
            accesses.iter().try_for_each(|access| self.map(access, &mut plan))?;
            let is_reduced = self.header.reduce.iter().any(|(_, reduced)| *reduced == name);
            if self.is_local(first) || is_reduced || !accesses.iter().any(|access| access.writes) {
                continue;
            } else if self.header.shared.contains(&name) || !self.is_scratch(&accesses) {
                plan.mapped.extend(scalar_type(first).map(|_| name));
            } else if let Some(kind) = scalar_type(first) {
                self.plan_scalar(&accesses, kind, &mut plan)?;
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
        plan.mapped.sort();
        plan.mapped.dedup();
        Ok(plan)
    }

    /// OpenMP maps allocatable components that the loop names, and no others.
    fn map(&self, access: &Access, plan: &mut Plan) -> Result<(), String> {
        let (name, procedure) = (access.source_name(), self.iteration.procedure);
        let operation = procedure.operation(access.node).expect("it has operands");
        let is_pointer = |step: &Step| matches!(step, Step::Component { is_pointer: true, .. });
        if self.is_assumed_size(access) {
            return Err(format!("the size of '{name}' is not known; declare its last extent"));
        } else if (access.reads || access.writes)
            && operation.operand_types.iter().any(|kind| holds_descriptor(kind))
        {
            return Err(format!(
                "it uses the whole of '{name}', or of a part with allocatable or pointer components; name those components"
            ));
        }
        let Some(pointer) = access.path.iter().rposition(is_pointer) else { return Ok(()) };
        let components = access.path[..=pointer].iter().map(|step| match step {
            Step::Component { name, .. } => Some(format!("%{name}")),
            _ => None,
        });
        let is_plain =
            access.name.0 == access.variable.0 && !access.path[..pointer].iter().any(is_pointer);
        let path = components.collect::<Option<String>>().filter(|_| is_plain);
        let path = path.ok_or_else(|| format!("it follows a pointer within '{name}' that Berth cannot map; give the target a name outside the loop"))?;
        plan.mapped.extend([name.to_owned(), format!("{name}{path}")]);
        Ok(())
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
        let replaces =
            |node| accesses.iter().any(|access| access.node == node && access.replaces_all());
        let is_passed =
            |node| self.nodes.contains(&node) && node != *self.nodes.end() && !replaces(node);
        self.iteration.procedure.after(&[*self.nodes.start()], is_passed)
    }

    fn reads_original(&self, accesses: &[&Access]) -> bool {
        let reached = self.before_replaced(accesses);
        accesses.iter().any(|access| access.reads && reached[access.node])
    }

    /// Something may read the value that the loop leaves. A later run of the loop itself counts.
    fn is_needed_later(&self, variable: &Access) -> bool {
        let (procedure, (node, declaration)) = (self.iteration.procedure, variable.variable);
        let is_own = procedure
            .source(Use(node, 0))
            .is_some_and(|storage| procedure.is(storage, "fir.alloca"))
            && !declaration.has_attribute("internal_assoc");
        let accesses: Vec<_> =
            self.accesses.iter().filter(|other| other.symbol() == variable.symbol()).collect();
        let replaces =
            |node| accesses.iter().any(|access| access.node == node && access.replaces_all());
        let later = procedure.after(&[self.exit], |node| !replaces(node));
        !is_own || accesses.iter().any(|access| access.reads && later[access.node])
    }

    fn can_be_private(&self, accesses: &[&Access]) -> bool {
        let kind = type_of(accesses[0]).strip_prefix("!fir.ref<").unwrap_or("?");
        let extents = kind
            .strip_prefix("!fir.array<")
            .unwrap_or_default()
            .split('x')
            .map_while(|extent| extent.parse::<u64>().ok());
        let is_alike =
            |access: &&Access| !access.writes || self.iteration.indices_in(access).is_empty();
        extents.fold(1, u64::saturating_mul) <= MOST_ELEMENTS
            && !["?", "!fir.box<", "!fir.class<"].iter().any(|part| kind.contains(part))
            && accesses.iter().all(|access| is_alike(access) && is_only_name(access))
    }

    fn plan_scalar(
        &self,
        accesses: &[&Access],
        kind: String,
        plan: &mut Plan,
    ) -> Result<(), String> {
        let name = accesses[0].source_name().to_owned();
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

    /// The operator, if the variable is used only in `x = x + …`, or the same with another.
    fn reduction(&self, accesses: &[&Access]) -> Option<&'static str> {
        let writes = accesses.iter().filter(|access| access.writes);
        let operators = writes.map(|write| {
            let value = self
                .iteration
                .procedure
                .source(Use(write.node, 0))
                .filter(|_| write.replaces_all())?;
            let operator = self.operator(value)?;
            self.folds(value, operator, write).then_some(operator)
        });
        let operators: Vec<_> = operators.collect::<Option<_>>()?;
        let is_all = operators.len() == accesses.iter().filter(|access| access.reads).count();
        (is_all && operators.iter().all(|&operator| operator == operators[0])).then(|| operators[0])
    }

    fn operator(&self, node: usize) -> Option<&'static str> {
        let procedure = self.iteration.procedure;
        match procedure.name(node) {
            "arith.addf" | "arith.addi" | "arith.subf" | "arith.subi" | "fir.addc" => Some("+"),
            "arith.mulf" | "arith.muli" => Some("*"),
            "arith.maxsi" => Some("max"),
            "arith.minsi" => Some("min"),
            "arith.select" => {
                let test = procedure.source(Use(node, 0))?;
                let comparison = procedure.operation(test).filter(|comparison| {
                    Some(&comparison.operands[..])
                        == procedure.operation(node).map(|choice| &choice.operands[1..])
                })?;
                match (&*comparison.name, comparison.get("predicate")?.split(' ').next()?) {
                    ("arith.cmpf", "2") | ("arith.cmpi", "4") => Some("max"),
                    ("arith.cmpf", "4") | ("arith.cmpi", "2") => Some("min"),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The node is the variable's value, with others folded into it by the operator.
    fn folds(&self, node: usize, operator: &str, variable: &Access) -> bool {
        let procedure = self.iteration.procedure;
        if procedure.is(node, "fir.load") {
            return place(procedure, Use(node, 0))
                .is_some_and(|loaded| loaded.symbol() == variable.symbol());
        }
        let terms = procedure.uses(node).take(if procedure.name(node).starts_with("arith.sub") {
            1
        } else {
            usize::MAX
        });
        self.operator(node) == Some(operator)
            && terms
                .filter_map(|term| procedure.source(term))
                .any(|term| self.folds(term, operator, variable))
    }
}

/// No pointer or associate name leads to the variable.
fn is_only_name(access: &Access) -> bool {
    access.name.0 == access.variable.0
        && !may_alias(access)
        && !access.variable.1.has_attribute("optional")
}
