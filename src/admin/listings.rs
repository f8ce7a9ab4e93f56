//! The tables of a census: filtered, sorted and paged.

use std::cmp::Ordering;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::failure::Parameters;
use super::model::{Connection, Consumer, Destination, Link, Listing, Overview, Page, Shard};
use super::{Admin, Caller, Failure};

const ROWS_USUAL: usize = 100;
const ROWS_MAX: usize = 10_000;

type Listed<T> = Result<Json<Page<T>>, Failure>;

/// A key that rows can be sorted by. The first of a table's also breaks ties.
pub type Key<T> = (&'static str, fn(&T, &T) -> Ordering);

/// Each is a field, and is named for its last part.
macro_rules! keys {
    ($($($path:ident).+),+ $(,)?) => {
        &[$((keys!(@last $($path)+), |one, other| {
            (one.$($path).+).partial_cmp(&other.$($path).+).unwrap_or(std::cmp::Ordering::Equal)
        })),+]
    };
    (@last $last:ident) => { stringify!($last) };
    (@last $first:ident $($rest:ident)+) => { keys!(@last $($rest)+) };
}

#[rustfmt::skip]
const DESTINATIONS: &[Key<Destination>] = keys![
    name, kind, consumers, producers, messages.entered, messages.settled, messages.in_flight,
    messages.pending, messages.evicted, messages.expired, messages.dead_lettered,
    messages.discarded, refused, dead_letters, rates.incoming, rates.outgoing, rates.dropped,
    memory_bytes, disk_bytes, blocked_ms, oldest_pending_ms,
];
#[rustfmt::skip]
const CONSUMERS: &[Key<Consumer>] = keys![
    client, user, address, name, delivered, unsettled, pending, skipped, price_age_ms,
];
#[rustfmt::skip]
const CONNECTIONS: &[Key<Connection>] = keys![
    client, user, address, protocol, age_ms, consumers, slow_consumers, received_bytes, sent_bytes,
];
const LINKS: &[Key<Link>] = keys![name, state, sent, received, skipped, delay_ms];
const SHARDS: &[Key<Shard>] = keys![shard, load];

const BY_TOPIC: &[Key<Destination>] = &[("retained", |one, other| {
    let retained = |own: &Destination| own.topic.map(|topic| topic.retained);
    retained(one).cmp(&retained(other))
})];

const BY_SLOWNESS: Key<Consumer> = ("slow", |one, other| {
    let rank = |own: &Consumer| {
        let left = own.gone_ms.map(std::cmp::Reverse);
        let is_slow_now = own.is_slow() && left.is_none();
        (
            is_slow_now,
            left,
            own.price_age_ms,
            own.pending,
            own.skipped,
        )
    };
    rank(one).cmp(&rank(other))
});

impl Listing {
    /// Refuses a filter that is not among those that the route applies.
    pub(super) fn allow(&self, filters: &[&str]) -> Result<(), Failure> {
        let given = [
            ("search", self.search.is_some()),
            ("kind", self.kind.is_some()),
            ("name", self.name.is_some()),
            ("slow", self.slow),
        ];
        let mut given = given.into_iter();
        match given.find(|(name, is_given)| *is_given && !filters.contains(name)) {
            Some((name, _)) => Err(Failure::bad(format!("this route takes no `{name}`"))),
            None => Ok(()),
        }
    }

    /// Whether `search` is in any of a row's texts.
    pub(super) fn finds<'a>(&self, texts: impl IntoIterator<Item = Option<&'a String>>) -> bool {
        self.search.as_ref().is_none_or(|search| {
            let (search, mut texts) = (search.to_lowercase(), texts.into_iter().flatten());
            texts.any(|text| text.to_lowercase().contains(&search))
        })
    }

    fn names(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|own| own == name)
    }

    pub(super) fn page<'a, T: Clone + 'a>(
        &self,
        rows: impl Iterator<Item = &'a T>,
        keys: &[Key<T>],
    ) -> Result<Page<T>, Failure> {
        let sort = self.sort.as_deref().unwrap_or(keys[0].0);
        let name = sort.strip_prefix('-').unwrap_or(sort);
        let Some((_, compare)) = keys.iter().find(|key| key.0 == name) else {
            let known = keys.iter().map(|key| key.0).collect::<Vec<_>>().join(", ");
            return Err(Failure::bad(format!("`sort` must be one of {known}")));
        };
        let limit = self.limit.unwrap_or(ROWS_USUAL);
        if limit > ROWS_MAX {
            let cause = format!("`limit` can be at most {ROWS_MAX}; use `offset` for the rest");
            return Err(Failure::bad(cause));
        }
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|one, other| {
            let order = match sort == name {
                true => compare(one, other),
                false => compare(other, one),
            };
            order.then_with(|| keys[0].1(one, other))
        });
        Ok(Page {
            total: rows.len(),
            items: (rows.into_iter().skip(self.offset).take(limit).cloned()).collect(),
        })
    }
}

