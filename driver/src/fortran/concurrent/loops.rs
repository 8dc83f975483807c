//! Finds the `do concurrent` loops of a source, and reads their headers.

use super::super::source::{Source, bracketed, do_statement, is_end_do, is_in_name, split};
use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

pub struct Range {
    pub index: String,
    /// The type that the header gives the index.
    pub kind: Option<String>,
    pub first: String,
    pub last: String,
    pub step: String,
}

#[derive(Default)]
pub struct Header {
    pub name: Option<String>,
    pub ranges: Vec<Range>,
    /// From the outermost inwards.
    pub masks: Vec<String>,
    pub local: Vec<String>,
    pub local_init: Vec<String>,
    pub shared: Vec<String>,
    /// Each is an operator and a variable.
    pub reduce: Vec<(String, String)>,
}

/// An outermost loop, with those that it holds and nothing else beside.
pub struct Loop {
    pub header: Header,
    /// The statements that open and that close each, from the outermost inwards.
    pub levels: Vec<RangeInclusive<usize>>,
    /// The first statement of each other `do concurrent` in its body, with the variables that that names.
    pub inner: Vec<(usize, Vec<String>)>,
    /// The names in its statements, but for those of components.
    words: HashSet<String>,
    /// For each `use` of the file that renames, the new name and the module's.
    renames: Rc<Vec<(String, String)>>,
}

impl Loop {
    pub fn statements(&self) -> RangeInclusive<usize> {
        self.levels[0].clone()
    }

    /// Those of its words that may stand for a module's variable.
    pub fn spellings<'l>(&'l self, name: &'l str) -> impl Iterator<Item = &'l str> {
        let new = self.renames.iter().filter(move |(_, old)| old == name).map(|(new, _)| &**new);
        let is_taken = self.renames.iter().any(|(new, old)| new == name && old != name);
        let all: BTreeSet<_> = new.chain((!is_taken).then_some(name)).collect();
        all.into_iter().filter(|&word| self.words.contains(word))
    }
}

fn header(text: &str) -> Option<Header> {
    let (name, _, control) = do_statement(text)?;
    let (control, mut rest) = bracketed(control.strip_prefix("concurrent")?)?;
    let (kind, control) = match split(control, ':')[..] {
        [kind, "", ..] if kind.starts_with("integer") && split(kind, '=').len() == 1 => {
            (Some(kind), &control[kind.len() + 2..])
        }
        _ => (None, control),
    };
    let mut header = Header { name: name.map(str::to_owned), ..Header::default() };
    for part in split(control, ',') {
        let range = part.split_once('=').map(|(index, bounds)| (index, split(bounds, ':')));
        match range.as_ref().map(|(index, bounds)| (index, &bounds[..])) {
            Some((index, [first, last, step @ ..])) if index.chars().all(is_in_name) => {
                header.ranges.push(Range {
                    index: (*index).to_owned(),
                    kind: kind.map(str::to_owned),
                    first: (*first).to_owned(),
                    last: (*last).to_owned(),
                    step: step.first().copied().unwrap_or("1").to_owned(),
                })
            }
            _ => header.masks.push(part.to_owned()),
        }
    }
    while let Some(open) = rest.find('(') {
        let (list, after) = bracketed(&rest[open..])?;
        let (operator, list) = list.split_once(':').unwrap_or(("", list));
        let names = list.split(',').map(str::to_owned);
        match &rest[..open] {
            "local" => header.local.extend(names),
            "local_init" => header.local_init.extend(names),
            "shared" => header.shared.extend(names),
            "reduce" => header.reduce.extend(names.map(|name| (operator.to_owned(), name))),
            _ => {}
        }
        rest = after;
    }
    Some(header)
}

