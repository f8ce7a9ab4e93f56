//! Takes waiting messages out of a queue in the order of their arrival: to nowhere, to another
//! queue, or back to where they died.
//!
//! A message leaves only once its goal's home has promised room, and then as a dead letter does, so
//! a crash leaves it in one place or the other. The next request for room follows the messages, and
//! so bounds what is on its way.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use smol_str::SmolStr;

use super::{Choice, JobError, JobId, PAUSE, Permission, Progress, STEP_MESSAGES, Step, Word};
use crate::codec::amqp::Value;
use crate::engine::context::Context;
use crate::engine::queue::{Allowance, Queue, Waiting};
use crate::engine::{LETTER_STAMPS, Origin, Refusal, ShardId, SubscriptionName, Tick};
use crate::message::{Kind, Message, Name};
use crate::store::{Intent, Key};

/// A step ends once it has moved this much.
const STEP_BYTES: usize = 256 << 10;

/// Goals whose answers are remembered.
const GOALS_MAX: usize = 1024;

/// How long a goal's disk may be full or behind before that is taken as a refusal.
const DISK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Move,
    Retry,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    Queue(Name),
    /// With the message's topic. It stands for the durable one and the other of its name alike.
    Subscription(Box<SubscriptionName>, Name),
}

impl Goal {
    /// Where a dead letter says that it came from.
    fn of_letter(letter: &Message) -> Result<Self, JobError> {
        let text = |stamp| match letter.property(stamp)?.value() {
            Value::String(text) => Some(SmolStr::new(text)),
            _ => None,
        };
        let [_, _, origin, subscription, client_id] = LETTER_STAMPS;
        let origin = text(origin).filter(|_| letter.is_dead_letter());
        let origin = origin.ok_or(JobError::NoLetter)?;
        let (kind, name) = Kind::split(&origin);
        let name = Name::new(name).ok().filter(|own| !own.is_temporary());
        match (kind, name, text(subscription)) {
            (Some(Kind::Queue), Some(name), _) => Ok(Self::Queue(name)),
            (Some(Kind::Topic), Some(topic), Some(name)) => {
                let name = SubscriptionName {
                    client_id: text(client_id),
                    name,
                    is_durable: true,
                };
                Ok(Self::Subscription(Box::new(name), topic))
            }
            _ => Err(JobError::NoOrigin),
        }
    }

    fn destination(&self) -> (Kind, &Name) {
        match self {
            Self::Queue(name) => (Kind::Queue, name),
            Self::Subscription(_, topic) => (Kind::Topic, topic),
        }
    }

    /// A subscription that is not at its topic's home may be one to a wildcard, which is here.
    pub(super) fn other_home(&self, cx: &Context) -> Option<ShardId> {
        match self {
            Self::Queue(_) => None,
            Self::Subscription(name, _) => Some(cx.home_of_subscription(name)),
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "queue `{name}`"),
            Self::Subscription(name, topic) => write!(f, "subscription `{name}` of `{topic}`"),
        }
    }
}

/// A goal's promise of room.
#[derive(Clone, Copy, Debug)]
pub struct Clearance {
    pub home: ShardId,
    pub key: Key,
    pub is_kept: bool,
    pub allowance: Allowance,
}

enum Purpose {
    Purge,
    /// The same, but what is in pages stays there.
    Empty,
    Move(Goal),
    Retry(Permission),
}

pub struct Transfer {
    purpose: Purpose,
    /// Its sequences are in descending order, and shrink.
    choice: Choice,
    /// The next sequence to look at, and the last. Later messages came after the job began.
    next: u64,
    last: u64,
    /// Until so many have been read back from the pages, `last` is not known.
    paged_until: Option<u64>,
    clearances: HashMap<Goal, Result<Clearance, JobError>>,
    is_asking: bool,
    /// Since when a goal's disk has had no room, and when to ask again.
    strain: Option<(Tick, Tick)>,
}

