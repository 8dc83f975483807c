//! Describes each access of a lifted kernel to an array: its address, and the conditions under which
//! it is made, as terms that a launch evaluates.
//!
//! It reads a *model*, a copy of the kernel in which parameters stand for the collapsed loops'
//! induction variables and for the rows' pointers. It assumes that inner loops end.

use super::arrays::Arrays;
use super::guards::Guards;
use super::marks::{DIGIT, Marked};
use super::updates::{OPERATORS, Operator};
use super::{
    accessed_bytes, closure, derived_from, derives_pointer, is_atomic, neighbours, read_pointer,
};
use crate::analysis::footprint::Model;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_abi::lifted::{COLLAPSED_COUNTERS, COUNTS, FIRST, Guard, Reach, Role};
use berth_abi::{Term, Touch};
use std::collections::{HashMap, HashSet};

/// Past this many an access gets no address, which bounds the description and the work of a launch.
const MOST_ADDRESSES: usize = 384;
/// The same before neighbours are joined, which bounds the time to compile.
const MOST_ACCESSES: usize = 4096;

/// One for each access. The private variables that are asked for are numbered after the arrays.
pub struct Reaches {
    pub all: Vec<Reach>,
    guards: Vec<Guard>,
    arrays: usize,
    variables: Vec<Value>,
    collapsed: usize,
}

/// As the description has them.
pub struct Joined {
    pub of_arrays: Vec<Reach>,
    pub of_variables: Vec<Reach>,
    pub guards: Vec<Guard>,
}

struct Access {
    at: Value,
    pointer: Value,
    touch: Touch,
    array: usize,
    /// The load of its row's pointer.
    row: Option<Value>,
    /// Its address is relative to the one pointer of its array, or to that of its row.
    has_one_root: bool,
}

pub fn find(module: &Module, kernel: Value, arrays: &Arrays, variables: Vec<Value>) -> Reaches {
    let accesses = accesses(module, kernel, arrays, &variables);
    let (first, collapsed) = (
        kernel.parameters().len(),
        kernel.call_sites().iter().filter(|call| call.callee_name().starts_with(DIGIT)).count(),
    );
    let function = kernel.clone_with_parameters(
        &[vec![module.integer(64); collapsed], vec![module.pointer()]].concat(),
    );
    let copies: HashMap<_, _> =
        kernel.instructions().into_iter().zip(function.instructions()).collect();
    let (marked, added) = (Marked::of_kernel(function), function.parameters().split_off(first));
    for (&digit, &parameter) in marked.digits.iter().zip(&added) {
        digit.replace_uses(Builder::before(module, digit).resize(parameter, digit.type_of()));
    }
    for row in accesses.iter().filter(|access| access.has_one_root).filter_map(|access| access.row)
    {
        let users = copies[&row].users().into_iter().filter(|user| !user.is(Opcode::LLVMICmp));
        users.for_each(|user| user.replace_operands(copies[&row], added[collapsed]));
    }
    variables.iter().for_each(|variable| copies[variable].replace_uses(added[collapsed]));

    let loops = &Loops::of(function);
    let (model, parallel) = (
        &Model::new(module, function, loops),
        marked.as_loop(loops).map(|of| of.blocks()).unwrap_or_default(),
    );
    let mut guards = Guards::new(module, loops, model, &marked);
    let mut reaches = Vec::new();
    for (index, access) in accesses.iter().enumerate() {
        let at = copies[&access.at];
        let position = access.at.operands().position(|operand| operand == access.pointer);
        let pointer = at.operand(position.expect("its own operand"));
        let bytes = accessed_bytes(module, at).as_integer().filter(|&bytes| bytes > 0);
        let is_wanted = access.has_one_root && bytes.is_some() && index < MOST_ACCESSES;
        let address = is_wanted
            .then(|| model.number(Builder::before(module, at).at_offset(pointer, 0), true))
            .flatten();
        let commuting = Operator::of(at).filter(|_| at.users().is_empty());
        reaches.push(Reach {
            array: access.array,
            row: access.row.and_then(|row| accesses.iter().position(|other| other.at == row)),
            touch: access.touch,
            guard: address.as_ref().and_then(|_| guards.of(at.block())),
            address,
            bytes: bytes.unwrap_or(0) as u64,
            role: match OPERATORS.iter().position(|&operator| Some(operator) == commuting) {
                _ if !parallel.contains(&at.block()) => Role::OfThread,
                Some(number) => Role::Commutes(number as u32),
                None => Role::InIteration,
            },
        });
    }
    let guards = guards.all;
    let named = |parameter: usize| match parameter.checked_sub(first) {
        None => Term::Parameter(parameter),
        Some(index) if index == collapsed => Term::Constant(0),
        Some(index) => {
            let counter =
                Term::Counter(COLLAPSED_COUNTERS + index, Term::Parameter(COUNTS + index).into());
            if index == 0 { Term::Sum(vec![counter, Term::Parameter(FIRST)]) } else { counter }
        }
    };
    let mut found =
        Reaches { all: reaches, guards, arrays: arrays.all.len(), variables, collapsed };
    found.terms().for_each(|term| term.substitute(&named));
    function.erase_function();
    found
}

