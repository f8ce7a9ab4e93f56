//! The consumers whose sockets or handles this shard owns. Each is a plain subscription in the
//! `Fanout` or a queue's `Taker`; which, only a home may be able to say.

mod census;
mod commands;
mod governor;
mod locks;
mod losses;
mod pace;
mod patrol;
mod reading;
mod rights;
mod taker;
mod trail;
mod watch;
mod window;

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use governor::Governor;
pub use pace::{Backlog, Slowness, Vitals};
pub use patrol::Hindrance;
use patrol::{Patrol, Pulse};
use reading::Cap;
use slotmap::SlotMap;
use smol_str::SmolStr;
use taker::Taker;
use watch::Watch;

use super::context::Context;
use super::envelope::{Joining, Notice};
use super::fanout::{Fanout, TapId};
use super::forwarding::is_topic_only;
use super::network::{Interest, Report};
use super::transactions::Party;
use super::{
    Client, ConsumerId, Counters, Drained, Envelope, Event, Freshness, Leaving, Outcome, Outlet,
    Owner, QueueId, Refusal, Roster, Selection, ShardId, Source, SubscriptionId, Terms, Tick,
    TransactionId,
};
use crate::message::Kind;

struct Consumer {
    owner: Owner,
    client: Rc<Client>,
    /// Kept, since it is still listed after it has gone.
    user: Option<SmolStr>,
    terms: Terms,
    /// As it was asked for, and then as it was found.
    source: Source,
    end: End,
    cap: Cap,
    freshness: Freshness,
    /// Present while it has a bound on its staleness or its rate.
    governor: Option<Box<Governor>>,
    /// Present while a policy tests whether it is slow.
    watch: Option<Box<Watch>>,
    pulse: Pulse,
    /// Whether the router counts it.
    is_wanting: bool,
}

enum End {
    /// With the credit that it has been given meanwhile, and whether it has asked if that is all.
    Joining {
        credit: u32,
        asks: bool,
    },
    Plain(SubscriptionId),
    Taker(Box<Taker>),
    /// Ended by the engine, and kept until its owner has heard.
    Closed,
    /// Its owner has gone before the home has answered.
    Left(Leaving),
}

pub struct Consumers {
    consumers: SlotMap<ConsumerId, Consumer>,
    pub roster: Roster<ConsumerId>,
    pub fanout: Fanout,
    pub patrol: Patrol,
    /// Until then, acknowledgements may have come that the shard did not read.
    deaf_until: Tick,
}

impl Consumers {
    pub fn new(cx: &Context) -> Self {
        Self {
            consumers: SlotMap::default(),
            roster: Roster::default(),
            fanout: Fanout::new(cx),
            patrol: Patrol::default(),
            deaf_until: Tick::ZERO,
        }
    }

    pub fn open(
        &mut self,
        cx: &mut Context,
        (owner, client): (Owner, Rc<Client>),
        mut source: Source,
        mut terms: Terms,
        mut freshness: Freshness,
    ) -> ConsumerId {
        if let Source::Plain(Selection { route, .. }) = &mut source
            && route.kind != Some(Kind::Topic)
            && (route.name.exact()).is_some_and(|name| is_topic_only(&cx.placement, &name))
        {
            route.kind = Some(Kind::Topic);
            freshness.set_retroactive(true);
        }
        // AMQP asks for a browser as it does for a subscription: by asking for copies.
        terms.browses &= matches!(source, Source::Plain(_));
        terms.snapshot = freshness.snapshot;
        let end = End::Joining {
            credit: 0,
            asks: false,
        };
        let id = self.consumers.insert(Consumer {
            owner,
            client,
            user: cx.caller(owner).name().cloned(),
            terms,
            source,
            end,
            cap: Cap::Unsettled,
            freshness,
            governor: None,
            watch: None,
            pulse: Pulse::default(),
            is_wanting: false,
        });
        self.roster.add(id);
        self.route(cx, id);
        id
    }