impl Transfer {
    pub fn purge(queue: &Queue, choice: Choice) -> Self {
        Self::new(queue, choice, Purpose::Purge)
    }

    pub fn emptying(queue: &Queue) -> Self {
        Self::new(queue, Choice::default(), Purpose::Empty)
    }

    pub fn move_to(queue: &Queue, choice: Choice, to: Name) -> Self {
        Self::new(queue, choice, Purpose::Move(Goal::Queue(to)))
    }

    pub fn retry(queue: &Queue, choice: Choice, permission: Permission) -> Self {
        Self::new(queue, choice, Purpose::Retry(permission))
    }

    fn new(queue: &Queue, mut choice: Choice, purpose: Purpose) -> Self {
        if let Some(sequences) = &mut choice.sequences {
            sequences.sort_unstable_by(|a, b| b.cmp(a));
            sequences.dedup();
        }
        let spool = queue.spool();
        let reads_pages = choice.sequences.is_none() && !matches!(purpose, Purpose::Empty);
        Self {
            paged_until: reads_pages.then(|| spool.popped() + spool.len()),
            purpose,
            choice,
            next: 0,
            last: queue.last_sequence(),
            clearances: HashMap::new(),
            is_asking: false,
            strain: None,
        }
    }

    pub fn note_room(&mut self, now: Tick, goal: Goal, clearance: Result<Clearance, JobError>) {
        self.is_asking = false;
        let since = self.strain.take().map_or(now, |(since, _)| since);
        if matches!(clearance, Err(JobError::NoRoom(_, Refusal::Disk)))
            && now < since + DISK_PATIENCE
        {
            self.strain = Some((since, now + PAUSE));
            return;
        }
        if self.clearances.len() >= GOALS_MAX {
            self.clearances.clear();
        }
        self.clearances.insert(goal, clearance);
    }

    pub(super) fn step(
        &mut self,
        cx: &mut Context,
        queue: &mut Queue,
        id: JobId,
        progress: &mut Progress,
    ) -> Step {
        // On a full disk, taking messages away is what makes room.
        let is_behind = (cx.log()).is_some_and(|log| log.is_behind() && !log.is_disk_full());
        let is_crowded = cx.passing_strain().is_some() || !cx.has_room_for_background();
        let rests = self.strain.is_some_and(|(_, until)| cx.now.tick < until);
        if !matches!(self.purpose, Purpose::Empty)
            && (self.is_asking || is_behind || is_crowded || rests)
        {
            return Step::Waits;
        }
        self.follow_pages(queue);
        let mut bytes = 0;
        for _ in 0..STEP_MESSAGES {
            if (self.choice.limit).is_some_and(|limit| progress.done >= limit) {
                return Step::Ends(Ok(()));
            }
            let named = self
                .choice
                .sequences
                .as_ref()
                .map(|own| own.last().copied());
            let found = match named {
                Some(None) => return Step::Ends(Ok(())),
                Some(Some(sequence)) => {
                    (queue.waiting_from(sequence)).filter(|own| own.sequence() == sequence)
                }
                None => match queue.waiting_from(self.next) {
                    Some(found) if found.sequence() <= self.last => Some(found),
                    _ => return self.read_pages(cx, queue),
                },
            };
            let result = match found {
                Some(found) => {
                    let (place, size) = (found.place(), found.message().bytes());
                    let Some(result) = self.send(cx, &found, id).transpose() else {
                        return Step::Waits;
                    };
                    self.next = place.sequence() + 1;
                    if result == Ok(true) {
                        let is_moved = matches!(self.purpose, Purpose::Move(_) | Purpose::Retry(_));
                        queue.withdraw(cx, place, is_moved);
                        bytes += size;
                    }
                    result
                }
                None => Err(JobError::NoMessage),
            };
            match (result, &self.purpose) {
                (Ok(is_taken), _) => progress.done += u64::from(is_taken),
                (Err(error), Purpose::Move(_)) if error != JobError::NoMessage => {
                    return Step::Ends(Err(error));
                }
                (Err(error), _) => {
                    progress.skipped += 1;
                    progress.error.get_or_insert(error);
                }
            }
            self.choice.sequences.as_mut().map(Vec::pop);
            progress.examined += 1;
            progress.total = progress.total.max(progress.examined);
            if bytes >= STEP_BYTES {
                break;
            }
        }
        Step::Again
    }

