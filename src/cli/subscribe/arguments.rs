//! What `freshmq sub` is to read, and how.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;

use super::freshness::FeedFlags;
use crate::cli::broker_url::DEFAULT_URL;
use crate::cli::tls_flags::TlsFlags;
use crate::protocol::amqp::client::{Address, Mode, Outcome, Reading, SubscriptionName};

/// ActiveMQ's default for topics: enough that a burst is not taken for a backlog.
const CREDIT_AMPLE: u32 = 32_767;
/// JMS's usual prefetch. What one consumer holds, those that compete with it cannot have.
const CREDIT_COMPETING: u32 = 1000;
/// With `--read-rate`, credit covers only this much reading. What has left the broker goes stale.
const CREDIT_SECONDS: f64 = 0.01;

#[derive(clap::Args)]
pub struct Arguments {
    /// amqp://[USER:PASSWORD@]HOST[:PORT], or amqps:// for TLS
    #[arg(long, default_value = DEFAULT_URL)]
    pub(super) url: String,
    /// A topic's name, a pattern such as 'PRICES.>', or queue://NAME
    #[arg(required_unless_present = "unsubscribe")]
    pub(super) address: Option<String>,
    /// Take only the messages that match, such as "region = 'EU'"
    #[arg(long, value_name = "EXPRESSION", value_parser = NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Print what waits in a queue without removing it, then exit
    #[arg(long, group = "mode", conflicts_with = "outcome")]
    browse: bool,
    /// Read a subscription that keeps the topic's messages while nobody reads it
    #[arg(long, value_name = "NAME", group = "mode", requires = "client_id", value_parser = name)]
    durable: Option<String>,
    /// Take turns with the other readers of this subscription
    #[arg(long, value_name = "NAME", group = "mode", value_parser = name)]
    shared: Option<String>,
    /// Both of those
    #[arg(long, value_name = "NAME", group = "mode", value_parser = name)]
    shared_durable: Option<String>,
    /// Only delete this durable subscription, with its messages
    #[arg(long, value_name = "NAME", group = "mode", value_parser = name, conflicts_with_all = ["address", "selector", "outcome", "read_rate", "credit", "count", "idle_exit", "json"])]
    unsubscribe: Option<String>,
    /// The client's name, which owns its subscriptions [default: freshmq-sub and a random number]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub(super) client_id: Option<String>,
    /// What to tell the broker of each message once it is printed
    #[arg(long, default_value = "accept")]
    outcome: Verdict,
    /// Read at most this many messages a second, as a slow consumer would
    #[arg(long, value_name = "N", value_parser = rate)]
    pub(super) read_rate: Option<f64>,
    /// Messages that may be received and not yet printed [default: 32767; 1000 for a queue or a
    /// shared subscription; with --read-rate a hundredth of the rate]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    credit: Option<u32>,
    /// Exit after this many messages
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) count: Option<u64>,
    /// Exit once no message has come for this long, such as 2s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(super) idle_exit: Option<Duration>,
    /// Print each message as a line of JSON
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) feed: FeedFlags,
    #[command(flatten)]
    pub(super) tls: TlsFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Verdict {
    /// Remove it
    Accept,
    /// Dead-letter it
    Reject,
    /// Give it back
    Release,
    /// Give it back, and count a failure
    Fail,
    /// As fail, and say that it is undeliverable here
    Undeliverable,
}

impl Arguments {
    pub(super) fn reading(&self, address: &Address) -> Result<Reading> {
        let mode = (self.browse.then_some(Mode::Browse))
            .or(self.named(&self.durable).map(Mode::Durable))
            .or(self.named(&self.shared).map(Mode::Shared))
            .or(self.named(&self.shared_durable).map(Mode::SharedDurable))
            .unwrap_or_default();
        match address {
            Address::Topic(_) => ensure!(
                mode != Mode::Browse,
                "only a queue can be browsed, and {address} is a topic; write queue://NAME"
            ),
            Address::Queue(_) => ensure!(
                matches!(mode, Mode::Plain | Mode::Browse),
                "only a topic has subscriptions, and {address} is a queue"
            ),
        }
        Ok(Reading {
            is_no_local: false,
            selector: self.selector.clone(),
            mode,
        })
    }

    pub(super) fn unsubscribe(&self) -> Option<SubscriptionName> {
        self.named(&self.unsubscribe)
    }

    /// The most that credit and unprinted messages may add up to.
    pub(super) fn window(&self, address: &Address) -> u32 {
        let competes = matches!(address, Address::Queue(_))
            || self.shared.is_some()
            || self.shared_durable.is_some();
        let usual = if competes {
            CREDIT_COMPETING
        } else {
            CREDIT_AMPLE
        };
        let paced = |rate: f64| ((rate * CREDIT_SECONDS).ceil() as u32).min(usual);
        self.credit.or(self.read_rate.map(paced)).unwrap_or(usual)
    }

    pub(super) fn outcome(&self) -> Outcome {
        let failed = |undeliverable_here| Outcome::Modified {
            delivery_failed: true,
            undeliverable_here,
        };
        match self.outcome {
            Verdict::Accept => Outcome::Accepted,
            Verdict::Reject => Outcome::Rejected,
            Verdict::Release => Outcome::Released,
            Verdict::Fail => failed(false),
            Verdict::Undeliverable => failed(true),
        }
    }

    fn named(&self, name: &Option<String>) -> Option<SubscriptionName> {
        name.clone().map(match self.client_id {
            Some(_) => SubscriptionName::Own,
            None => SubscriptionName::Global,
        })
    }
}

fn name(text: &str) -> Result<String> {
    ensure!(
        !text.is_empty() && !text.contains('|'),
        "give a name that has no `|`, at which brokers cut it"
    );
    Ok(text.to_owned())
}

fn rate(text: &str) -> Result<f64> {
    let rate = text.parse()?;
    ensure!(
        (0.001..=1e9).contains(&rate),
        "give a number from 0.001 to 1000000000"
    );
    Ok(rate)
}