    /// Sends a joining consumer to the shard that knows about its source.
    fn route(&mut self, cx: &mut Context, id: ConsumerId) {
        let consumer = &mut self.consumers[id];
        let credit = match consumer.end {
            End::Joining { credit, .. } => credit,
            _ => 0,
        };
        if let Err(reason) = consumer.freshness.check(&cx.config, &consumer.source) {
            return consumer.close(cx, reason);
        }
        let permit = cx.permit_to_consume(consumer.owner, &consumer.source, &consumer.terms);
        let home = match &mut consumer.source {
            Source::Plain(selection) if selection.route.kind == Some(Kind::Topic) => {
                if let Err(reason) = permit.to_use(Kind::Topic) {
                    return consumer.close(cx, reason);
                }
                let (owner, wants) = (
                    consumer.owner,
                    (consumer.terms.settlement, consumer.freshness.clone()),
                );
                let subscription =
                    self.fanout
                        .subscribe(cx, (id, owner), (selection, permit), wants);
                self.fanout.set_credit(cx, subscription, credit);
                consumer.end = End::Plain(subscription);
                return self.begin(cx, id);
            }
            Source::Plain(selection) => match selection.route.name.exact() {
                Some(name) => cx.home_of(selection.route.kind, &name),
                None => return consumer.close(cx, Refusal::QueueWildcard),
            },
            Source::Named {
                name, selection, ..
            } => match (selection.route.kind, selection.route.name.exact()) {
                (kind @ (None | Some(Kind::Queue)), Some(queue)) => cx.home_of(kind, &queue),
                _ => {
                    selection.route.kind = Some(Kind::Topic);
                    cx.home_of_subscription(name)
                }
            },
            Source::Existing(name) => cx.home_of_subscription(name),
        };
        let joining = Joining {
            shard: cx.shard,
            consumer: id,
            source: consumer.source.clone(),
            terms: consumer.terms,
            permit,
            caller: cx.caller(consumer.owner),
        };
        cx.ask(home, Envelope::Join(Box::new(joining)));
    }

    /// It has found its source. A named subscription speaks to the router for itself.
    fn begin(&mut self, cx: &mut Context, id: ConsumerId) {
        self.apply_policy(cx, id);
        let consumer = &mut self.consumers[id];
        if consumer.terms.carrier.is_some()
            || (consumer.terms.browses && matches!(consumer.end, End::Taker(_)))
        {
            return;
        }
        if let Source::Plain(selection) = &consumer.source {
            cx.report(Report::Wanted(Interest::new(selection, false)));
            consumer.is_wanting = true;
        }
        let threshold = consumer.client.threshold;
        self.set_threshold(cx, id, threshold);
    }

    pub fn set_threshold(&mut self, cx: &mut Context, id: ConsumerId, threshold: Duration) {
        let ms = threshold.as_millis().try_into().unwrap_or(u32::MAX);
        match &mut self.consumers[id].end {
            End::Plain(subscription) => self.fanout.set_threshold(*subscription, ms),
            End::Taker(taker) => taker.set_threshold(cx, ms),
            End::Joining { .. } | End::Closed | End::Left(_) => {}
        }
    }

    pub fn notice(&mut self, cx: &mut Context, from: ShardId, id: ConsumerId, notice: Notice) {
        let Some(consumer) = self.consumers.get_mut(id) else {
            return;
        };
        match (notice, &mut consumer.end) {
            // It will be told again when it is seated.
            (Notice::Locking(_), End::Joining { .. } | End::Left(_)) => {}
            (Notice::Seated(seat, _), &mut End::Left(leaving)) => {
                Taker::new(cx, consumer.owner, (from, seat), consumer.terms).leave(cx, leaving);
                self.remove(id);
            }
            (Notice::NoQueue(joining), &mut End::Left(Leaving::Unsubscribed))
                if matches!(joining.source, Source::Named { .. }) =>
            {
                consumer.source = joining.source;
                self.route(cx, id);
            }
            (_, End::Left(_)) => self.remove(id),
            (Notice::Seated(seat, seating), &mut End::Joining { credit, asks }) => {
                let mut taker = Taker::new(cx, consumer.owner, (from, seat), consumer.terms);
                taker.stream = seating.stream;
                taker.set_locking(cx, seating.locking);
                // There may have been a reload meanwhile.
                let allowed = cx.check_consumer(consumer.owner, &seating.source, &consumer.terms);
                if let Err(reason) =
                    allowed.and(consumer.freshness.check(&cx.config, &seating.source))
                {
                    taker.leave(cx, Leaving::Closed);
                    return consumer.close(cx, reason);
                }
                (consumer.source, consumer.end) = (seating.source, End::Taker(Box::new(taker)));
                cx.tell(consumer.owner, Event::Opened);
                self.begin(cx, id);
                self.set_credit(cx, id, credit);
                if asks {
                    self.ask_if_dry(cx, id);
                }
            }
            // The queue sent it before it heard that the consumer was too slow.
            (_, End::Closed) => {}
            (Notice::NoQueue(joining), _) => {
                consumer.source = joining.source;
                self.route(cx, id);
            }
            (Notice::Ended(reason), _) => consumer.close(cx, reason),
            (Notice::Handed(messages), End::Taker(taker)) => {
                taker.arrive(cx, messages);
                self.patrol.stir(cx);
            }
            (Notice::From(name), End::Taker(taker)) => taker.note_source(name),
            (Notice::Dry(question), End::Taker(taker)) => taker.dry(cx, question),
            (Notice::LockedUntil(until), End::Taker(taker)) => taker.note_locked_until(until),
            (Notice::Locking(locking), End::Taker(taker)) => {
                taker.set_locking(cx, locking);
                taker.tend_window(cx, id);
            }
            (Notice::Lapse(tickets), End::Taker(taker)) => {
                let finding = taker.lapse(cx, &tickets);
                taker.tend_window(cx, id);
                finding.inspect(|finding| consumer.report_finding(finding));
            }
            (Notice::Withdrawn(ticket), End::Taker(taker)) => taker.withdraw(cx, ticket),
            (Notice::Recalled, End::Taker(taker)) => taker.recalled(cx),
            (Notice::Backlog(backlog), End::Taker(_)) => self.check(cx, id, backlog),
            (Notice::Awaited(is_awaited), _) => {
                consumer.pulse.note_awaited(cx.now.tick, is_awaited)
            }
            (Notice::Skipped(count), _) => cx.tell(consumer.owner, Event::Skipped(count)),
            (notice, _) => unreachable!("{notice:?} is out of turn"),
        }
    }

