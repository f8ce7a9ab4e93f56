//! `freshmq pub`: sends arguments, lines of input or a recorded feed to any AMQP 1.0 broker.

mod drafts;
mod transaction;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::NonEmptyStringValueParser;

use self::drafts::{Draft, Drafts};
use self::transaction::Transaction;
use super::broker_url::{BrokerUrl, DEFAULT_URL};
use super::feed::{Feed, Pace, delimiter};
use super::remote::{Remote, unique_name};
use super::tls_flags::TlsFlags;
use crate::codec::amqp::{Body, DeliveryState, Header, Message, Properties, Value};
use crate::protocol::amqp::client::{Address, DeliveryId, Event, Link, PeerError, Settle};

/// Enough to fill the socket in one write, without encoding a whole feed ahead of it.
const UNSENT_BYTES_MAX: usize = 256 << 10;
/// Far from where a broker's sum of the time and the delay could overflow.
const DELAY_MAX: Duration = Duration::from_hours(10 * 366 * 24);

#[derive(clap::Args)]
pub struct Arguments {
    /// amqp://[USER:PASSWORD@]HOST[:PORT], or amqps:// for TLS
    #[arg(long, default_value = DEFAULT_URL)]
    url: String,
    /// A topic's name, or queue://NAME
    address: String,
    /// The text of a message. With no BODY and no --csv, each line of standard input is one
    #[arg(allow_negative_numbers = true)]
    body: Vec<String>,
    /// A string property for every message; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = property)]
    property: Vec<(String, String)>,
    /// How long after it is sent each message expires, such as 5s
    #[arg(long, value_name = "TIME", value_parser = ttl_ms)]
    ttl: Option<u32>,
    /// From 0, the lowest, to 9
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(0..=9))]
    priority: u8,
    /// Give each message the persistent delivery mode
    #[arg(long)]
    persistent: bool,
    /// Have the broker hold each message for this long before delivering it
    #[arg(long, value_name = "TIME", value_parser = delay_ms)]
    delay: Option<i64>,
    /// The message group, whose messages all go to one consumer
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    group: Option<String>,
    /// Send all of the messages or none, in one transaction
    #[arg(long)]
    transaction: bool,
    /// Send the bodies this many times over
    #[arg(long, value_name = "N", requires = "body", conflicts_with = "csv", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    /// Send a message for each row, with the columns as string properties
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    csv: Option<PathBuf>,
    /// What separates the columns [default: the comma, semicolon, tab or bar in the header]
    #[arg(long, value_name = "CHARACTER", requires = "csv", conflicts_with = "body", value_parser = delimiter)]
    delimiter: Option<u8>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    tls: TlsFlags,
}

