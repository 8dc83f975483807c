//! Sets of the threads of a warp, as a bit for each.

pub const LANES: usize = berth_abi::WARP as usize;

pub fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
