//! For each array of each construct, the bytes that its clauses asked for and those that moved.

use crate::counters::{BYTES_TO_DEVICE, BYTES_TO_HOST, COPIES};
use crate::source_line;
use berth_abi::record::Subject;
use berth_abi::report::Array;
use berth_backend::Direction;
use berth_sys::lock::{Mutex, rank};
use berth_sys::settings;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Write;

const UNNAMED: &str = "unnamed data";

/// The default counts only in the totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row(Option<u32>);

/// Each with what forced its latest download, unless a clause has asked for one since.
static ARRAYS: Mutex<Vec<(Array, Option<String>)>, rank::Arrays> = Mutex::new(Vec::new());
static ROWS: Mutex<BTreeMap<(String, String), u32>, rank::ArrayRows> = Mutex::new(BTreeMap::new());

thread_local! {
    static LATEST: Cell<Row> = const { Cell::new(Row(None)) };
}

impl Row {
    pub fn of(name: &str, at: &str) -> Row {
        let (name, at) = (name.to_owned(), at.to_owned());
        Row(Some(*ROWS.lock().entry((at.clone(), name.clone())).or_insert_with(|| {
            let mut arrays = ARRAYS.lock();
            arrays.push((Array { name, at, ..Array::default() }, None));
            arrays.len() as u32 - 1
        })))
    }

    /// In a run with a report, the row of the copy that the thread counted last.
    #[inline]
    pub fn latest() -> Row {
        LATEST.get()
    }

    pub fn name(self) -> String {
        self.0.map_or_else(|| UNNAMED.into(), |index| ARRAYS.lock()[index as usize].0.name.clone())
    }

    pub fn line(self) -> String {
        self.0.map(|index| ARRAYS.lock()[index as usize].0.at.clone()).unwrap_or_default()
    }

    #[inline]
    fn change(self, change: impl FnOnce(&mut Array, &mut Option<String>)) {
        if let Some(index) = self.0 {
            let (array, cause) = &mut ARRAYS.lock()[index as usize];
            change(array, cause);
        }
    }

    #[inline]
    pub fn asked(self, direction: Direction, bytes: usize) {
        self.change(|array, cause| match direction {
            Direction::ToDevice => array.asked_to_device += bytes,
            Direction::ToHost => {
                (array.asked_to_host, *cause) = (array.asked_to_host + bytes, None)
            }
        });
    }

    /// Counts a copy of the program's data.
    pub fn moved(self, direction: Direction, bytes: usize) {
        COPIES.add(1);
        match direction {
            Direction::ToDevice => BYTES_TO_DEVICE.add(bytes),
            Direction::ToHost => BYTES_TO_HOST.add(bytes),
        }
        if settings::get().report.is_some() {
            LATEST.set(self);
            self.change(|array, _| match direction {
                Direction::ToDevice => array.bytes_to_device += bytes,
                Direction::ToHost => array.bytes_to_host += bytes,
            });
        }
    }

    pub fn forced_back(self, cause: impl ToString, bytes: usize) {
        self.change(|array, latest| {
            let cause = latest.insert(cause.to_string());
            *array.forced_back_by.entry(cause.clone()).or_default() += bytes;
        });
    }

    /// Of a copy that is made now.
    pub(crate) fn subject(self, direction: Direction) -> Subject {
        let mut subject = Subject::new(direction.into(), UNNAMED, source_line::line());
        self.change(|array, cause| {
            (subject.name, subject.at) = (array.name.clone(), Some(array.at.clone()));
            subject.cause = cause.clone().filter(|_| direction == Direction::ToHost);
        });
        subject
    }
}

/// Those that asked for a copy, in the order of their first use.
pub fn all() -> Vec<Array> {
    let asked = |array: &&Array| array.asked_to_device + array.asked_to_host > 0;
    ARRAYS.lock().iter().map(|(array, _)| array).filter(asked).cloned().collect()
}

pub fn bytes_not_copied_back(arrays: &[Array]) -> usize {
    arrays.iter().map(|array| array.asked_to_host.saturating_sub(array.bytes_to_host)).sum()
}

pub fn table(arrays: &[Array]) -> String {
    let mut text = String::new();
    if !arrays.is_empty() {
        text.push_str("      asked up      moved up    asked down    moved down  array\n");
    }
    for one in arrays {
        for bytes in
            [one.asked_to_device, one.bytes_to_device, one.asked_to_host, one.bytes_to_host]
        {
            _ = write!(text, "{bytes:>14}");
        }
        _ = writeln!(text, "  {} at {}", one.name, one.at);
        for (cause, bytes) in &one.forced_back_by {
            _ = writeln!(text, "{bytes:>56}    for {cause}");
        }
    }
    text
}
