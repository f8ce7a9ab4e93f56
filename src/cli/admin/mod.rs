//! The commands that watch and act on a running broker, through its admin API.

mod actions;
mod api;
mod browse;
mod columns;
mod figures;
#[cfg(feature = "tls")]
mod https;
mod job;
mod keys;
mod output;
mod overview;
mod stat;
mod table;
mod top;

use std::io;

use anyhow::{Result, anyhow};
use clap::{Args, Subcommand, ValueEnum};

use self::actions::{Choice, Consent, Fate};
use self::api::{Api, ApiFlags};
use self::output::Output;
use self::table::Cell;
use super::exit::{Status, unless_unread};
use crate::admin::model::{Close, Health, Kind, State, Target};

#[derive(Subcommand)]
pub enum Command {
    /// Show who is slow and what was dropped, or list destinations, consumers, connections, links or shards
    Stat(Verb<Stat>),
    /// Watch the same, live
    Top(Verb<top::Arguments>),
    /// Tell whether the broker is alive, or ready for clients
    Health(Verb<Probe>),
    /// Print the messages that wait in a queue or a subscription, and leave them there
    Browse(Verb<Browse>),
    /// Print dead letters, with where each came from and why
    DeadLetters(Verb<DeadLetters>),
    /// Send dead letters back to where they came from
    Retry(Verb<Choice>),
    /// Move waiting messages to another queue
    Move(Verb<Move>),
    /// Discard waiting messages
    Purge(Verb<Choice>),
    /// Create a queue or a topic
    Create(Verb<Create>),
    /// Delete a queue, a topic or a subscription
    Delete(Verb<Delete>),
    /// Close a client's connections
    Close(Verb<Disconnect>),
    /// Stop a purge, a move or a retry that is under way
    Cancel(Verb<Cancel>),
}

/// A verb's own arguments, and those that all have.
#[derive(Args)]
pub struct Verb<T: Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    api: ApiFlags,
}

impl<T: Args> Verb<T> {
    fn run(self, work: impl FnOnce(&Api, Output, T) -> Result<()>) -> Result<()> {
        work(&self.api.api()?, self.output, self.own)
            .or_else(|error| Ok(unless_unread(Err(error.downcast::<io::Error>()?))?))
    }
}

#[derive(Args)]
pub struct Stat {
    #[command(subcommand)]
    view: Option<stat::View>,
}

#[derive(Args)]
pub struct Probe {
    /// Succeed only if it takes clients, and not while it starts or stands by
    #[arg(long)]
    ready: bool,
}

/// Where messages wait.
#[derive(Args)]
struct Source {
    /// The queue
    name: String,
    /// The name is a durable or shared subscription's: NAME, or CLIENT-ID:NAME
    #[arg(long)]
    subscription: bool,
}

impl Source {
    fn named(&self) -> Result<(Kind, String)> {
        let kind = match self.subscription {
            true => Kind::Subscription,
            false => Kind::Queue,
        };
        Ok((kind, bare_name(kind, &self.name)?))
    }
}

#[derive(Args)]
pub struct Browse {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    rest: browse::Arguments,
}

#[derive(Args)]
pub struct DeadLetters {
    /// The queue that has them [default: every queue]
    queue: Option<String>,
    #[command(flatten)]
    rest: browse::Arguments,
}

#[derive(Args)]
pub struct Move {
    #[command(flatten)]
    choice: Choice,
    /// The queue to move them to, which must exist
    to: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Creatable {
    Queue,
    Topic,
}

#[derive(Clone, Copy, ValueEnum)]
enum Deletable {
    Queue,
    Topic,
    Subscription,
}

#[derive(Args)]
pub struct Create {
    kind: Creatable,
    name: String,
}

#[derive(Args)]
pub struct Delete {
    kind: Deletable,
    name: String,
    /// Even if it has messages or consumers
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
pub struct Disconnect {
    /// Its client id
    #[arg(required_unless_present = "connection")]
    client: Option<String>,
    /// One connection instead, by its id in `stat connections`
    #[arg(long, value_name = "ID", conflicts_with = "client")]
    connection: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
pub struct Cancel {
    /// Its id in `stat jobs`
    job: u64,
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Stat(verb) => verb.run(|api, output, own| stat::run(api, output, own.view)),
        Command::Top(verb) => verb.run(top::run),
        Command::Health(verb) => verb.run(probe),
        Command::Browse(verb) => verb.run(|api, output, own| {
            (own.rest).run(api, output, "/api/messages", Some(own.source.named()?))
        }),
        Command::DeadLetters(verb) => verb.run(|api, output, own| {
            let name = own.queue.map(|name| bare_name(Kind::Queue, &name));
            let source = name.transpose()?.map(|name| (Kind::Queue, name));
            own.rest.run(api, output, "/api/dead-letters", source)
        }),
        Command::Retry(verb) => {
            verb.run(|api, output, own| actions::transfer(api, output, own, Fate::Retry))
        }
        Command::Move(verb) => verb
            .run(|api, output, own| actions::transfer(api, output, own.choice, Fate::Move(own.to))),
        Command::Purge(verb) => {
            verb.run(|api, output, own| actions::transfer(api, output, own, Fate::Purge))
        }
        Command::Create(verb) => verb.run(|api, output, own| {
            let kind = match own.kind {
                Creatable::Queue => Kind::Queue,
                Creatable::Topic => Kind::Topic,
            };
            actions::create(api, output, kind, &own.name)
        }),
        Command::Delete(verb) => verb.run(|api, output, own| {
            let kind = match own.kind {
                Deletable::Queue => Kind::Queue,
                Deletable::Topic => Kind::Topic,
                Deletable::Subscription => Kind::Subscription,
            };
            let (name, force) = (own.name, own.force);
            actions::delete(api, output, Target { kind, name, force }, own.consent)
        }),
        Command::Close(verb) => verb.run(|api, output, own| {
            let (connection, client) = (own.connection, own.client);
            actions::close(api, output, &Close { connection, client }, own.consent)
        }),
        Command::Cancel(verb) => verb.run(|api, output, own| job::cancel(api, output, own.job)),
    }
}

fn probe(api: &Api, output: Output, probe: Probe) -> Result<()> {
    let (status, body) = api.ask(if probe.ready { "/ready" } else { "/health" }, None)?;
    let health: Health = serde_json::from_str(&body).or_else(|_| api.read((status, body)))?;
    let state = format!("{:?}", health.state).to_lowercase();
    output.show(&health, |_| vec![Cell::from(state).line()])?;
    match health.state {
        _ if status.is_success() => Ok(()),
        State::Ready => Err(Status::Unreachable.of(anyhow!("a shard does not answer"))),
        _ => Err(Status::Unreachable.of(anyhow!("the broker takes no clients"))),
    }
}

/// Takes `queue://NAME` and `topic://NAME` too, as `pub`, `sub` and the log write them.
fn bare_name(kind: Kind, text: &str) -> Result<String> {
    use crate::message::Kind::{Queue, Topic};
    match (kind, crate::message::Kind::split(text)) {
        (Kind::Queue, (None | Some(Queue), name)) | (Kind::Topic, (None | Some(Topic), name)) => {
            Ok(name.to_owned())
        }
        (Kind::Queue | Kind::Topic, _) => Err(Status::Usage.of(anyhow!("{text:?} is no {kind}"))),
        _ => Ok(text.to_owned()),
    }
}
