//! Which code a device can run.

use super::super::mlir::operation::Operation;
use super::super::mlir::procedure::{Procedure, Use};
use super::super::mlir::{name_of, source_name};
use super::accesses::Access;
use super::body::{holds_descriptor, is_array};
use std::collections::HashSet;
use std::ops::RangeInclusive;

/// How the names start of what the device library has for Flang's own calls.
const LIBRARY: &str = "ErfcScaled Exponent FPow Fraction Mod Nearest Norm2_ RRSpacing ReportFatal Scale SetExponent Spacing Stop cpow zpow";
/// Operations that Flang turns into calls that the device library lacks, or that follow the host's addresses.
const HOST_ONLY: &str = "fir.dispatch fir.select_type fir.select_rank fir.emboxproc fir.allocmem hlfir.char_trim hlfir.concat hlfir.index hlfir.reshape omp.";
const WIDE_REALS: [&str; 2] = ["f80", "f128"];

pub struct Callees<'p> {
    pub file: &'p [Procedure],
    /// The symbols of the procedures of other files that a device has.
    pub elsewhere: &'p dyn Fn(&str) -> bool,
}

/// The device library cannot reallocate, pad or copy components.
fn needs_library(assignment: &Operation) -> bool {
    let to = &assignment.operand_types[1];
    assignment.has("realloc") || holds_descriptor(to) || (is_array(to) && to.contains("!fir.char<"))
}

/// `allocated` and `associated` only compare one.
fn takes_address(procedure: &Procedure, node: usize) -> bool {
    let is_address = |value| {
        let conversion = procedure
            .source(value)
            .filter(|&source| procedure.is(source, "fir.convert"))
            .and_then(|source| procedure.operation(source));
        conversion.is_some_and(|conversion| {
            conversion.result_types == "i64"
                && ["!fir.ref<", "!fir.ptr<", "!fir.heap<"]
                    .iter()
                    .any(|start| conversion.operand_types[0].starts_with(start))
        })
    };
    !procedure.is(node, "arith.cmpi") && procedure.uses(node).any(is_address)
}

impl Callees<'_> {
    /// An error says what stands in the way. It adds this file's procedures that the nodes come to.
    pub fn check(
        &self,
        procedure: &Procedure,
        nodes: RangeInclusive<usize>,
        called: &mut HashSet<String>,
    ) -> Result<(), String> {
        for (node, operation) in nodes.filter_map(|node| Some((node, procedure.operation(node)?))) {
            let mut types = operation.operand_types.iter().chain([&operation.result_types]);
            if types.any(|kind| {
                WIDE_REALS.iter().any(|wide| kind.trim_end_matches('>').ends_with(wide))
            }) {
                return Err("a GPU has no reals wider than 64 bits".to_owned());
            } else if HOST_ONLY.split(' ').any(|start| operation.name.starts_with(start)) {
                return Err(format!(
                    "it has what Flang calls '{}', which a kernel cannot have",
                    operation.name
                ));
            } else if operation.name == "hlfir.assign" && needs_library(operation) {
                return Err("it assigns to an allocatable, to an array of characters or to an object with allocatable components".to_owned());
            } else if takes_address(procedure, node) {
                return Err("it takes an address as a number".to_owned());
            } else if operation.name == "fir.call" {
                self.check_call(operation, called)?;
            }
        }
        Ok(())
    }

    fn check_call(&self, call: &Operation, called: &mut HashSet<String>) -> Result<(), String> {
        let symbol = call
            .get("callee")
            .ok_or("it calls through a procedure pointer or a dummy procedure")?;
        let callee = self.file.iter().find(|callee| callee.symbol == symbol);
        match (symbol.strip_prefix("@_FortranA"), callee.filter(|callee| !callee.nodes.is_empty()))
        {
            (Some(name), _) if LIBRARY.split(' ').any(|start| name.starts_with(start)) => Ok(()),
            (Some(name), _) if name.starts_with("io") => Err("it does input or output".to_owned()),
            (Some(name), _) => {
                Err(format!("it needs '{name}' of Flang's library, which a kernel cannot call"))
            }
            (None, Some(callee)) if called.insert(symbol.to_owned()) => self
                .check_procedure(callee, called)
                .map_err(|reason| format!("it calls '{}', and {reason}", name_of(symbol))),
            // Flang calls the C library's mathematics with no attributes of a procedure's.
            (None, None)
                if (symbol.starts_with("@_Q") || call.get("procedure_attrs").is_some())
                    && !(self.elsewhere)(symbol) =>
            {
                Err(format!(
                    "a device lacks '{}'; make it a module procedure with no module variable and no such loop, and compile its file with -stdpar",
                    name_of(symbol)
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn check_procedure(
        &self,
        procedure: &Procedure,
        called: &mut HashSet<String>,
    ) -> Result<(), String> {
        if procedure
            .definition
            .get("arg_attrs")
            .is_some_and(|attributes| attributes.contains("fir.host_assoc"))
        {
            return Err("that uses its host's variables; pass them as arguments".to_owned());
        }
        let accesses = super::accesses::all(procedure, self.file);
        let is_global = |access: &&Access| {
            let (node, declaration) = access.variable();
            let mut storage = std::iter::successors(procedure.source(Use(node, 0)), |&node| {
                procedure.source(Use(node, 0))
            });
            !declaration.has_attribute("parameter")
                && storage.any(|node| procedure.is(node, "fir.address_of"))
        };
        match accesses.iter().find(is_global) {
            Some(access) => Err(format!(
                "that uses the variable '{}'; pass it as an argument",
                source_name(access.variable().1)
            )),
            None => self.check(procedure, 0..=procedure.nodes.len(), called),
        }
    }
}
