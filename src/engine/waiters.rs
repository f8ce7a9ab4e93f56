//! Lets whatever waited for other shards, or for the disk, go on once the answers have come.

use super::context::{Context, Waiter};
use super::keeping::{AfterSync, Keeping};
use super::placement::by_hash;
use super::round::Lane;
use super::{Engine, Envelope, Event};

impl Engine {
    /// Each step can send this shard envelopes, which can end further waits. This goes on until none does.
    pub(super) fn settle_down(&mut self) {
        let shard = self.cx.shard;
        loop {
            self.advance_synced();
            while self.advance_asked(Lane::Taken) | self.advance_asked(Lane::Kept) {}
            while self.advance_passed_on() {}
            if self.outbox(shard).is_empty() && !self.has_synced() {
                return;
            }
            while let Some(envelope) = self.outbox(shard).pop_front() {
                self.receive(shard, envelope);
            }
        }
    }

    fn has_synced(&self) -> bool {
        self.cx.keeping.as_ref().is_some_and(Keeping::has_synced)
    }

    fn advance_synced(&mut self) {
        let cx = &mut self.cx;
        while let Some(then) = cx.keeping.as_mut().and_then(Keeping::next_synced) {
            match then {
                AfterSync::Send(to, Some(number), envelope) => {
                    cx.send_promised(to, number, envelope)
                }
                AfterSync::Send(to, None, envelope) => cx.pass_on(to, envelope),
                AfterSync::Confirm(from) => cx.passed_on.join(Lane::Taken, (from, Lane::Kept)),
                AfterSync::Commit(id) => {
                    (self.transactions).proceed(cx, &mut self.consumers.fanout, id)
                }
            }
        }
    }

    /// Lets the waiters of a finished round go on. Returns whether there may be more to do.
    fn advance_asked(&mut self, lane: Lane) -> bool {
        let mut has_finished = false;
        while let Some(waiter) = self.cx.asked.next_finished(lane) {
            let cx = &mut self.cx;
            has_finished = true;
            self.producers.round_finished(lane);
            match waiter {
                Waiter::Producer(id, Some(cover)) => self.producers.taken(cx, id, cover),
                Waiter::Producer(_, None) | Waiter::Window => {}
                Waiter::Owner(owner, event) => cx.tell(owner, event),
                Waiter::Transaction(id) => {
                    (self.transactions).proceed(cx, &mut self.consumers.fanout, id)
                }
                Waiter::Pledges(id) => self.redeem_and_discharge(id, true),
                Waiter::Announced(owner) => cx.announced(owner),
                Waiter::Promise(number) => cx.log().expect("it made one").done(number),
                Waiter::ClientId(owner, id) => {
                    cx.ask(
                        by_hash(&id, cx.shards),
                        Envelope::ReleaseClientId(owner, id),
                    );
                    (cx.asked).join(Lane::Taken, Waiter::Owner(owner, Event::Synced));
                }
                Waiter::Job(id) => self.jobs.conclude(id),
                Waiter::Seat(address, source) => self.home.welcome(cx, address, *source),
            }
        }
        let cx = &mut self.cx;
        let ask = |home| cx.post.send(home, Envelope::Confirm(lane));
        let Some(waiters) = cx.asked.open(lane, ask) else {
            return has_finished;
        };
        self.producers.round_opened(lane, waiters.iter_mut());
        true
    }

    fn advance_passed_on(&mut self) -> bool {
        let Context {
            passed_on,
            post,
            keeping,
            ..
        } = &mut self.cx;
        while let Some((shard, lane)) = passed_on.next_finished(Lane::Taken) {
            match keeping {
                Some(keeping) if lane == Lane::Kept && keeping.has_unsynced_unsubscription() => {
                    keeping.after_sync(AfterSync::Confirm(shard))
                }
                _ => post.send(shard, Envelope::Confirmed(lane)),
            }
        }
        let ask = |shard| post.send(shard, Envelope::Ping);
        passed_on.open(Lane::Taken, ask).is_some()
    }
}
