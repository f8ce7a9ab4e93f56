//! Holds back some of a consumer's credit: to keep its own buffer short, or its rate down. What it is
//! then not sent waits in the broker, where newer messages can replace it.
//!
//! So staleness and rates need no backlog of their own, and the `Window` that judges a consumer's pace
//! is the one that locks use. A consumer without a bound has no governor.

use std::time::Duration;

use super::window::Window;
use super::{Consumer, Consumers, End};
use crate::config::FeedPolicy;
use crate::engine::context::{Alarm, Context};
use crate::engine::{ConsumerId, Settlement, Tick, Timer};

/// How late a timer may be and still have its messages made up for.
const RATE_SLACK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Bounds {
    pub staleness: Option<Duration>,
    pub rate: Option<u32>,
}

impl Bounds {
    pub fn within(self, policy: &FeedPolicy) -> Self {
        Self {
            staleness: self.staleness.into_iter().chain(policy.staleness_max).min(),
            rate: self.rate.into_iter().chain(policy.rate_max).min(),
        }
    }
}

pub struct Governor {
    pub bounds: Bounds,
    window: Option<Window>,
    /// What its client has left of the credit that it gave, and the most that it has had.
    credit: u32,
    prefetch: u32,
    /// The deliveries that are taken to be in its buffer.
    held: usize,
    /// Under a rate, when it may next be sent a message.
    rests_until: Tick,
    pub timer: Timer,
}

impl Governor {
    /// Returns how many it may be sent now, and when to ask again.
    fn allowance(&mut self, now: Tick) -> (usize, Option<Tick>) {
        let (mut allowed, mut due) = (usize::MAX, None);
        if let Some(window) = &mut self.window {
            if self.credit > 0 && window.size() <= self.held {
                due = window.widens_at(self.held);
            }
            if due.take_if(|due| *due <= now).is_some() {
                window.widen(now, self.held);
            }
            allowed = window.size().saturating_sub(self.held);
        }
        if let Some(rate) = self.bounds.rate {
            if self.rests_until > now {
                return (0, Some(self.rests_until));
            }
            let saved = now.since(self.rests_until).min(RATE_SLACK);
            allowed = allowed.min(1 + (saved.as_secs_f64() * f64::from(rate)) as usize);
        }
        (allowed, due)
    }

    /// If it is allowed nothing, whether that is for its rate and no fault of its client's.
    pub fn is_resting(&self) -> bool {
        self.bounds.rate.is_some() && self.credit > 0
    }

    pub fn note_sent(&mut self, now: Tick, count: u32) {
        if let Some(window) = self.window.as_mut().filter(|_| self.held == 0) {
            window.note_busy(now);
        }
        self.held += count as usize;
        self.credit = self.credit.saturating_sub(count);
        if let Some(rate) = self.bounds.rate.filter(|_| count > 0) {
            let from = if now.since(self.rests_until) <= RATE_SLACK {
                self.rests_until
            } else {
                now
            };
            self.rests_until = from + Duration::from_secs(count.into()) / rate;
        }
    }

    pub fn note_finished(&mut self, now: Tick, count: usize) {
        if let Some(window) = self.window.as_mut().filter(|_| count > 0) {
            window.note_finished(now, count);
        }
        self.held = self.held.saturating_sub(count);
    }

    /// A client that settles nothing shows by its credit what it has made room for.
    pub fn note_credit(&mut self, now: Tick, credit: u32, settlement: Settlement) {
        let before = std::mem::replace(&mut self.credit, credit);
        self.prefetch = self.prefetch.max(credit);
        if settlement == Settlement::OnSend {
            self.note_finished(
                now,
                self.held.saturating_sub((self.prefetch - credit) as usize),
            );
        } else if let Some(window) = self.window.as_mut().filter(|_| before == 0 && credit > 0) {
            window.note_asking(now, self.held);
        }
    }

    pub fn note_starving(&mut self) {
        if let Some(window) = &mut self.window {
            window.note_starving(self.held);
        }
    }
}

impl Consumers {
    /// The same bounds again leave what it has learnt.
    pub(super) fn bound(&mut self, cx: &mut Context, id: ConsumerId, mut bounds: Bounds) {
        let Consumer {
            end,
            governor,
            terms,
            ..
        } = &mut self.consumers[id];
        if let End::Taker(_) = end {
            // Its home keeps a rate, and only outcomes can show its pace.
            bounds.rate = None;
            bounds
                .staleness
                .take_if(|_| terms.settlement == Settlement::OnSend || terms.carrier.is_some());
        }
        if bounds == governor.as_ref().map(|own| own.bounds).unwrap_or_default() {
            return;
        }
        let (credit, held) = end.window(&self.fanout);
        let old = governor.take().inspect(|old| cx.timers.cancel(&old.timer));
        let credit = old.map_or(credit, |old| old.credit);
        let mut window = bounds.staleness.map(Window::for_staleness);
        window.iter_mut().for_each(|own| own.note_busy(cx.now.tick));
        *governor = Some(Box::new(Governor {
            bounds,
            window,
            credit,
            prefetch: credit,
            held,
            rests_until: Tick::ZERO,
            timer: Timer::default(),
        }));
        if let End::Plain(subscription) = *end {
            // The wait here and the wait in its buffer add up.
            let grace =
                (bounds.rate.map(|_| Duration::ZERO)).or(bounds.staleness.map(|own| own / 2));
            self.fanout.conflate_after(subscription, grace);
        }
        self.govern(cx, id);
        self.consumers[id]
            .governor
            .take_if(|own| own.bounds == Bounds::default());
    }

    /// Comes after whatever it has noted, and when its timer has fired.
    #[inline(never)]
    pub fn govern(&mut self, cx: &mut Context, id: ConsumerId) {
        let Consumer {
            end,
            governor: Some(governor),
            ..
        } = &mut self.consumers[id]
        else {
            return;
        };
        let (allowed, due) = governor.allowance(cx.now.tick);
        if let Some(due) = due {
            cx.timers.arm(&mut governor.timer, due, Alarm::Governor(id));
        }
        match end {
            End::Plain(subscription) => {
                let credit = allowed.min(governor.credit as usize) as u32;
                self.fanout
                    .restrict_credit(cx, *subscription, governor.prefetch, credit);
            }
            End::Taker(taker) => taker.limit_held(cx, governor.held.saturating_add(allowed)),
            End::Joining { .. } | End::Closed | End::Left(_) => {}
        }
    }
}
