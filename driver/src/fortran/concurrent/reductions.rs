//! Finds the reduction of a scalar that a loop has not declared.

use super::super::mlir::procedure::Use;
use super::accesses::{Access, place};
use super::body::Body;

impl Body<'_> {
    /// The operator, if the variable is used only in `x = x + …`, or the same with another.
    pub fn reduction(&self, accesses: &[&Access]) -> Option<&'static str> {
        let writes = accesses.iter().filter(|access| access.writes);
        let operators = writes.map(|write| {
            let value = self
                .iteration
                .procedure
                .source(Use(write.node, 0))
                .filter(|_| write.replaces_all())?;
            let operator = self.operator(value)?;
            self.folds(value, operator, write).then_some(operator)
        });
        let operators: Vec<_> = operators.collect::<Option<_>>()?;
        let is_all = operators.len() == accesses.iter().filter(|access| access.reads).count();
        (is_all && operators.iter().all(|&operator| operator == operators[0])).then(|| operators[0])
    }

    fn operator(&self, node: usize) -> Option<&'static str> {
        let procedure = self.iteration.procedure;
        match procedure.name(node) {
            "arith.addf" | "arith.addi" | "arith.subf" | "arith.subi" | "fir.addc" => Some("+"),
            "arith.mulf" | "arith.muli" => Some("*"),
            "arith.maxsi" => Some("max"),
            "arith.minsi" => Some("min"),
            "arith.select" => {
                let test = procedure.source(Use(node, 0))?;
                let comparison = procedure.operation(test).filter(|comparison| {
                    Some(&comparison.operands[..])
                        == procedure.operation(node).map(|choice| &choice.operands[1..])
                })?;
                match (&*comparison.name, comparison.get("predicate")?.split(' ').next()?) {
                    ("arith.cmpf", "2") | ("arith.cmpi", "4") => Some("max"),
                    ("arith.cmpf", "4") | ("arith.cmpi", "2") => Some("min"),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The node is the variable's value, with others folded into it by the operator.
    fn folds(&self, node: usize, operator: &str, variable: &Access) -> bool {
        let procedure = self.iteration.procedure;
        if procedure.is(node, "fir.load") {
            return place(procedure, Use(node, 0))
                .is_some_and(|loaded| loaded.symbol() == variable.symbol());
        }
        let terms = procedure.uses(node).take(if procedure.name(node).starts_with("arith.sub") {
            1
        } else {
            usize::MAX
        });
        self.operator(node) == Some(operator)
            && terms
                .filter_map(|term| procedure.source(term))
                .any(|term| self.folds(term, operator, variable))
    }
}