    pub fn source(&self, id: ConsumerId) -> &Source {
        &self.consumers[id].source
    }

    pub fn taker(&self, id: ConsumerId) -> Option<&Taker> {
        match &self.consumers[id].end {
            End::Taker(taker) => Some(taker),
            _ => None,
        }
    }

    pub fn queue_of(&self, id: ConsumerId) -> Option<(ShardId, QueueId)> {
        self.taker(id).map(|taker| (taker.home, taker.seat.0))
    }

    /// Its window's timer has fired.
    pub fn review_window(&mut self, cx: &mut Context, id: ConsumerId) {
        if let Some(End::Taker(taker)) = self.consumers.get_mut(id).map(|own| &mut own.end) {
            taker.tend_window(cx, id);
        }
    }

    pub fn set_credit(&mut self, cx: &mut Context, id: ConsumerId, credit: u32) {
        let Consumer {
            end,
            watch,
            governor,
            terms,
            ..
        } = &mut self.consumers[id];
        if let Some(watch) = watch.as_mut().filter(|_| credit == 0)
            && end.window(&self.fanout).0 > 0
        {
            watch.pace.note_drained(cx.now.tick);
        }
        match end {
            end @ End::Joining { .. } => {
                *end = End::Joining {
                    credit,
                    asks: false,
                }
            }
            End::Plain(subscription) if governor.is_none() => {
                self.fanout.set_credit(cx, *subscription, credit)
            }
            End::Taker(taker) => {
                taker.set_credit(cx, credit);
                taker.tend_window(cx, id);
            }
            End::Plain(_) | End::Closed | End::Left(_) => {}
        }
        if let Some(governor) = governor {
            governor.note_credit(cx.now.tick, credit, terms.settlement);
            self.govern(cx, id);
        }
    }

    pub fn ask_if_dry(&mut self, cx: &mut Context, id: ConsumerId) {
        if let Some(governor) = &mut self.consumers[id].governor {
            governor.note_starving();
            self.govern(cx, id);
        }
        match &mut self.consumers[id].end {
            End::Joining { asks, .. } => *asks = true,
            End::Taker(taker) => taker.ask_if_dry(cx),
            End::Plain(_) | End::Closed | End::Left(_) => {}
        }
    }

    pub fn may_lack_credit(&self, id: ConsumerId) -> bool {
        match self.consumers[id].end {
            End::Plain(subscription) => self.fanout.may_lack_credit(subscription),
            _ => true,
        }
    }

    pub fn has_credit(&self, id: ConsumerId) -> bool {
        match &self.consumers[id].end {
            End::Plain(subscription) => self.fanout.has_credit(*subscription),
            End::Taker(taker) => taker.usable_credit() > 0,
            End::Joining { .. } | End::Closed | End::Left(_) => false,
        }
    }

    pub fn drain(&mut self, cx: &mut Context, id: ConsumerId, outlet: &mut impl Outlet) -> Drained {
        let Consumer {
            end,
            watch,
            governor,
            pulse,
            ..
        } = &mut self.consumers[id];
        let (credit, unacknowledged) = end.window(&self.fanout);
        let drained = match end {
            End::Plain(subscription) => self.fanout.drain(cx, *subscription, outlet),
            End::Taker(taker) => {
                let drained = taker.drain(cx, outlet);
                taker.tend_window(cx, id);
                drained
            }
            End::Joining { .. } | End::Closed | End::Left(_) => Drained::Paused,
        };
        let sent = credit - end.window(&self.fanout).0;
        pulse.note_sent(cx.now.tick, sent, unacknowledged == 0);
        if let End::Plain(_) = end {
            cx.meter.note_sent(sent);
        }
        if let Some(watch) = watch {
            (watch.pace).note_sent(cx.now.tick, sent.into(), unacknowledged == 0);
        }
        if let Some(governor) = governor {
            governor.note_sent(cx.now.tick, sent);
            self.govern(cx, id);
        }
        drained
    }

