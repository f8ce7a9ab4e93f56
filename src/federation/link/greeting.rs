//! From a new connection to two brokers that agree on a link.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tracing::{info, warn, warn_span};

use super::{Link, LinkTally, clock};
use crate::codec::amqp::Performative;
use crate::config::{self, Threshold};
use crate::engine::{ClientId, Engine, Joined, LinkId, LinkKey, Report, Scope, Tick};
use crate::federation::control::{self, Control, Hello};
use crate::message::BrokerId;
use crate::protocol::amqp::client::{Address, Client, Credentials, Options, Settle};
use crate::protocol::amqp::server::Handover;

/// The largest control message.
const CONTROL_BYTES_MAX: usize = 4 << 20;

/// What crossing a link may add to a message.
const OVERHEAD_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub enum Side {
    /// It has the link in its config, at this place.
    Near(usize),
    /// With the threshold of the listener that the link came by.
    Far(Threshold),
}

pub struct Agreement {
    pub key: LinkKey,
    pub peer: BrokerId,
    /// Another make of broker, which speaks only plain AMQP.
    pub is_foreign: bool,
    pub threshold: Threshold,
    pub prefetch: u32,
    /// What the peer may send.
    pub takes: Scope,
    pub since: Tick,
}

fn options(engine: &Engine, container_id: String) -> Options {
    let limits = engine.limits();
    Options {
        idle_timeout: Some(limits.idle_timeout).filter(|timeout| !timeout.is_zero()),
        frame_bytes_max: limits.frame_bytes_max,
        message_bytes_max: (limits.message_bytes_max + OVERHEAD_BYTES).max(CONTROL_BYTES_MAX),
        is_broker: true,
        // Both ways, and some whose detach has not been answered.
        links_max: 4 * limits.handles_max + 2,
        ..Options::new(container_id)
    }
}

impl Link {
    /// Starts a connection that this broker has made.
    pub fn dialled(
        engine: &Engine,
        (id, address): (ClientId, SocketAddr),
        link: usize,
        tally: LinkTally,
    ) -> Self {
        let config = &engine.config().links[link];
        // Another make of broker knows the link's durable subscriptions by this.
        let container_id = format!("{}.{}", engine.config().name, config.name);
        let options = Options {
            credentials: (config.login.clone())
                .map(|config::Login { user, password }| Credentials { user, password }),
            ..options(engine, container_id)
        };
        let client = Client::new(options, clock(engine));
        Self::new(engine, (id, address), client, Side::Near(link), tally)
    }

    /// Takes over one that another broker has made. An error says what is wrong with its `open`.
    pub fn accepted(engine: &Engine, id: ClientId, handover: Handover) -> Result<Self, String> {
        let Ok((Performative::Open(open), _)) = Performative::decode(&handover.open) else {
            unreachable!("the listener has decoded it");
        };
        let options = options(engine, format!("{}.listener", engine.config().name));
        let client = Client::accept(options, clock(engine), &open, &handover.unsent);
        let threshold =
            (handover.listener).map_or(Threshold::Fixed(Duration::ZERO), |own| own.threshold);
        let client = client.map_err(|error| error.to_string())?;
        Ok(Self::new(
            engine,
            (id, handover.peer),
            client,
            Side::Far(threshold),
            LinkTally::new(""),
        ))
    }

    fn new(
        engine: &Engine,
        (id, address): (ClientId, SocketAddr),
        client: Client,
        side: Side,
        tally: LinkTally,
    ) -> Self {
        Self {
            id,
            address,
            span: warn_span!(parent: None, "link", name = tally.name, peer = %address),
            client,
            side,
            deadline: engine.now().tick + engine.limits().login_timeout,
            agreement: None,
            cause: None,
            has_served: false,
            control_out: None,
            control_in: None,
            unsent_control: Default::default(),
            unsent_control_bytes: 0,
            streams: Default::default(),
            by_link: Default::default(),
            outbound_to: Default::default(),
            waiting: Default::default(),
            waiting_to: Default::default(),
            ready: Default::default(),
            unsettled: Default::default(),
            next_token: 0,
            paced: Default::default(),
            threshold: Duration::ZERO,
            pipe: Default::default(),
            skew: Default::default(),
            reporting: Default::default(),
            tally,
            scratch: Vec::new(),
        }
    }

