//! Reads and corrects Flang's MLIR, which has one operation to a line.

mod components;
mod constants;
mod descriptors;
mod items;
mod last_indices;
pub mod operation;
pub mod procedure;
mod sections;

pub use constants::with_constants_in_kernels;

use anyhow::{Result, ensure};
use berth_abi::fortran::REFUSAL;
use operation::Operation;
use std::collections::{BTreeSet, HashMap, HashSet};

const BOUNDS: &str = "omp.map.bounds";
const ITEM: &str = "omp.map.info";
const DIMENSION: &str = "fir.box_dims";
const VARIABLE: &str = "hlfir.declare";
const DESIGNATOR: &str = "hlfir.designate";
const ADDRESS: &str = "fir.box_addr";
const TARGET: &str = "omp.target";
const DATA_REGION: &str = "omp.target_data";
const DATA_DIRECTIVES: [&str; 3] =
    ["omp.target_enter_data", "omp.target_exit_data", "omp.target_update"];
const OTHERS: [&str; 8] =
    [BOUNDS, ITEM, DIMENSION, VARIABLE, DESIGNATOR, ADDRESS, TARGET, DATA_REGION];
/// Among the lists of a data region's operands.
const DEVICE_ADDRESSES: usize = 3;
const DEVICE_POINTERS: usize = 4;
/// Among the lists of an item's operands.
const POINTER: usize = 1;
const MEMBERS: usize = 2;
const DIMENSIONS: usize = 3;
/// It is dropped, since Flang's deferred tasks read descriptors and scalars after the host has changed them.
const NOWAIT: &str = "nowait";
/// How their types start.
const DESCRIPTORS: [&str; 2] = ["!fir.box<", "!fir.class<"];

/// The symbols of the procedures that a device has.
pub fn device_procedures(lowered: &str) -> Vec<String> {
    fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
        Some(text.split_once(start)?.1.split_once(end)?.0)
    }
    let symbols = lowered.lines().filter_map(|line| {
        let symbol = between(line.trim_start().strip_prefix("llvm.func ")?, "@", "(")?;
        let kind = between(line, "#omp.declaretarget<device_type = (", ")")?;
        (kind != "host").then(|| symbol.trim_matches('"').to_owned())
    });
    symbols.collect()
}

/// A list item as the source spells it. Flang names an implicit one `g.u.implicit_map`.
fn item_name(item: &Operation) -> Option<String> {
    let name = Some(item.get("name")?.trim_matches('"')).filter(|name| !name.is_empty())?;
    Some(name.strip_suffix(".implicit_map").map_or(name.to_owned(), |path| path.replace('.', "%")))
}

/// The plugin and the runtime get an item's name from its place.
fn give_name(item: &mut Operation, name: &str) {
    let named = item.place.split_once("\"(").filter(|_| given_name(item).is_some());
    let line = named.and_then(|(_, line)| line.strip_suffix(')')).unwrap_or(&item.place);
    item.place = format!("{name:?}({line})");
}

fn given_name(item: &Operation) -> Option<&str> {
    let (name, rest) = item.place.strip_prefix('"')?.split_once('"')?;
    rest.starts_with('(').then_some(name)
}

/// A symbol starts with its scopes, each after a capital letter, as `@_QMmodulePname` does.
pub fn name_of(symbol: &str) -> &str {
    symbol
        .rsplit(|letter: char| letter.is_ascii_uppercase() || letter == '@')
        .next()
        .unwrap_or_default()
}

pub fn source_name(variable: &Operation) -> &str {
    name_of(variable.get("uniq_name").unwrap_or_default().trim_matches('"'))
}

pub fn is_descriptor(kind: &str) -> bool {
    DESCRIPTORS.iter().any(|start| kind.starts_with(start))
}

/// At any depth.
pub fn mentions_descriptor(kind: &str) -> bool {
    DESCRIPTORS.iter().any(|start| kind.contains(start))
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
    /// The symbols of the names that `associate` has given to variables.
    associates: HashSet<String>,
    /// Each with its `@`.
    needless_mappers: HashSet<String>,
    /// For the symbol of each variable that the file defines, in quotes, whether it is `declare target`.
    globals: HashMap<String, bool>,
}

