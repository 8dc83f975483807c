//! Reads and corrects Flang's MLIR, which has one operation to a line.

mod operation;
mod sections;

use anyhow::{Result, ensure};
use berth_abi::fortran::REFUSAL;
use operation::Operation;
use std::collections::{BTreeSet, HashMap};

const BOUNDS: &str = "omp.map.bounds";
const ITEM: &str = "omp.map.info";
const DIMENSION: &str = "fir.box_dims";
const VARIABLE: &str = "hlfir.declare";
const TARGET: &str = "omp.target";
const DATA_REGION: &str = "omp.target_data";
const WANTED: [&str; 9] = [
    BOUNDS,
    ITEM,
    DIMENSION,
    VARIABLE,
    TARGET,
    DATA_REGION,
    "omp.target_enter_data",
    "omp.target_exit_data",
    "omp.target_update",
];
/// Among the lists of a data region's operands.
const DEVICE_ADDRESSES: [usize; 2] = [3, 4];
/// Among the lists of an item's operands.
const MEMBERS: usize = 2;
/// It is dropped, since Flang's deferred tasks read descriptors and scalars after the host has changed them.
const NOWAIT: &str = "nowait";

/// The symbols of the procedures that a device has, one to a line.
pub fn device_procedures(lowered: &str) -> String {
    fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
        Some(text.split_once(start)?.1.split_once(end)?.0)
    }
    let symbols = lowered.lines().filter_map(|line| {
        let symbol = between(line.trim_start().strip_prefix("llvm.func ")?, "@", "(")?;
        let kind = between(line, "#omp.declaretarget<device_type = (", ")")?;
        (kind != "host").then(|| symbol.trim_matches('"'))
    });
    symbols.collect::<Vec<_>>().join("\n")
}

/// A list item as the source spells it. Flang names an implicit one `g.u.implicit_map`.
fn item_name(item: &Operation) -> Option<String> {
    let name = Some(item.get("name")?.trim_matches('"')).filter(|name| !name.is_empty())?;
    Some(name.strip_suffix(".implicit_map").map_or(name.to_owned(), |path| path.replace('.', "%")))
}

#[derive(Default)]
struct Editor {
    lines: Vec<String>,
    /// For each value, the last operation that has defined it, with its line.
    definitions: HashMap<String, (usize, Operation)>,
    /// Of the functions that the new operations call.
    declarations: BTreeSet<String>,
    /// The current procedure's optional arguments, by name.
    optionals: HashMap<String, Operation>,
}

/// HLFIR in the generic form, with what Flang gets wrong put right. The plugin corrects what shows in LLVM's IR.
pub fn corrected(code: &str) -> Result<String> {
    let mut editor = Editor::default();
    for line in code.lines() {
        if line.trim_start().starts_with("\"func.func\"") {
            editor.optionals.clear();
        }
        let Some(mut operation) = Operation::read(line, &WANTED) else {
            editor
                .definitions
                .remove(line.trim_start().split([' ', ':']).next().unwrap_or_default());
            editor.lines.push(line.to_owned());
            continue;
        };
        match &*operation.name {
            DIMENSION => {}
            VARIABLE => editor.note_if_optional(&operation),
            TARGET => {
                editor.check_privates(&operation)?;
                operation.remove(NOWAIT);
            }
            DATA_REGION => editor.check_device_addresses(&operation)?,
            BOUNDS => editor.give_true_extent(&mut operation),
            ITEM => editor.correct_item(&mut operation),
            _ => editor.drop_dependences(&mut operation),
        }
        editor.lines.push(operation.to_string());
        editor
            .definitions
            .insert(operation.result().to_owned(), (editor.lines.len() - 1, operation));
    }
    // After the line that opens the module.
    editor.lines.splice(1..1, editor.declarations);
    Ok(editor.lines.join("\n"))
}

impl Editor {
    /// `value` may be one of several results, as `%4#2` is.
    fn definition(&self, value: &str, name: &str) -> Option<&(usize, Operation)> {
        self.definitions
            .get(value.split('#').next()?)
            .filter(|(_, operation)| operation.name == name)
    }

    fn correct_item(&mut self, item: &mut Operation) {
        let kinds = item.get("map_type").unwrap_or_default().to_owned();
        if kinds.contains("implicit") {
            // Flang would map only the allocatable components that the construct names.
            item.set("partial_map", "false");
        }
        // A character is no scalar to OpenMP.
        if kinds.ends_with(" implicit>") && item.operand_types[0].starts_with("!fir.ref<!fir.char<")
        {
            item.set("map_type", "#omp<clause_map_flags implicit|to|from>");
            item.set("map_capture_type", "#omp<variable_capture_kind(ByRef)>");
        }
        let Some(name) = item_name(item) else { return };
        self.check_present(&name, &item.place);
        // An array's elements are a member with no name, of the variable that its descriptor is.
        let members: Vec<_> = item
            .group(MEMBERS)
            .iter()
            .filter_map(|member| self.definition(member, ITEM))
            .cloned()
            .collect();
        for (line, elements) in members.iter().filter(|(_, member)| item_name(member).is_none()) {
            let descriptors =
                members.iter().filter(|(_, other)| other.operands[0] == elements.operands[0]);
            let own = descriptors.filter_map(|(_, other)| item_name(other)).next();
            let mut elements = elements.clone();
            self.name_and_check(&mut elements, own.as_ref().unwrap_or(&name));
            self.lines[*line] = elements.to_string();
        }
        self.name_and_check(item, &name);
    }

