//! The producers that get no more credit until a destination of this home has room again.

use std::collections::{BTreeMap, btree_map};
use std::time::Duration;

use slotmap::SecondaryMap;

use super::Target;
use super::admission::Load;
use crate::engine::context::{Alarm, Context};
use crate::engine::envelope::ProducerAddress;
use crate::engine::memory::REVIEW_INTERVAL;
use crate::engine::{Blocked, Envelope, QueueId, Refusal, Room, Tick, Timer, TopicId};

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
    holds: BTreeMap<(ProducerAddress, Target), Hold>,
    timer: Timer,
    spells: Spells,
}

/// The times in which a destination has held back some producer.
#[derive(Default)]
struct Spells {
    /// How many it holds, and since when it has held any.
    open: BTreeMap<Target, (u32, Tick)>,
    of_topics: SecondaryMap<TopicId, Duration>,
    of_queues: SecondaryMap<QueueId, Duration>,
    in_all: Duration,
}

impl Spells {
    fn release(&mut self, now: Tick, target: Target) {
        let (count, since) = self.open.get_mut(&target).expect("it holds one");
        *count -= 1;
        if *count == 0 {
            let time = now.since(*since);
            self.open.remove(&target);
            self.in_all += time;
            let own = match target {
                Target::Topic(id) => self.of_topics.entry(id).map(|own| own.or_default()),
                Target::Queue(id) => self.of_queues.entry(id).map(|own| own.or_default()),
            };
            own.into_iter().for_each(|own| *own += time);
        }
    }
}

impl Holds {
    /// An error means that the producer has waited for too long.
    #[cold]
    pub fn hold(
        &mut self,
        cx: &mut Context,
        (producer, target): (ProducerAddress, Target),
        load: Load,
        (reason, timeout): (Refusal, Option<Duration>),
    ) -> Result<(), Refusal> {
        match self.holds.entry((producer, target)) {
            btree_map::Entry::Occupied(hold) if hold.get().has_timed_out => return Err(reason),
            btree_map::Entry::Occupied(mut hold) => hold.get_mut().load.include(load),
            btree_map::Entry::Vacant(vacant) => {
                vacant.insert(Hold {
                    load,
                    deadline: timeout.map(|timeout| cx.now.tick + timeout),
                    has_timed_out: false,
                });
                self.spells.open.entry(target).or_insert((0, cx.now.tick)).0 += 1;
                cx.post.send(producer.0, Envelope::Hold(producer.1));
                (cx.timers).arm(&mut self.timer, cx.now.tick + REVIEW_INTERVAL, Alarm::Holds);
            }
        }
        Ok(())
    }

    pub fn forget(&mut self, now: Tick, producer: ProducerAddress, target: Target) {
        if (self.holds.remove(&(producer, target))).is_some_and(|hold| !hold.has_timed_out) {
            self.spells.release(now, target);
        }
    }

    pub fn blocked(&self, now: Tick, target: Target) -> Blocked {
        let past = match target {
            Target::Topic(id) => self.spells.of_topics.get(id),
            Target::Queue(id) => self.spells.of_queues.get(id),
        };
        let (producers, since) = self.spells.open.get(&target).copied().unwrap_or((0, now));
        let time = past.copied().unwrap_or_default() + now.since(since);
        Blocked { time, producers }
    }

    pub fn blocked_in_all(&self, now: Tick) -> Blocked {
        let open = self.spells.open.values();
        Blocked {
            time: (open.clone()).fold(self.spells.in_all, |sum, own| sum + now.since(own.1)),
            producers: open.map(|own| own.0).sum(),
        }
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
                self.spells.release(cx.now.tick, target);
            }
            stays
        });
        if goes_on || !self.holds.is_empty() {
            (cx.timers).arm(&mut self.timer, cx.now.tick + REVIEW_INTERVAL, Alarm::Holds);
        }
    }
}
