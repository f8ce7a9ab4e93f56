//! Names the consumers that are falling behind, whatever the policies say, and remembers those
//! that left in that state. It acts on none: that is for `watch`.
//!
//! One timer serves the whole shard. It runs while messages come, and dies away when they stop.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use tracing::{info, warn};

use super::pace::{Finding, Slowness};
use super::trail::{Counts, Trail};
use super::{Consumer, Consumers, End};
use crate::engine::census::{ConsumerRow, Holder};
use crate::engine::context::{Alarm, Context};
use crate::engine::{ConsumerId, Tick, Timer};

const PERIOD: Duration = Duration::from_secs(1);
const LOOKS_PER_TURN: usize = 64;

/// How long messages may wait for a consumer without a break, and how long it may hold some and
/// acknowledge none.
const BEHIND_MAX: Duration = Duration::from_secs(2);
const SILENCE_MAX: Duration = Duration::from_secs(5);

/// How old a delivery may be that an acknowledgement leaves unsettled, and how young it must be
/// to end a spell. A consumer that keeps up and acknowledges in batches leaves none that is old.
const UNREAD_MAX: Duration = Duration::from_secs(5);
const UNREAD_AFTER_SPELL_MAX: Duration = Duration::from_secs(1);

/// The least time between two spells of one consumer in the log, and the lines of a shard in a
/// period. A spell that is held back is logged later, if it lasts.
const QUIET: Duration = Duration::from_secs(60);
const LINES_MAX: u32 = 20;

const DEPARTED_MAX: usize = 100;

/// Why messages wait for a consumer, in the broker or in its own buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    NoCredit,
    SocketFull,
    NotAcknowledging,
    ReadingSlowly,
    RateLimit,
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoCredit => "no credit",
            Self::SocketFull => "socket full",
            Self::NotAcknowledging => "not acknowledging",
            Self::ReadingSlowly => "reading slowly",
            Self::RateLimit => "rate limit",
        })
    }
}

/// What every consumer notes, once for each batch.
#[derive(Default)]
pub struct Pulse {
    pub delivered: u64,
    pub sent_at: Tick,
    /// When it last acknowledged, or was sent something while it held nothing.
    moved_at: Tick,
    /// When its queue last said that messages wait for it, and when that may next be asked.
    awaited_at: Option<Tick>,
    asks_at: Tick,
    /// As the last look found it.
    spell: Option<(Hindrance, Tick)>,
    trail: Trail,
    is_logged: bool,
    /// What it had been delivered when its spell ended. It has caught up once that is settled.
    owed: Option<u64>,
    quiet_until: Tick,
}

impl Pulse {
    #[inline]
    pub fn note_sent(&mut self, now: Tick, count: u32, was_idle: bool) {
        if count > 0 {
            (self.delivered, self.sent_at) = (self.delivered + u64::from(count), now);
            if was_idle {
                self.moved_at = now;
            }
        }
    }

    #[inline]
    pub fn note_progress(&mut self, now: Tick) {
        self.moved_at = now;
    }

    pub fn note_awaited(&mut self, now: Tick, is_awaited: bool) {
        self.awaited_at = is_awaited.then_some(now);
    }

    /// When the oldest of the deliveries that it holds was sent, if there are several.
    pub fn holds_since(&self, held: usize) -> Option<Tick> {
        self.trail.oldest(self.counts(held))
    }

    fn counts(&self, held: usize) -> Counts {
        Counts {
            delivered: self.delivered,
            settled: self.delivered.saturating_sub(held as u64),
            sent_at: self.sent_at,
            moved_at: self.moved_at,
        }
    }

    /// Whether the log should have it as slow. A backlog that has only moved into its own buffer
    /// looks young there, so the end of a spell is no proof that it has caught up.
    fn is_news(&mut self, counts: Counts) -> bool {
        // A limit that was asked for is no news.
        let is_slow = (self.spell).is_some_and(|(why, _)| why != Hindrance::RateLimit);
        self.owed = (self.is_logged && !is_slow).then(|| self.owed.unwrap_or(counts.delivered));
        is_slow || self.owed.is_some_and(|owed| owed > counts.settled + 1)
    }
}

#[derive(Default)]
pub struct Patrol {
    timer: Timer,
    /// Whether the timer is set for within a period.
    is_stirred: bool,
    /// Of the round that is under way: whom it has reached, and when another must follow.
    last: Option<ConsumerId>,
    again_at: Option<Tick>,
    /// When the log's allowance is next renewed, and what is left of it.
    lines: (Tick, u32),
    departed: VecDeque<ConsumerRow>,
}

impl Patrol {
    /// Messages have come for some consumer.
    #[inline]
    pub fn stir(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_stirred, true) {
            (cx.timers).arm(&mut self.timer, cx.now.tick + PERIOD, Alarm::Patrol);
        }
    }

    fn may_log(&mut self, now: Tick) -> bool {
        if self.lines.0 <= now {
            self.lines = (now + PERIOD, LINES_MAX);
        }
        let left = self.lines.1;
        self.lines.1 = left.saturating_sub(1);
        left > 0
    }
}