    /// The AMQP session has begun.
    pub(super) fn greet(&mut self, engine: &mut Engine) {
        if self.client.peer_is_broker() {
            let address = Address::Queue(control::ADDRESS.to_owned());
            self.control_out = Some(self.client.attach_sender(Some(address), Settle::Presettled));
        }
        let Side::Near(link) = self.side else {
            return;
        };
        let config = engine.config().links[link].clone();
        if !self.client.peer_is_broker() {
            return self.agree_with_foreign(engine, &config);
        }
        let hello = Hello {
            broker: engine.identity(),
            is_lasting: engine.has_store(),
            scopes: Scope::of(&config),
            prefetch: config.prefetch,
            threshold: config.threshold,
            name: config.name,
        };
        self.say(engine, &Control::Hello(hello));
    }

    fn agree_with_foreign(&mut self, engine: &mut Engine, config: &config::Link) {
        if !config.on_demand.is_empty() {
            warn!(
                "the other broker is not freshmq, so nothing crosses on demand: only what `send` and `receive` name does"
            );
        }
        let (key, [sends, takes]) = (
            LinkKey::new(engine.identity(), &config.name),
            Scope::of(config),
        );
        let agreement = Agreement {
            key,
            peer: key.as_broker(),
            is_foreign: true,
            threshold: config.threshold.unwrap_or(Threshold::Fixed(Duration::ZERO)),
            prefetch: config.prefetch,
            takes: Scope {
                on_demand: Vec::new(),
                ..takes
            },
            since: engine.now().tick,
        };
        let sends = Scope {
            on_demand: Vec::new(),
            ..sends
        };
        self.agree(engine, agreement, sends.clone(), true);
        self.report_heard(engine, Vec::new(), true);
        self.pull_from_foreign(engine, &sends);
    }

    pub(super) fn agree(
        &mut self,
        engine: &mut Engine,
        agreement: Agreement,
        sends: Scope,
        is_lasting: bool,
    ) {
        let joined = Joined {
            owner: self.owner(LinkId::default()),
            peer: agreement.peer,
            sends: Arc::new(sends),
            takes: agreement.takes.clone(),
            is_lasting,
        };
        engine.report(Report::Up(agreement.key, joined));
        self.span = warn_span!(parent: None, "link", name = self.tally.name, peer = %self.address);
        info!(parent: &self.span, id = %agreement.key, threshold = %agreement.threshold, "the link is up");
        self.agreement = Some(agreement);
        self.follow_threshold(engine);
    }

    pub(super) fn welcome(
        &mut self,
        engine: &mut Engine,
        hello: Hello,
        listeners: Threshold,
    ) -> Result<(), String> {
        if hello.broker == engine.identity() {
            return Err(
                "both ends are the same broker, or have copies of one data directory".to_owned(),
            );
        }
        let lists = hello
            .scopes
            .iter()
            .flat_map(|own| [&own.on_demand, &own.always, &own.exclude]);
        if lists.map(Vec::len).max() > Some(config::Link::PATTERNS_MAX)
            || hello
                .scopes
                .iter()
                .any(|own| own.hops_max > config::Link::HOPS_MAX)
            || !(1..=config::Link::PREFETCH_MAX).contains(&hello.prefetch)
            || hello.name.len() > config::Link::NAME_BYTES_MAX
        {
            return Err("the link's settings are out of range".to_owned());
        }
        let ([takes, sends], threshold) = (hello.scopes, hello.threshold.unwrap_or(listeners));
        engine.admit_link(self.id, &takes, &sends)?;
        let broker = engine.identity();
        self.say(engine, &Control::Welcome { broker, threshold });
        let agreement = Agreement {
            key: LinkKey::new(hello.broker, &hello.name),
            peer: hello.broker,
            is_foreign: false,
            threshold,
            prefetch: hello.prefetch,
            takes,
            since: engine.now().tick,
        };
        self.tally.name = hello.name;
        self.agree(engine, agreement, sends, hello.is_lasting);
        Ok(())
    }
}
