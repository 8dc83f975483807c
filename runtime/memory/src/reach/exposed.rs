//! The memory whose address foreign code may have learnt. All that it leads to is exposed too.
//!
//! The runtime keeps this record from the start of the process. Once it has to give that up, all memory is exposed.

use super::blocks::Found;
use super::{Foreign, Outcome, Places, Root, Search, libraries};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;

#[derive(Default)]
pub struct Exposed {
    /// A local variable has the frame that it is in.
    variables: Vec<(HostRange, Option<Frame>)>,
    /// The starts of blocks of the heap.
    blocks: Vec<HostAddress>,
}

/// It has ended once its return address is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Frame {
    slot: HostAddress,
    return_address: usize,
}

impl Exposed {
    pub const fn new() -> Exposed {
        Exposed { variables: Vec::new(), blocks: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.variables.is_empty() && self.blocks.is_empty()
    }

    /// Of a call by the function whose return address is in `slot`.
    pub fn add_variables(&mut self, roots: &[Root], slot: HostAddress) {
        let is_live = |frame: Frame| {
            frame.slot > slot && frame.slot.read_word() == frame.return_address
                || frame == Frame::at(slot)
        };
        self.variables.retain(|&(_, frame)| frame.is_none_or(is_live));
        for root in roots {
            let &Root::Object(variable) = root else { continue };
            let is_local = (os::stack_position()..slot).contains(&variable.start);
            let new = (variable, is_local.then(|| Frame::at(slot)));
            if !self.variables.contains(&new) {
                self.variables.push(new);
            }
        }
    }

    /// Searches from what is exposed and from these roots, and exposes the blocks that it comes to.
    pub fn search(&mut self, search: &Search, roots: &[Root]) -> Outcome {
        let follow = |places: &Places| {
            // A local variable of an earlier call may have ended, and a larger one may have its place. The start of
            // a variable may be the end of another.
            let is_sure = |&&(variable, frame): &&(HostRange, Option<Frame>)| {
                frame.is_none() || roots.contains(&Root::Object(variable))
            };
            let sure = self
                .variables
                .iter()
                .filter(is_sure)
                .map(|(variable, _)| variable.start + 1..variable.end());
            let streams = libraries::standard_streams().iter().map(|stream| stream.span());
            let inside = sure.chain(streams).filter(|span| !span.is_empty()).collect();
            let variables = self.variables.iter().map(|&(variable, _)| Root::Object(variable));
            let mut roots: Vec<_> = roots.iter().copied().chain(variables).collect();
            roots.extend(libraries::standard_streams().iter().copied().map(Root::Object));
            for &start in &self.blocks {
                match places.blocks.at(start, places.heap) {
                    Found::Block(block) if block.start == start => roots.push(Root::Word(start)),
                    Found::Unknown => return None,
                    Found::Block(_) | Found::Nothing => {}
                }
            }
            let mut foreign = Foreign { inside, blocks: Vec::new() };
            let outcome = search.follow(&roots, places, Some(&mut foreign))?;
            if let Outcome::Current(_) = outcome {
                self.blocks = foreign.blocks;
            }
            Some(outcome)
        };
        Places::for_search(follow)
    }
}

impl Frame {
    fn at(slot: HostAddress) -> Frame {
        Frame { slot, return_address: slot.read_word() }
    }
}
