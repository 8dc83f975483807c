//! Remembers which batches of launches come again, and keeps a graph for each.
//!
//! A batch is compared whole with the graph that it uses, so a hash only decides what is worth recording.

use crate::{Graph, Launch, Queue};
use anyhow::Result;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

const MOST_GRAPHS: usize = 64;
const MOST_SIGHTINGS: usize = 4096;

pub struct Graphs {
    /// A batch is recorded when it comes for this time.
    worth_recording: u32,
    /// The least recently used is first.
    recorded: Vec<Recorded>,
    sightings: HashMap<u64, u32>,
}

struct Recorded {
    launches: Vec<Launch>,
    graph: Box<dyn Graph>,
}

impl Graphs {
    pub fn new(worth_recording: u32) -> Graphs {
        Graphs { worth_recording, recorded: Vec::new(), sightings: HashMap::new() }
    }

    /// Tells whether it has launched the batch.
    pub fn replay(&mut self, batch: &[Launch], queue: &mut dyn Queue) -> Result<bool> {
        let Some(mut chosen) = self.take_for(batch, queue) else { return Ok(false) };
        for (index, (old, new)) in chosen.launches.iter_mut().zip(batch).enumerate() {
            if old != new {
                chosen.graph.update(index, new)?;
                old.clone_from(new);
            }
        }
        chosen.graph.launch(queue)?;
        self.recorded.push(chosen);
        Ok(true)
    }

    /// A graph of the same functions. Arguments that come again get one of their own, which needs no update.
    fn take_for(&mut self, batch: &[Launch], queue: &dyn Queue) -> Option<Recorded> {
        let functions = |launches| <[Launch]>::iter(launches).map(|launch| &launch.function);
        if let Some(same) = self.recorded.iter().rposition(|known| known.launches == batch) {
            return Some(self.recorded.remove(same));
        }
        let similar =
            self.recorded.iter().rposition(|known| functions(&known.launches).eq(functions(batch)));
        let mut hasher = DefaultHasher::new();
        for launch in batch {
            launch.function.handle.hash(&mut hasher);
            similar.inspect(|_| launch.arguments.hash(&mut hasher));
        }
        if self.has_recurred(hasher.finish())
            && let Some(graph) = queue.record(batch)
        {
            if self.recorded.len() == MOST_GRAPHS {
                self.recorded.remove(0);
            }
            return Some(Recorded { launches: batch.to_vec(), graph });
        }
        similar.map(|index| self.recorded.remove(index))
    }

    fn has_recurred(&mut self, hash: u64) -> bool {
        if self.sightings.len() == MOST_SIGHTINGS {
            self.sightings.clear();
        }
        let count = self.sightings.entry(hash).or_default();
        *count = (*count + 1) % self.worth_recording;
        *count == 0
    }
}
