//! `freshmq demo`: a broker, a generated feed, and four kinds of subscriber, shown live. It
//! uses only the crate's public interface.

mod book;
mod frame;
mod market;
mod screen;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use book::{Books, SharedBook};
use frame::Frame;
use market::{KEY, Market, Tick};
use screen::Screen;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::config::{Config, is_loopback};
use crate::{Broker, SubscribeOptions, Subscriber, TopicPolicy};

const TOPIC: &str = "DEMO.PRICES";
const PENDING_LIMIT: usize = 5;
/// Many seconds of the feed, so that the fast subscriber rides out a busy machine.
const FAST_CREDIT: usize = 65_536;
/// What has left the broker goes stale, so the slow subscriber asks for the least.
const SLOW_CREDIT: usize = 1;
const SLOW_READS_PER_SECOND: u32 = 50;
const LIMITED_INTERVAL: Duration = Duration::from_millis(250);
/// When the late subscriber joins, unless the feed has stopped before.
const LATE_BY: Duration = Duration::from_secs(2);
/// How often the main thread looks for a signal, or for the end.
const POLL: Duration = Duration::from_millis(20);
/// Catching up takes a read for each instrument. Only a failure takes this long.
const CATCH_UP_MAX: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// Where other clients can attach [default: 127.0.0.1:5672, or a free port if that is taken]
    #[arg(long, value_name = "HOST:PORT", value_parser = crate::config::listen_address)]
    listen: Option<String>,
    /// Lets --listen be an address that other machines can reach. The demo has no users
    #[arg(long, requires = "listen")]
    allow_anonymous: bool,
    /// Stop the feed after this long, such as 10s [default: at Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let is_closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    match demonstrate(&arguments) {
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Ok(()),
        result => result,
    }
}

fn demonstrate(arguments: &Arguments) -> Result<()> {
    let broker = start_broker(arguments)?;
    let fast = broker.subscriber(SubscribeOptions::new(TOPIC).credit(FAST_CREDIT))?;
    let slow = broker.subscriber(SubscribeOptions::new(TOPIC).credit(SLOW_CREDIT))?;
    let limited = SubscribeOptions::new(TOPIC).interval(LIMITED_INTERVAL);
    let limited = broker.subscriber(limited.skips(true))?;
    let publisher = broker.publisher(TOPIC)?;

    let stopping = Arc::new(AtomicBool::new(false));
    let mut screen = Screen::open()?;
    for signal in [SIGINT, SIGTERM] {
        // A full pipe can hold this thread up, so there a second signal kills the process.
        if !screen.is_live() {
            signal_hook::flag::register_conditional_default(signal, stopping.clone())?;
        }
        signal_hook::flag::register(signal, stopping.clone())?;
    }

    // If this function fails, dropping the broker ends all its threads.
    let (books, started) = (Books::<SharedBook>::default(), Instant::now());
    let slow_pause = Duration::from_secs(1) / SLOW_READS_PER_SECOND;
    spawn_reader(fast, books.fast.clone(), Duration::ZERO, started);
    spawn_reader(slow, books.slow.clone(), slow_pause, started);
    spawn_reader(limited, books.limited.clone(), Duration::ZERO, started);
    let join_late = || -> Result<Duration> {
        let late = SubscribeOptions::new(TOPIC).credit(FAST_CREDIT);
        let late = broker.subscriber(late.snapshot(true).skips(true))?;
        spawn_reader(late, books.late.clone(), Duration::ZERO, started);
        Ok(started.elapsed())
    };
    let feed = thread::spawn({
        let (book, stopping) = (books.feed.clone(), stopping.clone());
        move || Market::new(publisher, book, started).run(&stopping)
    });

    let frame = |elapsed, joined| Frame {
        books: books.snapshot(),
        elapsed,
        joined,
        address: broker.listen_addresses()[0],
    };
    let duration = arguments.duration.unwrap_or(Duration::MAX);
    let mut joined = None;
    while !stopping.load(Relaxed) && !feed.is_finished() && started.elapsed() < duration {
        if joined.is_none() && started.elapsed() >= LATE_BY {
            joined = Some(join_late()?);
        }
        screen.update(|| frame(started.elapsed(), joined))?;
        thread::sleep(POLL);
    }

    stopping.store(true, Relaxed);
    feed.join().expect("the feed does not panic")?;
    let (elapsed, stopped) = (started.elapsed(), Instant::now());
    let joined = joined.map_or_else(join_late, Ok)?;
    while !books.snapshot().have_caught_up() && stopped.elapsed() < CATCH_UP_MAX {
        thread::sleep(POLL);
    }
    let last = frame(elapsed, Some(joined));
    screen.close(&last)?;
    ensure!(
        last.books.have_caught_up(),
        "a subscriber lacks one of the feed's newest prices, which happens if another client \
         publishes to {TOPIC} under the same {KEY}"
    );
    Ok(())
}

fn start_broker(arguments: &Arguments) -> Result<Broker> {
    let policy = TopicPolicy::new()
        .key(KEY)
        .pending_limit(PENDING_LIMIT)
        .retain(true);
    let builder = Broker::builder().shards(1).topic(TOPIC, policy);
    let builder = builder.allow_anonymous(true);
    // As text alone, which already has what its source says.
    let start = |address| (builder.clone().listen(address).start()).map_err(anyhow::Error::msg);
    Ok(match arguments.listen.as_deref() {
        Some(address) if !is_loopback(address) && !arguments.allow_anonymous => anyhow::bail!(
            "whoever can reach {address} could publish and subscribe; pass --allow-anonymous"
        ),
        Some(address) => start(address)?,
        None => start(Config::SERVE_ADDRESS).or_else(|_| start("127.0.0.1:0"))?,
    })
}

/// Reads until the broker stops, spending `pause` on each message.
fn spawn_reader(mut subscriber: Subscriber, book: SharedBook, pause: Duration, started: Instant) {
    thread::spawn(move || {
        while let Ok(delivery) = subscriber.recv() {
            let now = started.elapsed();
            // Other clients may publish anything to the topic.
            if let Some(tick) = Tick::from_message(&delivery) {
                // First, so that a book that has caught up has all its marks.
                book.record_marks(&delivery);
                book.record(tick, now);
            }
            thread::sleep(pause);
        }
    });
}
