//! What the host tells the runtime and the user about a construct and its items.

use crate::calls::openmp::CONSTRUCT;
use crate::llvm::{Builder, Module, Value, demangled};
use crate::remarks::{self, Id, own_line};
use berth_abi::fortran::{Descriptor, IN_TEAM, REFUSAL, Refusal};
use std::collections::HashMap;
use std::path::Path;

/// Of `ident_t`.
const IDENT_FLAGS: u32 = 2;

fn text(code: &Module, text: &str) -> Value {
    code.define_text("berth.text", text)
}

/// Flang has `;file;item;line;column;;` for an item.
pub fn item_name(description: Value) -> Option<String> {
    Some(description.text()?.rsplit(';').nth(4)?.to_owned()).filter(|name| name != "unknown")
}

/// Gives the runtime names and lines as Clang does.
pub fn describe(code: &Module) {
    for table in
        code.variables().into_iter().filter(|table| table.name().starts_with(".offload_mapnames"))
    {
        let items = (0..).map_while(|index| table.initializer()?.element(index));
        let describe = |item| {
            let name = item_name(item).filter(|name| Descriptor::from_name(name).is_none());
            text(code, &format!(";{};unknown;0;0;;", name.as_deref().unwrap_or("unknown")))
        };
        let described: Vec<_> = items.map(describe).collect();
        if !described.is_empty() {
            table.set_initializer(code.array_of_addresses(&described));
        }
    }
    let calls = code.defined_functions().into_iter().flat_map(Value::call_sites);
    for call in calls.filter(|call| call.callee_name().starts_with(CONSTRUCT)) {
        let Some((file, line)) = own_line(call) else { continue };
        let source = format!(";{file};{};{line};0;;", demangled(&call.function().name()));
        let numbers = [0, IDENT_FLAGS, 0, source.len() as u32].map(|number| code.int(number));
        let ident = code.constant_structure(&[&numbers[..], &[text(code, &source)]].concat());
        call.set_operand(0, code.define_constant("berth.ident", ident));
    }
}

/// Stops the program where a test that the driver has added fails.
pub fn stop_at_refusals(code: &Module) {
    for call in code.function(IN_TEAM).into_iter().flat_map(Value::users) {
        let builder = Builder::before(code, call);
        call.replace_with(builder.is_not_zero(builder.call_named(
            "omp_in_parallel",
            code.integer(32),
            &[],
        )));
    }
    for check in code.external_symbols() {
        let Some(message) = check.name().strip_prefix(REFUSAL).map(str::to_owned) else { continue };
        for call in check.users() {
            let (file, line) = own_line(call).unwrap_or_default();
            let end = Builder::before(code, call).if_rarely(call.operand(0));
            let arguments = [text(code, &message), text(code, &file), code.int(line)];
            Builder::before(code, end)
                .call_void("_FortranAReportFatalUserError", &arguments)
                .add_attribute("noreturn");
            call.erase();
        }
    }
}

pub fn remark(module: &Module, refusals: &[Refusal]) {
    let key = |file: &str, line| (Path::new(file).file_name().map(ToOwned::to_owned), line);
    let mut pending: HashMap<_, _> =
        refusals.iter().map(|refusal| (key(&refusal.file, refusal.line), refusal)).collect();
    for at in module
        .defined_functions()
        .into_iter()
        .filter(|_| !refusals.is_empty())
        .flat_map(Value::instructions)
    {
        if let Some(Refusal { line, reason, .. }) =
            at.source_lines().next().and_then(|(file, line)| pending.remove(&key(&file, line)))
        {
            let function = at.function();
            let message = format!(
                "loop {}:{line} stays on the host, because {reason}",
                demangled(&function.name())
            );
            remarks::missed(function, Some(at), Id::Lift, &message);
        }
    }
}
