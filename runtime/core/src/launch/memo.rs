//! Remembers what a launch has worked out, for later launches of its kernel that cannot be told from it.
//!
//! Two launches are alike if they ask for the same, have the same operands in blocks of the same extents, and agree in
//! each parameter that a term names. So a coefficient may change from one to the next.

use super::fusion::Fusible;
use super::{Choice, Facts, Request, Target};
use crate::short_lists::Words;
use anyhow::Result;
use berth_backend::{Function, Grid};
use berth_sys::lock::{Mutex, rank};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::sync::{Arc, OnceLock};

/// All are forgotten when there are so many.
const MOST_MEMOS: usize = 1024;

static MEMOS: Mutex<FxHashMap<(Request, Words), Arc<Memo>>, rank::Memos> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub struct Memo {
    pub choice: Choice<'static>,
    pub function: Function,
    pub grid: Grid,
    pub fusible: OnceLock<Option<Arc<Fusible>>>,
}

/// Also tells whether an earlier launch has made it. `None` where the choice depends on more than the launch: on what
/// constant memory holds, or on a block's textures.
pub fn find(target: &Target, facts: &Facts) -> Result<Option<(Arc<Memo>, bool)>> {
    let mut variants = target.kernel.summary.variants.iter();
    if facts.wants_order || variants.any(|variant| !variant.tables.is_empty()) {
        return Ok(None);
    }
    let key = (target.request, words_of(target, facts));
    if let Some(known) = MEMOS.lock().get(&key) {
        return Ok(Some((known.clone(), true)));
    }
    let choice = target.choose(facts).without_tables();
    if choice.outcome.texture {
        return Ok(None);
    }
    let (&function, grid) = target.function_and_grid(facts, &choice)?;
    let memo = Arc::new(Memo { choice, function, grid, fusible: OnceLock::new() });
    let mut memos = MEMOS.lock();
    if memos.len() == MOST_MEMOS {
        memos.clear();
    }
    memos.insert(key, memo.clone());
    Ok(Some((memo, false)))
}

fn words_of(target: &Target, facts: &Facts) -> Words {
    let kernel = target.kernel;
    let mut words = Words::from_slice(&[kernel.number, target.reach(facts.operands).0.into()]);
    for &index in &kernel.parameters_in_terms {
        words.push(facts.parameters.get(index).copied().unwrap_or(0));
    }
    for operand in facts.operands {
        let extent = operand
            .block
            .as_ref()
            .map_or([usize::MAX; 2], |block| [block.range.start.0, block.range.bytes]);
        words.extend_from_slice(&[operand.value.0, extent[0], extent[1]]);
    }
    words
}