    /// Also returns where the outcomes are kept, if they are in a transaction.
    #[inline]
    pub fn settle(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        tokens: RangeInclusive<u64>,
        outcome: &Outcome,
        transaction: Option<TransactionId>,
    ) -> Option<(usize, Party)> {
        let Consumer {
            end,
            watch,
            governor,
            pulse,
            ..
        } = &mut self.consumers[id];
        let (count, party) = match end {
            &mut End::Plain(id) => (
                self.fanout.settle(cx, id, tokens, outcome, transaction),
                Party::Subscription(id),
            ),
            End::Taker(taker) => {
                let count = taker.settle(cx, tokens, outcome, transaction);
                taker.tend_window(cx, id);
                (count, Party::Home(taker.home))
            }
            End::Joining { .. } | End::Closed | End::Left(_) => return None,
        };
        if count > 0 {
            pulse.note_progress(cx.now.tick);
        }
        if let Some(watch) = watch {
            watch.pace.note_acknowledged(cx.now.tick, count as u64);
        }
        if let Some(governor) = governor {
            governor.note_finished(cx.now.tick, count);
            self.govern(cx, id);
        }
        Some((count, party))
    }

    pub fn leave(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        leaving: Leaving,
    ) -> Option<Counters> {
        if let end @ End::Joining { .. } = &mut self.consumers[id].end {
            *end = End::Left(leaving);
            return None;
        }
        // A shutdown is not its doing.
        if leaving != Leaving::Interrupted {
            self.note_departure(cx.now.tick, id, None);
        }
        let last = self.end(cx, id, leaving);
        self.remove(id);
        last
    }

    /// Returns a plain subscription's last counters, if they can tell whether it was slow.
    fn end(&mut self, cx: &mut Context, id: ConsumerId, leaving: Leaving) -> Option<Counters> {
        let consumer = &mut self.consumers[id];
        consumer.finish(cx, id);
        match std::mem::replace(&mut consumer.end, End::Closed) {
            End::Plain(subscription) => {
                let is_telling = !self.fanout.skips_by_design(subscription);
                let last = self.fanout.unsubscribe(cx, subscription);
                if let Some(route) = consumer.source.route().filter(|_| last.entered > 0) {
                    let home = (route.name.exact()).map(|own| cx.home_of(route.kind, &own));
                    let ended = Envelope::Ended(Box::new((route.name.clone(), last)));
                    cx.post.send(home.unwrap_or(cx.shard), ended);
                }
                return is_telling.then_some(last);
            }
            End::Taker(taker) => taker.leave(cx, leaving),
            End::Joining { .. } | End::Closed | End::Left(_) => {}
        }
        None
    }

    fn remove(&mut self, id: ConsumerId) {
        self.consumers.remove(id);
        self.roster.remove(id);
    }

    pub fn advise_discards(&mut self, cx: &mut Context, tap: TapId) {
        let client = &self.consumers[self.fanout.consumer_of(tap)].client;
        self.fanout.advise_discards(cx, tap, client);
    }
}

impl End {
    /// Its credit, and the deliveries that it has yet to acknowledge.
    fn window(&self, fanout: &Fanout) -> (u32, usize) {
        match self {
            Self::Plain(subscription) => fanout.window(*subscription),
            Self::Taker(taker) => taker.window(),
            Self::Joining { .. } | Self::Closed | Self::Left(_) => (0, 0),
        }
    }
}

impl Consumer {
    /// Undoes `begin`.
    fn finish(&mut self, cx: &mut Context, id: ConsumerId) {
        self.watch_by(cx, id, None);
        self.report_losses();
        self.governor
            .take()
            .inspect(|own| cx.timers.cancel(&own.timer));
        if let (true, Source::Plain(selection)) =
            (std::mem::take(&mut self.is_wanting), &self.source)
        {
            cx.report(Report::Unwanted(Interest::new(selection, false)));
        }
    }

    fn close(&mut self, cx: &mut Context, reason: Refusal) {
        self.end = End::Closed;
        cx.tell(self.owner, Event::Closed(reason));
    }
}
