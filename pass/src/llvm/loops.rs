//! LLVM's view of a function's loops, and of how values evolve in them.

use super::{Value, shim};
use llvm_sys::prelude::LLVMValueRef;
use std::ffi::{CStr, c_char, c_uint, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

type Raw = *mut c_void;

/// Valid until the function's branches change.
pub struct Loops(Raw);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Loop<'l>(Raw, PhantomData<&'l Loops>);

/// One of scalar evolution's expressions. Equal ones are the same object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Evolution<'l>(Raw, PhantomData<&'l Loops>);

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[expect(dead_code, reason = "the shim makes them")]
pub enum Kind {
    Other,
    /// A constant, or a value that scalar evolution does not look into.
    Value,
    Sum,
    Product,
    /// Unsigned.
    Quotient,
    /// Also a pointer as an integer.
    Truncated,
    Signed,
    Unsigned,
    /// A start, and what each round of a loop adds.
    Recurrence,
    SignedMax,
    UnsignedMax,
    SignedMin,
    UnsignedMin,
}

pub struct Node<'l> {
    pub kind: Kind,
    pub bits: u32,
    pub operands: Vec<Evolution<'l>>,
    pub value: Option<Value>,
    pub in_loop: Option<Loop<'l>>,
}

/// A value to which each iteration of a loop adds the same.
pub struct Recurrence<'l> {
    pub start: Evolution<'l>,
    pub step: Evolution<'l>,
    pub of: Loop<'l>,
}

#[repr(C)]
struct RawNode {
    kind: Kind,
    bits: c_uint,
    operands: c_uint,
    value: LLVMValueRef,
    in_loop: Raw,
}

#[repr(C)]
struct Parts {
    parent: Raw,
    header: LLVMValueRef,
    preheader: LLVMValueRef,
    latch: LLVMValueRef,
    exiting: LLVMValueRef,
    can_be_copied: bool,
}

unsafe extern "C" {
    fn berthAnalyseLoops(function: LLVMValueRef) -> Raw;
    fn berthForgetLoops(loops: Raw);
    fn berthLoopOf(loops: Raw, block: LLVMValueRef) -> Raw;
    fn berthLoopParts(of: Raw, parts: *mut Parts);
    fn berthLoopBlocks(of: Raw, visit: shim::Visitor, context: *mut c_void);
    fn berthDropLoopHint(of: Raw, name: *const c_char);
    fn berthLoopHint(of: Raw, name: *const c_char, number: c_uint);
    fn berthHasLoopHint(of: Raw, name: *const c_char) -> bool;
    fn berthDominates(loops: Raw, first: LLVMValueRef, second: LLVMValueRef) -> bool;
    fn berthRepeats(loops: Raw, of: Raw, exactly: bool) -> Raw;
    fn berthEvolution(loops: Raw, value: LLVMValueRef) -> Raw;
    fn berthEvolutionNode(loops: Raw, evolution: Raw, node: *mut RawNode);
    fn berthEvolutionOperand(evolution: Raw, index: c_uint) -> Raw;
    fn berthIsKnownBefore(loops: Raw, evolution: Raw, before: Raw) -> bool;
    fn berthComputeBefore(loops: Raw, evolution: Raw, before: Raw) -> LLVMValueRef;
}

fn as_loop<'l>(raw: Raw) -> Option<Loop<'l>> {
    (!raw.is_null()).then_some(Loop(raw, PhantomData))
}

fn as_evolution<'l>(raw: Raw) -> Option<Evolution<'l>> {
    (!raw.is_null()).then_some(Evolution(raw, PhantomData))
}

impl Loops {
    pub fn of(function: Value) -> Loops {
        assert!(function.is_function() && !function.is_declaration());
        // SAFETY: it is a function with a body.
        Loops(unsafe { berthAnalyseLoops(function.0) })
    }

