//! A source as Flang's preprocessor prints it, statement by statement, with changes.
//!
//! That text has no comments, and fits both source forms: it breaks a line with `&` in columns 73 and 6.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::RangeInclusive;

const COLUMNS: usize = 72;
const CONTINUATION: usize = 6;

pub struct Statement {
    pub label: Option<u32>,
    /// In lower case and without blanks, apart from its strings. A directive starts with `!`.
    pub text: String,
    /// In quotes, as the preprocessor gives it.
    pub file: String,
    pub line: u32,
    written: String,
    /// The index of its lines among the source's.
    group: usize,
}

pub struct Source {
    pub statements: Vec<Statement>,
    /// Each is a line with its continuations.
    groups: Vec<String>,
}

/// What takes the place of some statements, by their indices. A new statement may start with a label.
#[derive(Clone, Default)]
pub struct Changes(BTreeMap<usize, [Vec<String>; 3]>);

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert_before(&mut self, index: usize, statements: impl IntoIterator<Item = String>) {
        self.0.entry(index).or_default()[0].extend(statements);
    }

    /// There must be one at least.
    pub fn replace(&mut self, index: usize, statements: impl IntoIterator<Item = String>) {
        self.0.entry(index).or_default()[1].extend(statements);
    }

    pub fn insert_after(&mut self, index: usize, statements: impl IntoIterator<Item = String>) {
        self.0.entry(index).or_default()[2].extend(statements);
    }
}

/// The letters that are outside all strings, each with its offset and the depth of the brackets around it.
pub fn outside_strings(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    let (mut quote, mut depth) = (None, 0);
    text.char_indices().filter_map(move |(offset, letter)| {
        match (quote, letter) {
            (Some(open), _) => quote = Some(open).filter(|&open| open != letter),
            (None, '\'' | '"') => quote = Some(letter),
            _ => {
                depth -= i32::from(matches!(letter, ')' | ']'));
                let found = (offset, letter, depth);
                depth += i32::from(matches!(letter, '(' | '['));
                return Some(found);
            }
        }
        None
    })
}

/// Splits where the `separator` is outside all strings and brackets.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let found =
        outside_strings(text).filter(|&(_, letter, depth)| letter == separator && depth <= 0);
    let mut start = 0;
    let ends = found.map(|(offset, ..)| offset).chain([text.len()]);
    ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// What the brackets at the start hold, and what follows them.
pub fn bracketed(text: &str) -> Option<(&str, &str)> {
    let (end, ..) =
        outside_strings(text).find(|&(_, letter, depth)| letter == ')' && depth == 0)?;
    text.starts_with('(').then(|| (&text[1..end], &text[end + 1..]))
}

pub fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$')
}

/// A number at the start, and the rest.
pub fn split_label(text: &str) -> (Option<u32>, &str) {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    (text[..text.len() - rest.len()].parse().ok(), rest)
}

/// A construct's name, its terminal statement's label, and what follows that.
pub fn do_statement(text: &str) -> Option<(Option<&str>, Option<u32>, &str)> {
    let named = text.split_once(':').filter(|(name, _)| name.chars().all(is_in_name));
    let (label, control) = split_label(named.map_or(text, |(_, rest)| rest).strip_prefix("do")?);
    let control = control.trim_start_matches(',');
    let is_loop = match split(control, '=')[..] {
        [_] => {
            control.is_empty()
                || control.starts_with("while(")
                || control.starts_with("concurrent(")
        }
        [variable, bounds, ..] => variable.chars().all(is_in_name) && split(bounds, ',').len() > 1,
        [] => false,
    };
    is_loop.then_some((named.map(|(name, _)| name), label, control))
}

pub fn is_end_do(text: &str) -> bool {
    text.strip_prefix("enddo").is_some_and(|name| name.chars().all(is_in_name))
}

fn squeeze(text: &str) -> String {
    let (mut squeezed, mut end) = (String::new(), 0);
    for (offset, letter, _) in outside_strings(text) {
        squeezed.push_str(&text[end..offset]);
        squeezed.extend((!letter.is_whitespace()).then(|| letter.to_ascii_lowercase()));
        end = offset + letter.len_utf8();
    }
    squeezed + &text[end..]
}

