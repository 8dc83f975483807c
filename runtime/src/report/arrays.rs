//! For each array of each construct, the bytes that its clauses asked for and those that moved.

use super::{BYTES_TO_DEVICE, BYTES_TO_HOST, COPIES};
use crate::copy::Direction;
use parking_lot::Mutex;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The default counts only in the totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row(Option<u32>);

#[derive(Clone, Default, Serialize)]
pub struct Array {
    name: String,
    /// `file:line` of the construct.
    at: String,
    asked_to_device: usize,
    asked_to_host: usize,
    bytes_to_device: usize,
    bytes_to_host: usize,
    /// The bytes that came back for each line of host code, or for another cause.
    forced_back_by: BTreeMap<String, usize>,
}

static ARRAYS: Mutex<Vec<Array>> = Mutex::new(Vec::new());
static ROWS: Mutex<BTreeMap<(String, String), u32>> = Mutex::new(BTreeMap::new());

impl Row {
    pub fn of(name: &str, at: &str) -> Row {
        let (name, at) = (name.to_owned(), at.to_owned());
        Row(Some(*ROWS.lock().entry((at.clone(), name.clone())).or_insert_with(|| {
            let mut arrays = ARRAYS.lock();
            arrays.push(Array { name, at, ..Array::default() });
            arrays.len() as u32 - 1
        })))
    }

    fn change(self, change: impl FnOnce(&mut Array)) {
        if let Some(index) = self.0 {
            change(&mut ARRAYS.lock()[index as usize]);
        }
    }

    pub fn asked(self, direction: Direction, bytes: usize) {
        self.change(|array| match direction {
            Direction::ToDevice => array.asked_to_device += bytes,
            Direction::ToHost => array.asked_to_host += bytes,
        });
    }

    /// Counts a copy of the program's data.
    pub fn moved(self, direction: Direction, bytes: usize) {
        COPIES.add(1);
        match direction {
            Direction::ToDevice => {
                BYTES_TO_DEVICE.add(bytes);
                self.change(|array| array.bytes_to_device += bytes);
            }
            Direction::ToHost => {
                BYTES_TO_HOST.add(bytes);
                self.change(|array| array.bytes_to_host += bytes);
            }
        }
    }

    pub fn forced_back(self, cause: impl ToString, bytes: usize) {
        self.change(|array| *array.forced_back_by.entry(cause.to_string()).or_default() += bytes);
    }
}

/// Those that asked for a copy, in the order of their first use.
pub fn all() -> Vec<Array> {
    let asked = |array: &&Array| array.asked_to_device + array.asked_to_host > 0;
    ARRAYS.lock().iter().filter(asked).cloned().collect()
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
