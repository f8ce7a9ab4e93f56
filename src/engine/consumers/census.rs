//! A consumer's row for a census, which the patrol's lines in the log are made of too.

use std::sync::Arc;

use super::{Consumers, End};
use crate::engine::census::{ConsumerRow, Footprint, Holder};
use crate::engine::{ConsumerId, Owner, Source, Tick};
use crate::message::Kind;

impl Consumers {
    pub fn work_for_row(&self, id: ConsumerId) -> usize {
        match self.consumers[id].end {
            End::Plain(subscription) => self.fanout.work_for_row(subscription).max(1),
            _ => 1,
        }
    }

    /// `None` until it has opened.
    pub fn row(&self, id: ConsumerId, now: Tick) -> Option<ConsumerRow> {
        let consumer = &self.consumers[id];
        let (source, selection) = match &consumer.source {
            Source::Plain(selection) => {
                let route = &selection.route;
                let source = match (route.kind?, route.name.exact()) {
                    (Kind::Queue, name) => Holder::Queue(name?),
                    (Kind::Topic, Some(name)) => Holder::Topic(name),
                    (Kind::Topic, None) => Holder::Wildcard(route.name.clone()),
                };
                (source, selection)
            }
            Source::Named {
                name, selection, ..
            } => {
                let topics = selection.route.name.clone();
                (
                    Holder::Subscription(Arc::new(name.clone()), topics),
                    selection,
                )
            }
            Source::Existing(_) => return None,
        };
        let (credit, unacknowledged) = consumer.end.window(&self.fanout);
        let connection = match consumer.owner {
            Owner::Link(connection, _) => Some(connection),
            Owner::Handle(_) => None,
        };
        let mut row = ConsumerRow {
            id,
            connection,
            client: consumer.client.name.clone(),
            user: consumer.user.clone(),
            address: consumer.client.address,
            source,
            selector: selection.filter.selector.clone(),
            credit,
            delivered: consumer.pulse.delivered,
            unacknowledged,
            waiting: 0,
            counters: None,
            footprint: Footprint::default(),
            oldest_pending: None,
            starved: None,
            oldest_unsettled: (consumer.pulse.holds_since(unacknowledged)).map(|at| now.since(at)),
            slow: (self.spell(consumer, now)).map(|(why, since)| (why, now.since(since))),
            left_at: None,
        };
        let behind_since = match &consumer.end {
            &End::Plain(subscription) => {
                let counters = self.fanout.counters(subscription);
                (row.waiting, row.counters) = (counters.pending, Some(counters));
                row.footprint = self.fanout.footprint(subscription);
                let oldest = (row.waiting > 0).then(|| self.fanout.oldest_pending(subscription));
                row.oldest_pending = oldest.flatten().map(|since| now.since(since));
                self.fanout.behind_since(subscription)
            }
            End::Taker(taker) => {
                let vitals = taker.vitals();
                row.waiting = vitals.waiting();
                vitals.handed.map(|(_, since)| since)
            }
            End::Closed if row.slow.is_some() => None,
            End::Joining { .. } | End::Closed | End::Left(_) => return None,
        };
        row.starved = behind_since.map(|since| now.since(since.max(consumer.pulse.sent_at)));
        Some(row)
    }
}