fn property(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = pair.context("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub(super) fn ttl_ms(text: &str) -> Result<u32> {
    let ms = u32::try_from(humantime::parse_duration(text)?.as_millis());
    ms.ok()
        .filter(|&ms| ms > 0)
        .context("AMQP allows from 1ms to 49days")
}

fn delay_ms(text: &str) -> Result<i64> {
    let delay = humantime::parse_duration(text)?;
    ensure!(
        (Duration::from_millis(1)..=DELAY_MAX).contains(&delay),
        "give a time from 1ms to 10years"
    );
    Ok(delay.as_millis() as i64)
}

pub fn run(arguments: Arguments) -> Result<()> {
    let url = BrokerUrl::amqp(&arguments.url)?.with_tls(&arguments.tls)?;
    let feed = arguments
        .csv
        .as_deref()
        .map(|path| Feed::read(path, arguments.delimiter))
        .transpose()?;
    let schedule = feed
        .as_ref()
        .map(|feed| arguments.pace.schedule(feed))
        .transpose()?
        .flatten();
    let columns = feed.as_ref().map_or(&[][..], |feed| &feed.columns);
    for (index, (name, _)) in arguments.property.iter().enumerate() {
        let repeated = arguments.property[..index]
            .iter()
            .any(|(other, _)| other == name);
        ensure!(
            !repeated,
            "--property {name} is given twice; a message has one value for it"
        );
        ensure!(
            !columns.contains(name),
            "--property {name} is also a column of the file; rename one"
        );
    }
    if let Some(note) = feed.as_ref().and_then(Feed::padding_note) {
        eprintln!("warning: {note}");
    }

    let address = Address::new(&arguments.address);
    let mut remote = Remote::connect(&url, unique_name("freshmq-pub"))?;
    ensure!(
        arguments.delay.is_none() || remote.client.peer_delays_delivery(),
        "{url} does not offer delayed delivery; leave --delay out"
    );
    let link = remote.sender(Some(address.clone()), Settle::Acknowledged)?;
    let transaction = (arguments.transaction)
        .then(|| Transaction::begin(&mut remote, link))
        .transpose()?;
    let drafts = match &feed {
        Some(feed) => Drafts::rows(feed, schedule.as_ref()),
        None if arguments.body.is_empty() => Drafts::standard_input(remote.waker()?),
        None => Drafts::bodies(&arguments.body, arguments.count.unwrap_or(1)),
    };
    let encoder = Encoder {
        arguments: &arguments,
        to: remote.client.address_on_wire(&address),
        columns,
        encoded: Vec::new(),
    };

    let started = Instant::now();
    let mut tally = Tally::default();
    let ended = send_all(&mut remote, link, drafts, encoder, &mut tally);
    let Tally {
        sent,
        accepted,
        failure,
        ..
    } = tally;
    let ended = match (failure.map_or(ended, Err), transaction) {
        (Ok(()), Some(transaction)) => (transaction.commit(&mut remote))
            .with_context(|| format!("{address} did not confirm the commit of {sent} sent")),
        (ended, Some(_)) => {
            ended.with_context(|| format!("{address} kept none of {sent} sent in the transaction"))
        }
        (ended, None) => {
            ended.with_context(|| format!("{address} accepted {accepted} of {sent} sent"))
        }
    };
    let elapsed = started.elapsed();
    // Every outcome is known by now, or never will be, so a failed close changes nothing.
    remote.close().ok();
    ended?;
    let pace = match (&schedule, &feed) {
        (Some(schedule), _) => format!(", paced by {}", schedule.column),
        (None, Some(_)) => ", flat out".to_owned(),
        (None, None) => String::new(),
    };
    let noun = if accepted == 1 { "message" } else { "messages" };
    eprintln!("{address} accepted {accepted} {noun} in {elapsed:.2?}{pace}");
    Ok(())
}

/// Stops sending at the first failure, but still waits for the outcome of what was sent.
fn send_all(
    remote: &mut Remote,
    link: Link,
    mut drafts: Drafts,
    mut encoder: Encoder,
    tally: &mut Tally,
) -> Result<()> {
    let started = Instant::now();
    loop {
        let mut patience = None;
        while tally.failure.is_none()
            && let Some(draft) = drafts.peek().unwrap_or_else(|error| {
                tally.failure = Some(error);
                None
            })
        {
            // Against the start, so that one late wake-up does not delay every row after it.
            let wait = draft.due.saturating_sub(started.elapsed());
            if !wait.is_zero() {
                patience = Some(wait);
                break;
            }
            if !remote.client.can_send(link)
                || remote.client.poll_transmit().len() >= UNSENT_BYTES_MAX
            {
                break;
            }
            let number = tally.sent + 1;
            match remote.client.send(link, encoder.encode(number, draft)) {
                Ok(id) => (tally.sent, tally.latest) = (number, Some(id)),
                Err(error) => {
                    tally.failure = Some(anyhow!("message {number} was not sent: {error}"))
                }
            }
            drafts.advance();
        }
        if (drafts.has_ended() || tally.failure.is_some()) && remote.client.unfinished() == 0 {
            return Ok(());
        }
        remote.turn(patience, |event| tally.record(event))?;
    }
}

#[derive(Default)]
struct Tally {
    sent: u64,
    accepted: u64,
    latest: Option<DeliveryId>,
    /// Only the first: the rest usually have the same cause.
    failure: Option<anyhow::Error>,
}

impl Tally {
    fn record(&mut self, event: Event) {
        let failure = match event {
            Event::Settled { id, state, .. } => {
                let state = match state {
                    Some(DeliveryState::Transactional(state)) => {
                        state.decode_outcome().ok().flatten()
                    }
                    state => state.copied(),
                };
                let later = self.latest.map_or(0, |latest| latest.0.wrapping_sub(id.0));
                let number = self.sent - u64::from(later);
                match state {
                    Some(DeliveryState::Accepted) => return self.accepted += 1,
                    Some(DeliveryState::Rejected(rejected)) => {
                        anyhow!(
                            "the broker refused message {number}: {}",
                            PeerError::from(rejected.error)
                        )
                    }
                    _ => anyhow!("the broker settled message {number} without accepting it"),
                }
            }
            Event::Detached { error, .. } => {
                anyhow!(
                    "the broker closed the link: {}",
                    error.cloned().unwrap_or_default()
                )
            }
            _ => return,
        };
        self.failure.get_or_insert(failure);
    }
}

struct Encoder<'a> {
    arguments: &'a Arguments,
    /// Tells a wildcard subscriber which topic a message is from.
    to: String,
    columns: &'a [String],
    encoded: Vec<u8>,
}

