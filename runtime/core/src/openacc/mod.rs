//! OpenACC programs. Their compute constructs arrive as OpenMP's, and their data clauses as calls that
//! change the same mapping table: its `holds` are the structured references, and its `references` the
//! dynamic ones.

pub mod apart;
pub mod choice;
pub mod data;
pub mod rows;
pub mod streams;

use berth_abi::MapType;
use berth_sys::lock::{Mutex, rank};

/// Held from the split of a mapping of rows until it is joined again. It comes before every other lock.
static ROWS: Mutex<(), rank::OpenAccRows> = Mutex::new(());

bitflags::bitflags! {
    /// What a clause does to one of its items. `berth/openacc.h` has the same numbers. With neither
    /// `EXIT` nor `UPDATE`, it enters.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Action: u32 {
        const EXIT = 1;
        const UPDATE = 1 << 1;
        const TO = 1 << 2;
        const FROM = 1 << 3;
        const ALWAYS = 1 << 4;
        const STRUCTURED = 1 << 5;
        const FINALIZE = 1 << 6;
        const ZERO = 1 << 7;
        /// It is an error if the item is not present.
        const PRESENT = 1 << 8;
        /// Nothing is done if it is not.
        const IF_PRESENT = 1 << 9;
        /// No clause names it, and nothing is done if the device has any of it.
        const IF_ABSENT = 1 << 10;
        /// `attach` or `detach`.
        const POINTER = 1 << 11;
        /// A pointer with no bounds, which stands for its target unless it is present itself.
        const BARE = 1 << 12;
    }
}

impl Action {
    pub fn map_type(self) -> MapType {
        let kinds = [
            (Action::TO, MapType::TO),
            (Action::FROM, MapType::FROM),
            (Action::ALWAYS, MapType::ALWAYS),
            (Action::STRUCTURED, MapType::HOLD),
            (Action::FINALIZE, MapType::DELETE),
        ];
        kinds
            .into_iter()
            .filter(|&(action, _)| self.contains(action))
            .map(|(_, kind)| kind)
            .collect()
    }
}
