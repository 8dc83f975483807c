//! A `target` construct's launch, and the function that the host runs if that fails.
//!
//! That function first takes the values that the host has worked out for the construct, such as its loops' bounds, and
//! then the address of each item that is a kernel's parameter. Flang passes no such value to a launch, so they follow the
//! launch's arguments, and are the kernel's last parameters. So are the words of each [`Descriptor`].

use super::constructs::item_name;
use crate::calls::openmp::LAUNCH;
use crate::device_code::{is_in_target_region, set_usual_values};
use crate::import::corrections::device_symbols::kernel_of;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::remarks::line_of;
use anyhow::{Context, Result};
use berth_abi::MapType;
use berth_abi::fortran::{Descriptor, LAUNCH_BYTES, VALUE_COUNT_SHIFT};

const KEY: usize = 4;
const ARGUMENTS: usize = 5;
/// Of fields in a launch's arguments: the items' kinds and names, and the flags.
const TABLE_OFFSETS: [i64; 2] = [32, 40];
const FLAGS_OFFSET: u64 = 64;
const WORD_BYTES: u64 = 8;

pub struct Launch {
    pub call: Value,
    pub fallback: Value,
    /// How many values the host works out.
    values: usize,
    items: Vec<Item>,
}

struct Item {
    name: String,
    /// If the kernel gets the variable's value in place of its address.
    value_bytes: Option<u64>,
    descriptor: Option<Descriptor>,
}

/// The constant that a field of a launch's arguments points to.
fn table(code: &Module, call: Value, offset: i64) -> Option<Value> {
    let is_field = |user: &Value| {
        user.is(Opcode::LLVMGetElementPtr) && code.constant_offset(*user) == Some(offset)
    };
    let field = call.operand(ARGUMENTS).users().into_iter().find(is_field)?;
    Some(field.users().first()?.operand(0).underlying_object())
}

impl Launch {
    pub fn all(code: &Module) -> Result<Vec<Launch>> {
        let calls = code.function(LAUNCH).into_iter().flat_map(Value::users);
        let read = |call| {
            Launch::read(code, call).with_context(|| {
                format!(
                    "{}: Berth cannot tell what this construct passes to its kernel",
                    line_of(call)
                )
            })
        };
        calls.map(read).collect()
    }

    fn read(code: &Module, call: Value) -> Option<Launch> {
        let fallback = code.function(&kernel_of(call.operand(KEY))?)?;
        let [kinds, names] = TABLE_OFFSETS.map(|offset| table(code, call, offset));
        // A launch may have only a copy of the constant sizes, which come just before the kinds.
        let sizes = kinds.filter(|kinds| kinds.is_variable()).and_then(Value::previous_variable);
        let [sizes, kinds, names] = [sizes, kinds, names].map(|table| table?.initializer());
        let mut items = Vec::new();
        for (index, kind) in (0..).map_while(|index| kinds?.element(index)).enumerate() {
            let kind = MapType::from_bits_retain(kind.as_integer()? as u64);
            // An item of `has_device_addr` is a literal with no other flag.
            let is_value =
                kind.contains(MapType::LITERAL) && kind.intersects(MapType::TO | MapType::IMPLICIT);
            let value_bytes =
                if is_value { Some(sizes?.element(index)?.as_integer()? as u64) } else { None };
            let name = names.and_then(|names| item_name(names.element(index)?)).unwrap_or_default();
            let item = Item { descriptor: Descriptor::from_name(&name), name, value_bytes };
            items.extend(kind.contains(MapType::KERNEL_PARAMETER).then_some(item));
        }
        let parameters = fallback.parameters();
        let values = parameters.len().checked_sub(items.len())?;
        let is_as_expected = |(index, parameter): (usize, &Value)| match index < values {
            true => parameter.type_of().integer_bits().is_some_and(|bits| bits <= 64),
            false => parameter.type_of().is_pointer(),
        };
        (is_in_target_region(fallback) && parameters.iter().enumerate().all(is_as_expected))
            .then_some(Launch { call, fallback, values, items })
    }

    /// Each with its item's index.
    fn descriptors(&self) -> impl Iterator<Item = (usize, &Descriptor)> {
        let items = self.items.iter().enumerate();
        items.filter_map(|(index, item)| Some((index, item.descriptor.as_ref()?)))
    }

    /// A descriptor's first word is not among them.
    fn words(&self) -> u64 {
        self.values as u64 + self.descriptors().map(|(_, found)| found.words - 1).sum::<u64>()
    }

