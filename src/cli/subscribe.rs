//! `freshmq sub`: prints a topic's messages from any AMQP 1.0 broker.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::broker_url::{BrokerUrl, DEFAULT_URL};
use super::printable::Printable;
use super::printer::Printer;
use super::remote::{Remote, unique_name};
use crate::message::Name;
use crate::protocol::amqp::client::{Address, DeliveryId, Event, Link, Outcome, Settle};

/// ActiveMQ's default for topics: enough that a burst is not taken for a backlog.
const CREDIT_AMPLE: u32 = 32_767;
/// With `--rate`, credit covers only this much reading. What has left the broker goes stale.
const CREDIT_SECONDS: f64 = 0.01;

#[derive(clap::Args)]
pub struct Arguments {
    /// amqp://[USER:PASSWORD@]HOST[:PORT]
    #[arg(long, default_value = DEFAULT_URL)]
    url: String,
    /// A topic's name, or a pattern such as 'PRICES.>'
    topic: String,
    /// Read at most this many messages a second
    #[arg(long, value_name = "N", value_parser = rate)]
    rate: Option<f64>,
    /// Messages that may be received and not yet printed [default: 32767, or with --rate a
    /// hundredth of the rate]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    credit: Option<u32>,
    /// Exit after this many messages
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Exit once no message has come for this long, such as 2s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    idle_exit: Option<Duration>,
    /// Print each message as a line of JSON
    #[arg(long)]
    json: bool,
    /// The client's name in the broker's log [default: freshmq-sub and a random number]
    #[arg(long, value_name = "CLIENT", value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
}

fn rate(text: &str) -> Result<f64> {
    let rate = text.parse()?;
    ensure!(
        (0.001..=1e9).contains(&rate),
        "give a number from 0.001 to 1000000000"
    );
    Ok(rate)
}

pub fn run(arguments: Arguments) -> Result<()> {
    let url = BrokerUrl::amqp(&arguments.url)?;
    let name = arguments
        .name
        .clone()
        .unwrap_or_else(|| unique_name("freshmq-sub"));
    let address = Address::new(&arguments.topic);
    let mut remote = Remote::connect(&url, name)?;
    let link = remote.receiver(address.clone(), Settle::Acknowledged)?;

    // The first signal asks for a clean close. One that finds `stopping` set kills the process.
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stopping.clone())?;
        signal_hook::flag::register(signal, stopping.clone())?;
        remote.waker()?.wake_on(signal)?;
    }

    let interval = arguments
        .rate
        .map_or(Duration::ZERO, |rate| Duration::from_secs_f64(rate.recip()));
    let paced_credit = |rate: f64| ((rate * CREDIT_SECONDS).ceil() as u32).min(CREDIT_AMPLE);
    let mut subscription = Subscription {
        link,
        topic: match &address {
            Address::Topic(name) => Name::new(name).ok(),
            Address::Queue(_) => None,
        },
        json: arguments.json,
        printer: Printer::start(interval, remote.waker()?),
        window: arguments
            .credit
            .or(arguments.rate.map(paced_credit))
            .unwrap_or(CREDIT_AMPLE),
        wanted: arguments.count.unwrap_or(u64::MAX),
        unprinted: VecDeque::new(),
    };
    // Credit goes out first: whoever waits for this line may publish a burst at once.
    subscription.grant_credit(&mut remote);
    let ended = subscription
        .receive(&mut remote, Some(Duration::ZERO))
        .and_then(|()| {
            eprintln!("subscribed to {address} at {url}");
            subscription.run(&mut remote, arguments.idle_exit, &stopping)
        });

    stopping.store(true, Ordering::Relaxed);
    let closed = remote.close();
    if ended.is_err() {
        subscription.printer.finish();
    }
    ended.and(closed)
}

struct Subscription {
    link: Link,
    /// Unless the subscription has wildcards.
    topic: Option<Name>,
    json: bool,
    printer: Printer,
    /// The most that credit and unprinted messages may add up to.
    window: u32,
    /// Messages still to receive.
    wanted: u64,
    /// What to tell the broker once each is printed, unless it came settled.
    unprinted: VecDeque<Option<(DeliveryId, Outcome)>>,
}

impl Subscription {
    fn run(
        &mut self,
        remote: &mut Remote,
        idle_exit: Option<Duration>,
        stopping: &AtomicBool,
    ) -> Result<()> {
        let mut last_busy = Instant::now();
        loop {
            let printed = match self.printer.newly_printed() {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                printed => printed.context("cannot write to standard output")?,
            };
            for (id, outcome) in self.unprinted.drain(..printed).flatten() {
                remote.client.settle(id, outcome);
            }
            if printed > 0 {
                last_busy = Instant::now();
            }
            let caught_up = self.unprinted.is_empty();
            let patience = idle_exit
                .filter(|_| caught_up)
                .map(|idle| idle.saturating_sub(last_busy.elapsed()));
            let finished = caught_up && self.wanted == 0 || patience == Some(Duration::ZERO);
            if finished || stopping.load(Ordering::Relaxed) {
                return Ok(());
            }
            self.grant_credit(remote);
            self.receive(remote, patience)?;
        }
    }

    fn grant_credit(&self, remote: &mut Remote) {
        let room = u64::from(self.window).saturating_sub(self.unprinted.len() as u64);
        let (credit, allowed) = (
            remote.client.credit(self.link),
            room.min(self.wanted) as u32,
        );
        if credit <= self.window / 2 && credit < allowed {
            remote.client.set_credit(self.link, allowed);
        }
    }

    fn receive(&mut self, remote: &mut Remote, patience: Option<Duration>) -> Result<()> {
        let mut detached = None;
        remote.turn(patience, |event| match event {
            Event::Message {
                id,
                settled,
                message,
                ..
            } if self.wanted > 0 => {
                let outcome = self.print(message);
                self.unprinted
                    .push_back((!settled).then_some((id, outcome)));
            }
            Event::Detached { error, .. } => detached = Some(error.cloned().unwrap_or_default()),
            _ => {}
        })?;
        match detached {
            Some(reason) => bail!("the broker ended the subscription: {reason}"),
            None => Ok(()),
        }
    }

    fn print(&mut self, message: &[u8]) -> Outcome {
        match Printable::decode(message, self.topic.as_ref().map(|topic| topic.as_str())) {
            Ok(printable) => {
                let line = if self.json {
                    printable.json()
                } else {
                    printable.text()
                };
                self.printer.print(line + "\n");
                self.wanted -= 1;
                Outcome::Accepted
            }
            Err(cause) => {
                eprintln!(
                    "warning: rejected a malformed message of {} bytes: {cause}",
                    message.len()
                );
                // Keeps its place in line, so that it is settled in order.
                self.printer.print(String::new());
                Outcome::Rejected
            }
        }
    }
}
