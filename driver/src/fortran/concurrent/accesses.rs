//! What each operation of a procedure reads and writes, in terms of the source's variables.

use super::super::mlir::is_descriptor;
use super::super::mlir::operation::Operation;
use super::super::mlir::procedure::{Procedure, Use};

const VARIABLE: &str = "hlfir.declare";
/// These give their first operand's place, or a part of it.
const PASSING: [&str; 10] = [
    VARIABLE,
    "hlfir.designate",
    "hlfir.parent_comp",
    "hlfir.copy_in",
    "fir.box_addr",
    "fir.convert",
    "fir.embox",
    "fir.emboxchar",
    "fir.rebox",
    "fir.unboxchar",
];
/// These do not look at a variable's value.
const INQUIRING: [&str; 6] = [
    "fir.box_dims",
    "fir.box_elesize",
    "fir.is_present",
    "fir.is_contiguous_box",
    "hlfir.copy_out",
    "fir.box_offset",
];
/// What becomes of a place that these are given is not followed.
const HIDING: [&str; 2] = ["fir.result", "arith.select"];

#[derive(Clone)]
pub enum Step {
    /// With the node that selects it.
    Component {
        name: String,
        is_pointer: bool,
        node: usize,
    },
    Subscript(Use),
    /// A part that no single value gives, with the values that it depends on.
    Part(Vec<Use>),
}

impl Step {
    pub fn component(&self) -> Option<&str> {
        if let Step::Component { name, .. } = self { Some(name) } else { None }
    }
}

/// A variable's own, or one that `associate` or a construct has given to it or to a part of it.
pub struct Name<'p> {
    pub node: usize,
    pub declaration: &'p Operation,
    /// How many of an access's steps it stands for.
    pub steps: usize,
}

pub struct Access<'p> {
    pub node: usize,
    /// The variable's own is first.
    pub names: Vec<Name<'p>>,
    pub path: Vec<Step>,
    /// So many of the steps come before any that is relative to a section.
    pub direct_steps: usize,
    /// The operand's type.
    pub kind: &'p str,
    pub reads: bool,
    pub writes: bool,
}

impl<'p> Access<'p> {
    /// Its declaration, with the node of that.
    pub fn variable(&self) -> (usize, &'p Operation) {
        (self.names[0].node, self.names[0].declaration)
    }

    pub fn symbol(&self) -> &str {
        self.variable().1.get("uniq_name").unwrap_or_default()
    }

    /// Nothing of the variable's earlier value is left, and nothing of it is used.
    pub fn replaces_all(&self) -> bool {
        self.writes && !self.reads && self.path.is_empty()
    }
}

pub fn all<'p>(procedure: &'p Procedure, file: &[Procedure]) -> Vec<Access<'p>> {
    let uses = (0..procedure.nodes.len())
        .filter(|&node| !passes_on(procedure, node))
        .flat_map(|node| procedure.uses(node));
    let access = |value: Use| {
        let found = place(procedure, value)?;
        let (reads, writes) = effect(procedure, value, file);
        let kind =
            procedure.operation(value.0)?.operand_types.get(value.1).map_or("", String::as_str);
        Some(Access { node: value.0, kind, reads, writes, ..found })
    };
    uses.filter_map(access).collect()
}

fn passes_on(procedure: &Procedure, node: usize) -> bool {
    let Some(operation) = procedure.operation(node) else { return false };
    let loads_descriptor = operation.name == "fir.load" && is_descriptor(&operation.result_types);
    loads_descriptor || PASSING.contains(&&*operation.name)
}

/// With no effect.
pub fn place(procedure: &Procedure, value: Use) -> Option<Access<'_>> {
    let node = procedure.source(value).filter(|&node| passes_on(procedure, node))?;
    let (operation, whole) = (procedure.operation(node)?, place(procedure, Use(node, 0)));
    if operation.name == VARIABLE {
        // A temporary has no name in the source.
        if !operation.get("uniq_name")?.starts_with("\"_Q") {
            return whole;
        }
        let own = Access {
            node,
            names: Vec::new(),
            path: Vec::new(),
            direct_steps: 0,
            kind: "",
            reads: false,
            writes: false,
        };
        let mut found = whole.unwrap_or(own);
        found.names.push(Name { node, declaration: operation, steps: found.path.len() });
        return Some(found);
    }
    let mut found = whole?;
    if operation.name == "hlfir.designate" {
        let is_direct = !found.path.iter().any(|step| matches!(step, Step::Part(_)));
        add_steps(node, operation, &mut found.path);
        if is_direct {
            found.direct_steps = found.path.len();
        }
    }
    Some(found)
}

fn add_steps(node: usize, designator: &Operation, path: &mut Vec<Step>) {
    const SUBSCRIPTS: usize = 2;
    const SUBSTRING: usize = 3;
    if let Some(name) = designator.get("component") {
        path.push(Step::Component {
            name: name.trim_matches('"').to_owned(),
            is_pointer: designator.has_attribute("pointer"),
            node,
        });
    }
    let mut operands = (1 + designator.group(1).len()..).map(|operand| Use(node, operand));
    let triplets = designator.get("is_triplet").unwrap_or_default().split([' ', ',', '>']);
    for is_triplet in triplets
        .filter_map(|word| word.parse::<bool>().ok())
        .take(designator.group(SUBSCRIPTS).len())
    {
        path.push(match is_triplet {
            true => Step::Part(operands.by_ref().take(3).collect()),
            false => Step::Subscript(operands.next().expect("they never end")),
        });
    }
    let substring = designator.group(SUBSTRING).len();
    if substring > 0 || designator.get("complex_part").is_some() {
        path.push(Step::Part(operands.take(substring).collect()));
    }
}

/// Whether the operation reads its operand, and whether it writes it.
fn effect(procedure: &Procedure, Use(node, operand): Use, file: &[Procedure]) -> (bool, bool) {
    let name = procedure.name(node);
    let is_left_side = || {
        procedure
            .around(node)
            .any(|(opener, region)| region == 1 && procedure.is(opener, "hlfir.region_assign"))
    };
    match name {
        "hlfir.assign" | "fir.store" => (operand == 0, operand == 1),
        "hlfir.yield" => (true, is_left_side()),
        "fir.call" => {
            let call = procedure.operation(node).expect("it has a name");
            let callee = file.iter().find(|callee| Some(&*callee.symbol) == call.get("callee"));
            let has_intent = |intent| {
                callee
                    .and_then(|callee| dummy(callee, operand))
                    .is_some_and(|dummy| dummy.has_attribute(intent))
            };
            // A pure function changes no argument.
            let is_pure =
                call.get("procedure_attrs").is_some_and(|attributes| attributes.contains("pure"));
            let is_read = (is_pure && call.result_types != "()") || has_intent("intent_in");
            (!has_intent("intent_out"), !is_read)
        }
        _ if name.starts_with("omp.atomic") => (true, true),
        // A construct's region declares its variables again.
        _ if name.starts_with("omp.") || INQUIRING.contains(&name) => (false, false),
        _ => (true, HIDING.contains(&name)),
    }
}

fn dummy(callee: &Procedure, index: usize) -> Option<&Operation> {
    let parameter = callee.parameters.get(index)?;
    let mut operations = callee.nodes.iter().filter_map(|node| node.operation.as_ref());
    operations.find(|operation| operation.name == VARIABLE && operation.operands[0] == *parameter)
}