impl Consumers {
    /// The timer has fired.
    pub fn patrol(&mut self, cx: &mut Context) {
        let now = cx.now.tick;
        if self.patrol.last.is_none() {
            self.patrol.is_stirred = false;
        }
        for _ in 0..LOOKS_PER_TURN {
            let Some(id) = self.roster.next(&mut self.patrol.last) else {
                let patrol = &mut self.patrol;
                let soon = patrol.is_stirred.then_some(now + PERIOD);
                patrol.last = None;
                if let Some(due) = soon.or(patrol.again_at.take()) {
                    cx.timers.arm(&mut patrol.timer, due, Alarm::Patrol);
                }
                return;
            };
            if let Some(since) = self.look_at(cx, id) {
                let due = now + PERIOD.max(now.since(since) / 8);
                self.patrol.again_at = Some(self.patrol.again_at.map_or(due, |own| own.min(due)));
            }
        }
        let next_turn = now + Duration::from_nanos(1);
        (cx.timers).arm(&mut self.patrol.timer, next_turn, Alarm::Patrol);
    }

    /// If time alone could change the verdict, returns since when the consumer has stood still.
    fn look_at(&mut self, cx: &mut Context, id: ConsumerId) -> Option<Tick> {
        let now = cx.now.tick;
        let spell = self.spell(&self.consumers[id], now);
        let Consumer { end, pulse, .. } = &mut self.consumers[id];
        let held = end.window(&self.fanout).1;
        let counts = pulse.counts(held);
        pulse.trail.note(counts);
        pulse.spell = spell;
        let is_news = pulse.is_news(counts);
        let may_change = is_news != pulse.is_logged && (!is_news || pulse.quiet_until <= now);
        if may_change && self.patrol.may_log(now) {
            pulse.is_logged = is_news;
            pulse.quiet_until = now + QUIET;
            self.row(id, now).inspect(log);
        }
        let Consumer {
            end, pulse, terms, ..
        } = &mut self.consumers[id];
        let mut since = pulse.moved_at;
        let is_at_risk = match end {
            End::Plain(subscription) => {
                let behind_since = self.fanout.behind_since(*subscription);
                since = since.max(behind_since.unwrap_or(since));
                behind_since.is_some() || held > 1
            }
            End::Taker(taker) if !terms.browses && terms.carrier.is_none() => {
                let (vitals, still) = (taker.vitals(), now.since(pulse.moved_at));
                let is_shut = !vitals.has_credit && pulse.delivered > 0;
                if is_shut && still + PERIOD >= SILENCE_MAX && pulse.asks_at <= now {
                    pulse.asks_at = now + (still / 8).min(SILENCE_MAX);
                    taker.ask_if_awaited(cx);
                }
                since = since.max(vitals.handed.map_or(since, |(_, own)| own));
                is_shut || vitals.handed.is_some() || held > 1
            }
            _ => false,
        };
        // Others may take what waits for it, or it may work off what it holds, and nothing stirs
        // the patrol.
        let may_change = !pulse.is_logged || pulse.awaited_at.is_some() || held > 1;
        (is_at_risk && may_change).then_some(since)
    }

    /// What holds it up and since when, if that has gone on for too long.
    pub(super) fn spell(&self, consumer: &Consumer, now: Tick) -> Option<(Hindrance, Tick)> {
        let has_lasted = |since: Tick, max| since.max(self.deaf_until) + max <= now;
        let (pulse, held) = (&consumer.pulse, consumer.end.window(&self.fanout).1);
        let (behind_since, is_awaited) = match &consumer.end {
            &End::Plain(id) if self.fanout.follows_snapshot(id) => {
                let since = self.fanout.behind_since(id);
                (since.map(|own| own.max(pulse.sent_at)), false)
            }
            &End::Plain(id) => (self.fanout.behind_since(id), false),
            End::Taker(_) if consumer.terms.browses || consumer.terms.carrier.is_some() => {
                return None;
            }
            End::Taker(taker) => (
                taker.vitals().handed.map(|(_, since)| since),
                taker.usable_credit() == 0 && pulse.awaited_at > Some(pulse.moved_at),
            ),
            // The engine has ended it, perhaps for this.
            End::Closed => return pulse.spell,
            End::Joining { .. } | End::Left(_) => return None,
        };
        let is_silent = has_lasted(pulse.moved_at, SILENCE_MAX);
        let spell = match behind_since.filter(|&since| has_lasted(since, BEHIND_MAX)) {
            Some(since) => Some((self.hindrance(consumer, now, PERIOD), since)),
            // One message may be a long job, which holds up nothing.
            None if (held > 1 || is_awaited) && is_silent => {
                let why = [Hindrance::NoCredit, Hindrance::NotAcknowledging];
                Some((why[usize::from(held > 0)], pulse.moved_at))
            }
            None => None,
        };
        if is_silent || matches!(spell, Some((Hindrance::SocketFull, _))) {
            return spell;
        }
        let unread = self.unread_since(pulse, held);
        (unread.map(|since| (Hindrance::ReadingSlowly, since))).or(spell)
    }

