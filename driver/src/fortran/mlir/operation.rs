//! An operation's line in MLIR's generic form: `%result = "name"(operands) <{properties}> : (types) -> type loc(place)`.
//! One with a region has only the part before the types there.

use std::fmt;

#[derive(Clone)]
pub struct Operation {
    /// With its `=`, or empty.
    pub results: String,
    pub name: String,
    pub operands: Vec<String>,
    /// The labels of the blocks that it branches to.
    pub successors: Vec<String>,
    /// Each is `key = value`, or a key alone.
    pub(super) properties: Vec<String>,
    pub(super) attributes: String,
    pub operand_types: Vec<String>,
    pub result_types: String,
    pub place: String,
}

/// Splits at the first `separator` that is outside all brackets and strings.
fn split_outside<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (mut depth, mut is_quoted) = (0, false);
    for (index, letter) in text.char_indices() {
        match letter {
            _ if depth == 0 && !is_quoted && text[index..].starts_with(separator) => {
                return Some((&text[..index], &text[index + separator.len()..]));
            }
            // A quote within a string is written `\22`.
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' | '<' => depth += 1,
            '>' if text[..index].ends_with('-') => {}
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
    }
    None
}

fn list(mut text: &str) -> Vec<String> {
    let mut items = Vec::new();
    while !text.is_empty() {
        let (item, rest) = split_outside(text, ", ").unwrap_or((text, ""));
        items.push(item.to_owned());
        text = rest;
    }
    items
}

/// The names and types of the arguments in a block's first line, `^label(%name: type loc(place), ...):`.
pub fn block_arguments(line: &str) -> Vec<(String, String)> {
    let arguments = line.split_once('(').and_then(|(_, rest)| split_outside(rest, ")"));
    let read = |argument: &String| {
        let (name, rest) = argument.split_once(": ")?;
        Some((name.to_owned(), split_outside(rest, " loc(")?.0.to_owned()))
    };
    list(arguments.unwrap_or_default().0).iter().filter_map(read).collect()
}

impl Operation {
    /// `None` also for an operation that is not wanted.
    pub fn read(line: &str, is_wanted: impl Fn(&str) -> bool) -> Option<Operation> {
        let (results, rest) = line.trim_start().split_once('"')?;
        (results.is_empty() || results.starts_with('%')).then_some(())?;
        let (name, rest) = rest.split_once("\"(").filter(|(name, _)| is_wanted(name))?;
        let (operands, rest) = rest.split_once(')')?;
        let (successors, rest) =
            rest.strip_prefix('[').map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
        let (properties, rest) =
            rest.strip_prefix(" <{").map_or(Some(("", rest)), |rest| split_outside(rest, "}>"))?;
        let rest = if rest == OPENS_REGION { " : () ->  loc()" } else { rest };
        let (attributes, rest) = split_outside(rest, " : (")?;
        let (operand_types, rest) = split_outside(rest, ") -> ")?;
        let (result_types, place) = split_outside(rest, " loc(")?;
        Some(Operation {
            results: results.into(),
            name: name.into(),
            operands: list(operands),
            successors: list(successors),
            properties: list(properties),
            attributes: attributes.into(),
            operand_types: list(operand_types),
            result_types: result_types.into(),
            place: place.strip_suffix(')')?.into(),
        })
    }

    /// Of one with regions, from the line that ends those.
    pub fn read_types(&mut self, last: &str) {
        let types = last.split_once(" : (").and_then(|(_, rest)| split_outside(rest, ") -> "));
        self.operand_types = list(types.unwrap_or_default().0);
    }

    /// What other operations call its result, or its results before their `#`.
    pub fn result(&self) -> &str {
        self.results.split([' ', ':']).next().unwrap_or_default()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.properties.iter().find_map(|property| property.strip_prefix(key)?.strip_prefix(" = "))
    }