/// HLFIR in the generic form, with what Flang gets wrong put right. The plugin corrects what shows in LLVM's IR.
pub fn corrected(code: &str) -> Result<String> {
    let lines: Vec<_> = code.lines().collect();
    let mut editor = Editor {
        globals: globals(&lines),
        needless_mappers: needless_mappers(&lines),
        ..Editor::default()
    };
    let wanted =
        [&OTHERS[..], &DATA_DIRECTIVES, &last_indices::LOWERED.map(|(name, _)| name)].concat();
    let mut rest = lines.iter();
    // How many lines come after it.
    let mut barrier = None;
    while let Some(line) = rest.next() {
        if barrier == Some(rest.len() + 1) {
            editor.lines.push("omp.barrier".to_owned());
        }
        if line.trim_start().starts_with("\"func.func\"") {
            editor.optionals.clear();
        }
        let Some(mut operation) = Operation::read(line, |name| wanted.contains(&name)) else {
            editor
                .definitions
                .remove(line.trim_start().split([' ', ':']).next().unwrap_or_default());
            editor.lines.push((*line).to_owned());
            continue;
        };
        let mut start = Vec::new();
        match &*operation.name {
            DIMENSION | DESIGNATOR | ADDRESS => {}
            VARIABLE => {
                editor.note_if_optional(&operation);
                editor.hide_from_debugger(&mut operation);
            }
            BOUNDS => editor.give_true_extent(&mut operation),
            ITEM => editor.correct_item(&mut operation),
            TARGET => {
                editor.check_privates(&operation)?;
                operation.remove(NOWAIT);
                let body = region(line, rest.as_slice());
                let calls = body.iter().any(|line| calls_procedure(line));
                editor.correct_for_kernel(&mut operation, calls);
                barrier = place_for_barrier(body).map(|offset| rest.len() - offset);
            }
            DATA_REGION => {
                operation.read_types(rest.as_slice()[region(line, rest.as_slice()).len()]);
                if !operation.group(DEVICE_ADDRESSES).is_empty() {
                    start =
                        editor.correct_device_addresses(&mut operation, rest.next().unwrap_or(&""));
                }
                editor.correct_for_data(&mut operation)?;
            }
            name if !DATA_DIRECTIVES.contains(&name) => {
                editor.leave_last_indices(
                    &operation,
                    rest.as_slice(),
                    region(line, rest.as_slice()).len(),
                );
            }
            _ => {
                editor.drop_dependences(&mut operation);
                editor.correct_for_data(&mut operation)?;
            }
        }
        editor.push(operation);
        editor.lines.extend(start);
    }
    // After the line that opens the module.
    editor.lines.splice(1..1, editor.declarations);
    Ok(editor.lines.join("\n"))
}

