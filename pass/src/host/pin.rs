//! Makes pinned allocations of the host arrays that reach a transfer.
//!
//! The runtime backs such an array with huge pages, and registers it with the driver at its first
//! copy. Heap memory still comes from the program's allocator, so any library can free it.

mod operands;

use super::scopes::{self, Calls};
use crate::analysis::points_to::{Object, PointsTo};
use crate::analysis::transfers;
use crate::calls::host_library::fortran;
use crate::calls::library::{self, PINNING_MALLOC};
use crate::calls::table::Known;
use crate::llvm::{Builder, Module, Opcode, Predicate, Value};
use crate::options::Options;
use crate::remarks::{self, Id, variable_name};
use anyhow::Result;
use berth_abi::{Optimisation, PIN_BYTES};

const PAGE_BYTES: u64 = 4096;
const LOCALS: Calls = Calls {
    begin: "__berth_pin_stack",
    end: "__berth_unpin",
    end_below: "__berth_unpin_stack_below",
};

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let mut offloads = transfers::offload_calls(module);
    offloads.retain(|&call| !transfers::is_cuda_launch(call));
    if options.auto {
        offloads.extend(transfers::cuda_launches(module));
    }
    let Some(&first) = offloads.first() else { return Ok(()) };
    if options.disabled.for_program(Optimisation::Pin) {
        let message = "nothing is pinned, because that is turned off";
        remarks::missed(first.function(), Some(first), Id::Pin, message);
        return Ok(());
    }
    let transferred = PointsTo::of_module(module).map(|pointers| {
        let transferred = transfers::transferred_by(&pointers, &offloads);
        operands::remark(module, options, &pointers, &transferred);
        transferred
    });
    let transferred = transferred.unwrap_or_else(|| {
        let message = "every large heap allocation is pinned and no other array, because the file is too large to analyse";
        remarks::missed(first.function(), Some(first), Id::Pin, message);
        let calls = module.defined_functions().into_iter().flat_map(Value::call_sites);
        calls.filter(|&call| is_heap_allocation(call)).map(Object::Heap).collect()
    });
    let mut globals = module.variables();
    globals.retain(|&one| {
        transferred.contains(&Object::Global(one)) && is_pinnable_global(module, one)
    });
    pin_globals(module, &globals, first);
    let calls = |names: &[&str]| -> Vec<_> {
        names.iter().filter_map(|name| module.function(name)).flat_map(Value::users).collect()
    };
    calls(&fortran::ALLOCATIONS).into_iter().for_each(|call| pin_fortran_allocation(module, call));
    for call in calls(&fortran::FILLING) {
        for (builder, change) in
            [(Builder::before(module, call), 1), (Builder::after(module, call), -1_i64)]
        {
            builder.call_void("__berth_count_filling", &[module.size(change as u64)]);
        }
    }
    // Pinning a local makes its function's calls anew, so it comes after all that names one.
    for function in module.defined_functions() {
        let (calls, mut arrays): (Vec<_>, Vec<_>) = function
            .instructions()
            .into_iter()
            .partition(|&one| transferred.contains(&Object::Heap(one)));
        arrays
            .retain(|&one| transferred.contains(&Object::Stack(one)) && may_be_large(module, one));
        calls.into_iter().for_each(|call| pin_allocation(module, call));
        pin_locals(module, function, &arrays);
    }
    Ok(())
}

fn is_heap_allocation(call: Value) -> bool {
    matches!(
        library::known(call),
        Some(Known::Allocate { .. } | Known::AllocateInto | Known::Reallocate)
    )
}

fn allocated_bytes(call: Value) -> Option<u64> {
    let factors = match library::known(call) {
        Some(Known::Allocate { size }) => size,
        Some(Known::Reallocate) => &[1],
        _ => &[2],
    };
    factors.iter().try_fold(1_u64, |bytes, &index| {
        bytes.checked_mul(call.operand(index).as_integer()? as u64)
    })
}

