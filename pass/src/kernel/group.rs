//! What the threads of a [group](crate::nest::groups) do together. A group is a part of a warp, a warp, or a block.

use crate::llvm::{Builder, Module, Opcode, Predicate, Value, space};
use crate::nest::accumulators::Accumulator;
use berth_abi::{MOST_IN_GROUP, WARP};

const WORD: u32 = 8;

/// A thread's place in its group.
pub struct Member<'m> {
    module: &'m Module,
    /// The logarithm of its size.
    pub bits: Value,
    pub size: Value,
    pub number: Value,
    pub is_first: Value,
    /// The warp's number for the group's first lane, and its bits for all of them.
    first_lane: Value,
    lanes: Value,
    /// Where the group may be a block: whether it is, and a word of shared memory for each warp.
    block: Option<(Value, Value)>,
}

impl<'m> Member<'m> {
    /// `bits` is the logarithm of the group's size.
    pub fn new(
        module: &'m Module,
        builder: &Builder,
        bits: Value,
        may_be_block: bool,
    ) -> Member<'m> {
        let (one, warp, thread) = (module.int(1), module.int(WARP), builder.register("tid.x"));
        let bits = builder.resize(bits, one.type_of());
        let size = builder.binary(Opcode::LLVMShl, one, bits);
        let number = builder.binary(Opcode::LLVMAnd, thread, builder.subtract(size, one));
        let first_lane = builder.binary(Opcode::LLVMURem, builder.subtract(thread, number), warp);
        let others = builder.subtract(warp, builder.least(size, warp));
        let ones = builder.binary(Opcode::LLVMLShr, module.int(u32::MAX), others);
        let words = || {
            let contents =
                module.integer(8 * WORD).array((MOST_IN_GROUP / WARP).into()).undefined();
            module.define_variable("berth.group", contents, space::SHARED)
        };
        Member {
            module,
            bits,
            size,
            number,
            is_first: builder.compare(Predicate::LLVMIntEQ, number, module.int(0)),
            first_lane,
            lanes: builder.binary(Opcode::LLVMShl, ones, first_lane),
            block: may_be_block.then(|| (builder.is_below(warp, size), words())),
        }
    }

    /// Orders the members' accesses to memory, before an instruction.
    pub fn meet(&self, before: Value) {
        Builder::before(self.module, before).call_void("llvm.nvvm.bar.warp.sync", &[self.lanes]);
        if let Some((is_block, _)) = self.block {
            Builder::before(self.module, Builder::before(self.module, before).if_then(is_block))
                .block_barrier();
        }
    }

    /// The value that the first member has.
    pub fn of_first(&self, before: Value, value: Value) -> Value {
        let value =
            Builder::before(self.module, before).shuffle("idx", self.lanes, value, self.first_lane);
        self.of_warp(before, value, self.module.int(0))
    }

    /// The value that another member has, in a group that is no larger than a warp.
    pub fn of_lane(&self, builder: &Builder, value: Value, number: u32) -> Value {
        builder.shuffle(
            "idx",
            self.lanes,
            value,
            builder.add(self.first_lane, self.module.int(number)),
        )
    }

    /// Every member gets the same bits.
    pub fn reduce(&self, before: Value, sum: &Accumulator, part: Value) -> Value {
        let module = self.module;
        let in_warp = |start, lanes: Value, most: u32| {
            (0..most.ilog2()).fold(start, |own, bit| {
                let (builder, distance) = (Builder::before(module, before), module.int(1 << bit));
                let is_in_group = builder.is_below(distance, lanes);
                builder.value_if(is_in_group, own, |builder| {
                    sum.combine(&builder, own, builder.shuffle("bfly", self.lanes, own, distance))
                })
            })
        };
        let mut whole = in_warp(part, self.size, WARP);
        if self.block.is_some() {
            let builder = Builder::before(module, before);
            let warps = builder.binary(Opcode::LLVMUDiv, self.size, module.int(WARP));
            let source = builder.binary(
                Opcode::LLVMAnd,
                self.number,
                builder.subtract(warps, module.int(1)),
            );
            whole = in_warp(self.of_warp(before, whole, source), warps, MOST_IN_GROUP / WARP);
        }
        match sum.is_commutative() {
            true => whole,
            false => {
                Builder::before(module, before).shuffle("idx", self.lanes, whole, self.first_lane)
            }
        }
    }

    /// In a block, the value that a warp's first lane has. In a smaller group, the member's own.
    fn of_warp(&self, before: Value, value: Value, warp: Value) -> Value {
        let Some((is_block, words)) = self.block else { return value };
        let module = self.module;
        Builder::before(module, before).value_if(is_block, value, |builder| {
            let word = |index| builder.add_bytes(words, builder.multiply(index, module.int(WORD)));
            let own = builder.binary(Opcode::LLVMUDiv, self.number, module.int(WARP));
            builder.store(builder.shuffle("idx", self.lanes, value, module.int(0)), word(own));
            builder.block_barrier();
            let found = builder.load(value.type_of(), word(warp));
            builder.block_barrier();
            found
        })
    }
}
