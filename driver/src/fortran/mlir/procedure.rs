//! A procedure's HLFIR as a graph, with a node for each line.

use super::operation::{Operation, block_arguments};
use super::region;
use std::collections::HashMap;

pub struct Node {
    pub operation: Option<Operation>,
    /// The node that opens the region that this one is in, and the number of that region.
    pub parent: Option<(usize, usize)>,
    successors: Vec<usize>,
}

pub struct Procedure {
    /// With its `@`.
    pub symbol: String,
    pub definition: Operation,
    /// Its last line.
    attributes: String,
    /// A procedure of another file has none.
    pub nodes: Vec<Node>,
    pub parameters: Vec<String>,
    /// For each operand of each node, the node that defines it. That of a block's argument opens the block's region.
    sources: Vec<Vec<Option<usize>>>,
}

/// An operand of a node.
#[derive(Clone, Copy)]
pub struct Use(pub usize, pub usize);

pub fn procedures(code: &str) -> Vec<Procedure> {
    let lines: Vec<_> = code.lines().collect();
    let read = |(index, line): (usize, &&str)| {
        let definition = Operation::read(line, |name| name == "func.func")?;
        let body = region(line, &lines[index + 1..]);
        Some(Procedure::read(definition, body, (*lines.get(index + 1 + body.len())?).to_owned()))
    };
    lines.iter().enumerate().filter_map(read).collect()
}

/// A region that is being read.
struct Open {
    opener: usize,
    number: usize,
    /// The lines that end its operation's earlier regions.
    ends: Vec<usize>,
}

impl Procedure {
    fn read(definition: Operation, lines: &[&str], attributes: String) -> Procedure {
        let symbol =
            format!("@{}", definition.get("sym_name").unwrap_or_default().trim_matches('"'));
        let header = lines.first().filter(|line| line.trim_start().starts_with('^'));
        let parameters = header
            .into_iter()
            .flat_map(|line| block_arguments(line))
            .map(|(name, _)| name)
            .collect();
        let mut procedure = Procedure {
            symbol,
            definition,
            attributes,
            nodes: Vec::new(),
            parameters,
            sources: Vec::new(),
        };
        let (mut open, mut defined, mut labels) =
            (Vec::<Open>::new(), HashMap::new(), HashMap::new());
        for (index, line) in lines.iter().map(|line| line.trim_start()).enumerate() {
            let operation = Operation::read(line, |_| true);
            let parent = open.last().map(|region| (region.opener, region.number));
            let operands = operation.iter().flat_map(|operation| &operation.operands);
            procedure.sources.push(
                operands.map(|value| defined.get(value.split('#').next()?).copied()).collect(),
            );
            defined
                .extend(operation.iter().map(|operation| (operation.result().to_owned(), index)));
            procedure.nodes.push(Node { operation, parent, successors: vec![index + 1] });
            if line.starts_with('^') {
                labels.insert((parent, line.split([':', '(']).next().unwrap_or_default()), index);
                for (name, _) in block_arguments(line) {
                    match parent {
                        Some((opener, _)) => defined.insert(name, opener),
                        None => defined.remove(&name),
                    };
                }
            } else if let Some(region) = open.last_mut().filter(|_| line.starts_with("}, {")) {
                region.ends.push(index);
                region.number += 1;
            } else if let Some(region) = open.pop_if(|_| line.starts_with("})")) {
                procedure.join_regions(&region, index);
            } else if line.ends_with("({") {
                open.push(Open { opener: index, number: 0, ends: Vec::new() });
            }
        }
        for index in 0..lines.len() {
            let parent = procedure.nodes[index].parent;
            let targets = procedure.operation(index).map(|operation| operation.successors.iter());
            let targets: Vec<_> = targets
                .into_iter()
                .flatten()
                .filter_map(|label| labels.get(&(parent, &**label)).copied())
                .collect();
            if !targets.is_empty() {
                procedure.nodes[index].successors = procedure.taken(index, targets);
            } else if procedure.operation(index).is_some()
                && lines.get(index + 1).is_some_and(|next| next.trim_start().starts_with('^'))
                && !lines[index].ends_with("({")
            {
                // It ends its region.
                let is_end = |&later: &usize| {
                    procedure.nodes[later].parent == parent
                        && lines[later].trim_start().starts_with('}')
                };
                let stops = procedure.is(index, "fir.unreachable");
                procedure.nodes[index].successors =
                    (index..lines.len()).find(is_end).filter(|_| !stops).into_iter().collect();
            }
        }
        procedure
    }