impl Source {
    /// The preprocessor leaves in the lines that are for OpenMP alone.
    pub fn read(text: &str, has_openmp: bool) -> Source {
        let lines = text.lines().map(|line| match line.strip_prefix("!$") {
            Some(_) if !has_openmp => String::new(),
            Some(rest) if rest.starts_with(' ') => format!("  {rest}"),
            _ => line.to_owned(),
        });
        let lines: Vec<_> = lines.collect();
        let mut source = Source { statements: Vec::new(), groups: Vec::new() };
        let (mut file, mut next, mut lines) = ("\"\"", 1, lines.iter().peekable());
        while let Some(first) = lines.next() {
            let (mut group, mut joined, line) = (format!("{first}\n"), first.to_owned(), next);
            next += 1;
            while let Some(more) = lines.next_if(|_| joined.ends_with('&')) {
                if !more.is_empty() {
                    let start = more.get(..CONTINUATION).filter(|start| start.ends_with('&'));
                    joined.pop();
                    joined.push_str(&more[start.map_or(0, str::len)..]);
                }
                group.extend([more, "\n"]);
                next += 1;
            }
            if let Some(mark) = joined.strip_prefix("#line ") {
                let (name, number) =
                    first["#line ".len()..].rsplit_once(' ').unwrap_or((file, mark));
                (file, next) = (name, number.parse().unwrap_or(next));
            } else {
                let parts =
                    if joined.starts_with('!') { vec![&*joined] } else { split(&joined, ';') };
                for written in parts.into_iter().filter(|part| !part.trim().is_empty()) {
                    let squeezed = squeeze(written);
                    let (label, text) = split_label(&squeezed);
                    let (text, file, written) =
                        (text.to_owned(), file.to_owned(), written.trim_start().to_owned());
                    source.statements.push(Statement {
                        label,
                        text,
                        file,
                        line,
                        written,
                        group: source.groups.len(),
                    });
                }
            }
            source.groups.push(group);
        }
        source
    }

    /// Every `do` loop's first and last statement, in the order of the first.
    pub fn do_loops(&self) -> Vec<RangeInclusive<usize>> {
        let (mut open, mut found) = (Vec::<(usize, Option<u32>)>::new(), Vec::new());
        for (index, statement) in self.statements.iter().enumerate() {
            let before = open.len();
            while let Some((first, _)) =
                open.pop_if(|(_, label)| label.is_some() && *label == statement.label)
            {
                found.push(first..=index);
            }
            if is_end_do(&statement.text) && open.len() == before {
                found.extend(open.pop().map(|(first, _)| first..=index));
            } else if let Some((_, label, _)) = do_statement(&statement.text) {
                open.push((index, label));
            }
        }
        found.sort_by_key(|extent| *extent.start());
        found
    }

    pub fn with(&self, changes: &Changes) -> String {
        let mut groups = self.groups.clone();
        let mut first = 0;
        for own in self.statements.chunk_by(|left, right| left.group == right.group) {
            let indices = first..first + own.len();
            first = indices.end;
            if changes.0.range(indices.clone()).next().is_none() {
                continue;
            }
            let Statement { file, line, group, .. } = &own[0];
            let (next, mut text) = (*line as usize + groups[*group].lines().count(), String::new());
            for (statement, index) in own.iter().zip(indices) {
                let [before, mut instead, after] =
                    changes.0.get(&index).cloned().unwrap_or_default();
                if instead.is_empty() {
                    instead.push(statement.written.clone());
                }
                for new in [before, instead, after].concat() {
                    _ = writeln!(text, "#line {file} {line}\n{}", in_columns(&new));
                }
            }
            groups[*group] = format!("{text}#line {file} {next}\n");
        }
        groups.concat()
    }
}

fn in_columns(statement: &str) -> String {
    let (label, rest) = split_label(statement);
    let (start, again, rest) = match statement.split_at_checked(CONTINUATION - 1) {
        Some((sentinel, rest)) if sentinel.starts_with('!') => {
            (sentinel.to_owned(), sentinel, rest)
        }
        _ => (label.map(|label| label.to_string()).unwrap_or_default(), "", rest),
    };
    let letters: Vec<_> = rest.trim_start().chars().collect();
    let pieces: Vec<String> =
        letters.chunks(COLUMNS - CONTINUATION).map(String::from_iter).collect();
    format!("{start:5} {}", pieces.join(&format!("&\n{again:5}&")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_keeps_the_lines_of_the_rest() {
        let text = "#line \"a b.f\" 7\n   10 X = 'A; b'; Do I = 1,&\n     & 2\n      end do\n";
        let source = Source::read(text, false);
        let read: Vec<_> =
            source.statements.iter().map(|found| (found.label, &*found.text, found.line)).collect();
        assert_eq!(read, [(Some(10), "x='A; b'", 7), (None, "doi=1,2", 7), (None, "enddo", 9)]);
        assert_eq!(source.with(&Changes::default()), text);

        let mut changes = Changes::default();
        changes.insert_before(1, [format!("!$omp {}", "x".repeat(70))]);
        let changed = Source::read(&source.with(&changes), true);
        let read: Vec<_> =
            changed.statements.iter().map(|found| (found.text.len(), found.line)).collect();
        assert_eq!(read, [(8, 7), (75, 7), (7, 7), (5, 9)]);
    }
}
