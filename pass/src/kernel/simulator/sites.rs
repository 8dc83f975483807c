//! Calls of the simulator's library. Each has a [`Site`](berth_abi::simulator::Site) as its first argument.

use crate::llvm::{Builder, Module, Type, Value};
use crate::remarks::line_of;
use anyhow::{Result, bail};
use berth_abi::simulator::Traits;
use std::collections::{BTreeMap, HashMap};

/// Starts the names of the library's functions.
pub const PREFIX: &str = "simulated.";

pub struct Sites<'m> {
    module: &'m Module,
    count: u32,
    texts: HashMap<String, Value>,
    /// Each function that is called, with the first line that needs it and what stands there.
    needed: BTreeMap<String, (String, String)>,
}

#[derive(Default)]
pub struct Site {
    pub traits: Traits,
    pub width: u64,
    pub variable_bytes: u64,
    pub through: String,
}

impl<'m> Sites<'m> {
    pub fn new(module: &'m Module) -> Sites<'m> {
        Sites { module, count: 0, texts: HashMap::new(), needed: BTreeMap::new() }
    }

    /// The call comes before `at`, and after all earlier ones in the [order](super::order).
    pub fn call(
        &mut self,
        at: Value,
        name: &str,
        site: Site,
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let (module, name, line) = (self.module, format!("{PREFIX}{name}"), line_of(at));
        self.count += 1;
        let fields = [
            module.int(site.traits.bits()),
            module.int(self.count),
            module.size(site.width.max(1)),
            module.size(site.variable_bytes),
            self.text(&line),
            self.text(&site.through),
        ];
        let site = module.define_constant("berth.site", module.constant_structure(&fields));
        let original = || at.assembly().map_or(at.callee_name(), |text| format!("`{text}`"));
        self.needed.entry(name.clone()).or_insert_with(|| (line, original()));
        Builder::before(module, at).call_as_named(&name, result, &[&[site], arguments].concat())
    }

    fn text(&mut self, text: &str) -> Value {
        let define = |text: &String| self.module.define_text("berth.text", text);
        *self.texts.entry(text.to_owned()).or_insert_with_key(define)
    }

    /// Once the library is linked, and what nothing uses is gone.
    pub fn check_library(&self) -> Result<()> {
        let is_missing = |name: &str| self.module.function(name).is_some_and(Value::is_declaration);
        match self.needed.iter().find(|(name, _)| is_missing(name)) {
            Some((_, (line, original))) => {
                bail!("{line}: the simulator has no {original}; run this program on a GPU")
            }
            None => Ok(()),
        }
    }
}
