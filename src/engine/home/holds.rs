//! The producers that get no more credit until a destination of this home has room again.

use std::collections::{BTreeMap, btree_map};
use std::time::Duration;

use super::Target;
use super::admission::Load;
use crate::engine::context::{Alarm, Context};
use crate::engine::{Envelope, ProducerId, Refusal, Room, ShardId, Tick, Timer};

/// Room can come from another shard's memory, which wakes nobody here.
pub const REVIEW_INTERVAL: Duration = Duration::from_millis(10);

/// So few are also looked at in every turn, and resume at once.
const FEW: usize = 16;

struct Hold {
    load: Load,
    deadline: Option<Tick>,
    /// It has credit again, and its messages are refused.
    has_timed_out: bool,
}

#[derive(Default)]
pub struct Holds {
    holds: BTreeMap<((ShardId, ProducerId), Target), Hold>,
    timer: Timer,
}

impl Holds {
    /// An error means that the producer has waited for too long.
    #[cold]
    pub fn hold(
        &mut self,
        cx: &mut Context,
        (producer, target): ((ShardId, ProducerId), Target),
        load: Load,
        (reason, timeout): (Refusal, Option<Duration>),
    ) -> Result<(), Refusal> {
        match self.holds.entry((producer, target)) {
            btree_map::Entry::Occupied(hold) if hold.get().has_timed_out => return Err(reason),
            btree_map::Entry::Occupied(mut hold) => {
                hold.get_mut().load.is_durable |= load.is_durable
            }
            btree_map::Entry::Vacant(vacant) => {
                vacant.insert(Hold {
                    load,
                    deadline: timeout.map(|timeout| cx.now.tick + timeout),
                    has_timed_out: false,
                });
                cx.post.send(producer.0, Envelope::Hold(producer.1));
                (cx.timers).arm(&mut self.timer, cx.now.tick + REVIEW_INTERVAL, Alarm::Holds);
            }
        }
        Ok(())
    }

    pub fn forget(&mut self, producer: (ShardId, ProducerId), target: Target) {
        self.holds.remove(&(producer, target));
    }

    pub fn are_few(&self) -> bool {
        (1..=FEW).contains(&self.holds.len())
    }

    /// `goes_on` asks for another review even if no hold is left.
    pub fn review(
        &mut self,
        cx: &mut Context,
        goes_on: bool,
        mut room: impl FnMut(&Context, Target, Load) -> Room,
    ) {
        self.holds.retain(|&((shard, producer), target), hold| {
            let stays = matches!(room(cx, target, hold.load), Room::Hold(_));
            let is_late = hold
                .deadline
                .is_some_and(|deadline| deadline <= cx.now.tick);
            if (!stays || is_late) && !std::mem::replace(&mut hold.has_timed_out, true) {
                cx.post.send(shard, Envelope::Resume(producer));
            }
            stays
        });
        if goes_on || !self.holds.is_empty() {
            (cx.timers).arm(&mut self.timer, cx.now.tick + REVIEW_INTERVAL, Alarm::Holds);
        }
    }
}
