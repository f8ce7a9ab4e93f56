//! `freshmq top`: the summary, redrawn in place. Without a terminal, frames follow one another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::api::Api;
use super::columns::{CONNECTIONS, CONSUMERS, DESTINATIONS, SHARDS};
use super::figures::time;
use super::keys::Keys;
use super::output::Output;
use super::overview::{Summary, section};
use super::table::{Cell, Fit};
use crate::admin::model::{Connection, Consumer, Listing, Page};
use crate::cli::exit::Status;
use crate::cli::screen::{self, Line, Live};

/// Of each table, where there is no screen to fill.
const PLAIN_ROWS: usize = 20;
/// How soon a signal or a new size of the window is seen.
const POLL: Duration = Duration::from_millis(100);
const SORTS: [&str; 5] = [
    "-pending",
    "-incoming",
    "-dropped",
    "-oldest_pending_ms",
    "name",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Only rows that have this text in a name, client id, user or address
    search: Option<String>,
    /// The order of the destinations, such as name, or -incoming for the busiest first
    #[arg(long, value_name = "KEY", allow_hyphen_values = true, default_value = SORTS[0])]
    sort: String,
    /// The time between frames
    #[arg(long, value_name = "TIME", value_parser = interval, default_value = "1s")]
    interval: Duration,
    /// Print so many frames one after another, and exit
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

fn interval(text: &str) -> Result<Duration> {
    let interval = humantime::parse_duration(text)?;
    ensure!(interval >= POLL, "it must be at least {POLL:?}");
    Ok(interval)
}

impl Arguments {
    fn listing(&self, rows: usize) -> Listing {
        Listing {
            search: self.search.clone(),
            sort: Some(self.sort.clone()),
            limit: Some(rows),
            ..Listing::default()
        }
    }
}

pub fn run(api: &Api, output: Output, arguments: Arguments) -> Result<()> {
    if !output.json && arguments.count.is_none() && screen::is_terminal() {
        return watch(api, arguments);
    }
    for frame in 0..arguments.count.unwrap_or(u64::MAX) {
        if frame > 0 {
            thread::sleep(arguments.interval);
        }
        let summary = Summary::fetch(api, &arguments.listing(PLAIN_ROWS))?;
        output.show(&summary, |fit| {
            [summary.lines(fit, usize::MAX), vec![Line::new()]].concat()
        })?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    Summary,
    Destinations,
    Consumers,
    Connections,
    Shards,
}

const VIEWS: [(View, &str); 5] = [
    (View::Summary, "all"),
    (View::Destinations, "destinations"),
    (View::Consumers, "consumers"),
    (View::Connections, "connections"),
    (View::Shards, "shards"),
];

struct Frame {
    view: View,
    summary: Summary,
    consumers: Option<Page<Consumer>>,
    connections: Option<Page<Connection>>,
    fetched: Instant,
}

impl Frame {
    fn fetch(api: &Api, view: View, arguments: &Arguments) -> Result<Self> {
        let listing = arguments.listing(window().1);
        let sorted = |sort: &str| Listing {
            sort: Some(sort.to_owned()),
            ..listing.clone()
        };
        let consumers = || api.list("/api/consumers", &sorted("-slow"));
        let connections = || api.list("/api/connections", &sorted("-slow_consumers"));
        Ok(Self {
            view,
            summary: Summary::fetch(api, &listing)?,
            consumers: (view == View::Consumers).then(consumers).transpose()?,
            connections: (view == View::Connections).then(connections).transpose()?,
            fetched: Instant::now(),
        })
    }

    fn lines(&self, fit: Fit, room: usize) -> Vec<Line> {
        let totals = self.summary.totals();
        let left = room.saturating_sub(totals.len());
        let table = match (self.view, &self.consumers, &self.connections) {
            (_, Some(page), _) => section(CONSUMERS, page, fit, left),
            (_, _, Some(page)) => section(CONNECTIONS, page, fit, left),
            (View::Destinations, ..) => {
                section(DESTINATIONS, &self.summary.destinations, fit, left)
            }
            (View::Shards, ..) => section(SHARDS, &self.summary.shards, fit, left),
            _ => return self.summary.lines(fit, room),
        };
        [totals, table].concat()
    }
}

/// Columns and rows, less the screen's margin.
fn window() -> (usize, usize) {
    let (columns, rows) = screen::size().map_or((80, 24), |size| (size.columns, size.rows));
    (usize::from(columns).saturating_sub(2), rows.into())
}

fn watch(api: &Api, mut arguments: Arguments) -> Result<()> {
    let mut view = View::Summary;
    // A wrong address or login is told on the ordinary screen.
    let mut frame = Frame::fetch(api, view, &arguments)?;
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stopping.clone())?;
    }
    let mut live = Live::open()?.expect("it is a terminal");
    let keys = Keys::open();
    let (mut due, mut failure) = (Instant::now() + arguments.interval, None);
    while !stopping.load(Relaxed) {
        let (columns, rows) = window();
        let mut lines = Vec::new();
        if let Some(error) = &failure {
            let age = time(frame.fetched.elapsed().as_millis() as u64);
            lines.push(
                Cell::from(format!("This is {age} old: {error:#}"))
                    .alarm()
                    .line(),
            );
        }
        let room = rows.saturating_sub(1);
        lines.extend(frame.lines(Fit::Cut(columns), room.saturating_sub(lines.len())));
        lines.resize(room, Line::new());
        lines.push(menu(view, &arguments.sort));
        live.draw(lines)?;

        match keys.next(POLL) {
            Some(b'q') => break,
            Some(key @ b'1'..=b'5') => view = VIEWS[usize::from(key - b'1')].0,
            Some(b's') => {
                let later = SORTS.iter().skip_while(|sort| **sort != arguments.sort);
                arguments.sort = (*later.chain(&SORTS).nth(1).unwrap_or(&SORTS[0])).to_owned();
            }
            _ if Instant::now() < due => continue,
            _ => {}
        }
        match Frame::fetch(api, view, &arguments) {
            Ok(next) => (frame, failure) = (next, None),
            // It may be restarting. A wrong password, though, is not to be tried each second.
            Err(error) if Status::behind(&error) == Some(Status::Denied) => return Err(error),
            Err(error) => failure = Some(error),
        }
        due = Instant::now() + arguments.interval;
    }
    Ok(())
}

fn menu(view: View, sort: &str) -> Line {
    let item = |(key, (own, name)): (u8, (View, &str))| {
        let cell = Cell::from(format!("{key} {name}  "));
        (if own == view {
            cell.heading()
        } else {
            cell.faint()
        })
        .span()
    };
    let sort = sort.trim_start_matches('-').split('_').next();
    let rest = Cell::from(format!("s {}  q quit", sort.unwrap_or_default()));
    ((1..).zip(VIEWS).map(item).chain([rest.faint().span()])).collect()
}
