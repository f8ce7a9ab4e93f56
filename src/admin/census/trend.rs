//! What earlier censuses add to one: rates, and counters that never fall.
//!
//! A census misses a subscription that ends while it is taken, and the next finds it among the
//! ended. So a sum that is lower than the last is too low, and the last is still true.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::latency::latency;
use super::ms;
use crate::admin::model::{Counts, Destination, Kind, Overview, Rates, Shard};
use crate::engine::{Holder, Holdings, Readings, ShardId, Tick};

/// Rates are over the shortest time between two censuses that is at least this.
const RECENT_MIN: Duration = Duration::from_millis(900);

/// Another for a destination that is made again under its old name.
pub type RowKey = (Holder, Option<(ShardId, u64)>);

#[derive(Clone, Copy, Default)]
struct Flow {
    incoming: u64,
    outgoing: u64,
    dropped: u64,
}

#[derive(Default)]
pub struct Sample {
    at: Tick,
    rows: HashMap<RowKey, (Counts, Flow)>,
    overview: Overview,
    flow: Flow,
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

    fn ends(&self) -> (&Sample, &Sample) {
        (&self.0[0], &self.0[self.0.len() - 1])
    }

    pub fn follow(&self, sample: &mut Sample, key: RowKey, row: &mut Destination) {
        let (first, last) = self.ends();
        if matches!(row.kind, Kind::Topic | Kind::Wildcard)
            && let Some((earlier, _)) = last.rows.get(&key)
        {
            keep_up(&mut row.messages, earlier);
        }
        let mut flow = Flow::of(&row.messages);
        if let Some(topic) = row.topic {
            (flow.incoming, flow.dropped) = (topic.published, flow.dropped + topic.expired);
        }
        let before = first.rows.get(&key).map(|own| own.1).unwrap_or_default();
        row.rates = flow.rates(before, sample.at.since(first.at));
        sample.rows.insert(key, (row.messages, flow));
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
        let [queues, subscriptions] =
            [&overview.queue_messages, &overview.subscription_messages].map(Flow::of);
        sample.flow = Flow {
            incoming: topic.published + queues.incoming,
            outgoing: queues.outgoing + subscriptions.outgoing,
            dropped: topic.expired + queues.dropped + subscriptions.dropped,
        };
        let recent = sample.at.since(first.at);
        (overview.recent_ms, overview.rates) = (ms(recent), sample.flow.rates(first.flow, recent));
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

impl Flow {
    fn of(counts: &Counts) -> Self {
        Self {
            incoming: counts.entered,
            outgoing: counts.settled,
            dropped: counts.evicted + counts.expired + counts.dead_lettered + counts.discarded,
        }
    }

    fn rates(self, before: Self, time: Duration) -> Rates {
        let seconds = time.as_secs_f64().max(1e-3);
        let rate = |now: u64, before| now.saturating_sub(before) as f64 / seconds;
        Rates {
            incoming: rate(self.incoming, before.incoming),
            outgoing: rate(self.outgoing, before.outgoing),
            dropped: rate(self.dropped, before.dropped),
        }
    }
}
