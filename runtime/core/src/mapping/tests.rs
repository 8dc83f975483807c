//! Holds the table against a model that follows the specification byte by byte.

use super::*;
use berth_sys::address::DeviceRange;
use std::collections::BTreeSet;

const BYTES: usize = 48;
const FIRST: usize = 0x1000;

/// For each byte: the first byte of its mapping, and that mapping's count, at its first byte.
#[derive(Clone)]
struct Model {
    owner: [Option<usize>; BYTES],
    count: [usize; BYTES],
}

type Clause = (std::ops::Range<usize>, MapType);

impl Model {
    /// The mapping that holds all of the bytes.
    fn owner_of(&self, bytes: &std::ops::Range<usize>) -> Option<usize> {
        self.owner[bytes.start]
            .filter(|&first| bytes.clone().all(|byte| self.owner[byte] == Some(first)))
    }

    fn fails_present(&self, (bytes, kind): &Clause) -> bool {
        kind.contains(MapType::PRESENT) && self.owner_of(bytes).is_none()
    }

    /// The bytes that move, or `None` for an error.
    fn enter(&mut self, clauses: &[Clause]) -> Option<BTreeSet<usize>> {
        let (mut counted, mut moved) = (BTreeSet::new(), BTreeSet::new());
        for clause @ (bytes, kind) in clauses {
            if self.fails_present(clause) {
                return None;
            }
            if bytes.clone().all(|byte| self.owner[byte].is_none()) {
                self.owner[bytes.clone()].fill(Some(bytes.start));
            }
            let first = self.owner_of(bytes)?;
            self.count[first] += usize::from(counted.insert(first));
            if kind.contains(MapType::TO)
                && (self.count[first] == 1 || kind.contains(MapType::ALWAYS))
            {
                moved.extend(bytes.clone());
            }
        }
        Some(moved)
    }

    fn exit(&mut self, clauses: &[Clause]) -> Option<BTreeSet<usize>> {
        (!clauses.iter().any(|clause| self.fails_present(clause))).then_some(())?;
        let present: Vec<_> =
            clauses.iter().filter_map(|clause| Some((clause, self.owner_of(&clause.0)?))).collect();
        let mut counted = BTreeSet::new();
        for &((_, kind), first) in &present {
            self.count[first] -= usize::from(counted.insert(first));
            if kind.contains(MapType::DELETE) {
                self.count[first] = 0;
            }
        }
        let moves = |&((_, kind), first): &(&Clause, usize)| {
            kind.contains(MapType::FROM)
                && (self.count[first] == 0 || kind.contains(MapType::ALWAYS))
        };
        let moved =
            present.into_iter().filter(moves).flat_map(|((bytes, _), _)| bytes.clone()).collect();
        self.owner = self.owner.map(|owner| owner.filter(|&first| self.count[first] > 0));
        Some(moved)
    }
}

fn item((bytes, kind): &Clause) -> Item<'static> {
    let range = HostRange { start: HostAddress(FIRST + bytes.start), bytes: bytes.len() };
    Item {
        range,
        base: range.start,
        pointer: None,
        kind: *kind,
        is_shared: false,
        source: None,
        row: Row::default(),
    }
}

/// Device addresses are host addresses plus a constant, so that a wrong translation shows.
fn allocate(_: usize, item: &Item) -> anyhow::Result<Arc<Block>> {
    let range =
        DeviceRange { start: DeviceAddress(item.range.start.0 + FIRST), bytes: item.range.bytes };
    Ok(Arc::new(Block::borrowed(range)))
}

fn moved(plan: Plan) -> BTreeSet<usize> {
    assert!(plan.transfers.iter().all(|one| one.device.0 == one.host.start.0 + FIRST));
    plan.transfers
        .iter()
        .flat_map(|one| one.host.start.0 - FIRST..one.host.end().0 - FIRST)
        .collect()
}

fn random_clause(random: &mut fastrand::Rng) -> Clause {
    let start = 4 * random.usize(..BYTES / 4);
    let end = (start + [2, 4, 4, 8][random.usize(..4)]).min(BYTES);
    let odds = [
        (MapType::TO, 2),
        (MapType::FROM, 2),
        (MapType::ALWAYS, 5),
        (MapType::DELETE, 8),
        (MapType::PRESENT, 40),
    ];
    (
        start..end,
        odds.into_iter()
            .filter(|&(_, one_in)| random.u8(..one_in) == 0)
            .map(|(flag, _)| flag)
            .collect(),
    )
}

#[test]
fn the_table_does_what_the_specification_says() {
    let mut constructs = 0;
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut table, mut model) =
            (Table::default(), Model { owner: [None; BYTES], count: [0; BYTES] });
        for _ in 0..100 {
            let clauses: Vec<_> =
                (0..random.usize(1..4)).map(|_| random_clause(&mut random)).collect();
            let items: Vec<_> = clauses.iter().map(item).collect();
            if table.has_all(&items) {
                let (mut after, nothing) = (model.clone(), Some(BTreeSet::new()));
                assert_eq!(after.enter(&clauses), nothing, "seed {seed}");
                assert_eq!(after.exit(&clauses), nothing, "seed {seed}");
                assert!(after.owner == model.owner && after.count == model.count, "seed {seed}");
            }
            let enters = random.bool();
            // An error ends a program, so most constructs that would make one are drawn again.
            let mut next = model.clone();
            let expected = if enters { next.enter(&clauses) } else { next.exit(&clauses) };
            if expected.is_none() && random.u8(..10) > 0 {
                continue;
            }
            let plan = if enters {
                table.enter(&items, |_, _| (), allocate).map(|(plan, _)| plan)
            } else {
                table.exit(&items, None)
            };
            assert_eq!(plan.ok().map(moved), expected, "seed {seed}");
            if expected.is_none() {
                break;
            }
            (model, constructs) = (next, constructs + 1);
            for byte in 0..BYTES {
                let actual = table
                    .holding(HostAddress(FIRST + byte))
                    .map(|one| (one.host.start.0 - FIRST, one.references));
                assert_eq!(
                    actual,
                    model.owner[byte].map(|first| (first, Some(model.count[first]))),
                    "seed {seed}"
                );
            }
        }
    }
    assert!(constructs > 20_000);
}

#[test]
fn a_pointer_matches_a_section_from_its_base() {
    let mut table = Table::default();
    let section = Item { base: HostAddress(FIRST), ..item(&(16..24, MapType::TO)) };
    table.enter(&[section], |_, _| (), allocate).unwrap();
    let matches = |byte| table.find(&item(&(byte..byte, MapType::empty()))).is_some();
    assert_eq!([0, 15, 16, 23, 24].map(matches), [true, true, true, true, false]);
}

#[test]
fn a_construct_waits_only_for_the_mappings_that_it_needs() {
    let mut table = Table::default();
    let (plan, _) = table.enter(&[item(&(8..16, MapType::TO))], |_, _| (), allocate).unwrap();
    table.begin_transfer(&plan.in_transfer);
    let waits = |table: &Table, bytes| table.must_wait(&[item(&(bytes, MapType::TO))]);
    assert!(waits(&table, 12..14) && waits(&table, 9..9) && !waits(&table, 16..20));
    table.end_transfer(&plan.in_transfer);
    assert!(!waits(&table, 12..14));
}
