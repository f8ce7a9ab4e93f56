//! The broker on one page: its totals, who is slow, and where messages wait or are dropped.

use anyhow::Result;

use super::api::Api;
use super::columns::{self, CONSUMERS, DESTINATIONS, LINKS};
use super::figures::{listed, rate, short_time, size, time};
use super::table::{Cell, Column, Fit, table};
use crate::admin::model::{
    Consumer, Counts, Destination, Latency, Link, Listing, Overview, Page, Shard,
};
use crate::cli::screen::Line;
use crate::cli::text::{counted, grouped};

#[derive(serde::Serialize)]
pub struct Summary {
    pub overview: Overview,
    pub shards: Page<Shard>,
    pub slow_consumers: Page<Consumer>,
    pub links: Page<Link>,
    pub destinations: Page<Destination>,
}

impl Summary {
    /// The listing's sort is for the destinations.
    pub fn fetch(api: &Api, listing: &Listing) -> Result<Self> {
        let sorted = |sort: &str, slow| Listing {
            sort: Some(sort.to_owned()),
            slow,
            ..listing.clone()
        };
        Ok(Self {
            overview: api.get("/api/overview", &())?,
            shards: api.list("/api/shards", &Listing::default())?,
            slow_consumers: api.list("/api/consumers", &sorted("-slow", true))?,
            links: api.list("/api/links", &sorted("state", false))?,
            destinations: api.list("/api/destinations", listing)?,
        })
    }

    /// In at most so many lines, which go to the slow consumers first.
    pub fn lines(&self, fit: Fit, room: usize) -> Vec<Line> {
        let mut lines = self.totals();
        let left = |lines: &[Line]| room.saturating_sub(lines.len());
        if self.slow_consumers.total == 0 {
            lines.extend([Line::new(), Cell::from("No consumer is slow.").line()]);
        }
        let share = left(&lines) / 2;
        lines.extend(section(CONSUMERS, &self.slow_consumers, fit, share));
        let share = left(&lines) / 2;
        lines.extend(section(LINKS, &self.links, fit, share));
        let share = left(&lines);
        lines.extend(section(DESTINATIONS, &self.destinations, fit, share));
        lines
    }

    pub fn totals(&self) -> Vec<Line> {
        let all = &self.overview;
        let both = |count: fn(&Counts) -> u64| {
            count(&all.queue_messages) + count(&all.subscription_messages)
        };
        let messages = Counts {
            in_flight: both(|own| own.in_flight),
            pending: both(|own| own.pending),
            evicted: both(|own| own.evicted),
            expired: both(|own| own.expired),
            dead_lettered: both(|own| own.dead_lettered),
            discarded: both(|own| own.discarded),
            ..Counts::default()
        };
        let title = format!("freshmq {}", all.version);
        let census = format!(
            "  up {}, {}, {}, {}, {}",
            time(all.uptime_ms),
            counted(all.connections, "connection"),
            counted(all.queues, "queue"),
            counted(all.topics, "topic"),
            counted(all.subscriptions, "subscription"),
        );
        let [incoming, outgoing, dropped] =
            [all.rates.incoming, all.rates.outgoing, all.rates.dropped].map(rate);
        let loads: Vec<_> = self.shards.items.iter().map(columns::load).collect();
        let mut usage = format!("memory {}", part(all.memory_bytes, all.memory_bytes_max));
        if let Some(disk) = all.disk {
            let (used, free) = (part(disk.bytes, disk.bytes_max), size(disk.free_bytes));
            usage += &format!(", disk {used} ({free} free)");
        }
        let latencies = [
            ("topics", &all.topic_time_in_broker),
            ("queues", &all.queue_time_in_broker),
        ];
        let latencies: Vec<_> = latencies.into_iter().filter_map(latency).collect();
        let waiting = listed(&[
            (messages.pending, "pending"),
            (messages.in_flight, "in flight"),
            (all.dead_letters, "dead letters"),
        ]);
        let trouble = listed(&[
            (all.slow_consumers, "falling behind"),
            (all.blocked_producers, "held back from sending"),
            (all.links_down, "of the links down"),
        ]);
        let is_disk_full = all.disk.is_some_and(|disk| disk.is_full);

        let mut lines = vec![vec![
            Cell::from(title).heading().span(),
            Cell::from(census).span(),
        ]];
        lines.extend(facts([
            (
                "a second",
                format!("{incoming} in, {outgoing} out, {dropped} dropped").into(),
            ),
            ("in broker", latencies.join("; ").into()),
            ("waiting", waiting.into()),
            (
                "dropped",
                Cell::from(columns::dropped(&messages, &all.topic, all.refused)).warning(),
            ),
            ("using", usage.into()),
            ("load", loads.join(" ").into()),
            ("trouble", Cell::from(trouble).alarm()),
            (
                "disk",
                Cell::from(if is_disk_full { "full" } else { "" }).alarm(),
            ),
        ]));
        lines
    }
}

/// A line for each that has anything to say.
pub fn facts<const N: usize>(facts: [(&str, Cell); N]) -> Vec<Line> {
    let width = facts
        .iter()
        .fold(0, |width, (name, _)| name.len().max(width));
    let line = |(name, cell): (&str, Cell)| {
        vec![
            Cell::from(format!("{name:width$}  ")).faint().span(),
            cell.span(),
        ]
    };
    let lines = facts.into_iter().map(line);
    lines.filter(|line| !line[1].content().is_empty()).collect()
}

/// A blank line and as much of the table as fits in `room` lines, which says what it leaves out.
pub fn section<T>(columns: &[Column<T>], page: &Page<T>, fit: Fit, room: usize) -> Vec<Line> {
    if page.total == 0 {
        return Vec::new();
    }
    let is_whole = page.total + 2 <= room;
    let rows = room.saturating_sub(if is_whole { 2 } else { 3 }).max(1);
    let rows = &page.items[..rows.min(page.items.len())];
    let mut lines = [vec![Line::new()], table(columns, rows, fit)].concat();
    if let more @ 1.. = page.total.saturating_sub(rows.len()) {
        let text = format!("and {} more", grouped(more as u64));
        lines.push(Cell::from(text).faint().line());
    }
    lines
}

fn part(bytes: u64, max: Option<u64>) -> String {
    max.map_or(size(bytes), |max| {
        format!("{} of {}", size(bytes), size(max))
    })
}

fn latency((name, latency): (&str, &Latency)) -> Option<String> {
    let recent = latency.recent;
    let [median, tail] = [recent.p50_us, recent.p99_us].map(short_time);
    (recent.count > 0).then(|| format!("{name} p50 {median}, p99 {tail}"))
}
