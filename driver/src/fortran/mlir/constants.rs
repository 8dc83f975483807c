//! Named constants that are arrays. Flang has a `target` region use the declaration outside it, and then rejects its own code.

use super::operation::Operation;
use super::{TARGET, VARIABLE, region};
use std::collections::HashMap;

/// Gives each region its own declarations of them.
pub fn with_constants_in_kernels(code: &str) -> String {
    let mut lines: Vec<_> = code.lines().map(str::to_owned).collect();
    let (written, mut definitions) = (code.lines().collect::<Vec<_>>(), HashMap::new());
    for (index, line) in written.iter().enumerate() {
        let Some(operation) = Operation::read(line, |_| true) else { continue };
        if operation.name == "func.func" {
            definitions.clear();
        } else if operation.name == TARGET {
            let body = index + 1..index + 1 + region(line, &written[index + 1..]).len();
            let (mut copies, suffix) = (Vec::new(), format!(".in{index}"));
            for inner in body.clone() {
                let Some(user) = Operation::read(written[inner], |_| true) else { continue };
                for operand in &user.operands {
                    if definition(&definitions, operand).is_some_and(|found| {
                        found.name == VARIABLE && found.has_attribute("parameter")
                    }) {
                        let copy = copy_of(operand, &definitions, &suffix, &mut copies);
                        lines[inner] = lines[inner]
                            .replace(&format!("({operand}"), &format!("({copy}"))
                            .replace(&format!(" {operand}"), &format!(" {copy}"));
                    }
                }
            }
            let start =
                if written[body.start].trim_start().starts_with('^') { body.start } else { index };
            lines[start].extend(copies.iter().map(|copy| format!("\n{copy}")));
        }
        definitions.insert(operation.result().to_owned(), operation);
    }
    lines.join("\n")
}

fn definition<'d>(
    definitions: &'d HashMap<String, Operation>,
    value: &str,
) -> Option<&'d Operation> {
    definitions.get(value.split('#').next()?)
}

/// Adds the operations that compute a value to the `copies`, unless they are there.
fn copy_of(
    value: &str,
    definitions: &HashMap<String, Operation>,
    suffix: &str,
    copies: &mut Vec<Operation>,
) -> String {
    let Some(original) = definition(definitions, value) else { return value.to_owned() };
    let name = format!("%berth{}{suffix}", &original.result()[1..]);
    if !copies.iter().any(|copy| copy.result() == name) {
        let mut copy = original.clone();
        copy.operands = original
            .operands
            .iter()
            .map(|operand| copy_of(operand, definitions, suffix, copies))
            .collect();
        copy.results = copy.results.replacen(original.result(), &name, 1);
        copies.push(copy);
    }
    value.replacen(original.result(), &name, 1)
}
