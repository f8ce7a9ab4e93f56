//! What earlier censuses add to one: rates, and counters that never fall.
//!
//! A census misses a subscription that ends while it is taken, and the next finds it among the
//! ended. So a sum that is lower than the last is too low, and the last is still true.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::latency::latency;
use super::ms;
use crate::admin::growth::Tallies;
use crate::admin::model::{Counts, Destination, Kind, Overview, Rates, Shard};
use crate::engine::{Holder, Holdings, Readings, ShardId, Tick};

/// Rates are over the shortest time between two censuses that is at least this.
const RECENT_MIN: Duration = Duration::from_millis(900);

/// Another for a destination that is made again under its old name.
pub type RowKey = (Holder, Option<(ShardId, u64)>);

#[derive(Default)]
pub struct Sample {
    at: Tick,
    /// Of the rows that are sums over subscribers.
    sums: HashMap<RowKey, Counts>,
    /// What has come in, gone out and been dropped: of each row, and under `None` of all.
    flows: Tallies<3>,
    overview: Overview,
    readings: Readings,
    busy: Vec<Duration>,
}

/// The oldest is where the recent time begins.
pub struct Trend(VecDeque<Sample>);

impl Default for Trend {
    fn default() -> Self {
        Self([Sample::default()].into())
    }
}

impl Trend {
    /// Starts a sample, which `follow` and `conclude` fill.
    pub fn begin(&mut self, at: Tick, holdings: &[Holdings]) -> Sample {
        while self.0.get(1).is_some_and(|own| own.at + RECENT_MIN <= at) {
            self.0.pop_front();
        }
        let mut sample = Sample {
            at,
            ..Sample::default()
        };
        for readings in holdings.iter().filter_map(|own| own.readings.as_ref()) {
            sample.readings.topics += &readings.topics;
            sample.readings.queues += &readings.queues;
            sample.busy.push(readings.busy);
        }
        sample
    }

    /// What the last sample has counted belongs to no time.
    pub fn start_from_last(&mut self) {
        self.0.drain(..self.0.len() - 1);
    }

    fn ends(&self) -> (&Sample, &Sample) {
        (&self.0[0], &self.0[self.0.len() - 1])
    }

    pub fn follow(&self, sample: &mut Sample, key: RowKey, row: &mut Destination) {
        let (first, last) = self.ends();
        if matches!(row.kind, Kind::Topic | Kind::Wildcard) {
            if let Some(earlier) = last.sums.get(&key) {
                keep_up(&mut row.messages, earlier);
            }
            sample.sums.insert(key.clone(), row.messages);
        }
        let expired = row.topic.map_or(0, |own| own.expired);
        let messages = &row.messages;
        let flow = [
            row.incoming(),
            messages.settled,
            expired + dropped(messages),
        ];
        row.rates = sample.rates(first, Some(&key), flow);
    }

    pub fn conclude(&mut self, mut sample: Sample, overview: &mut Overview, shards: &mut [Shard]) {
        let (first, Sample { overview: last, .. }) = self.ends();
        keep_up(&mut overview.queue_messages, &last.queue_messages);
        keep_up(
            &mut overview.subscription_messages,
            &last.subscription_messages,
        );
        let (topic, abandons) = (&mut overview.topic, &mut overview.abandons);
        raise([
            (&mut topic.published, last.topic.published),
            (&mut topic.expired, last.topic.expired),
            (&mut topic.unrouted, last.topic.unrouted),
            (&mut abandons.by_client, last.abandons.by_client),
            (&mut abandons.by_disconnect, last.abandons.by_disconnect),
            (&mut abandons.by_lock, last.abandons.by_lock),
            (&mut abandons.lost_locks, last.abandons.lost_locks),
        ]);
        let (queues, subscriptions) = (&overview.queue_messages, &overview.subscription_messages);
        let flow = [
            topic.published + queues.entered,
            queues.settled + subscriptions.settled,
            topic.expired + dropped(queues) + dropped(subscriptions),
        ];
        let recent = sample.at.since(first.at);
        (overview.recent_ms, overview.rates) = (ms(recent), sample.rates(first, None, flow));
        overview.topic_time_in_broker = latency(&sample.readings.topics, &first.readings.topics);
        overview.queue_time_in_broker = latency(&sample.readings.queues, &first.readings.queues);
        for (place, (shard, busy)) in shards.iter_mut().zip(&sample.busy).enumerate() {
            let busy = *busy - first.busy.get(place).copied().unwrap_or_default();
            shard.load = busy.div_duration_f64(recent).min(1.0);
        }
        sample.overview = overview.clone();
        // Each action outdates the census, and a burst of them must not keep a sample for each.
        let is_crowded =
            self.0.len() > 2 && sample.at < self.0[self.0.len() - 2].at + RECENT_MIN / 2;
        self.0.pop_back_if(|_| is_crowded);
        self.0.push_back(sample);
    }
}

fn keep_up(counts: &mut Counts, earlier: &Counts) {
    raise([
        (&mut counts.entered, earlier.entered),
        (&mut counts.settled, earlier.settled),
        (&mut counts.evicted, earlier.evicted),
        (&mut counts.expired, earlier.expired),
        (&mut counts.dead_lettered, earlier.dead_lettered),
        (&mut counts.discarded, earlier.discarded),
    ]);
}

fn raise<const N: usize>(pairs: [(&mut u64, u64); N]) {
    for (count, earlier) in pairs {
        *count = earlier.max(*count);
    }
}

fn dropped(counts: &Counts) -> u64 {
    counts.evicted + counts.expired + counts.dead_lettered + counts.discarded
}

impl Sample {
    fn rates(&mut self, first: &Self, key: Option<&RowKey>, flow: [u64; 3]) -> Rates {
        let seconds = self.at.since(first.at).as_secs_f64().max(1e-3);
        let grown = self.flows.grow(&first.flows, key, flow);
        let [incoming, outgoing, dropped] = grown.map(|count| count as f64 / seconds);
        Rates {
            incoming,
            outgoing,
            dropped,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Name;

    /// A topic's settled messages, its rates in and out, and the broker's, as a census shows them.
    fn census(trend: &mut Trend, seconds: u64, published: u64, settled: u64) -> (u64, [f64; 4]) {
        let mut sample = trend.begin(Tick::ZERO + Duration::from_secs(seconds), &[]);
        let mut overview = Overview::default();
        (
            overview.topic.published,
            overview.subscription_messages.settled,
        ) = (published, settled);
        let mut row = Destination {
            kind: Kind::Topic,
            messages: overview.subscription_messages,
            topic: Some(overview.topic),
            ..Destination::default()
        };
        let key = (Holder::Topic(Name::new("T").unwrap()), None);
        trend.follow(&mut sample, key, &mut row);
        trend.conclude(sample, &mut overview, &mut []);
        let (own, all) = (row.rates, overview.rates);
        let rates = [own.incoming, own.outgoing, all.incoming, all.outgoing];
        (row.messages.settled, rates)
    }

    #[test]
    fn rates_cover_the_recent_time_and_a_missed_subscriber_lowers_no_counter() {
        let trend = &mut Trend::default();
        assert_eq!(census(trend, 2, 100, 60), (60, [50.0, 30.0, 50.0, 30.0]));
        assert_eq!(census(trend, 3, 110, 20), (60, [10.0, 0.0, 10.0, 0.0]));
        assert_eq!(census(trend, 5, 110, 80), (80, [0.0, 10.0, 0.0, 10.0]));
    }
}
