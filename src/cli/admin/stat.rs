//! `freshmq stat`: what the broker has, once.

use anyhow::{Result, anyhow, ensure};
use clap::Subcommand;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::api::Api;
use super::columns::{self, CONNECTIONS, CONSUMERS, DESTINATIONS, HOURS, JOBS};
use super::columns::{LAST_VALUES, LINKS, SHARDS};
use super::figures::{listed, rate, size, time};
use super::output::Output;
use super::overview::{Summary, facts, section};
use super::table::{Cell, Column, Fit, table};
use crate::admin::model::{
    Consumer, Destination, History, Job, Kind, LastValues, Listing, Page, Subject,
};
use crate::cli::exit::Status;
use crate::cli::screen::Line;
use crate::cli::text::{counted, grouped};

/// Of each table in the summary.
const SUMMARY_ROWS: usize = 10;

#[derive(Subcommand)]
pub enum View {
    /// List the queues
    Queues(Filter),
    /// List the topics
    Topics(Filter),
    /// List the durable and shared subscriptions
    Subscriptions(Filter),
    /// List all of those, and the wildcards that are subscribed to
    Destinations(Filter),
    /// List the consumers: the slow ones first, then those that were when they left
    Consumers(SlowFilter),
    /// List the clients' connections
    Connections(SlowFilter),
    /// List the links to other brokers
    Links(Filter),
    /// List the shards, with their load
    Shards,
    /// List the latest purges, moves and retries
    Jobs,
    /// Show one queue, with its consumers
    Queue(One),
    /// Show one topic, with its subscribers
    Topic(One),
    /// Show one durable or shared subscription, named NAME or CLIENT-ID:NAME
    Subscription(One),
    /// List the last value of each key that a topic retains
    LastValues {
        topic: String,
        #[command(flatten)]
        filter: Filter,
    },
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only rows that have this text in a name, client id, user or address
    search: Option<String>,
    /// Such as name, or -pending for the greatest first
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    sort: Option<String>,
    /// At most so many rows [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
pub struct SlowFilter {
    #[command(flatten)]
    filter: Filter,
    /// Only those that are slow
    #[arg(long)]
    slow: bool,
}

#[derive(clap::Args)]
pub struct One {
    name: String,
    /// Show its counters by the hour instead
    #[arg(long)]
    history: bool,
}

impl Filter {
    fn listing(self, kind: Option<Kind>, slow: bool) -> Listing {
        Listing {
            search: self.search,
            sort: self.sort,
            limit: self.limit,
            kind,
            slow,
            ..Listing::default()
        }
    }
}

pub fn run(api: &Api, output: Output, view: Option<View>) -> Result<()> {
    let stat = Stat { api, output };
    let destinations = |filter: Filter, kind: Option<Kind>| {
        let noun = kind.map_or("destinations".to_owned(), |kind| format!("{kind}s"));
        let page = api.list("/api/destinations", &filter.listing(kind, false))?;
        stat.page(&noun, DESTINATIONS, &page)
    };
    match view {
        None => stat.summary(),
        Some(View::Queues(filter)) => destinations(filter, Some(Kind::Queue)),
        Some(View::Topics(filter)) => destinations(filter, Some(Kind::Topic)),
        Some(View::Subscriptions(filter)) => destinations(filter, Some(Kind::Subscription)),
        Some(View::Destinations(filter)) => destinations(filter, None),
        Some(View::Consumers(SlowFilter { filter, slow })) => {
            stat.list("consumers", CONSUMERS, &filter.listing(None, slow))
        }
        Some(View::Connections(SlowFilter { filter, slow })) => {
            stat.list("connections", CONNECTIONS, &filter.listing(None, slow))
        }
        Some(View::Links(filter)) => stat.list("links", LINKS, &filter.listing(None, false)),
        Some(View::Shards) => stat.list("shards", SHARDS, &Listing::default()),
        Some(View::Jobs) => stat.page("jobs", JOBS, &api.get::<Page<Job>>("/api/jobs", &())?),
        Some(View::Queue(one)) => stat.one(Kind::Queue, one),
        Some(View::Topic(one)) => stat.one(Kind::Topic, one),
        Some(View::Subscription(one)) => stat.one(Kind::Subscription, one),
        Some(View::LastValues { topic, filter }) => stat.last_values(topic, filter),
    }
}

struct Stat<'a> {
    api: &'a Api,
    output: Output,
}

