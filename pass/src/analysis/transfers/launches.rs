//! Finds the host objects behind each variable of each kernel that a file launches.
//!
//! It serves remarks alone, and leaves out a launch whose kernel or names it cannot tell.

use super::{KERNEL_MAP_TYPES, KERNEL_POINTERS, LIFTED_LOOP, LIFTED_WORDS, STUB, is_cuda_launch};
use crate::analysis::points_to::{Object, PointsTo, Targets};
use crate::calls::openmp::LAUNCH;
use crate::llvm::{Module, Value, demangled};
use crate::remarks::variable_name;
use berth_abi::lifted::{self, Loop};
use berth_abi::{MapType, Term};

/// A byte offset in Clang's `__tgt_kernel_arguments`.
const KERNEL_MAP_NAMES: i64 = 40;

pub struct Launch {
    pub at: Value,
    /// `function:line`, as the device's compilation names it.
    pub kernel: String,
    /// By the names that the kernel has for them.
    pub variables: Vec<(String, Targets)>,
}

/// Of OpenMP's kernels, OpenACC's and lifted loops.
pub fn of_regions(module: &Module, pointers: &PointsTo) -> Vec<Launch> {
    let launch = |call: Value| match call.callee_name() {
        name if name.starts_with(LAUNCH) => of_target(pointers, call),
        name if name == LIFTED_LOOP => of_lifted_loop(pointers, call),
        _ => None,
    };
    module.defined_functions().into_iter().flat_map(Value::call_sites).filter_map(launch).collect()
}

/// A launch is a call of the kernel's stub, or what inlining has left of one. A pointer from elsewhere
/// may be the device's, so it is left out.
pub fn of_cuda(module: &Module, pointers: &PointsTo) -> Vec<Launch> {
    let launch = |at: Value| {
        let stub = if is_cuda_launch(at) { at.operand(0) } else { at.callee()? };
        if !stub.is_function() || !stub.name().contains(STUB) || stub == at.function() {
            return None;
        }
        let value = |index: usize| {
            let mut objects = match is_cuda_launch(at) {
                true => pointers.stored_at(&word(pointers, at.operand(5), index), Some(0)),
                false => pointers.of(at.operand(index)),
            };
            objects.remove(&Object::Outside);
            objects
        };
        let parameters = stub.parameters().into_iter().enumerate();
        let variables = parameters
            .filter(|&(index, one)| {
                one.type_of().is_pointer() && stub.type_by_value(index).is_none()
            })
            .filter_map(|(index, one)| Some((variable_name(one)?, value(index))));
        let name = demangled(&stub.name()).replace(STUB, "");
        let kernel = format!("{name}:{}", stub.declared_line()?);
        Some(Launch { at, kernel, variables: variables.collect() })
    };
    module.defined_functions().into_iter().flat_map(Value::call_sites).filter_map(launch).collect()
}

fn of_target(pointers: &PointsTo, at: Value) -> Option<Launch> {
    let field = |offset| pointers.stored_at(&pointers.of(at.operand(5)), Some(offset));
    let table = |offset| {
        let mut tables = field(offset).into_keys().filter_map(Object::value);
        tables.next().filter(|one| one.is_global() && tables.next().is_none())?.initializer()
    };
    let (names, items) = (table(KERNEL_MAP_NAMES)?, field(KERNEL_POINTERS));
    let types = table(KERNEL_MAP_TYPES)?;
    let variable = |(index, name): (usize, Value)| {
        let kind = MapType::from_bits_retain(types.element(index)?.as_integer()? as u64);
        let name = root_of_item(&name.text()?).filter(|_| !kind.contains(MapType::LITERAL))?;
        Some((name, pointers.stored_at(&items, Some(8 * index as i64))))
    };
    let names = (0..).map_while(|index| names.element(index));
    let variables = names.enumerate().filter_map(variable).collect();
    Some(Launch { at, kernel: name_of_region(&at.operand(4).name())?, variables })
}

/// From `.__omp_offloading_DEVICE_FILE_FUNCTION_lLINE.region_id`.
fn name_of_region(id: &str) -> Option<String> {
    let (function, position) = id.splitn(7, '_').nth(6)?.rsplit_once("_l")?;
    Some(format!("{}:{}", demangled(function), position.split(['_', '.']).next()?))
}

/// The variable that an item such as `;grid.cells[:n];file;line;column;;` is a part of.
fn root_of_item(item: &str) -> Option<String> {
    let root = item
        .trim_start_matches([';', '(', '*'])
        .split([';', '[', '.', '-', ')', '(', '%'])
        .next()?;
    (!item.starts_with(";unknown;unknown;")).then(|| root.to_owned())
}

fn of_lifted_loop(pointers: &PointsTo, at: Value) -> Option<Launch> {
    let site = Some(at.operand(0)).filter(|site| site.is_global())?.initializer()?;
    let Loop { name, given, fetches, arrays, .. } =
        &lifted::decode(site.element(1)?.text()?.as_bytes()).ok()?;
    let mut words: Vec<_> =
        (0..*given).map(|index| word(pointers, at.operand(LIFTED_WORDS), index)).collect();
    for fetch in fetches {
        let fetched = base_and_offset(&fetch.address)
            .and_then(|(base, offset)| Some(pointers.stored_at(words.get(base)?, offset)));
        words.push(fetched.unwrap_or_default());
    }
    let mut variables: Vec<(String, Targets)> = Vec::new();
    for array in arrays {
        let own = array.pointers.iter().filter_map(|one| words.get(one.parameter)).cloned();
        let slots = array.rows.iter().flat_map(|rows| &rows.slots);
        let rows =
            slots.filter_map(|one| Some(pointers.stored_at(&variables.get(one.parent)?.1, None)));
        variables.push((array.name.clone(), own.chain(rows).flatten().collect()));
    }
    Some(Launch { at, kernel: name.clone(), variables })
}

/// The parameter that an address is taken from, and the offset if that is a constant.
fn base_and_offset(address: &Term) -> Option<(usize, Option<i64>)> {
    match address {
        Term::Parameter(index) => Some((*index, Some(0))),
        Term::Signed(_, whole) => base_and_offset(whole),
        Term::Sum(terms) => {
            let (base, offset) = terms.iter().find_map(base_and_offset)?;
            let rest = terms.iter().filter(|&term| base_and_offset(term) != Some((base, offset)));
            Some((base, rest.map(|term| term.value(&[])).chain([offset]).sum()))
        }
        _ => None,
    }
}

fn word(pointers: &PointsTo, array: Value, index: usize) -> Targets {
    pointers.stored_at(&pointers.of(array), Some(8 * index as i64))
}