impl Reaches {
    pub fn variable_of(&self, reach: &Reach) -> Option<Value> {
        Some(self.variables[reach.array.checked_sub(self.arrays)?])
    }

    /// `families` has the numbers of each one's counters, which become one. Only the `shared` variables are kept.
    pub fn joined(mut self, families: &[Vec<usize>], shared: &[Value]) -> Joined {
        let first = COLLAPSED_COUNTERS + self.collapsed;
        let renumbered = |number: usize, runs: Term| {
            let family = families.iter().position(|numbers| numbers.contains(&number));
            Term::Counter(family.map_or(number, |family| first + family), runs.into())
        };
        self.terms().for_each(|term| term.replace_counters(&renumbered));
        let of_arrays =
            neighbours::joined(&self.all, |reach| reach.array < self.arrays, MOST_ADDRESSES);
        let is_shared =
            |reach: &Reach| self.variable_of(reach).is_some_and(|slot| shared.contains(&slot));
        let of_variables = neighbours::joined(&self.all, is_shared, MOST_ADDRESSES);
        Joined { of_arrays, of_variables, guards: self.guards }
    }

    fn terms(&mut self) -> impl Iterator<Item = &mut Term> {
        let conditions = self.guards.iter_mut().flat_map(|guard| &mut guard.conditions);
        let sides = conditions.flat_map(|condition| [&mut condition.left, &mut condition.right]);
        self.all.iter_mut().filter_map(|reach| reach.address.as_mut()).chain(sides)
    }
}

/// In the function's order, without those to where the same iteration has just stored.
fn accesses(module: &Module, kernel: Value, arrays: &Arrays, variables: &[Value]) -> Vec<Access> {
    let (instructions, loops) = (kernel.instructions(), Loops::of(kernel));
    // The distance between two rows is not the same on a device.
    let relates_rows = |at: &&Value| match at.opcode() {
        Some(Opcode::LLVMICmp) => {
            !(at.operand(0).is(Opcode::LLVMLoad) && at.operand(1).is_constant())
        }
        opcode => opcode == Some(Opcode::LLVMPtrToInt),
    };
    let related: HashSet<_> = instructions
        .iter()
        .filter(relates_rows)
        .filter_map(|at| arrays.of(at.operand(0)))
        .collect();
    let in_variables: Vec<_> = variables.iter().map(|&variable| derived_from(variable)).collect();
    let access = |at: Value, pointer: Value, touch| {
        if let Some(index) = in_variables.iter().position(|pointers| pointers.contains(&pointer)) {
            let array = arrays.all.len() + index;
            return Some(Access { at, pointer, touch, array, row: None, has_one_root: true });
        }
        let array = arrays.of(pointer)?;
        let sources = |value: Value| match derives_pointer(value) {
            true => value.operands().filter(|operand| operand.type_of().is_pointer()).collect(),
            false => Vec::new(),
        };
        let roots: Vec<_> = closure([pointer], sources)
            .into_iter()
            .filter(|&value| !derives_pointer(value))
            .collect();
        let row = Some(roots[0]).filter(|root| roots.len() == 1 && root.is(Opcode::LLVMLoad));
        let has_one_root = match (&arrays.all[array].pointers[..], &arrays.all[array].rows) {
            ([_], None) => roots.len() == 1 && !roots[0].is_instruction(),
            ([], Some(_)) => row.is_some() && !related.contains(&array),
            _ => false,
        };
        Some(Access { at, pointer, touch, array, row, has_one_root })
    };
    let place = |at: Value| {
        let (moved, pointer) = match at.opcode().filter(|_| !at.is_ordered())? {
            Opcode::LLVMLoad => (at, at.operand(0)),
            Opcode::LLVMStore => (at.operand(0), at.operand(1)),
            _ => return None,
        };
        (!moved.type_of().is_pointer()).then_some(())?;
        Some((module.stored_size_of(moved.type_of()), loops.evolution(pointer)?))
    };
    let mut stores: HashMap<_, Vec<_>> = HashMap::new();
    for &store in instructions.iter().filter(|at| at.is(Opcode::LLVMStore)) {
        stores.entry(place(store)).or_default().push(store);
    }
    let follows_store = |at: Value| {
        let same = place(at).and_then(|place| stores.get(&Some(place)));
        same.into_iter().flatten().any(|&store| store != at && loops.dominates(store, at))
    };
    let mut all = Vec::new();
    for &at in &instructions {
        let from = read_pointer(at).filter(|_| at.update().is_none());
        all.extend(from.and_then(|from| access(at, from, Touch::Read)));
        let touch = if is_atomic(at) { Touch::Write } else { Touch::Overwrite };
        all.extend(at.written().and_then(|to| access(at, to, touch)));
    }
    all.retain(|access| !follows_store(access.at));
    all
}