    /// Of a property with no value.
    pub fn has(&self, key: &str) -> bool {
        self.properties.iter().any(|property| property == key)
    }

    pub fn remove(&mut self, key: &str) {
        self.properties.retain(|property| property.split(' ').next() != Some(key));
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.remove(key);
        self.properties.push(format!("{key} = {value}"));
    }

    /// Of a variable, such as `optional`.
    pub fn has_attribute(&self, attribute: &str) -> bool {
        let attributes = self.get("fortran_attrs").unwrap_or_default();
        attributes.split(['<', ',', ' ', '>']).any(|word| word == attribute)
    }

    pub fn replace_operands<const N: usize>(&mut self, old: [&str; N], new: [String; N]) {
        for operand in &mut self.operands {
            if let Some(index) = old.iter().position(|old| old == operand) {
                operand.clone_from(&new[index]);
            }
        }
    }

    /// How many operands each of its lists has.
    fn sizes(&self) -> Vec<usize> {
        let sizes =
            self.get(SIZES).and_then(|sizes| sizes.strip_prefix("array<i32: ")?.strip_suffix('>'));
        sizes.unwrap_or_default().split(", ").flat_map(str::parse).collect()
    }

    /// One of its lists of operands.
    pub fn group(&self, index: usize) -> &[String] {
        let sizes = self.sizes();
        let first: usize = sizes.iter().take(index).sum();
        &self.operands[first..][..sizes.get(index).copied().unwrap_or(0)]
    }

    /// Each operand comes with its type.
    pub fn set_groups(&mut self, groups: &[&[(&str, &str)]]) {
        let operands = groups.concat().into_iter();
        (self.operands, self.operand_types) =
            operands.map(|(value, kind)| (value.to_owned(), kind.to_owned())).unzip();
        self.set_sizes(groups.iter().map(|group| group.len()).collect());
    }

    pub fn clear_first_group(&mut self) {
        let mut sizes = self.sizes();
        let count = std::mem::take(&mut sizes[0]);
        self.operands.drain(..count);
        self.operand_types.drain(..count);
        self.set_sizes(sizes);
    }

    fn set_sizes(&mut self, sizes: Vec<usize>) {
        let sizes: Vec<_> = sizes.iter().map(usize::to_string).collect();
        self.set(SIZES, &format!("array<i32: {}>", sizes.join(", ")));
    }
}

const OPENS_REGION: &str = " ({";
const SIZES: &str = "operandSegmentSizes";

/// Not for a branch.
impl fmt::Display for Operation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Operation { results, name, attributes, result_types, place, .. } = self;
        let [operands, properties, types] =
            [&self.operands, &self.properties, &self.operand_types].map(|list| list.join(", "));
        write!(out, "{results}\"{name}\"({operands})")?;
        if !properties.is_empty() {
            write!(out, " <{{{properties}}}>")?;
        }
        if place.is_empty() {
            return out.write_str(OPENS_REGION);
        }
        write!(out, "{attributes} : ({types}) -> {result_types} loc({place})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_brackets_hide_separators() {
        let line = r#"%3:2 = "a.b"(%1#0, %2) <{name = "x(1, 2)}>", nowait, operandSegmentSizes = array<i32: 1, 1>}> : (!t<(i1, i8) -> i1>, f32) -> (i1, i1) loc("a) loc(b.f90":1:2)"#;
        let mut read = Operation::read(line, |name| name == "a.b").unwrap();
        assert_eq!((read.result(), read.get("name")), ("%3", Some("\"x(1, 2)}>\"")));
        assert_eq!((read.group(1), read.to_string()), (&["%2".to_owned()][..], line.to_owned()));
        read.clear_first_group();
        assert_eq!(
            (read.group(1), &read.operand_types[..]),
            (&["%2".to_owned()][..], &["f32".to_owned()][..])
        );
        assert!(Operation::read(line, |name| name == "a.c").is_none());
    }
}