impl Stat<'_> {
    fn summary(&self) -> Result<()> {
        let listing = Listing {
            sort: Some("-pending".to_owned()),
            limit: Some(SUMMARY_ROWS),
            ..Listing::default()
        };
        let summary = Summary::fetch(self.api, &listing)?;
        Ok((self.output).show(&summary, |fit| summary.lines(fit, usize::MAX))?)
    }

    fn list<T>(&self, noun: &str, columns: &[Column<T>], listing: &Listing) -> Result<()>
    where
        T: Serialize + DeserializeOwned,
    {
        let page = self.api.list(&format!("/api/{noun}"), listing)?;
        let noun = match (listing.slow, listing.search.is_some()) {
            (_, true) => format!("such {noun}"),
            (true, false) => format!("slow {noun}"),
            (false, false) => noun.to_owned(),
        };
        self.page(&noun, columns, &page)
    }

    fn page<T: Serialize>(&self, noun: &str, columns: &[Column<T>], page: &Page<T>) -> Result<()> {
        Ok(self
            .output
            .show(page, |fit| rows(noun, columns, page, fit))?)
    }

    fn one(&self, kind: Kind, One { name, history }: One) -> Result<()> {
        let name = super::bare_name(kind, &name)?;
        if history {
            let history: History = self.api.get("/api/history", &Subject { kind, name })?;
            let page = Page {
                total: history.hours.len(),
                items: history.hours.clone().into(),
            };
            let lines = |fit| rows("hours with any messages", HOURS, &page, fit);
            return Ok(self.output.show(&history, lines)?);
        }
        let destination = find(self.api, kind, &name)?;
        let consumers: Page<Consumer> = self.api.list("/api/consumers", &named(kind, &name))?;
        let both = json!({ "destination": destination, "consumers": consumers });
        Ok(self.output.show(&both, |fit| {
            let consumers = section(CONSUMERS, &consumers, fit, usize::MAX);
            [details(&destination), consumers].concat()
        })?)
    }

    fn last_values(&self, topic: String, filter: Filter) -> Result<()> {
        let mut listing = filter.listing(None, false);
        let name = super::bare_name(Kind::Topic, &topic)?;
        listing.name = Some(name.clone());
        listing.limit.get_or_insert(super::api::PAGE_ROWS_MAX);
        let values: LastValues = self.api.get("/api/last-values", &listing)?;
        ensure!(
            values.retains,
            "the topic {topic:?} keeps no last values; set `retain = true` in its policy"
        );
        if let (0, None, Some(key)) = (values.total, &listing.search, &values.key)
            && look_up(self.api, Kind::Topic, &name)?.is_some_and(|own| own.incoming() > 0)
        {
            eprintln!(
                "no message on {name:?} has had the key {key:?}, unless it has since expired or \
                 been deleted; check that `key` names a property that the messages have"
            );
        }
        let page = Page {
            total: values.total,
            items: values.items.clone(),
        };
        Ok((self.output).show(&values, |fit| rows("last values", LAST_VALUES, &page, fit))?)
    }
}

fn rows<T>(noun: &str, columns: &[Column<T>], page: &Page<T>, fit: Fit) -> Vec<Line> {
    match page.total {
        0 => vec![Cell::from(format!("No {noun}.")).line()],
        total if total == page.items.len() => table(columns, &page.items, fit),
        _ => section(columns, page, fit, usize::MAX).split_off(1),
    }
}

fn named(kind: Kind, name: &str) -> Listing {
    Listing {
        kind: Some(kind),
        name: Some(name.to_owned()),
        ..Listing::default()
    }
}

pub fn look_up(api: &Api, kind: Kind, name: &str) -> Result<Option<Destination>> {
    Ok(api
        .list("/api/destinations", &named(kind, name))?
        .items
        .pop())
}

pub fn find(api: &Api, kind: Kind, name: &str) -> Result<Destination> {
    look_up(api, kind, name)?.ok_or_else(|| {
        let error = anyhow!("there is no {kind} {name:?}; `freshmq stat {kind}s` lists them");
        Status::NotFound.of(error)
    })
}

fn details(own: &Destination) -> Vec<Line> {
    let (messages, topic) = (own.messages, own.topic.unwrap_or_default());
    let [incoming, outgoing, dropped] =
        [own.rates.incoming, own.rates.outgoing, own.rates.dropped].map(rate);
    let clients = [(own.producers, "producer"), (own.consumers, "consumer")];
    let clients = clients.map(|(count, noun)| counted(count, noun)).join(", ");
    let among = listed(&[
        (own.deferred, "deferred"),
        (own.paged, "paged"),
        (own.dead_letters, "dead letters"),
    ]);
    let abandons = listed(&[
        (own.abandons.by_client, "by a client"),
        (own.abandons.by_disconnect, "by a disconnect"),
        (own.abandons.by_lock, "by a lock that ran out"),
    ]);
    let blocked = (own.blocked_ms > 0 || own.blocked_producers > 0).then(|| {
        let producers = counted(own.blocked_producers, "producer");
        format!(
            "{producers} now, and some for {} in all",
            time(own.blocked_ms)
        )
    });
    let maybe = |text: Option<String>| Cell::from(text.unwrap_or_default());
    let kept = listed(&[(topic.retained, "retained"), (topic.scheduled, "scheduled")]);
    let lost = columns::dropped(&messages, &topic, own.refused);
    let usage = format!(
        "memory {}, pages {}",
        size(own.memory_bytes),
        size(own.disk_bytes)
    );
    facts([
        (own.kind.as_str(), Cell::from(&own.name).heading()),
        ("of topics", maybe(own.topics.clone())),
        ("shard", maybe(own.shard.map(|shard| shard.to_string()))),
        ("clients", clients.into()),
        (
            "a second",
            format!("{incoming} in, {outgoing} out, {dropped} dropped").into(),
        ),
        (
            "published",
            maybe(own.topic.map(|own| grouped(own.published))),
        ),
        ("keeps", kept.into()),
        ("entered", grouped(messages.entered).into()),
        ("settled", grouped(messages.settled).into()),
        ("in flight", grouped(messages.in_flight).into()),
        ("pending", grouped(messages.pending).into()),
        ("  of those", among.into()),
        ("  oldest", maybe(own.oldest_pending_ms.map(time))),
        ("dropped", Cell::from(lost).warning()),
        ("abandoned", abandons.into()),
        ("holds back", maybe(blocked).warning()),
        ("using", usage.into()),
    ])
}
