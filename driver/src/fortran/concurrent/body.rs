//! A loop's body in the probe, and the variables that it shares with the code around it.

use super::super::mlir::operation::Operation;
use super::super::mlir::procedure::{Procedure, Use};
use super::super::mlir::{mentions_descriptor, source_name};
use super::accesses::{Access, Step};
use super::loops::{Loop, Range};
use super::subscripts::Iteration;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub struct Body<'p> {
    pub of: &'p Loop,
    pub iteration: Iteration<'p>,
    /// From the probe's first mark to its second.
    pub nodes: RangeInclusive<usize>,
    /// The mark after the loop.
    pub exit: usize,
    /// The whole procedure's.
    pub accesses: &'p [Access<'p>],
}

/// An access in terms of a name that holds outside the loop.
pub struct Outside<'p> {
    pub node: usize,
    pub declaration: &'p Operation,
    pub path: &'p [Step],
}

impl<'p> Outside<'p> {
    pub fn kind(&self) -> &'p str {
        &self.declaration.operand_types[0]
    }
}

pub fn holds_descriptor(kind: &str) -> bool {
    kind.split_once("!fir.type<").is_some_and(|(_, fields)| mentions_descriptor(fields))
}

pub fn is_array(kind: &str) -> bool {
    kind.split("!fir.type<").next().is_some_and(|outside| outside.contains("!fir.array<"))
}

/// As a declaration spells it, for a scalar of an intrinsic type but `character`.
pub fn scalar_type(reference: &str) -> Option<String> {
    let kind = |name: &str| Some(name.get(1..)?.parse::<u32>().ok()? / 8);
    let name = reference.strip_prefix("!fir.ref<")?.trim_end_matches('>');
    Some(match name.split_once('<') {
        Some(("complex", part)) => format!("complex({})", kind(part)?),
        Some(("!fir.logical", kind)) => format!("logical({kind})"),
        Some(_) => return None,
        None => {
            format!("{}({})", if name.starts_with('i') { "integer" } else { "real" }, kind(name)?)
        }
    })
}

impl<'p> Body<'p> {
    pub fn new(
        of: &'p Loop,
        procedure: &'p Procedure,
        accesses: &'p [Access<'p>],
        [begin, end, exit]: [usize; 3],
    ) -> Body<'p> {
        let nodes = begin..=end;
        let runs = procedure.after(&[begin], |node| nodes.contains(&node));
        let own = accesses
            .iter()
            .filter(|access| runs[access.node] && (begin + 1..end).contains(&access.node));
        // The innermost declaration of each name.
        let symbol = |range: &Range| {
            let mut before = accesses.iter().filter(|access| access.node < begin);
            before
                .rfind(|access| access.writes && source_name(access.variable().1) == range.index)
                .map_or("", Access::symbol)
        };
        let iteration = Iteration {
            procedure,
            indices: of.header.ranges.iter().map(symbol).collect(),
            accesses: own.collect(),
        };
        Body { of, iteration, nodes, exit, accesses }
    }

    /// The accesses to each variable that is declared outside the loop.
    pub fn variables(&self) -> impl Iterator<Item = Vec<&'p Access<'p>>> + use<'p> {
        let mut variables = BTreeMap::<_, Vec<_>>::new();
        for &access in self
            .iteration
            .accesses
            .iter()
            .filter(|access| !self.nodes.contains(&access.variable().0))
        {
            variables.entry(access.symbol()).or_default().push(access);
        }
        variables
            .into_values()
            .filter(|accesses| !accesses[0].variable().1.has_attribute("parameter"))
    }

    pub fn outside(&self, access: &'p Access<'p>) -> Outside<'p> {
        let name = access
            .names
            .iter()
            .rfind(|name| !self.nodes.contains(&name.node))
            .unwrap_or(&access.names[0]);
        Outside { node: name.node, declaration: name.declaration, path: &access.path[name.steps..] }
    }

    /// What the loop calls the variable. `use` may have given a module's another name.
    pub fn name(&self, access: &'p Access<'p>) -> Result<String, String> {
        let declaration = self.outside(access).declaration;
        let (name, symbol) =
            (source_name(declaration), declaration.get("uniq_name").unwrap_or_default());
        if !symbol.starts_with("\"_QM") || symbol.contains('F') {
            return Ok(name.to_owned());
        }
        let is_namesake = |other: &&Access| {
            other.names.iter().any(|other| {
                source_name(other.declaration) == name
                    && other.declaration.get("uniq_name") != Some(symbol)
            })
        };
        let is_own =
            |word: &&str| *word != name || !self.iteration.accesses.iter().any(is_namesake);
        match self.of.spellings(name).filter(is_own).collect::<Vec<_>>()[..] {
            [spelling] => Ok(spelling.to_owned()),
            _ => Err(format!("it has another name for the module's '{name}'; use that one")),
        }
    }

    pub fn is_local(&self, name: &String) -> bool {
        self.of.header.local.contains(name) || self.of.header.local_init.contains(name)
    }

    pub fn is_assumed_size(&self, access: &'p Access<'p>) -> bool {
        let procedure = self.iteration.procedure;
        let shape = procedure.source(Use(self.outside(access).node, 1));
        let mut extents = shape
            .into_iter()
            .flat_map(|shape| procedure.uses(shape))
            .filter_map(|extent| procedure.origin(extent));
        extents.any(|extent| procedure.is(extent, "fir.assumed_size_extent"))
    }

    /// It works on data whose size is not a constant.
    pub fn may_be_large(&self) -> bool {
        self.variables().any(|accesses| self.outside(accesses[0]).kind().contains('?'))
    }
}