impl Encoder<'_> {
    fn encode(&mut self, number: u64, draft: &Draft) -> &[u8] {
        let Arguments {
            property,
            ttl,
            priority,
            persistent,
            delay,
            group,
            ..
        } = self.arguments;
        let columns = self.columns.iter().zip(draft.values.into_iter().flatten());
        let properties: Vec<_> = columns
            .chain(property.iter().map(|(name, value)| (name, value.as_str())))
            .map(|(name, value)| (name.as_str(), Value::String(value)))
            .collect();
        let now_ms = jiff::Timestamp::now().as_millisecond();
        // Not a delivery time, which would depend on how well the two clocks agree.
        let delay = delay.map(|ms| ("x-opt-delivery-delay", Value::Long(ms)));
        let message = Message {
            header: Some(Header {
                durable: *persistent,
                priority: *priority,
                ttl_ms: *ttl,
                ..Header::default()
            }),
            annotations: delay.as_slice(),
            properties: Some(Properties {
                message_id: Value::Ulong(number),
                to: Some(&self.to),
                creation_ms: Some(now_ms),
                // As well as the header's time to live, because brokers differ in which they obey.
                absolute_expiry_ms: ttl.map(|ttl_ms| now_ms + i64::from(ttl_ms)),
                group_id: group.as_deref(),
                ..Properties::default()
            }),
            application_properties: &properties,
            body: Some(Body::text(&draft.body)),
        };
        self.encoded.clear();
        message.write(&mut self.encoded);
        &self.encoded
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::amqp::{Error, Rejected};

    #[test]
    fn the_first_refusal_is_reported_with_its_number_and_reason() {
        let error = Some(Error::new(
            "amqp:resource-limit-exceeded",
            "too many topics",
        ));
        let rejected = DeliveryState::Rejected(Rejected { error });
        let mut tally = Tally {
            sent: 3,
            latest: Some(DeliveryId(0)),
            ..Tally::default()
        };
        for (id, state) in [
            (u32::MAX - 1, DeliveryState::Accepted),
            (u32::MAX, rejected),
            (0, DeliveryState::Released),
        ] {
            tally.record(Event::Settled {
                link: Link::default(),
                id: DeliveryId(id),
                state: Some(&state),
            });
        }
        assert_eq!(tally.accepted, 1);
        assert_eq!(
            tally.failure.unwrap().to_string(),
            "the broker refused message 2: too many topics (amqp:resource-limit-exceeded)"
        );
    }
}
