//! Messages that leave by a link: a consumer of the queue that the engine has named, and a sender.

use std::rc::Rc;
use std::time::Duration;

use tracing::warn;

use super::{Link, RETRY, Stream, Verdict, address_of};
use crate::codec::amqp::TransferHead;
use crate::config::Threshold;
use crate::engine::{
    self, Carrier, ConsumerId, Drained, Engine, Event, Filter, Freshness, Leaving, LinkId, Now,
    Outcome, Outgoing, Outlet, Refusal, Rest, Route, Selection, Source, Terms, Tick,
};
use crate::federation::wire;
use crate::message::{Kind, Name, Pattern};
use crate::protocol::amqp::client::{self, DeliveryId, SendError, Settle};

/// What waits on this shard for the window can be neither conflated nor given to another consumer.
/// So a stream takes from its queue a quarter of a window at a time, and at least this many.
const BATCH_MIN: u32 = 8;

/// What one stream sends before the next has its turn.
const TURN_BYTES: usize = 16 << 10;

const PACE_AHEAD: Duration = Duration::from_millis(60);

pub struct Outbound {
    queue: Name,
    to: (Kind, Name),
    /// Its queue has called since it was made, and will not do so again if it goes.
    is_called_again: bool,
    /// Neither is there between a failure and the next try.
    pub consumer: Option<ConsumerId>,
    link: Option<client::Link>,
    retry_at: Tick,
    has_warned: bool,
    is_listed: bool,
    unsettled: usize,
    /// Whether it has sent anything since the last review.
    is_busy: bool,
    usual_bytes: usize,
    rest: Rest,
    /// Under a rate, when its messages so far will have been due.
    paced_until: Tick,
}

impl Outbound {
    /// How many its rate allows now. It may run a little ahead, so it never has to ask twice.
    fn allowance(&self, now: Tick) -> usize {
        let ahead = (now + PACE_AHEAD).since(self.paced_until.max(now));
        (self.rest.rate_max).map_or(usize::MAX, |rate| {
            (ahead.as_secs_f64() * f64::from(rate)).ceil() as usize
        })
    }
}

impl Link {
    fn outbound(&mut self, id: LinkId) -> Option<&mut Outbound> {
        match self.streams.get_mut(id)? {
            Stream::Out(outbound) => Some(outbound),
            Stream::In(_) => None,
        }
    }

    pub(super) fn carry(&mut self, engine: &mut Engine, queue: Name, to: (Kind, Name)) {
        if let Some(&id) = self.outbound_to.get(&to) {
            self.outbound(id).expect("it is listed").is_called_again = true;
        } else if self.waiting_to.insert(to.clone()) {
            self.waiting.push_back((queue, to));
            self.start_waiting(engine);
        }
    }

    pub(super) fn start_waiting(&mut self, engine: &mut Engine) {
        while self.outbound_to.len() < engine.limits().handles_max
            && let Some((queue, to)) = self.waiting.pop_front()
        {
            self.waiting_to.remove(&to);
            self.add_outbound(engine, queue, to);
        }
    }

    fn add_outbound(&mut self, engine: &mut Engine, queue: Name, to: (Kind, Name)) {
        let id = self.streams.insert(Stream::Out(Outbound {
            queue,
            to: to.clone(),
            is_called_again: false,
            consumer: None,
            link: None,
            retry_at: Tick::ZERO,
            has_warned: false,
            is_listed: false,
            unsettled: 0,
            is_busy: true,
            usual_bytes: 1024,
            rest: Rest::default(),
            paced_until: Tick::ZERO,
        }));
        self.outbound_to.insert(to, id);
        self.start_outbound(engine, id);
    }

    fn start_outbound(&mut self, engine: &mut Engine, id: LinkId) {
        let (owner, agreement) = (
            self.owner(id),
            self.agreement.as_ref().expect("it has streams"),
        );
        let carrier = Some(Carrier {
            link: agreement.key,
            drops_repeats: !agreement.is_foreign,
        });
        let who = Rc::new(engine::Client {
            name: self.tally.name.as_str().into(),
            address: Some(self.address),
            is_broker: true,
            threshold: Duration::ZERO,
        });
        let Stream::Out(outbound) = &mut self.streams[id] else {
            unreachable!("the caller looked");
        };
        let route = Route {
            name: Pattern::clone(&outbound.queue),
            kind: Some(Kind::Queue),
        };
        let source = Source::Plain(Selection {
            route,
            filter: Filter::default(),
        });
        let terms = Terms {
            carrier,
            ..Terms::default()
        };
        outbound.consumer =
            Some(engine.open_consumer(owner, who, source, terms, Freshness::default()));
        let link =
            (self.client).attach_sender(Some(address_of(&outbound.to)), Settle::Acknowledged);
        outbound.link = Some(link);
        self.by_link.insert(link, id);
    }

