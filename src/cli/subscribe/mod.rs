//! `freshmq sub`: prints the messages of a topic or a queue on any AMQP 1.0 broker.

mod arguments;
mod consumer;
mod freshness;
mod printer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

pub use arguments::Arguments;

use super::broker_url::BrokerUrl;
use super::remote::{Remote, unique_name};
use crate::protocol::amqp::client::{Address, Mode, SubscriptionName};
use consumer::Consumer;

pub fn run(arguments: Arguments) -> Result<()> {
    let client_id = (arguments.client_id.clone()).unwrap_or_else(|| unique_name("freshmq-sub"));
    // It may ask for a password, so whatever else can be wrong comes first.
    let url = || BrokerUrl::amqp(&arguments.url)?.with_tls(&arguments.tls);
    if let Some(name) = arguments.unsubscribe() {
        return unsubscribe(&url()?, client_id, name);
    }
    let written = arguments.address.as_deref().expect("clap requires it");
    let address = Address::new(&arguments.feed.added_to(written));
    let reading = arguments.reading(&address)?;
    let url = url()?;
    let mut remote = Remote::connect(&url, client_id)?;
    ensure!(
        !matches!(reading.mode, Mode::Shared(_) | Mode::SharedDurable(_))
            || remote.client.peer_shares_subscriptions(),
        "{url} does not offer shared subscriptions"
    );
    ensure!(
        arguments.feed.is_empty() || remote.client.peer_is_freshmq(),
        "{url} is not freshmq, and would not understand the options of {address}"
    );
    let mut consumer = Consumer::attach(&mut remote, &arguments, &address, reading)?;

    // The first signal asks for a clean close. One that finds `stopping` set kills the process.
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stopping.clone())?;
        signal_hook::flag::register(signal, stopping.clone())?;
        remote.waker()?.wake_on(signal)?;
    }

    // Credit goes out first: whoever waits for this line may publish a burst at once.
    consumer.grant_credit(&mut remote);
    let ended = consumer
        .receive(&mut remote, Some(Duration::ZERO))
        .and_then(|()| {
            eprintln!("subscribed to {address} at {url}");
            consumer.run(&mut remote, arguments.idle_exit, &stopping)
        });

    stopping.store(true, Ordering::Relaxed);
    if ended.is_ok() {
        consumer.leave(&mut remote);
        return remote.close();
    }
    // The first failure is the one to report.
    remote.close().ok();
    consumer.abandon();
    ended
}

fn unsubscribe(url: &BrokerUrl, client_id: String, name: SubscriptionName) -> Result<()> {
    let (SubscriptionName::Own(shown) | SubscriptionName::Global(shown)) = name.clone();
    let mut remote = Remote::connect(url, client_id)?;
    remote
        .unsubscribe(name)
        .with_context(|| format!("cannot unsubscribe {shown}"))?;
    eprintln!("unsubscribed {shown} at {url}");
    remote.close()
}
