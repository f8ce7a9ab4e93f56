//! What a link attaches to (3.5), in the words that Qpid JMS uses and brokers therefore expect.

use super::Address;
use super::address::Prefixes;
use crate::codec::amqp::{
    Attach, Coordinator, Durability, ExpiryPolicy, Filter, Filters, Role, Source, Symbol, Symbols,
    Target, TargetKind, descriptor, write_frame,
};

const COPY: Symbol<'_> = Symbol("copy");
const SHARED: &str = "shared";
const GLOBAL: &str = "global";

/// How a receiver reads its address.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub selector: Option<String>,
    /// Leaves out what this connection has published.
    pub is_no_local: bool,
    pub mode: Mode,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Plain,
    /// Copies of a queue's messages.
    Browse,
    Durable(SubscriptionName),
    Shared(SubscriptionName),
    SharedDurable(SubscriptionName),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubscriptionName {
    /// Belongs to the connection's container id.
    Own(String),
    Global(String),
}

pub(super) enum Terminus {
    /// Without an address, each message names its own.
    Target(Option<Address>),
    Coordinator,
    Source(Address, Reading),
    /// A durable subscription as the peer has it.
    Existing(SubscriptionName),
    /// Our end of a sender that the peer has attached, with that link's name.
    Offered(String, Address),
}

impl Terminus {
    pub fn role(&self) -> Role {
        match self {
            Self::Target(_) | Self::Coordinator => Role::Sender,
            Self::Source(..) | Self::Existing(_) | Self::Offered(..) => Role::Receiver,
        }
    }

    /// A subscription is known by its link's name, up to the first `|`.
    pub fn link_name(&self) -> Option<String> {
        use SubscriptionName::{Global, Own};
        let (name, is_volatile) = match self {
            Self::Source(_, reading) => match &reading.mode {
                Mode::Plain | Mode::Browse => return None,
                Mode::Shared(name) => (name, true),
                Mode::Durable(name) | Mode::SharedDurable(name) => (name, false),
            },
            Self::Existing(name) => (name, false),
            Self::Offered(name, _) => return Some(name.clone()),
            Self::Target(_) | Self::Coordinator => return None,
        };
        Some(match (name, is_volatile) {
            (Own(name), false) => name.clone(),
            (Own(name), true) => format!("{name}|volatile1"),
            (Global(name), false) => format!("{name}|global"),
            (Global(name), true) => format!("{name}|global-volatile1"),
        })
    }

    /// Writes `attach` with this terminus at the peer's end.
    pub fn write_attach(&self, out: &mut Vec<u8>, attach: Attach<'_>, prefixes: &Prefixes) {
        let mut attach = Attach {
            source: Some(Source::default()),
            target: Some(TargetKind::Node(Target::default())),
            ..attach
        };
        let (on_wire, capabilities);
        let mut encoded = Vec::new();
        match self {
            Self::Target(None) => {}
            Self::Target(Some(address)) | Self::Offered(_, address) => {
                on_wire = address.on_wire(prefixes);
                attach.target = Some(TargetKind::Node(Target {
                    address: Some(&on_wire),
                    capabilities: Symbols::One(address.capability()),
                    ..Target::default()
                }));
            }
            Self::Coordinator => {
                let capabilities = Symbols::One("amqp:local-transactions");
                attach.target = Some(TargetKind::Coordinator(Coordinator { capabilities }));
            }
            Self::Source(
                address,
                Reading {
                    selector,
                    is_no_local,
                    mode,
                },
            ) => {
                on_wire = address.on_wire(prefixes);
                capabilities = [&[address.capability()], mode.capabilities()].concat();
                let filters = [
                    (selector.as_deref())
                        .map(|text| ("jms-selector", descriptor::SELECTOR_FILTER, text)),
                    is_no_local.then_some((
                        "no-local",
                        descriptor::NO_LOCAL_FILTER,
                        "NoLocalFilter{}",
                    )),
                ];
                let filters: Vec<_> = filters.into_iter().flatten().collect();
                attach.source = Some(Source {
                    address: Some(&on_wire),
                    capabilities: Symbols::Slice(&capabilities),
                    filters: Filters::encode(&mut encoded, &filters),
                    ..mode.source()
                });
            }
            Self::Existing(name) => {
                attach.source = None;
                if let SubscriptionName::Global(_) = name {
                    attach.desired_capabilities = Symbols::Slice(&[SHARED, GLOBAL]);
                }
            }
        }
        write_frame(out, super::CHANNEL, &attach);
    }

    /// What was asked for and is missing from the source that the peer `granted`. A peer leaves
    /// out what it does not support, and the link then takes messages that it was not meant to.
    pub fn ignored_in(&self, granted: &Source<'_>) -> Option<&'static str> {
        let Self::Source(_, Reading { selector, mode, .. }) = self else {
            return None;
        };
        let mut filters = granted.filters.iter();
        if selector.is_some() && !filters.any(|(_, each)| matches!(each, Filter::Selector(_))) {
            Some("the selector")
        } else if *mode == Mode::Browse && granted.distribution_mode != Some(COPY) {
            Some("the request to browse")
        } else {
            None
        }
    }
}

impl Mode {
    fn capabilities(&self) -> &'static [&'static str] {
        match self {
            Self::Plain | Self::Browse | Self::Durable(_) => &[],
            Self::Shared(name) | Self::SharedDurable(name) => match name {
                SubscriptionName::Own(_) => &[SHARED],
                SubscriptionName::Global(_) => &[SHARED, GLOBAL],
            },
        }
    }

    fn source(&self) -> Source<'static> {
        let mut source = Source::default();
        match self {
            Self::Plain => {}
            Self::Browse => source.distribution_mode = Some(COPY),
            Self::Shared(_) => source.expiry_policy = ExpiryPolicy::LinkDetach,
            Self::Durable(_) | Self::SharedDurable(_) => {
                source.durable = Durability::UnsettledState;
                source.expiry_policy = ExpiryPolicy::Never;
                source.distribution_mode = Some(COPY);
            }
        }
        source
    }
}