    /// An `if` runs one of its regions, and a `block` its only one. Any other operation may run each any number of times.
    fn join_regions(&mut self, Open { opener, ends, .. }: &Open, last: usize) {
        let starts = std::iter::once(opener).chain(ends).map(|line| line + 1).collect();
        ends.iter().for_each(|&end| self.nodes[end].successors = vec![last]);
        if self.is(*opener, "fir.if") {
            self.nodes[*opener].successors = self.taken(*opener, starts);
        } else {
            self.nodes[*opener].successors = [starts, vec![last]].concat();
            self.nodes[last].successors.push(*opener);
        }
    }

    /// Of a branch's two ways, the one that a constant condition takes.
    fn taken(&self, branch: usize, mut ways: Vec<usize>) -> Vec<usize> {
        let is_branch = self.is(branch, "fir.if") || self.is(branch, "cf.cond_br");
        let condition = is_branch.then(|| self.origin(Use(branch, 0))).flatten();
        match condition.and_then(|condition| self.constant(condition)) {
            Some("true") => ways.truncate(1),
            Some("false") => _ = ways.remove(0),
            _ => {}
        }
        ways
    }

    /// Such as `pure`.
    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.attributes
            .split_once("proc_attrs<")
            .and_then(|(_, rest)| rest.split('>').next())
            .is_some_and(|all| all.split(", ").any(|word| word == prefix))
    }

    pub fn is_declare_target(&self) -> bool {
        self.attributes.contains("omp.declare_target")
    }

    pub fn operation(&self, node: usize) -> Option<&Operation> {
        self.nodes.get(node)?.operation.as_ref()
    }

    pub fn name(&self, node: usize) -> &str {
        self.operation(node).map_or("", |operation| &operation.name)
    }

    pub fn is(&self, node: usize, name: &str) -> bool {
        self.name(node) == name
    }

    /// Without its type.
    pub fn constant(&self, node: usize) -> Option<&str> {
        self.operation(node)
            .filter(|_| self.is(node, "arith.constant"))?
            .get("value")?
            .split(' ')
            .next()
    }

    pub fn uses(&self, node: usize) -> impl Iterator<Item = Use> + use<> {
        (0..self.sources[node].len()).map(move |operand| Use(node, operand))
    }

    pub fn source(&self, Use(node, operand): Use) -> Option<usize> {
        *self.sources[node].get(operand)?
    }

    /// As [`Self::source`], from before any conversions and parentheses.
    pub fn origin(&self, value: Use) -> Option<usize> {
        let source = self.source(value)?;
        match self.name(source) {
            "fir.convert" | "hlfir.no_reassoc" => self.origin(Use(source, 0)),
            _ => Some(source),
        }
    }

    /// Each region around a node, from the innermost outwards.
    pub fn around(&self, node: usize) -> impl Iterator<Item = (usize, usize)> {
        std::iter::successors(self.nodes[node].parent, |&(opener, _)| self.nodes[opener].parent)
    }

    /// The nodes that can run after one of the `starts`. A path goes on from a node only if that `is_passed`.
    pub fn after(&self, starts: &[usize], is_passed: impl Fn(usize) -> bool) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.nodes.len() + 1], starts.to_vec());
        while let Some(node) = pending.pop() {
            for &next in self.nodes.get(node).iter().flat_map(|node| &node.successors) {
                if !std::mem::replace(&mut reached[next], true) && is_passed(next) {
                    pending.push(next);
                }
            }
        }
        reached
    }
}
