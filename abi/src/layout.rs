//! How a variant spreads a loop nest over its threads, and the parameters that tell it.
//!
//! The nest is a box of iterations with one *axis* for each loop. The first axis is the one along
//! which neighbouring threads lie. The box is cut into tiles over the first two axes, and every
//! *place* in every tile has a number. A thread takes the place with its own number in the grid, and
//! every one a whole grid further on. So any grid is right, unless it [`Layout::is_single_pass`].

use crate::Term;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub const WARP: u32 = 32;

/// The threads of the largest group, which is a block. Only [`Levels::Nested`] has groups larger than a warp.
pub const MOST_IN_GROUP: u32 = 512;

/// The threads of the largest block that stages together.
pub const MOST_STAGING: u32 = 256;

/// Places are numbered below this, and a grid has no more threads, so neither wraps at 32 bits.
pub const MOST_PLACES: u64 = 1 << 31;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The iterations along each axis.
    pub counts: Vec<Term>,
    pub sharing: Sharing,
    /// The iterations that one place stands for along the first two axes. They are a warp apart
    /// along the first, and adjacent along the second.
    pub merged: [u32; 2],
    /// A warp's threads work together: a tile is a warp wide, and a block holds whole warps.
    pub by_warps: bool,
    /// So do a block's. Its size divides [`MOST_STAGING`], which divides the number of places.
    pub by_blocks: bool,
    /// Its threads take one place each, which saves the registers for what a loop would keep.
    pub is_single_pass: bool,
    /// A group of threads takes each place, and shares its inner loops.
    pub groups: Option<Groups>,
    /// Iterations run loops whose lengths depend on the data, so some take far longer than others.
    pub is_uneven: bool,
    /// Some accesses are contiguous along the first axis, and others along the second.
    pub transposes: bool,
    /// In tiles of one place, a place's number is that of its iteration in the source's order.
    pub in_order: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    pub rounds: Rounds,
    /// With fewer, the cache serves a thread for each iteration as well.
    pub fewest_rounds: u64,
    pub size: GroupSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupSize {
    Any,
    /// It has so many threads, a part of a warp.
    Lanes(u32),
    /// It is a block of so many threads, whose shared memory holds its iteration's arrays.
    Block(u32),
}

/// What a launch can know of an inner loop's length.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rounds {
    Known(Term),
    /// Each round moves on by so many bytes in an array, and all iterations together are likely to cover it.
    Walk {
        parameter: usize,
        bytes: u64,
    },
    Unknown,
}

/// How the source shares out a nest's iterations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sharing {
    pub levels: Levels,
    /// Nothing can tell how many teams and threads there are, so the launch chooses, whatever the program asks for.
    /// Otherwise a nest of one level is only for launches that leave its number open.
    pub is_free: bool,
}

/// What the iterations are shared among. To ask for only one of them is a promise of order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Levels {
    #[default]
    Both,
    /// As by `distribute` alone. In a variant, each thread stands for a team.
    Teams,
    /// Those of one team.
    Threads,
    /// As [`Levels::Teams`], with parallel loops in the iterations.
    Nested,
}

impl Layout {
    pub fn has_lockstep(&self) -> bool {
        self.by_warps || self.merged != [1, 1]
    }

    pub fn is_warp_wide(&self) -> bool {
        self.by_warps || self.merged[0] > 1
    }
}

/// What a launch passes for a [`Layout`]. Each is a parameter of 64 bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tiling<T> {
    /// The places to run.
    pub first: T,
    pub end: T,
    /// A tile's width and height, as powers of two.
    pub width_bits: T,
    pub height_bits: T,
    /// The threads that take one place together, as a power of two.
    pub group_bits: T,
    pub axes: SmallVec<[Axis<T>; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis<T> {
    pub count: T,
    pub tiles: T,
    /// A place's number times `multiplier`, shifted right by `shift`, is that number over `tiles`.
    pub multiplier: T,
    pub shift: T,
}

impl<T: Copy> Tiling<T> {
    pub fn word_count(axes: usize) -> usize {
        5 + 4 * axes
    }

    pub fn words(&self) -> impl Iterator<Item = T> {
        let axes = self.axes.iter();
        [self.first, self.end, self.width_bits, self.height_bits, self.group_bits]
            .into_iter()
            .chain(axes.flat_map(|axis| [axis.count, axis.tiles, axis.multiplier, axis.shift]))
    }

    pub fn from_words(words: &[T]) -> Option<Tiling<T>> {
        let (&[first, end, width_bits, height_bits, group_bits], axes) =
            words.split_first_chunk()?;
        let axis =
            |&[count, tiles, multiplier, shift]: &[T; 4]| Axis { count, tiles, multiplier, shift };
        Some(Tiling {
            first,
            end,
            width_bits,
            height_bits,
            group_bits,
            axes: axes.as_chunks().0.iter().map(axis).collect(),
        })
    }
}
