//! Each finding, from a run that has it and one that does not.

use super::*;
use berth_abi::record::{Device, Header, Launch, State, Track};
use berth_abi::report::Kernel;

const MIB: usize = 1 << 20;

/// Each event has its subject, microseconds, address and bytes.
fn run_of(subjects: Vec<Subject>, events: &[(usize, u64, usize, usize)]) -> Run {
    let event = |&(subject, microseconds, address, bytes): &(_, u64, _, _)| Event {
        subject,
        end: 1000 * microseconds,
        address,
        bytes,
        ..Event::default()
    };
    let device = Some(Device { number: 0, model: Some("a GPU".into()) });
    let process = Process {
        header: Header { version: 1, program: "a".into(), pid: 1, rank: None, origin: 0 },
        tracks: vec![Track { name: "lane 0".into(), device }],
        events: events.iter().map(event).collect(),
        state: State::default(),
    };
    Run { command: "a".into(), status: Default::default(), subjects, processes: vec![process] }
}

fn lines(run: &Run) -> Vec<String> {
    of(run).iter().map(|one| format!("{} {}: {}", one.cost(), one.place, one.title)).collect()
}

fn copy(kind: Kind) -> Subject {
    Subject::new(kind, "a", Some("x.c:1".into()))
}

fn kernel(name: &str, blocks: u32) -> Subject {
    let launch = Launch { variant: "general".into(), grid: [blocks, 1, 1], block: [32, 1, 1] };
    Subject { launch: Some(launch), ..Subject::new(Kind::Kernel, name, None) }
}

#[test]
fn an_array_that_moves_once_each_way_in_slices_is_no_finding() {
    let events = [(0, 50, 0, MIB), (0, 50, MIB, MIB), (1, 50, 0, 2 * MIB)];
    let run = run_of(vec![copy(Kind::Upload), copy(Kind::Download)], &events);
    assert!(lines(&run).is_empty());
}

#[test]
fn only_the_repeated_share_of_a_copy_costs_and_the_dearest_is_first() {
    let forced = Subject { cause: Some("x.c:9".into()), ..copy(Kind::Download) };
    let events = [(1, 900, 0, MIB), (1, 30, 0, MIB), (0, 900, 0, MIB), (0, 400, 0, 4 * MIB)];
    assert_eq!(
        lines(&run_of(vec![copy(Kind::Upload), forced], &events)),
        [
            "100 µs x.c:1: 'a' is uploaded again",
            "30.0 µs x.c:9: this line brings 'a' back to the host again"
        ]
    );
}

#[test]
fn staging_that_overlaps_its_copy_counts_once() {
    let subjects = vec![Subject { is_staged: true, ..copy(Kind::Upload) }, copy(Kind::Staging)];
    let run = run_of(subjects, &[(0, 200, 0, MIB), (1, 300, 0, MIB)]);
    assert_eq!(lines(&run), ["300 µs x.c:1: 'a' is staged, since it is not pinned"]);
}

#[test]
fn small_work_is_a_finding_only_when_there_is_much_of_it() {
    let run = |times| {
        let events: Vec<_> = (0..times).flat_map(|at| [(0, 3, 0, 0), (1, 2, 8 * at, 8)]).collect();
        run_of(vec![kernel("k", 9), copy(Kind::Upload)], &events)
    };
    assert!(lines(&run(MANY - 1)).is_empty());
    assert_eq!(
        lines(&run(MANY)),
        [
            "300 µs k: kernel 'k' has many short launches",
            "200 µs x.c:1: 'a' moves in many small copies"
        ]
    );
}

#[test]
fn one_block_is_a_finding_on_a_gpu_alone() {
    let mut run =
        run_of(vec![kernel("one", 1), kernel("many", 9)], &[(0, 2000, 0, 0), (1, 2000, 0, 0)]);
    assert_eq!(lines(&run), ["2.00 ms one: kernel 'one' runs as one block"]);
    run.processes[0].tracks[0].device = Some(Device { number: 0, model: None });
    assert!(lines(&run).is_empty());
}

#[test]
fn a_fallback_costs_its_share_unless_berth_chose_it() {
    let mut run = run_of(vec![kernel("k", 9)], &[(0, 100, 0, 0); 4]);
    let fallbacks = [("a pointer's extent is unknown".into(), 1), ("it is timed".into(), 1)].into();
    let counts = Kernel { launches: 4, fallbacks, ..Kernel::default() };
    run.processes[0].state.report.kernels.insert("k".into(), counts);
    assert_eq!(
        lines(&run),
        ["100 µs k: kernel 'k' misses its best variant, because a pointer's extent is unknown"]
    );
}