    /// Since when it has held its oldest delivery, if that was already too long ago when it last
    /// acknowledged.
    fn unread_since(&self, pulse: &Pulse, held: usize) -> Option<Tick> {
        let max = match pulse.spell {
            None | Some((Hindrance::RateLimit, _)) => UNREAD_MAX,
            Some(_) => UNREAD_AFTER_SPELL_MAX,
        };
        let settled_at = pulse.trail.settled_at(pulse.counts(held));
        (pulse.holds_since(held)).filter(|&since| since.max(self.deaf_until) + max <= settled_at)
    }

    fn hindrance(&self, consumer: &Consumer, now: Tick, patience: Duration) -> Hindrance {
        let (has_credit, is_waited_for) = match &consumer.end {
            &End::Plain(id) => (
                self.fanout.has_credit(id),
                self.fanout.behind_since(id).is_some(),
            ),
            End::Taker(taker) => (taker.usable_credit() > 0, taker.vitals().handed.is_some()),
            End::Joining { .. } | End::Closed | End::Left(_) => (false, false),
        };
        let (credit, held) = consumer.end.window(&self.fanout);
        let is_silent = held > 0 && consumer.pulse.moved_at + patience <= now;
        if has_credit && is_waited_for {
            Hindrance::SocketFull
        } else if (consumer.governor.as_ref()).is_some_and(|own| own.is_resting()) && !is_silent {
            Hindrance::RateLimit
        } else if is_silent || credit > 0 {
            Hindrance::NotAcknowledging
        } else {
            Hindrance::NoCredit
        }
    }

    /// Comes before it ends. `condemned` is what a policy has found.
    pub(super) fn note_departure(
        &mut self,
        now: Tick,
        id: ConsumerId,
        condemned: Option<&Finding>,
    ) {
        let consumer = &self.consumers[id];
        let spell = self.spell(consumer, now);
        let slow = (spell.map(|(why, since)| (why, now.since(since))))
            .or(condemned.map(|own| (self.hindrance(consumer, now, Duration::ZERO), own.lag)))
            .filter(|(why, _)| *why != Hindrance::RateLimit);
        // It may have been closed for its pace while it was acknowledging all along.
        let was_moving = condemned.is_some_and(|own| {
            own.slowness != Slowness::Silence
                && now < consumer.pulse.moved_at + own.lag.min(SILENCE_MAX)
        });
        let slow = slow.map(|(why, lag)| match why {
            Hindrance::NotAcknowledging if was_moving => (Hindrance::ReadingSlowly, lag),
            _ => (why, lag),
        });
        let Some(row) = slow.and_then(|_| self.row(id, now)) else {
            return;
        };
        self.consumers[id].pulse.spell = None;
        let left_at = Some(now);
        let row = ConsumerRow {
            slow,
            left_at,
            ..row
        };
        // The policy has its own line.
        if condemned.is_none() && self.patrol.may_log(now) {
            log(&row);
        }
        let departed = &mut self.patrol.departed;
        // A client that keeps coming back must not push out all the others.
        departed.retain(|own| (&own.client, &own.source) != (&row.client, &row.source));
        departed.truncate(DEPARTED_MAX - 1);
        departed.push_front(row);
    }

    pub fn departed(&self) -> impl Iterator<Item = &ConsumerRow> {
        self.patrol.departed.iter()
    }
}

fn log(row: &ConsumerRow) {
    let (destination, subscription) = match &row.source {
        Holder::Queue(name) => (format!("queue://{name}"), None),
        Holder::Topic(name) => (format!("topic://{name}"), None),
        Holder::Wildcard(topics) => (format!("topic://{topics}"), None),
        Holder::Subscription(name, topics) => (format!("topic://{topics}"), Some(name.to_string())),
    };
    let (client, user) = (row.client.as_str(), row.user.as_deref());
    let address = row.address.map(tracing::field::display);
    let skipped = row.counters.map(|own| own.evicted + own.expired);
    let Some((why, lag)) = row.slow.filter(|(why, _)| *why != Hindrance::RateLimit) else {
        return info!(
            client,
            user, address, destination, subscription, skipped, "a consumer has caught up"
        );
    };
    let news = match row.left_at {
        None => "a consumer is falling behind",
        Some(_) => "a consumer that was falling behind has left",
    };
    warn!(
        client,
        user,
        address,
        destination,
        subscription,
        lag = ?Duration::from_millis(lag.as_millis() as u64),
        unsettled = row.unacknowledged,
        waiting = row.waiting,
        skipped,
        "{news}: {why}",
    );
}
