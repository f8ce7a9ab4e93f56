//! Everything that the shards count, joined into the API's rows. One census serves every caller
//! for half a second.

mod clients;
mod destinations;
mod disk;
mod latency;
mod trend;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub use clients::parse_connection_id;
use destinations::{abandons, counts, topic_counts};
use disk::DiskGauge;
use trend::Trend;

use super::model::{Connection, Consumer, Destination, Kind, Link, LinkState, Overview, Shard};
use super::{Admin, Failure, Shards};
use crate::engine::{Holder, Holdings, Returns, SubscriptionName, Tick, Totals};
use crate::message::Pattern;
use crate::runtime::{ask_all, wall_time};
use crate::shard::{Clientele, Inquiry};

const AGE_MAX: Duration = Duration::from_millis(500);

/// No counter in it is lower than in the one before, for as long as its row exists.
pub struct Census {
    pub overview: Overview,
    pub destinations: Vec<Destination>,
    pub consumers: Vec<Consumer>,
    pub connections: Vec<Connection>,
    pub links: Vec<Link>,
    pub shards: Vec<Shard>,
    /// By the names that the API shows. Two can share one.
    pub(super) subscriptions: HashMap<String, Vec<Subscription>>,
}

pub struct Subscription {
    pub name: Arc<SubscriptionName>,
    pub topics: Pattern,
    pub home: usize,
}

#[derive(Default)]
pub struct Counter {
    books: Arc<tokio::sync::Mutex<Books>>,
    is_outdated: AtomicBool,
}

#[derive(Default)]
struct Books {
    last: Option<(Instant, Arc<Census>)>,
    trend: Trend,
    disk: DiskGauge,
}

impl Counter {
    /// Notes what the broker starts with, so that recovered messages count in no rate. It comes
    /// before the API has the shards, and blocks until they have answered.
    pub(super) fn begin(&self, shards: &Shards) {
        if let Ok(mut books) = self.books.try_lock()
            && books.take(shards).is_some()
        {
            books.trend.start_from_last();
        }
    }
}

impl Admin {
    pub async fn census(&self) -> Result<Arc<Census>, Failure> {
        let shards = self.shards()?;
        let mut books = self.counter.books.clone().lock_owned().await;
        if !self.counter.is_outdated.swap(false, Relaxed)
            && let Some((at, census)) = &books.last
            && at.elapsed() < AGE_MAX
        {
            return Ok(census.clone());
        }
        let take = move || {
            books.last = None;
            let census = Arc::new(books.take(&shards)?);
            books.last = Some((Instant::now(), census.clone()));
            Some(census)
        };
        let census = tokio::task::spawn_blocking(take).await;
        census.ok().flatten().ok_or_else(Failure::stopping)
    }

    /// For a destination that is asked for by name. Whoever has just made it expects it to be found.
    pub(super) async fn census_with(
        &self,
        is_wanted: impl Fn(&Destination) -> bool,
    ) -> Result<Arc<Census>, Failure> {
        let census = self.census().await?;
        if census.destinations.iter().any(is_wanted) {
            return Ok(census);
        }
        self.outdate_census();
        self.census().await
    }

    /// The next census must show what has just been done.
    pub(super) fn outdate_census(&self) {
        self.counter.is_outdated.store(true, Relaxed);
    }
}

fn ms(time: Duration) -> u64 {
    time.as_millis() as u64
}

impl Books {
    /// Blocks until every shard has answered.
    fn take(&mut self, shards: &Shards) -> Option<Census> {
        let at_ms = wall_time().0;
        let holdings = ask_all(&shards.desks, Inquiry::Holdings)?;
        let clienteles = ask_all(&shards.desks, Inquiry::Clientele)?;
        let at = holdings.iter().map(|own| own.at).max()?;
        let mut sample = self.trend.begin(at, &holdings);

        let (destinations, places) = destinations::join(&holdings, &clienteles, |key, row| {
            self.trend.follow(&mut sample, key, row)
        });
        let consumers = clients::consumers(&clienteles, |holder| {
            places.get(holder).map(|&place| &destinations[place])
        });
        let mut census = Census {
            overview: totals(&holdings, &clienteles),
            connections: clients::connections(&clienteles, &consumers),
            links: clients::links(&clienteles),
            shards: (holdings.iter().zip(&clienteles).zip(&shards.cpus))
                .map(|((holdings, clientele), &cpu)| shard_row(holdings, clientele, cpu))
                .collect(),
            subscriptions: subscriptions(&holdings),
            destinations,
            consumers,
        };
        census.sum_up();
        let (overview, config) = (&mut census.overview, &shards.placement);
        (overview.at_ms, overview.uptime_ms) = (at_ms, ms(at.since(Tick::ZERO)));
        overview.memory_bytes_max = config.limits.memory_bytes_max.map(|max| max as u64);
        overview.disk = self
            .disk
            .read(config, holdings.iter().any(|own| own.is_disk_full));
        self.trend.conclude(sample, overview, &mut census.shards);
        Some(census)
    }
}

