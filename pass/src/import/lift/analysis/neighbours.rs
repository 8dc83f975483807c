//! Joins [`Reach`]es that lie side by side, such as the fields of a structure, into one that touches the same bytes.
//!
//! A launch then has fewer to evaluate, and can see that together they leave no gap.

use berth_abi::lifted::Reach;
use berth_abi::{Term, Touch};
use std::collections::{HashMap, HashSet};

/// Of those that are wanted, with the loads of their rows. Past the `most`, they lose their addresses.
pub fn joined(all: &[Reach], is_wanted: impl Fn(&Reach) -> bool, most: usize) -> Vec<Reach> {
    let rows: HashSet<_> = all.iter().filter_map(|reach| reach.row).collect();
    let (mut groups, mut group_of) = (Vec::<Vec<(i64, usize)>>::new(), HashMap::new());
    for (index, reach) in all.iter().enumerate().filter(|(_, reach)| is_wanted(reach)) {
        let (rest, offset) = reach.address.as_ref().map(split).unzip();
        let alone = (rows.contains(&index) || reach.touch == Touch::Write).then_some(index);
        let key = (reach.array, reach.row, reach.touch, reach.guard, reach.role, rest, alone);
        let group = *group_of.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push((offset.unwrap_or(0), index));
    }
    let (mut joined, mut numbers) = (Vec::<Reach>::new(), HashMap::new());
    for mut group in groups {
        group.sort_unstable();
        let mut start = None;
        for (offset, index) in group {
            let past_start = start.map(|start: i64| offset.abs_diff(start));
            match past_start.zip(joined.last_mut()).filter(|(past, last)| *past <= last.bytes) {
                Some((past, last)) => last.bytes = last.bytes.max(past + all[index].bytes),
                None => {
                    start = Some(offset);
                    joined.push(all[index].clone());
                }
            }
            numbers.insert(index, joined.len() - 1);
        }
    }
    for (index, reach) in joined.iter_mut().enumerate() {
        reach.row = reach.row.map(|row| numbers[&row]);
        if index >= most {
            (reach.address, reach.guard) = (None, None);
        }
    }
    joined
}

/// The parts of a sum that are no constants, and the rest.
fn split(term: &Term) -> (Vec<&Term>, i64) {
    match term {
        &Term::Constant(number) => (Vec::new(), number),
        Term::Signed(64, whole) => split(whole),
        Term::Sum(parts) => {
            let (rests, offsets): (Vec<_>, Vec<_>) = parts.iter().map(split).unzip();
            (rests.concat(), offsets.into_iter().fold(0, i64::wrapping_add))
        }
        other => (vec![other], 0),
    }
}