    /// What it has not had settled goes back to its queue.
    fn stop_outbound(&mut self, engine: &mut Engine, id: LinkId) {
        let outbound = self.outbound(id).expect("the caller looked");
        let (consumer, link) = (outbound.consumer.take(), outbound.link.take());
        if std::mem::take(&mut outbound.unsettled) > 0 {
            self.unsettled.retain(|_, (own, _)| *own != id);
        }
        consumer.map(|consumer| engine.close_consumer(consumer, Leaving::Lost));
        if let Some(link) = link {
            self.by_link.remove(link);
            self.client.detach(link);
        }
    }

    fn remove_outbound(&mut self, engine: &mut Engine, id: LinkId) {
        self.stop_outbound(engine, id);
        if let Some(Stream::Out(outbound)) = self.streams.remove(id) {
            self.paced.remove(&id);
            self.outbound_to.remove(&outbound.to);
            if outbound.is_called_again {
                self.carry(engine, outbound.queue, outbound.to);
            }
        }
    }

    pub(super) fn rest_outbound(
        &mut self,
        engine: &mut Engine,
        id: LinkId,
        cause: &dyn std::fmt::Display,
    ) {
        self.stop_outbound(engine, id);
        let outbound = self.outbound(id).expect("the caller looked");
        outbound.retry_at = engine.now().tick + RETRY;
        if !std::mem::replace(&mut outbound.has_warned, true) {
            let destination = address_of(&outbound.to).to_string();
            warn!(destination, "messages cannot cross, and will wait: {cause}");
        }
    }

    pub(super) fn review_outbound(&mut self, engine: &mut Engine, id: LinkId) {
        let is_crowded = !self.waiting.is_empty();
        let outbound = self.outbound(id).expect("the caller looked");
        let is_idle = !std::mem::take(&mut outbound.is_busy) && outbound.unsettled == 0;
        if outbound.consumer.is_none() {
            match (outbound.retry_at <= engine.now().tick, is_crowded) {
                (true, true) => self.remove_outbound(engine, id),
                (true, false) => self.start_outbound(engine, id),
                (false, _) => {}
            }
        } else if is_crowded
            && is_idle
            && outbound
                .link
                .is_some_and(|link| self.client.credit(link) > 0)
        {
            self.remove_outbound(engine, id);
        }
    }

    pub(super) fn outbound_event(&mut self, engine: &mut Engine, id: LinkId, event: Event) {
        let outbound = self.outbound(id).expect("the caller looked");
        match event {
            _ if outbound.consumer.is_none() => {}
            Event::Opened => {
                self.apply_threshold(engine, id);
                self.grant(engine, id);
            }
            Event::Ready | Event::Behind if !std::mem::replace(&mut outbound.is_listed, true) => {
                self.ready.push_back(id)
            }
            Event::Closed(reason @ Refusal::Slow(_)) => self.rest_outbound(engine, id, &reason),
            Event::Closed(_) => self.remove_outbound(engine, id),
            _ => {}
        }
    }

    pub(super) fn apply_threshold(&mut self, engine: &mut Engine, id: LinkId) {
        if let Some(Stream::Out(outbound)) = self.streams.get(id)
            && let Some(consumer) = outbound.consumer
        {
            engine.set_threshold(consumer, self.threshold.saturating_add(outbound.rest.time));
        }
    }

    pub(super) fn note_rest(&mut self, engine: &mut Engine, to: &(Kind, Name), rest: Rest) {
        if self.agreement.as_ref().map(|own| own.threshold) != Some(Threshold::Adaptive) {
            return;
        }
        if let Some(&id) = self.outbound_to.get(to) {
            self.outbound(id).expect("it is listed").rest = rest;
            self.paced.remove(&id);
            self.paced.extend(rest.rate_max.map(|_| id));
            self.apply_threshold(engine, id);
            self.grant(engine, id);
        }
    }

    /// Comes with each of the other broker's reports, which is often enough to keep up a pace.
    pub(super) fn grant_paced(&mut self, engine: &mut Engine) {
        let paced = std::mem::take(&mut self.paced);
        paced.iter().for_each(|&id| self.grant(engine, id));
        self.paced = paced;
    }

