//! What a loop's kernel must map by name, and what a loop that stays on the host must update.

use super::super::mlir::is_descriptor;
use super::accesses::{Access, Step};
use super::body::{Body, holds_descriptor, is_array, scalar_type};
use std::collections::BTreeMap;

/// A variable or a component that a loop uses.
pub struct Item {
    pub name: String,
    /// What must hold, in turn, for it to exist.
    pub tests: Vec<String>,
    pub form: Form,
    pub is_written: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Scalar,
    Array,
    /// No directive can update it: it has no size, or its elements have descriptors.
    Unknown,
}

impl<'p> Body<'p> {
    /// What a kernel would find mapped.
    pub fn items(&self) -> Vec<Item> {
        let mut items = BTreeMap::new();
        for access in self.variables().flatten() {
            if let Some(item) = self.item_of(access) {
                items.entry(item.name.clone()).or_insert(item).is_written |= access.writes;
            }
        }
        items.into_values().collect()
    }

    /// The first part of the access's path that holds no descriptor.
    fn item_of(&self, access: &'p Access<'p>) -> Option<Item> {
        const TESTS: [(&str, &str); 3] =
            [("optional", "present"), ("allocatable", "allocated"), ("pointer", "associated")];
        let outside = self.outside(access);
        let mut name = self.name(access).ok().filter(|name| !self.is_local(name))?;
        // A kernel takes a scalar that it only reads from the host.
        (access.writes || scalar_type(outside.kind()).is_none()).then_some(())?;
        let (mut part, mut kind, mut steps, mut tests) =
            (outside.declaration, outside.kind(), outside.path.iter(), Vec::new());
        let form = loop {
            let own = TESTS.iter().filter(|(attribute, _)| part.has_attribute(attribute));
            tests.extend(own.map(|(_, test)| format!("{test}({name})")));
            match (holds_descriptor(kind), is_array(kind)) {
                (false, false) => break Form::Scalar,
                (false, true) if !self.is_assumed_size(access) => break Form::Array,
                (_, true) => break Form::Unknown,
                (true, false) => {}
            }
            let Step::Component { name: component, node, .. } = steps.next()? else { return None };
            (name, part) =
                (format!("{name}%{component}"), self.iteration.procedure.operation(*node)?);
            kind = &part.result_types;
        };
        Some(Item { name, tests, form, is_written: false })
    }

    /// OpenMP maps the allocatable components of an object or an array that the loop names, and no pointers or deeper ones. An error
    /// is why the loop stays on the host.
    pub fn maps(&self, access: &'p Access<'p>) -> Result<Vec<String>, String> {
        let (outside, name) = (self.outside(access), || self.name(access));
        self.check(access).map_err(|problem| {
            problem.replace("{}", &name().unwrap_or_else(|_| "an array".to_owned()))
        })?;
        let part = |step: &Step| match step {
            Step::Component { node, .. } => self.iteration.procedure.operation(*node),
            _ => None,
        };
        let has_descriptor = |step: &Step| {
            part(step).is_some_and(|part| {
                part.has_attribute("allocatable") || part.has_attribute("pointer")
            })
        };
        let Some(last) = outside.path.iter().rposition(has_descriptor) else {
            return Ok(Vec::new());
        };
        let is_first = !outside.path[..last].iter().any(has_descriptor);

        let is_allocatable =
            part(&outside.path[last]).is_some_and(|part| part.has_attribute("allocatable"));
        let is_direct = outside.path[..last]
            .iter()
            .skip(usize::from(is_array(outside.kind())))
            .all(|step| part(step).is_none())
            || outside.path[..last].iter().all(|step| part(step).is_some());
        if is_first && access.names.len() == 1 && is_allocatable && is_direct {
            return Ok(Vec::new());
        }
        // A clause reads all the descriptors on the way, which must then exist.
        let is_sure = is_first
            || self.iteration.accesses.iter().any(|other| self.always_passes(other, access, last));
        let (mut designator, mut maps) = (name()?, vec![name()?]);
        for step in &outside.path[..=last] {
            let (Step::Component { name: component, .. }, true) = (step, is_sure) else {
                return Err(format!(
                    "Berth cannot map the components of '{designator}' that it uses; name them with 'associate' outside the loop"
                ));
            };
            designator = format!("{designator}%{component}");
            maps.extend(has_descriptor(step).then(|| designator.clone()));
        }
        Ok(maps)
    }

    /// Whenever it is reached, `other` goes through the components that come before this step of the access's.
    fn always_passes(&self, other: &'p Access<'p>, access: &'p Access<'p>, step: usize) -> bool {
        let (procedure, names) = (self.iteration.procedure, |access| -> Vec<_> {
            self.outside(access).path.iter().map(Step::component).collect()
        });
        let mut around =
            procedure.around(other.node).take_while(|(opener, _)| self.nodes.contains(opener));
        let is_branch = |node| {
            procedure.operation(node).is_some_and(|operation| !operation.successors.is_empty())
        };
        other.symbol() == access.symbol()
            && names(other).len() > step
            && names(other)[..step] == names(access)[..step]
            && around.all(|(opener, _)| procedure.is(opener, "fir.do_loop"))
            && !(*self.nodes.start()..other.node).any(is_branch)
    }

    /// An error has `{}` for the variable's name.
    fn check(&self, access: &'p Access<'p>) -> Result<(), &'static str> {
        let operation = self.iteration.procedure.operation(access.node).expect("it has operands");
        let is_local = || self.name(access).is_ok_and(|name| self.of.header.local.contains(&name));
        if self.is_assumed_size(access) {
            Err("the size of '{}' is not known; declare its last extent")
        } else if (access.reads || access.writes)
            && operation.operand_types.iter().any(|kind| holds_descriptor(kind))
        {
            Err(
                "it uses the whole of '{}', or of a part with allocatable or pointer components; name those components",
            )
        } else if access.writes
            && access.kind.strip_prefix("!fir.ref<").is_some_and(is_descriptor)
            && !is_local()
        {
            Err("it may allocate '{}', or point it elsewhere; do that outside the loop")
        } else if self.outside(access).kind().contains("!fir.class<")
            && is_array(self.outside(access).kind())
            && holds_descriptor(self.outside(access).kind())
        {
            Err(
                "'{}' is a polymorphic array with allocatable or pointer components; declare it with 'type'",
            )
        } else {
            Ok(())
        }
    }
}