    /// The loops that a block is in, from the innermost outwards.
    pub fn around(&self, block: Value) -> impl Iterator<Item = Loop<'_>> {
        assert!(block.is_block());
        // SAFETY: it is a block.
        let innermost = as_loop(unsafe { berthLoopOf(self.0, block.0) });
        std::iter::successors(innermost, |inner| as_loop(inner.parts().parent))
    }

    /// The innermost loop that an instruction is in.
    pub fn holding(&self, instruction: Value) -> Option<Loop<'_>> {
        self.around(instruction.block()).next()
    }

    /// The loops in another, at any depth.
    pub fn within(&self, outer: Loop) -> Vec<Loop<'_>> {
        let started = |block| self.around(block).next().filter(|inner| inner.header() == block);
        outer.blocks().into_iter().skip(1).filter_map(started).collect()
    }

    /// Every way to the second instruction passes the first.
    pub fn dominates(&self, first: Value, second: Value) -> bool {
        assert!(first.is_instruction() && second.is_instruction());
        // SAFETY: both are instructions.
        unsafe { berthDominates(self.0, first.0, second.0) }
    }

    /// How often a loop goes back to its header, `exactly` or at most.
    pub fn repeats(&self, of: Loop, exactly: bool) -> Option<Evolution<'_>> {
        // SAFETY: the loop is of this analysis.
        as_evolution(unsafe { berthRepeats(self.0, of.0, exactly) })
    }

    /// Of an integer or a pointer.
    pub fn evolution(&self, value: Value) -> Option<Evolution<'_>> {
        // SAFETY: the value is live.
        as_evolution(unsafe { berthEvolution(self.0, value.0) })
    }

    pub fn bits(&self, evolution: Evolution) -> u32 {
        self.node(evolution).bits
    }

    /// A constant, or a value that scalar evolution does not look into.
    pub fn value(&self, evolution: Evolution) -> Option<Value> {
        self.node(evolution).value
    }

    pub fn constant(&self, evolution: Evolution) -> Option<i64> {
        self.value(evolution)?.as_integer()
    }

    pub fn recurrence(&self, evolution: Evolution) -> Option<Recurrence<'_>> {
        let node = self.node(evolution);
        let (Kind::Recurrence, &[start, step]) = (node.kind, &node.operands[..]) else {
            return None;
        };
        Some(Recurrence { start, step, of: node.in_loop? })
    }

    /// For [`crate::analysis::formula`], which all others ask.
    pub fn node(&self, evolution: Evolution) -> Node<'_> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the shim fills the node, and says how many operands there are.
        unsafe {
            berthEvolutionNode(self.0, evolution.0, raw.as_mut_ptr());
            let RawNode { kind, bits, operands, value, in_loop } = raw.assume_init();
            let operands = (0..operands)
                .filter_map(|index| as_evolution(berthEvolutionOperand(evolution.0, index)));
            Node {
                kind,
                bits,
                operands: operands.collect(),
                value: Value::new(value),
                in_loop: as_loop(in_loop),
            }
        }
    }

    pub fn is_known_before(&self, evolution: Evolution, before: Loop) -> bool {
        // SAFETY: both are of this analysis, and the loop has a preheader.
        before.preheader().is_some() && unsafe { berthIsKnownBefore(self.0, evolution.0, before.0) }
    }

    /// How often a loop with one exit goes back to its header, by instructions that it adds to the preheader. Any
    /// division in that is by a step, or is one that the program has made by then.
    pub fn compute_repeats(&self, of: Loop) -> Value {
        let repeats = of.ends().and(self.repeats(of, true)).expect("a loop whose rounds are known");
        // SAFETY: it can be computed there.
        Value(unsafe { berthComputeBefore(self.0, repeats.0, of.0) })
    }

    /// Adds instructions to the loop's preheader.
    pub fn compute_before(&self, evolution: Evolution, before: Loop) -> Value {
        assert!(self.is_known_before(evolution, before));
        // SAFETY: it can be computed there.
        Value(unsafe { berthComputeBefore(self.0, evolution.0, before.0) })
    }
}

impl Drop for Loops {
    fn drop(&mut self) {
        // SAFETY: this owns the analysis.
        unsafe { berthForgetLoops(self.0) }
    }
}

impl Loop<'_> {
    fn parts(self) -> Parts {
        let mut parts = MaybeUninit::uninit();
        // SAFETY: the loop is live, and the shim fills the parts.
        unsafe {
            berthLoopParts(self.0, parts.as_mut_ptr());
            parts.assume_init()
        }
    }

    pub fn header(self) -> Value {
        Value(self.parts().header)
    }

    pub fn preheader(self) -> Option<Value> {
        Value::new(self.parts().preheader)
    }

    /// The one block that goes back to the header.
    pub fn latch(self) -> Option<Value> {
        Value::new(self.parts().latch)
    }

    /// The one block that leaves the loop.
    pub fn exiting(self) -> Option<Value> {
        Value::new(self.parts().exiting)
    }

    /// The header, preheader, latch and exit of a loop that is left at its latch alone.
    pub fn ends(self) -> Option<(Value, Value, Value, Value)> {
        let (header, latch) =
            (self.header(), self.latch().filter(|&one| self.exiting() == Some(one))?);
        let exit =
            latch.condition().and(latch.successors().into_iter().find(|&one| one != header))?;
        Some((header, self.preheader()?, latch, exit))
    }

    /// The header is first.
    pub fn blocks(self) -> Vec<Value> {
        // SAFETY: the loop is live.
        shim::collect_values(|visit, list| unsafe { berthLoopBlocks(self.0, visit, list) })
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Value::contents).collect()
    }

    /// Sets one of the loop's properties, such as `llvm.loop.unroll.count`.
    pub fn hint(self, name: &CStr, number: u32) {
        // SAFETY: the loop is live, and LLVM copies the name.
        unsafe { berthLoopHint(self.0, name.as_ptr(), number) }
    }

    pub fn drop_hint(self, name: &CStr) {
        // SAFETY: the loop is live.
        unsafe { berthDropLoopHint(self.0, name.as_ptr()) }
    }

    pub fn has_hint(self, name: &CStr) -> bool {
        // SAFETY: the loop is live.
        unsafe { berthHasLoopHint(self.0, name.as_ptr()) }
    }

    /// Keeps what is needed to copy a loop in LCSSA form after other loops have changed.
    pub fn prepare_copy(self) -> Option<LoopCopy> {
        let preheader = self.preheader().filter(|_| self.parts().can_be_copied)?;
        Some(LoopCopy { blocks: self.blocks(), preheader })
    }
}

pub struct LoopCopy {
    blocks: Vec<Value>,
    preheader: Value,
}

impl LoopCopy {
    /// Returns a branch before the loop, which goes to the copy unless its condition
    /// holds, and the copy's blocks. That condition is `true` so far.
    pub fn make(self) -> (Value, Vec<Value>) {
        let blocks: Vec<_> = self.blocks.iter().map(|block| block.0).collect();
        // SAFETY: they are the blocks of a loop that can be copied.
        let branch =
            Value(unsafe { shim::berthCopyLoop(blocks.as_ptr(), blocks.len(), self.preheader.0) });
        // The shim adds them at the function's end.
        let mut all = branch.function().blocks();
        (branch, all.split_off(all.len() - blocks.len()))
    }
}