    pub(super) fn grant(&mut self, engine: &mut Engine, id: LinkId) {
        if let Some(Stream::Out(outbound)) = self.streams.get(id)
            && let (Some(consumer), Some(link)) = (outbound.consumer, outbound.link)
        {
            let batch = (self.pipe.window_bytes() / 4.0) as usize / outbound.usual_bytes;
            let prefetch = self.agreement.as_ref().expect("it has streams").prefetch;
            let room = (prefetch as usize).saturating_sub(outbound.unsettled);
            let room = room.min(outbound.allowance(engine.now().tick));
            let credit = room.min(batch.max(BATCH_MIN as usize)) as u32;
            engine.set_credit(consumer, credit.min(self.client.credit(link)));
        }
    }

    /// Sends from the streams in turn, while the window and the socket have room.
    pub(super) fn pump(&mut self, engine: &mut Engine, room: usize) {
        let mut fruitless = 0;
        while self.pipe.has_room()
            && fruitless < self.ready.len()
            && self.client.poll_transmit().len() < room
            && let Some(id) = self.ready.pop_front()
        {
            let Some(outbound) = self.outbound(id) else {
                continue;
            };
            outbound.is_listed = false;
            let (Some(consumer), Some(link)) = (outbound.consumer, outbound.link) else {
                continue;
            };
            let mut crossing = Crossing {
                now: engine.now(),
                own: self,
                stream: (id, link),
                bytes: 0,
                oversized: Vec::new(),
            };
            let drained = engine.drain(consumer, &mut crossing);
            let Crossing {
                bytes, oversized, ..
            } = crossing;
            for (token, cause) in oversized {
                let outcome =
                    Outcome::Rejected(Some(format!("it cannot cross a link: {cause}").into()));
                engine.settle(consumer, token..=token, &outcome, None);
            }
            if drained == Drained::OutletFull {
                fruitless += usize::from(bytes == 0);
                self.outbound(id).expect("it was there above").is_listed = true;
                self.ready.push_back(id);
            }
            self.grant(engine, id);
            self.follow_threshold(engine);
        }
    }

    pub(super) fn settled(
        &mut self,
        engine: &mut Engine,
        DeliveryId(low): DeliveryId,
        verdict: Verdict,
    ) {
        let next = self.pipe.next_number();
        let number = next.wrapping_sub((next as u32).wrapping_sub(low).into());
        self.note_outcome(engine, number);
        let Some((id, token)) = self.unsettled.remove(&number) else {
            return;
        };
        let prefetch = self.agreement.as_ref().expect("it has streams").prefetch as usize;
        let outbound = self.outbound(id).expect("its transfers go with it");
        let outcome = match verdict {
            Verdict::Taken => Outcome::Accepted,
            Verdict::Rejected(error) => {
                Outcome::Rejected(Some(format!("the next broker rejected it: {error}").into()))
            }
            Verdict::Returned(error) => return self.rest_outbound(engine, id, &error),
        };
        outbound.has_warned = false;
        outbound.unsettled -= 1;
        let consumer = outbound.consumer.expect("its transfers go with it");
        let was_held_back = outbound.unsettled + 1 >= prefetch;
        engine.settle(consumer, token..=token, &outcome, None);
        if was_held_back || !engine.has_credit(consumer) {
            self.grant(engine, id);
        }
    }
}

/// Writes one stream's messages.
struct Crossing<'a> {
    own: &'a mut Link,
    stream: (LinkId, client::Link),
    now: Now,
    bytes: usize,
    oversized: Vec<(u64, SendError)>,
}

impl Outlet for Crossing<'_> {
    fn has_room(&self) -> bool {
        self.bytes < TURN_BYTES
            && self.own.pipe.has_room()
            && self.own.client.can_send(self.stream.1)
    }

    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64> {
        let (is_foreign, own, (id, link)) = (self.own.is_foreign(), &mut *self.own, self.stream);
        own.next_token += 1;
        own.scratch.clear();
        wire::encode(&mut own.scratch, outgoing, self.now.wall, is_foreign);
        if let Err(cause) = own.client.send(link, &own.scratch) {
            self.oversized.push((own.next_token, cause));
            return Some(own.next_token);
        }
        let bytes = TransferHead::BYTES + own.scratch.len();
        own.scratch.shrink_to(4 * TURN_BYTES);
        own.unsettled
            .insert(own.pipe.next_number(), (id, own.next_token));
        own.pipe.note_sent(self.now, bytes);
        own.tally.sent += 1;
        self.bytes += bytes;
        let outbound = own.outbound(id).expect("it is sending");
        (outbound.unsettled, outbound.is_busy) = (outbound.unsettled + 1, true);
        if let Some(rate) = outbound.rest.rate_max {
            let gap = Duration::from_secs(1) / rate.max(1);
            outbound.paced_until = outbound.paced_until.max(self.now.tick) + gap;
        }
        outbound.usual_bytes = (7 * outbound.usual_bytes + bytes) / 8;
        Some(own.next_token)
    }
}
