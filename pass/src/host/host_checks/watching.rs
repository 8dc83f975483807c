//! Shows the runtime what goes into and comes out of each call that may be of foreign code, whether or not work is
//! pending. So it knows which memory such code has been given.
//!
//! The runtime turns a call's checks off once it has found that the callee is not foreign.

use super::emit::{Checks, Emitter};
use crate::analysis::call_roots::{self, Roots};
use crate::analysis::host_calls::never_returns;
use crate::llvm::{Builder, Module, Opcode, Value, space};
use berth_abi::checks::{Check, UNKNOWN_ROOTS};
use berth_abi::isolation;
use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Watcher<'m> {
    module: &'m Module,
    /// The word that holds the table's address while the runtime watches calls.
    word: Value,
    /// For a callee and a shape: a mask for that word, and then the shape.
    sites: HashMap<(Value, Vec<u32>), Value>,
}

/// The hashes of the symbols that the module takes from elsewhere, and uses other than in watched calls.
pub fn unwatched(module: &Module, checked: &HashSet<Value>) -> BTreeSet<u32> {
    let is_only_called = |symbol: Value| {
        symbol.users().into_iter().all(|user| {
            user.callee() == Some(symbol)
                && checked.contains(&user.function())
                && call_roots::is_watched(user)
                && !user.arguments().contains(&symbol)
        })
    };
    let symbols = module.external_symbols().into_iter().filter(|&symbol| !is_only_called(symbol));
    let names = symbols.map(Value::name).filter(|name| !name.starts_with("llvm."));
    names.map(|name| isolation::hash(name.as_bytes())).collect()
}

impl<'m> Watcher<'m> {
    pub fn new(module: &'m Module, word: Value) -> Watcher<'m> {
        Watcher { module, word, sites: HashMap::new() }
    }

    pub fn watch(&mut self, function: Value, emitter: &mut Emitter<'m>) {
        let calls = function.call_sites().into_iter().rev();
        for call in calls.filter(|&call| call_roots::is_watched(call)) {
            let (module, roots) = (self.module, call_roots::of_any_callee(self.module, call));
            let site = self.site(call, roots.as_ref());
            // A check after a tail call would make the stack grow.
            let is_last = call.next().is_some_and(|next| next.is(Opcode::LLVMRet));
            if !is_last && !never_returns(call) {
                let is_word = roots.is_some() && call.type_of().can_hold_pointer();
                let result = if is_word { call } else { module.size(0) };
                let mut checks = self.guarded(Builder::after(module, call), site, emitter);
                checks.call(Check::Exposed, call, &[result]);
            }
            let mut checks = self.guarded(Builder::before(module, call), site, emitter);
            let frame = "llvm.addressofreturnaddress.p0";
            let frame = checks.builder.call_named(frame, module.pointer(), &[]);
            let mut arguments = vec![checks.callee_of(call), site, frame];
            arguments.extend(roots.iter().flat_map(|roots| &roots.words).map(|&(word, _)| word));
            checks.call(Check::Expose, call, &arguments);
        }
    }

    /// Clears a variable where its lifetime starts, lest a search follow what an earlier one left there.
    pub fn clear(&self, variable: Value, bytes: u64, emitter: &Emitter) {
        let starts = |user: &Value| user.starts_life();
        for start in variable.users().into_iter().filter(starts) {
            let builder = Builder::after(self.module, start);
            let is_watching =
                builder.is_not_zero(builder.load_relaxed(self.module.pointer(), self.word));
            let may_search =
                builder.binary(Opcode::LLVMOr, emitter.is_pending(&builder).1, is_watching);
            Builder::before(self.module, builder.if_rarely(may_search))
                .clear_bytes(variable, bytes);
        }
    }

    /// `Site` in the runtime has the layout.
    fn site(&mut self, call: Value, roots: Option<&Roots>) -> Value {
        let module = self.module;
        let count = roots.map_or(UNKNOWN_ROOTS, |roots| roots.words.len() as u32);
        let sizes = roots.iter().flat_map(|roots| &roots.words).map(|&(_, bytes)| bytes);
        let may_answer =
            call.type_of().can_hold_pointer() || call.may_throw() || call.is(Opcode::LLVMInvoke);
        let numbers = [may_answer.into(), count].into_iter().chain(sizes);
        let define = |(_, numbers): &(Value, Vec<u32>)| {
            let numbers = numbers.iter().map(|&number| module.int(number));
            let fields: Vec<_> = [module.size(u64::MAX)].into_iter().chain(numbers).collect();
            let fields = module.constant_structure(&fields);
            let site = module.define_variable("berth.site", fields, space::GENERIC);
            site.make_local();
            site.set_alignment(8);
            site.hide_from_sanitizers();
            site
        };
        *self.sites.entry((call.called_operand(), numbers.collect())).or_insert_with_key(define)
    }

    fn guarded<'e>(
        &self,
        builder: Builder,
        site: Value,
        emitter: &'e mut Emitter<'m>,
    ) -> Checks<'e, 'm> {
        let [word, mask] =
            [self.word, site].map(|word| builder.load_relaxed(self.module.integer(64), word));
        let table = builder.binary(Opcode::LLVMAnd, word, mask);
        let is_watching = builder.is_not_zero(table);
        let builder = Builder::before(self.module, builder.if_rarely(is_watching));
        let table = builder.cast(Opcode::LLVMIntToPtr, table, self.module.pointer());
        emitter.checks(builder, table)
    }
}