    /// Once it lowers `firstprivate` on `target`, Flang takes more variables for such than OpenMP does, and drops what a kernel
    /// assigns to them.
    fn check_privates(&self, construct: &Operation) -> Result<()> {
        let privates = construct.get("private_syms").unwrap_or_default();
        const CAUSE: &str =
            "in a file that has 'firstprivate' on 'target', Flang would not bring back";
        const REMEDY: &str = "use 'map(to:)' in place of 'firstprivate'";
        if !privates.contains("_firstprivate_") {
            return Ok(());
        }
        ensure!(
            !privates.contains("_firstprivate_c8"),
            "{CAUSE} an unmapped character variable; {REMEDY}"
        );
        let operands = construct.operands.iter();
        let items: Vec<_> =
            operands.filter_map(|operand| Some(&self.definition(operand, ITEM)?.1)).collect();
        let variable = |item: &Operation| item.operands[0].split('#').next().map(str::to_owned);
        let is_copy = |item: &Operation| {
            item.get("name").is_none()
                && item.get("map_capture_type").is_some_and(|kind| kind.contains("ByCopy"))
        };
        for item in items
            .iter()
            .filter(|item| item.get("map_type").is_some_and(|kinds| kinds.contains("from")))
        {
            let is_private =
                items.iter().any(|other| is_copy(other) && variable(other) == variable(item));
            ensure!(!is_private, "{CAUSE} '{}'; {REMEDY}", item_name(item).unwrap_or_default());
        }
        Ok(())
    }

    /// Flang has the host read the device's copy of the descriptor.
    fn check_device_addresses(&self, region: &Operation) -> Result<()> {
        let items = DEVICE_ADDRESSES.iter().flat_map(|&list| region.group(list));
        for (_, item) in items.filter_map(|item| self.definition(item, ITEM)) {
            ensure!(
                !item.get("var_type").is_some_and(|kind| kind.starts_with("!fir.box<")),
                "Berth cannot give the device address of '{}', which has a descriptor; pass it to a procedure that declares its shape, and ask there",
                item_name(item).unwrap_or_default()
            );
        }
        Ok(())
    }

    fn note_if_optional(&mut self, variable: &Operation) {
        if variable.get("fortran_attrs").is_some_and(|attributes| attributes.contains("optional")) {
            let name = variable
                .get("uniq_name")
                .and_then(|name| name.trim_matches('"').rsplit('E').next());
            // A construct declares it again.
            self.optionals
                .entry(name.unwrap_or_default().to_owned())
                .or_insert_with(|| variable.clone());
        }
    }

    /// Flang maps an absent argument as if it were there.
    fn check_present(&mut self, item: &str, place: &str) {
        let name = item.split(['(', '%']).next().unwrap_or_default();
        let Some(Operation { operands, operand_types, .. }) = self.optionals.get(name) else {
            return;
        };
        let own = format!("%berth{}", self.lines.len());
        let test = vec![
            format!(
                "{own}.present = fir.is_present {} : ({}) -> i1",
                operands[0], operand_types[0]
            ),
            format!("{own}.true = arith.constant true"),
            format!("{own}.absent = arith.xori {own}.present, {own}.true : i1"),
        ];
        let message = format!(
            "'{name}' is absent, so Berth cannot map it; test 'present' outside the construct"
        );
        self.stop_if(test, &format!("{own}.absent"), &message, place);
    }

    /// `test` is the operations that compute the `flag`.
    fn stop_if(&mut self, test: Vec<String>, flag: &str, message: &str, place: &str) {
        let function = format!("@\"{REFUSAL}{message}\"");
        let call = format!("fir.call {function}({flag}) : (i1) -> ()");
        self.lines
            .extend(test.into_iter().chain([call]).map(|line| format!("{line} loc({place})")));
        self.declarations.insert(format!("func.func private {function}(i1)"));
    }

    /// The runtime gets an item's name from its place.
    fn name_and_check(&mut self, item: &mut Operation, name: &str) {
        self.check_contiguous(item, name);
        item.place = format!("\"{name}\"({})", item.place);
    }

    /// Flang cannot make tasks of these. It is as right to wait for all earlier tasks, and then for the construct.
    fn drop_dependences(&mut self, construct: &mut Operation) {
        construct.remove(NOWAIT);
        if construct.get("depend_kinds").is_some() {
            self.lines.push(format!("omp.taskwait loc({})", construct.place));
            construct.remove("depend_kinds");
            construct.clear_first_group();
        }
    }
}