fn allocator_name(call: Value) -> String {
    if call.callee().is_some_and(library::is_operator_new) {
        "new".to_owned()
    } else {
        call.callee_name()
    }
}

fn pin_allocation(module: &Module, call: Value) {
    let (callee, name) = (call.callee().expect("a library call"), allocator_name(call));
    if let Some(bytes) = allocated_bytes(call).filter(|&bytes| bytes < PIN_BYTES) {
        let message =
            format!("this {name} is not pinned: its {bytes} bytes are fewer than {PIN_BYTES}");
        return remarks::missed(call.function(), Some(call), Id::Pin, &message);
    }
    let message = format!("this {name} is pinned, because it reaches a transfer");
    remarks::done(call.function(), Some(call), Id::Pin, &message);
    // The function may be the program's own, so it stays the one that allocates.
    if name == "malloc" && call.is(Opcode::LLVMCall) {
        let (builder, arguments) = (Builder::before(module, call), [call.operand(0), callee]);
        let pinning = builder.call_named(PINNING_MALLOC, module.pointer(), &arguments);
        pinning.add_result_attribute("noalias");
        return call.replace_with(pinning);
    }
    let builder = Builder::after(module, call);
    let block = match library::known(call) {
        Some(Known::AllocateInto) => builder.load(module.pointer(), call.operand(0)),
        _ => call,
    };
    builder.call_void("__berth_pin_heap", &[block]);
}

/// Where the array goes from Flang's library cannot be followed.
fn pin_fortran_allocation(module: &Module, call: Value) {
    let message = "this allocate is pinned, because it may reach a transfer";
    remarks::done(call.function(), Some(call), Id::Pin, message);
    let builder = Builder::after(module, call);
    let has_succeeded = builder.compare(Predicate::LLVMIntEQ, call, call.type_of().zero());
    let block = builder.load(module.pointer(), call.operand(0));
    builder.call_void(
        "__berth_pin_heap",
        &[builder.select(has_succeeded, block, module.pointer().zero())],
    );
}

fn may_be_large(module: &Module, array: Value) -> bool {
    !array.operand(0).is_integer() || module.size_of_object(array) >= Some(PIN_BYTES)
}

fn pin_locals(module: &Module, function: Value, arrays: &[Value]) {
    for (start, &array) in
        scopes::announce(module, function, arrays, &LOCALS).into_iter().zip(arrays)
    {
        let name = variable_name(array)
            .map_or("a local array".to_owned(), |name| format!("the local array '{name}'"));
        remarks::done(
            function,
            Some(start),
            Id::Pin,
            &format!("{name} is pinned, because it reaches a transfer"),
        );
    }
}

/// The driver cannot register read-only pages.
fn is_pinnable_global(module: &Module, global: Value) -> bool {
    !global.is_thread_local()
        && !global.is_immutable()
        && module.size_of_object(global) >= Some(PIN_BYTES)
}

/// Globals have no place in a function, so their remarks are at the file's first transfer.
fn pin_globals(module: &Module, globals: &[Value], transfer: Value) {
    if globals.is_empty() {
        return;
    }
    let at_load = Builder::at_start(module, module.define_constructor("berth.pin_globals"));
    let at_unload = Builder::at_start(module, module.define_destructor("berth.unpin_globals"));
    for &global in globals {
        if global.is_local() {
            global.set_alignment(global.alignment().max(PAGE_BYTES));
        }
        at_load.call_void(
            "__berth_pin_global",
            &[global, module.size(module.size_of(global.value_type()))],
        );
        at_unload.call_void("__berth_unpin", &[global]);
        let name = variable_name(global).unwrap_or_default();
        let message = format!("the global array '{name}' is pinned, because it reaches a transfer");
        remarks::done(transfer.function(), Some(transfer), Id::Pin, &message);
    }
}
