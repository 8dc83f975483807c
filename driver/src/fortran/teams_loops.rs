//! Flang refuses `cycle` in `teams loop`, and fails on its reductions of arrays. `teams distribute parallel do` has neither fault.

use super::source::{Changes, Source};

const ERRORS: [&str; 2] = ["TEAMS LOOP construct is not allowed", "does not dominate this use"];
const WRITTEN: [&str; 2] = ["teamsloop", "teams distribute parallel do "];

pub fn may_be_cause(errors: &str) -> bool {
    ERRORS.iter().any(|error| errors.contains(error))
}

/// `None` if the preprocessed source has no such loop. One with `bind`, or with a `loop` in it, stays as it is.
pub fn spelt_out(text: &str) -> Option<String> {
    let (source, mut changes) = (Source::read(text, true), Changes::default());
    let texts: Vec<_> = source.statements.iter().map(|statement| &*statement.text).collect();
    for extent in source.do_loops() {
        let Some(directive) = extent.start().checked_sub(1) else { continue };
        let Some((before, clauses)) =
            texts[directive].strip_prefix("!$omp").and_then(|rest| rest.split_once(WRITTEN[0]))
        else {
            continue;
        };
        if before.starts_with("end")
            || clauses.contains("bind(")
            || texts[extent.clone()].iter().any(|text| text.starts_with("!$omploop"))
        {
            continue;
        }
        changes.replace(directive, [format!("!$omp {before} {}{clauses}", WRITTEN[1])]);
        if texts
            .get(extent.end() + 1)
            .is_some_and(|end| end.starts_with("!$ompend") && end.contains(WRITTEN[0]))
        {
            changes.replace(extent.end() + 1, [format!("!$omp end {before} {}", WRITTEN[1])]);
        }
    }
    (!changes.is_empty()).then(|| source.with(&changes))
}