pub async fn overview(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
) -> Result<Json<Overview>, Failure> {
    caller.manages_all()?;
    Ok(Json(admin.census().await?.overview.clone()))
}

pub async fn destinations(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(listing): Parameters<Listing>,
) -> Listed<Destination> {
    listing.allow(&["search", "kind", "name"])?;
    let is_wanted = |row: &Destination| {
        listing.kind.is_none_or(|kind| kind == row.kind) && listing.names(&row.name)
    };
    let census = match listing.name.is_some() {
        true => admin.census_with(is_wanted).await?,
        false => admin.census().await?,
    };
    let rows = census.destinations.iter().filter(|row| {
        is_wanted(row) && listing.finds([Some(&row.name), row.topics.as_ref()]) && caller.sees(row)
    });
    (listing.page(rows, &[DESTINATIONS, BY_TOPIC].concat())).map(Json)
}

pub async fn consumers(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(mut listing): Parameters<Listing>,
) -> Listed<Consumer> {
    let census = admin.census().await?;
    listing.sort.get_or_insert_with(|| "-slow".to_owned());
    let rows = census.consumers.iter().filter(|row| {
        let texts = [Some(&row.client), Some(&row.name)];
        listing.kind.is_none_or(|kind| kind == row.kind)
            && listing.names(&row.name)
            && (row.is_slow() || !listing.slow)
            && listing.finds(
                [&row.user, &row.address, &row.topics]
                    .map(Option::as_ref)
                    .into_iter()
                    .chain(texts),
            )
            && caller.sees_name(row.kind, row.topics.as_ref().unwrap_or(&row.name))
    });
    (listing.page(rows, &[CONSUMERS, &[BY_SLOWNESS]].concat())).map(Json)
}

pub async fn connections(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(listing): Parameters<Listing>,
) -> Listed<Connection> {
    listing.allow(&["search", "slow"])?;
    caller.manages_all()?;
    let census = admin.census().await?;
    let rows = census.connections.iter().filter(|row| {
        (row.slow_consumers > 0 || !listing.slow)
            && listing.finds([row.client.as_ref(), row.user.as_ref(), Some(&row.address)])
    });
    listing.page(rows, CONNECTIONS).map(Json)
}

pub async fn links(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(listing): Parameters<Listing>,
) -> Listed<Link> {
    listing.allow(&["search", "name"])?;
    caller.manages_all()?;
    let census = admin.census().await?;
    let rows = (census.links.iter()).filter(|row| {
        listing.names(&row.name) && listing.finds([Some(&row.name), Some(&row.address)])
    });
    listing.page(rows, LINKS).map(Json)
}

pub async fn shards(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(listing): Parameters<Listing>,
) -> Listed<Shard> {
    listing.allow(&[])?;
    caller.manages_all()?;
    (listing.page(admin.census().await?.shards.iter(), SHARDS)).map(Json)
}
