//! Sorts remarks by kernel and variable, and prints them.

use super::records::{Line, Remark};
use std::fmt::{Display, Formatter, Result};

/// For a kind of remark and what its text has in it, the word for a variable's headline.
type Words = [(&'static str, &'static str, &'static str)];

const ACCESSES: &Words = &[
    ("Access", "' is read-only", "read-only"),
    ("Access", "' is written", "written"),
    ("Access", "' is unused", "unused"),
    ("Access", "' is unknown", "used in unknown ways"),
];
const PLACEMENTS: &Words = &[
    ("Constant", "' is read from constant memory when", "in constant memory if it fits"),
    ("Constant", "' is read from constant memory", "in constant memory"),
    ("Texture", "' is read through", "in a texture"),
    ("ReadOnly", "' takes", "on the read-only path"),
    ("TeamMemory", ") is in shared memory", "in shared memory"),
];
const PINS: &Words = &[
    ("HostArray", "' is pinned on the host when", "pinned if it is large"),
    ("HostArray", "' is pinned", "pinned"),
    ("HostArray", "' is not pinned", "not pinned"),
    ("HostArray", "' is left", "left for the runtime to pin"),
];

/// Remarks under their names, in the order in which those first came.
type Groups<'r> = Vec<(&'r str, Vec<&'r Remark>)>;

pub struct Account<'r> {
    kernels: Groups<'r>,
    loops: Vec<&'r Remark>,
    host: Vec<&'r Remark>,
}

impl<'r> Account<'r> {
    /// Each architecture and each source that has a header repeats its remarks.
    pub fn of(remarks: &'r [Remark]) -> Account<'r> {
        let mut seen = std::collections::HashSet::new();
        let remarks: Vec<_> = remarks.iter().filter(|&one| seen.insert(one)).collect();
        let mut kernels = grouped(&remarks, |one| one.kernel.as_deref());
        kernels.sort_by_cached_key(|(name, remarks)| {
            let file = remarks.iter().find_map(|one| Some(one.line.as_ref()?.file.clone()));
            (file, name.rsplit(':').next().and_then(|line| line.parse::<u32>().ok()))
        });
        let mut others: Vec<_> = remarks.into_iter().filter(|one| one.kernel.is_none()).collect();
        others.sort_by_key(|one| &one.line);
        let (loops, host) = others.into_iter().partition(|one| one.id.starts_with("Acc"));
        Account { kernels, loops, host }
    }
}

fn grouped<'r>(remarks: &[&'r Remark], name: impl Fn(&'r Remark) -> Option<&'r str>) -> Groups<'r> {
    let mut groups = Groups::new();
    for (name, remark) in remarks.iter().filter_map(|&one| Some((name(one)?, one))) {
        match groups.iter_mut().find(|(known, _)| *known == name) {
            Some((_, group)) => group.push(remark),
            None => groups.push((name, vec![remark])),
        }
    }
    groups
}

impl Display for Account<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        if self.kernels.is_empty() {
            writeln!(
                out,
                "No kernel was found. OpenACC needs -fopenacc, and CPU-only OpenMP --berth-auto.\n"
            )?;
        }
        for (kernel, remarks) in &self.kernels {
            writeln!(out, "kernel {kernel}")?;
            for (variable, mut remarks) in grouped(remarks, |one| one.variable.as_deref()) {
                remarks.sort_by_key(|one| one.id != "Access");
                writeln!(out, "  {variable}: {}", headline(&remarks))?;
                list(out, "    ", remarks.into_iter())?;
            }
            list(out, "  ", remarks.iter().copied().filter(|one| one.variable.is_none()))?;
            writeln!(out)?;
        }
        for (title, remarks) in [("OpenACC directives", &self.loops), ("host code", &self.host)] {
            if !remarks.is_empty() {
                writeln!(out, "{title}")?;
                list(out, "  ", remarks.iter().copied())?;
                writeln!(out)?;
            }
        }
        writeln!(out, "remarks.md in Berth's manual explains each [ID], and has the remedies.")
    }
}

/// A variable that comes from several allocations, or is in several instances of a kernel, may have
/// several words for one thing.
fn headline(remarks: &[&Remark]) -> String {
    let words = |table: &Words| {
        let fits = |one: &Remark, (id, text, _): (&str, &str, &str)| {
            one.id == id && one.text.contains(text)
        };
        let mut rows: Vec<_> =
            remarks.iter().filter_map(|one| table.iter().position(|&row| fits(one, row))).collect();
        rows.sort_unstable();
        rows.dedup();
        let words: Vec<_> = rows.into_iter().map(|row| table[row].2).collect();
        (!words.is_empty()).then(|| words.join(" or "))
    };
    let placement = words(PLACEMENTS).unwrap_or("in global memory".to_owned());
    let parts: Vec<_> =
        [words(ACCESSES), Some(placement), words(PINS)].into_iter().flatten().collect();
    parts.join("; ")
}

fn list<'r>(
    out: &mut Formatter,
    indent: &str,
    remarks: impl Iterator<Item = &'r Remark>,
) -> Result {
    for Remark { id, is_missed, line, text, .. } in remarks {
        let place =
            line.as_ref().map_or(String::new(), |Line { file, line, column }| match column {
                0 => format!("{file}:{line}: "),
                _ => format!("{file}:{line}:{column}: "),
            });
        let kind = if *is_missed { "missed: " } else { "" };
        writeln!(out, "{indent}{place}{kind}{text} [{id}]")?;
    }
    Ok(())
}