/// Of the lines that `follow` an operation's `first`, those within its regions.
fn region<'a>(first: &str, follow: &'a [&'a str]) -> &'a [&'a str] {
    let end = format!("{}}})", &first[..first.len() - first.trim_start().len()]);
    &follow[..follow.iter().position(|line| line.starts_with(&end)).unwrap_or(0)]
}

/// Flang crashes on a kernel with one loop whose bounds the host has not worked out, as when a statement comes before the loop.
/// With a barrier beside the loop, it takes the kernel for one with several. The plugin removes that barrier.
fn place_for_barrier(kernel: &[&str]) -> Option<usize> {
    let read = |line: &&str, wanted| Operation::read(line, |name| name == wanted);
    let nest = kernel.iter().find_map(|line| read(line, "omp.loop_nest"))?;
    let is_from_host =
        operation::block_arguments(kernel[0]).iter().any(|(name, _)| *name == nest.operands[0]);
    let teams = kernel
        .iter()
        .position(|line| read(line, "omp.teams").is_some())
        .filter(|_| !is_from_host)?;
    Some(teams + 1 + usize::from(kernel[teams + 1].trim_start().starts_with('^')))
}

fn calls_procedure(line: &str) -> bool {
    let is_library = ["@_Fortran", "@llvm.", "@omp_"].iter().any(|start| line.contains(start));
    line.contains("\"fir.call\"(") && !is_library
}

/// Flang makes a mapper for every derived type, which maps each component of each element on its own. Only a descriptor needs that.
fn needless_mappers(lines: &[&str]) -> HashSet<String> {
    let mappers = lines.iter().enumerate().filter_map(|(index, line)| {
        let mapper = Operation::read(line, |name| name == "omp.declare_mapper")?;
        let mut items = region(line, &lines[index + 1..])
            .iter()
            .filter_map(|line| Operation::read(line, |name| name == ITEM));
        let is_plain = !mentions_descriptor(line);
        let is_flangs =
            items.all(|item| item.get("map_type").is_some_and(|kinds| kinds.contains("implicit")));
        (is_plain && is_flangs)
            .then(|| format!("@{}", mapper.get("sym_name").unwrap_or_default().trim_matches('"')))
    });
    mappers.collect()
}

fn globals(lines: &[&str]) -> HashMap<String, bool> {
    let declared = lines.iter().enumerate().filter_map(|(index, line)| {
        let global = Operation::read(line, |name| name == "fir.global")?;
        let body = region(line, &lines[index + 1..]).len();
        let is_on_device = lines.get(index + 1 + body)?.contains("omp.declare_target");
        (body > 0 || is_on_device).then_some((global.get("sym_name")?.to_owned(), is_on_device))
    });
    declared.collect()
}

impl Editor {
    /// `value` may be one of several results, as `%4#2` is.
    fn definition(&self, value: &str, name: &str) -> Option<&(usize, Operation)> {
        self.definitions
            .get(value.split('#').next()?)
            .filter(|(_, operation)| operation.name == name)
    }

    /// A start for the names of new values. The caller adds a line before it asks again.
    fn new_name(&self) -> String {
        format!("%berth{}", self.lines.len())
    }

    fn push(&mut self, operation: Operation) {
        self.lines.push(operation.to_string());
        self.definitions.insert(operation.result().to_owned(), (self.lines.len() - 1, operation));
    }

    fn define(&mut self, result: String, mut operation: Operation) -> String {
        operation.results = format!("{result} = ");
        self.push(operation);
        result
    }

    /// Changes an earlier operation, which then needs the `earlier` lines.
    fn redefine(&mut self, line: usize, earlier: Vec<String>, operation: Operation) {
        self.lines[line] = [earlier, vec![operation.to_string()]].concat().join("\n");
        self.definitions.insert(operation.result().to_owned(), (line, operation));
    }

    /// Operations in their short form.
    fn add(&mut self, place: &str, lines: impl IntoIterator<Item = String>) {
        self.lines.extend(lines.into_iter().map(|line| format!("{line} loc({place})")));
    }

    fn stop_if(&mut self, flag: &str, message: &str, place: &str) {
        let function = format!("@\"{REFUSAL}{message}\"");
        self.add(place, [format!("fir.call {function}({flag}) : (i1) -> ()")]);
        self.declarations.insert(format!("func.func private {function}(i1)"));
    }

    /// A kernel's debug information is invalid if it has two names for one item, as `associate` and `equivalence` give.
    fn hide_from_debugger(&mut self, variable: &mut Operation) {
        let (symbol, storage) =
            (variable.get("uniq_name").unwrap_or_default().to_owned(), &variable.operands[0]);
        if [VARIABLE, DESIGNATOR].iter().any(|name| self.definition(storage, name).is_some()) {
            self.associates.insert(symbol);
        } else if storage.starts_with("%arg")
            && variable.get("dummy_arg_no").is_none()
            && (self.associates.contains(&symbol)
                || variable.operand_types[0].starts_with("!fir.ptr<"))
        {
            variable.set("uniq_name", &format!("\".{}\"", source_name(variable)));
        }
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
