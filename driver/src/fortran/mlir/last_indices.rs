//! After a `loop` construct, its indices have the values that a serial loop would leave. Flang leaves them as they were.

use super::operation::{Operation, block_arguments};
use super::{Editor, VARIABLE};
use bstr::ByteSlice;

/// What Flang makes of `loop`, each with the number of its list of private variables.
pub const LOWERED: [(&str, usize); 2] = [("omp.simd", 5), ("omp.wsloop", 4)];

/// Only the source tells it from a `do` construct, which leaves its indices alone.
fn is_loop_construct(last_line: &str) -> Option<bool> {
    let (file, position) = last_line.rsplit_once(" loc(\"")?.1.rsplit_once("\":")?;
    let line = position.split(':').next()?.parse::<usize>().ok()?.checked_sub(1)?;
    let text = std::fs::read(file).ok()?.lines().nth(line)?.to_ascii_lowercase().replace(" ", "");
    Some(text.contains_str("$omploop"))
}

impl Editor {
    /// `later` is all the lines after the construct's first, of which so many are its `body`.
    pub(super) fn leave_last_indices(
        &mut self,
        construct: &Operation,
        later: &[&str],
        body: usize,
    ) -> Option<()> {
        let read = |line: &&str, wanted: &str| Operation::read(line, |name| name == wanted);
        let nest = read(later.get(1)?, "omp.loop_nest")
            .filter(|nest| !nest.operands.iter().any(|bound| bound.starts_with("%arg")))?;
        let (_, list) = LOWERED.iter().find(|(name, _)| *name == construct.name)?;
        let (copies, indices) = (block_arguments(later[0]), block_arguments(later[2]));
        let procedure = later[body..].iter().take_while(|line| !line.contains("\"func.func\""));
        for (level, (index, kind)) in indices.iter().enumerate() {
            let assignment = later[..body]
                .iter()
                .filter_map(|line| read(line, "hlfir.assign"))
                .find(|found| found.operands[0] == *index)?;
            let mut declarations = later[..body].iter().filter_map(|line| read(line, VARIABLE));
            let copy = declarations
                .find(|found| assignment.operands[1].split('#').next() == Some(found.result()))?;
            let original = construct
                .group(*list)
                .get(copies.iter().position(|(name, _)| *name == copy.operands[0])?)?;
            if !procedure.clone().any(|line| {
                line.contains(&format!("({original}")) || line.contains(&format!(" {original}"))
            }) || !is_loop_construct(later[body])?
            {
                continue;
            }
            let ([first, last, step], own) = (
                [0, 1, 2].map(|part| &nest.operands[part * indices.len() + level]),
                self.new_name(),
            );
            self.add(
                "unknown",
                [
                    format!("{own}.span = arith.subi {last}, {first} : {kind}"),
                    format!("{own}.reach = arith.addi {own}.span, {step} : {kind}"),
                    format!("{own}.signed = arith.divsi {own}.reach, {step} : {kind}"),
                    format!("{own}.zero = arith.constant 0 : {kind}"),
                    format!("{own}.count = arith.maxsi {own}.signed, {own}.zero : {kind}"),
                    format!("{own}.distance = arith.muli {own}.count, {step} : {kind}"),
                    format!("{own}.end = arith.addi {first}, {own}.distance : {kind}"),
                    format!(
                        "hlfir.assign {own}.end to {original} : {kind}, {}",
                        assignment.operand_types[1]
                    ),
                ],
            );
        }
        Some(())
    }
}
