//! Which of a link's connections may bring messages to a destination.
//!
//! One that has been replaced can still have messages, unread or parked. Its sender has sent them
//! again, or newer ones of their keys in their stead, so they must not enter after those.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::envelope::ProducerAddress;
use crate::engine::{Inlet, Refusal};

#[derive(Default)]
pub struct Inlets {
    /// In the order in which they came.
    open: BTreeMap<Inlet, Vec<ProducerAddress>>,
    /// Those that have yet to bring a message.
    unused: BTreeMap<ProducerAddress, Inlet>,
    replaced: BTreeSet<ProducerAddress>,
}

impl Inlets {
    pub fn open(&mut self, inlet: Inlet, producer: ProducerAddress) {
        self.unused.insert(producer, inlet.clone());
        self.open.entry(inlet).or_default().push(producer);
    }

    pub fn close(&mut self, inlet: &Inlet, producer: ProducerAddress) {
        self.unused.remove(&producer);
        self.replaced.remove(&producer);
        let open = self.open.get_mut(inlet).expect("it was opened");
        open.retain(|&own| own != producer);
        if open.is_empty() {
            self.open.remove(inlet);
        }
    }

    pub fn has_several(&self, inlet: &Inlet) -> bool {
        self.open.get(inlet).is_some_and(|open| open.len() > 1)
    }

    /// A message replaces the connections that came earlier. Merely coming does not: a stalled
    /// shard can open one late that its sender has long given up.
    pub fn admit(&mut self, producer: ProducerAddress) -> Result<(), Refusal> {
        if self.replaced.contains(&producer) {
            return Err(Refusal::Reconnected);
        }
        if let Some(inlet) = self.unused.remove(&producer) {
            let earlier = self.open[&inlet].iter().take_while(|&&own| own != producer);
            self.replaced.extend(earlier);
        }
        Ok(())
    }
}