impl Census {
    fn sum_up(&mut self) {
        let of_kind = |kind| {
            self.destinations
                .iter()
                .filter(|own| own.kind == kind)
                .count() as u64
        };
        let present = || self.consumers.iter().filter(|own| own.gone_ms.is_none());
        let links_down = self.links.iter().filter(|own| own.state != LinkState::Up);
        self.overview = Overview {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            shards: self.shards.len() as u64,
            connections: self.connections.len() as u64,
            consumers: present().count() as u64,
            slow_consumers: present().filter(|own| own.is_slow()).count() as u64,
            queues: of_kind(Kind::Queue),
            topics: of_kind(Kind::Topic),
            subscriptions: of_kind(Kind::Subscription),
            links: self.links.len() as u64,
            links_down: links_down.count() as u64,
            dead_letters: self.destinations.iter().map(|own| own.dead_letters).sum(),
            ..std::mem::take(&mut self.overview)
        };
    }
}

/// Of what has ended and what exists.
fn totals(holdings: &[Holdings], clienteles: &[Clientele]) -> Overview {
    let (mut totals, mut returns) = (Totals::default(), Returns::default());
    for own in holdings {
        totals += own.ended;
        returns += own.ended_returns;
    }
    for row in holdings.iter().flat_map(|own| &own.rows) {
        returns += row.returns;
        match row.holder {
            Holder::Queue(_) => totals.queues += row.counters,
            Holder::Subscription(..) => totals.subscriptions += row.counters,
            Holder::Topic(_) => totals.topics += row.topic,
            Holder::Wildcard(_) => {}
        }
    }
    let consumers = clienteles.iter().flat_map(|own| &own.consumers);
    for row in consumers.filter(|row| row.left_at.is_none()) {
        totals.subscriptions += row.counters.unwrap_or_default();
    }
    let blocked = || holdings.iter().map(|own| own.blocked);
    Overview {
        topic: topic_counts(totals.topics),
        queue_messages: counts(totals.queues),
        subscription_messages: counts(totals.subscriptions),
        refused: totals.refused,
        abandons: abandons(returns),
        blocked_ms: ms(blocked().map(|own| own.time).sum()),
        blocked_producers: blocked().map(|own| u64::from(own.producers)).sum(),
        memory_bytes: totals.held_bytes as u64,
        ..Overview::default()
    }
}

fn shard_row(holdings: &Holdings, clientele: &Clientele, cpu: usize) -> Shard {
    let readings = holdings.readings.as_ref();
    let homed = (holdings.rows.iter()).filter(|row| !matches!(row.holder, Holder::Wildcard(_)));
    let consumers = clientele.consumers.iter();
    Shard {
        shard: holdings.shard.0.into(),
        cpu: cpu as u64,
        load: 0.0,
        busy_us: readings.map_or(0, |own| own.busy.as_micros() as u64),
        turns: readings.map_or(0, |own| own.turns),
        connections: clientele.connections.len() as u64,
        destinations: homed.count() as u64,
        consumers: consumers.filter(|row| row.left_at.is_none()).count() as u64,
        memory_bytes: holdings.ended.held_bytes as u64,
        outbox_envelopes: holdings.envelopes_waiting as u64,
    }
}

fn subscriptions(holdings: &[Holdings]) -> HashMap<String, Vec<Subscription>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for (home, own) in holdings.iter().enumerate() {
        for row in &own.rows {
            if let Holder::Subscription(name, topics) = &row.holder {
                let (shown, name, topics) = (name.to_string(), name.clone(), topics.clone());
                (all.entry(shown).or_default()).push(Subscription { name, topics, home });
            }
        }
    }
    all
}