pub fn find(source: &Source) -> Vec<Loop> {
    let (extents, mut found) = (source.do_loops(), Vec::<Loop>::new());
    let text = |index: usize| &*source.statements[index].text;
    let renames = Rc::new(renames(source));
    for extent in &extents {
        let Some(header) = header(text(*extent.start())) else { continue };
        let shares_its_end = extents.iter().filter(|other| other.end() == extent.end()).count() > 1;
        let follows_directive =
            extent.start().checked_sub(1).is_some_and(|before| is_loop_directive(text(before)));
        match found.last_mut().filter(|outer| outer.statements().contains(extent.start())) {
            _ if shares_its_end || follows_directive => {}
            Some(outer) => {
                let level = outer.levels.last().expect("it has one");
                let is_all = *extent == (level.start() + 1..=level.end() - 1)
                    && is_end_do(text(*level.end()));
                if is_all
                    && source.statements[*extent.start()].label.is_none()
                    && outer.header.can_take(&header)
                {
                    outer.header.take(header);
                    outer.levels.push(extent.clone());
                } else {
                    let reduced = header.reduce.into_iter().map(|(_, name)| name);
                    outer.inner.push((
                        *extent.start(),
                        header.local.into_iter().chain(header.local_init).chain(reduced).collect(),
                    ));
                }
            }
            None => found.push(Loop {
                header,
                levels: vec![extent.clone()],
                inner: Vec::new(),
                words: extent.clone().flat_map(|index| words_of(text(index))).collect(),
                renames: renames.clone(),
            }),
        }
    }
    found
}

/// The statements that open a loop with private variables or reductions.
pub fn with_locality(source: &Source) -> impl Iterator<Item = usize> {
    let has_locality =
        |header: Header| header.local.len() + header.local_init.len() + header.reduce.len() > 0;
    (0..source.statements.len())
        .filter(move |&index| header(&source.statements[index].text).is_some_and(has_locality))
}

fn renames(source: &Source) -> Vec<(String, String)> {
    let uses = source.statements.iter().filter(|statement| statement.text.starts_with("use"));
    let items = uses.flat_map(|statement| statement.text.split([',', ':']));
    items
        .filter_map(|item| item.split_once("=>"))
        .map(|(new, old)| (new.to_owned(), old.to_owned()))
        .collect()
}

fn words_of(text: &str) -> Vec<String> {
    let text = do_statement(text).map_or(text, |(_, _, control)| control);
    let variables = text.split(|letter| !is_in_name(letter) && letter != '%');
    variables.filter_map(|variable| variable.split('%').next()).map(str::to_owned).collect()
}

fn is_loop_directive(text: &str) -> bool {
    let Some(directive) =
        text.strip_prefix("!$omp").filter(|directive| !directive.starts_with("end"))
    else {
        return false;
    };
    let names = directive.split('(').next().unwrap_or_default();
    ["do", "loop", "simd", "distribute"].iter().any(|name| names.contains(name))
}

impl Header {
    /// The inner bounds are then worked out once, and even if the outer loop is empty.
    fn can_take(&self, inner: &Header) -> bool {
        let is_plain = |bound: &String| {
            let mut names = bound.split(|letter| !is_in_name(letter));
            let mut calls = bound.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
            let is_inquiry = |before: &str| {
                matches!(
                    before.rsplit(|letter| !is_in_name(letter)).next(),
                    Some("" | "size" | "lbound" | "ubound")
                )
            };
            calls.all(is_inquiry)
                && !bound.contains('/')
                && !names.any(|name| {
                    self.ranges.iter().chain(&inner.ranges).any(|range| range.index == name)
                })
        };
        let mut bounds =
            inner.ranges.iter().flat_map(|range| [&range.first, &range.last, &range.step]);
        self.ranges.iter().map(|range| &range.step).all(is_plain)
            && self.local.iter().all(|name| inner.local.contains(name))
            && self.local_init.is_empty()
            && !self
                .masks
                .iter()
                .flat_map(|mask| mask.split(|letter| !is_in_name(letter)))
                .any(|name| inner.hides(name))
            && bounds.all(is_plain)
            && inner.reduce.iter().all(|reduction| self.reduce.contains(reduction))
    }

    /// Within the loop, the name stands for something else than outside it.
    fn hides(&self, name: &str) -> bool {
        let indices = self.ranges.iter().map(|range| &range.index);
        indices.chain(&self.local).chain(&self.local_init).any(|own| own == name)
    }

    fn take(&mut self, mut inner: Header) {
        inner.shared.retain(|name| self.shared.contains(name));
        inner.masks.splice(0..0, self.masks.drain(..));
        inner.ranges.splice(0..0, self.ranges.drain(..));
        *self = Header { reduce: std::mem::take(&mut self.reduce), ..inner };
    }
}