    fn follow_pages(&mut self, queue: &Queue) {
        if let Some(until) = self.paged_until {
            let beyond = queue.spool().popped().checked_sub(until);
            self.last = queue.last_sequence() - beyond.unwrap_or(0);
            self.paged_until.take_if(|_| beyond.is_some());
        }
    }

    fn read_pages(&self, cx: &mut Context, queue: &mut Queue) -> Step {
        let Some(until) = self.paged_until.filter(|_| !queue.spool().is_empty()) else {
            return Step::Ends(Ok(()));
        };
        match queue.read_pages(cx) {
            true => Step::Waits,
            false => Step::Ends(Err(JobError::OutOfReach(until - queue.spool().popped()))),
        }
    }

    /// Returns whether the message is to leave the queue, or `None` if its goal is being asked.
    fn send(
        &mut self,
        cx: &mut Context,
        found: &Waiting<'_>,
        id: JobId,
    ) -> Result<Option<bool>, JobError> {
        let message = found.message();
        if !found.is_selected_by(self.choice.selector.as_deref()) {
            return Ok(Some(false));
        }
        let (goal, mode) = match &self.purpose {
            Purpose::Purge | Purpose::Empty => return Ok(Some(true)),
            Purpose::Move(goal) => (goal.clone(), Mode::Move),
            Purpose::Retry(_) => (Goal::of_letter(message)?, Mode::Retry),
        };
        let clearance = match self.clearances.get_mut(&goal) {
            Some(Err(error)) => return Err(error.clone()),
            Some(Ok(clearance))
                if clearance.allowance.messages > 0 && clearance.allowance.bytes > 0 =>
            {
                clearance
            }
            _ => return self.ask(cx, id, goal, mode).map(|()| None),
        };
        clearance.allowance.messages -= 1;
        clearance.allowance.bytes = clearance.allowance.bytes.saturating_sub(found.bytes());
        let message = match mode {
            Mode::Move => message.moved(),
            Mode::Retry => message.revived(&LETTER_STAMPS),
        };
        let (key, is_kept) = (clearance.key, clearance.is_kept && message.is_durable());
        let copy = is_kept.then(|| message.clone());
        let (intent, word) = match goal {
            Goal::Queue(name) => {
                let intent = copy.map(|message| Intent::Send {
                    kind: Kind::Queue,
                    name: name.clone(),
                    origin: Origin::BROKER.0,
                    message,
                });
                (intent, Word::ToQueue(name, message))
            }
            Goal::Subscription(_, topic) => {
                let intent = copy.map(|message| Intent::Feed {
                    key,
                    topic: topic.clone(),
                    message,
                });
                (intent, Word::ToSubscription(key, topic, message))
            }
        };
        cx.pass_message(clearance.home, word.envelope(), intent);
        Ok(Some(true))
    }

    fn ask(&mut self, cx: &mut Context, id: JobId, goal: Goal, mode: Mode) -> Result<(), JobError> {
        let (kind, name) = goal.destination();
        if matches!(&self.purpose, Purpose::Retry(may_send) if !may_send(kind, name)) {
            return Err(JobError::Forbidden(goal));
        }
        let home = match self.clearances.get(&goal) {
            Some(Ok(clearance)) => clearance.home,
            _ => cx.home_of(Some(kind), name),
        };
        self.is_asking = true;
        let word = Word::AskRoom((cx.shard, id), goal, mode);
        cx.pass_message(home, word.envelope(), None);
        Ok(())
    }
}
