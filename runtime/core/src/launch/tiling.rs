//! Cuts one launch's iterations into the tiles of a variant's [`Layout`].

use super::variant::Refusal;
use crate::short_lists::Few;
use berth_abi::{Axis, Layout, MOST_PLACES, MOST_STAGING, Tiling, WARP};

/// A tile's width and height, as powers of two.
pub type Tile = [u32; 2];

pub const FLAT: Tile = [0, 0];
const WARP_BITS: u32 = WARP.ilog2();
/// A grid may overshoot the places by one block.
pub const MOST_ITERATIONS: u64 = MOST_PLACES - 1024;

/// The tiles that are right for a layout, best first.
pub fn tiles(layout: &Layout) -> &'static [Tile] {
    match (layout.counts.len(), layout.is_warp_wide()) {
        _ if layout.groups.is_some() => &[FLAT],
        (1, false) => &[FLAT],
        (1, true) => &[[WARP_BITS, 0]],
        (_, true) => &[[WARP_BITS, 3], [WARP_BITS, 2], [WARP_BITS, 0]],
        _ if layout.transposes => &[[3, 5], [4, 4], [5, 3], FLAT],
        _ => &[[6, 2], [5, 3], [8, 0], FLAT],
    }
}

/// Takes the first of the `preferences` that leaves few places empty, or else the last.
pub fn plan(
    layout: &Layout,
    parameters: &[usize],
    preferences: &[Tile],
) -> Result<Tiling<usize>, Refusal> {
    const TOO_MANY: Refusal = "its loop is empty, or has 2^31 iterations";
    let count = |term: &berth_abi::Term| {
        u64::try_from(term.value(parameters)?).ok().filter(|&count| count > 0)
    };
    let counts: Few<_> = layout.counts.iter().map(count).collect::<Option<_>>().ok_or(TOO_MANY)?;
    let iterations = counts.iter().fold(1, |all: u64, &count| all.saturating_mul(count));
    let [across, down] = layout.merged.map(u64::from);
    let narrowest = if layout.is_warp_wide() { across * u64::from(WARP) } else { 1 };
    if iterations > MOST_ITERATIONS {
        return Err(TOO_MANY);
    }
    // How many tiles each axis has, and how many iterations they all have room for.
    let cut = |&[width, height]: &Tile| {
        let spans = [across << width, down << height].into_iter().chain(std::iter::repeat(1));
        let tiles: Few<_> =
            counts.iter().zip(spans).map(|(count, span)| count.div_ceil(span)).collect();
        let room = tiles.iter().product::<u64>() * ((across * down) << (width + height));
        ([width, height], tiles, room)
    };
    let mut cuts = preferences.iter().map(cut);
    let last = cuts.clone().next_back();
    let ([width, height], tiles, room) =
        cuts.find(|&(.., room)| room <= iterations + iterations / 16).or(last).ok_or(TOO_MANY)?;
    if counts[0] < narrowest
        || counts.get(1).is_some_and(|&count| count < down)
        || 2 * room > 3 * iterations
    {
        return Err("its loops are too short for its tiles");
    }
    (room <= MOST_ITERATIONS).then_some(()).ok_or(TOO_MANY)?;
    let block = if layout.by_blocks { MOST_STAGING } else { 1 };
    Ok(Tiling {
        first: 0,
        end: (room / (across * down)).next_multiple_of(block.into()) as usize,
        width_bits: width as usize,
        height_bits: height as usize,
        group_bits: 0,
        axes: counts
            .iter()
            .zip(tiles)
            .map(|(&count, tiles)| axis(count as usize, tiles as usize))
            .collect(),
    })
}

/// The division is exact below 2^31 (Granlund and Montgomery), and the multiplier fits 32 bits.
fn axis(count: usize, tiles: usize) -> Axis<usize> {
    let shift = 31 + tiles.next_power_of_two().ilog2() as usize;
    Axis { count, tiles, multiplier: (1_usize << shift).div_ceil(tiles), shift }
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_abi::Term;

    fn planned(counts: &[i64], merged: [u32; 2]) -> Result<Tiling<usize>, Refusal> {
        let counts = counts.iter().copied().map(Term::Constant).collect();
        let layout = Layout {
            counts,
            sharing: Default::default(),
            merged,
            by_warps: false,
            by_blocks: false,
            is_single_pass: false,
            groups: None,
            is_uneven: false,
            transposes: false,
            in_order: false,
        };
        plan(&layout, &[], tiles(&layout))
    }

    #[test]
    fn a_narrow_nest_is_flat_and_a_wide_one_is_tiled() {
        let shape = |counts| planned(counts, [1, 1]).map(|one| (one.width_bits, one.end));
        assert_eq!(shape(&[3, 1000]), Ok((0, 3000)));
        assert_eq!(shape(&[1022, 1022]), Ok((6, 1 << 20)));
    }

    #[test]
    fn what_would_wrap_or_lacks_room_for_members_is_refused() {
        assert!(planned(&[0, 5], [1, 1]).is_err());
        assert!(planned(&[-4, -4], [1, 1]).is_err());
        assert!(planned(&[1 << 16, 1 << 15], [1, 1]).is_err());
        assert!(planned(&[1 << 40, 1 << 40], [1, 1]).is_err());
        assert!(planned(&[127, 64], [4, 4]).is_err());
        assert!(planned(&[128, 3], [4, 4]).is_err());
        assert!(planned(&[128, 4], [4, 4]).is_ok());
    }

    #[test]
    fn the_multiplier_divides_exactly() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..100_000 {
            let bits = random.u32(0..31);
            let tiles = random.usize(1..=1 << bits);
            let Axis { multiplier, shift, .. } = axis(1, tiles);
            assert!(u32::try_from(multiplier).is_ok());
            let multiple = random.usize(tiles..1 << 31) / tiles * tiles;
            for number in [multiple - 1, multiple, (1 << 31) - 1] {
                assert_eq!((number * multiplier) >> shift, number / tiles);
            }
        }
    }
}