    /// In the host's code.
    pub fn complete(&self, code: &Module) {
        let failed = self.call.block().successors()[0];
        let is_fallback = |call: &Value| call.callee() == Some(self.fallback);
        let fallback = failed.contents().into_iter().find(is_fallback).expect("Flang calls it");
        let arguments = self.call.operand(ARGUMENTS);
        let bytes = LAUNCH_BYTES + WORD_BYTES * self.words();
        let longer = Builder::at_start(code, self.call.function()).alloca(bytes, WORD_BYTES);
        arguments.replace_with(longer);

        let builder = Builder::before(code, self.call);
        let passed = fallback.arguments();
        let mut values = passed[..self.values].to_vec();
        for (item, descriptor) in self.descriptors() {
            let address = |word| builder.at_offset(passed[self.values + item], WORD_BYTES * word);
            values.extend(
                (1..descriptor.words).map(|word| builder.load(code.integer(64), address(word))),
            );
        }
        for (value, index) in values.into_iter().zip(0..) {
            let slot = builder.at_offset(longer, LAUNCH_BYTES + WORD_BYTES * index);
            builder.store(builder.to_word(value), slot);
        }
        let flags = builder.at_offset(longer, FLAGS_OFFSET);
        let count = code.size(self.words() << VALUE_COUNT_SHIFT);
        builder.store(builder.add(builder.load(code.integer(64), flags), count), flags);

        // Flang would let the host change the original of a scalar that is implicitly `firstprivate`.
        let builder = Builder::at_start(code, self.fallback);
        for (&original, item) in self.fallback.parameters()[self.values..].iter().zip(&self.items) {
            if let Some(bytes) = item.value_bytes {
                let copy = builder.alloca(WORD_BYTES, WORD_BYTES);
                original.replace_uses(copy);
                builder.copy_bytes(original, copy, bytes);
            }
        }
    }

    /// It takes the launch's scratch memory, the items, and the values.
    pub fn make_kernel(&self, code: &Module) -> Value {
        let (word, symbol) = (code.integer(64), self.fallback.name());
        let items = self.items.iter().map(|item| {
            if item.value_bytes.is_some() || item.descriptor.is_some() {
                word
            } else {
                code.pointer()
            }
        });
        let types: Vec<_> = [code.pointer()]
            .into_iter()
            .chain(items)
            .chain(vec![word; self.words() as usize])
            .collect();
        let copy = self.fallback.clone_with_parameters(&types);
        let parameters = copy.parameters();
        let (old, new) = parameters.split_at(self.values + self.items.len());
        let ((old_values, old_items), (items, values)) =
            (old.split_at(self.values), new[1..].split_at(self.items.len()));
        let builder = Builder::at_start(code, copy);
        for (&old, &word) in old_values.iter().zip(values) {
            old.replace_uses(builder.out_of_word(word, old.type_of()));
        }
        let (mut words, mut usual) = (&values[self.values..], Vec::new());
        let mut unpaired: Vec<_> = self.items.iter().map(|item| &*item.name).collect();
        for (index, descriptor) in self.descriptors() {
            let elements = unpaired
                .iter()
                .position(|&name| name == descriptor.array)
                .expect("the driver adds it");
            let own = words.split_off(..descriptor.words as usize - 1).expect("counted above");
            let own = [&[items[elements]], own].concat();
            old_items[index].replace_uses(rebuild(code, &builder, descriptor, &own));
            usual.extend(
                descriptor.usual_stride.map(|stride| (own[Descriptor::FIRST_STRIDE_WORD], stride)),
            );
            unpaired[elements] = "";
        }
        let position =
            |word| new.iter().position(|&parameter| parameter == word).expect("it is one");
        let usual: Vec<_> =
            usual.into_iter().map(|(word, value)| (position(word), value)).collect();
        let named = old_items.iter().zip(items).zip(&self.items);
        for ((&old, &item), Item { name, .. }) in
            named.filter(|(_, item)| item.descriptor.is_none())
        {
            item.set_name(name.split('(').next().unwrap_or_default());
            let variable =
                (!item.type_of().is_pointer()).then(|| builder.alloca(WORD_BYTES, WORD_BYTES));
            variable.inspect(|&variable| _ = builder.store(item, variable));
            old.replace_uses(variable.unwrap_or(item));
        }
        let kernel = copy.drop_parameters(old.len());
        self.fallback.set_name("");
        kernel.set_name(&symbol);
        set_usual_values(kernel, &usual);
        kernel
    }
}

/// Returns the descriptor's address.
fn rebuild(code: &Module, builder: &Builder, descriptor: &Descriptor, words: &[Value]) -> Value {
    let copy = builder.alloca(WORD_BYTES * descriptor.words, WORD_BYTES);
    for (&word, index) in words.iter().zip(0..) {
        builder.store(word, builder.at_offset(copy, WORD_BYTES * index));
    }
    match descriptor.is_optional {
        true => builder.select(
            builder.is_not_zero(words[Descriptor::KIND_WORD]),
            copy,
            code.pointer().zero(),
        ),
        false => copy,
    }
}
