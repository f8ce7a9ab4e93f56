//! The two ends of a link (3.5).

use super::composite::{Field, choice, composite, descriptor_of};
use super::{DecodeError, DeliveryState, Fields, Symbol, Symbols, Value, Writer, descriptor};

composite! {
    /// Where a link's messages come from (3.5.3).
    Source<'a> = SOURCE, "source" {
        address: Option<&'a str>,
        durable: Durability = Durability::None,
        expiry_policy: ExpiryPolicy = ExpiryPolicy::SessionEnd,
        timeout_seconds: u32 = 0,
        dynamic: bool = false,
        dynamic_node_properties: Fields<'a>,
        /// `move`, `copy`, or an extension.
        distribution_mode: Option<Symbol<'a>>,
        filters: Filters<'a>,
        default_outcome: Option<DeliveryState<'a>>,
        outcomes: Symbols<'a>,
        capabilities: Symbols<'a>,
    }
}

composite! {
    /// Where a link's messages go (3.5.4).
    Target<'a> = TARGET, "target" {
        address: Option<&'a str>,
        durable: Durability = Durability::None,
        expiry_policy: ExpiryPolicy = ExpiryPolicy::SessionEnd,
        timeout_seconds: u32 = 0,
        dynamic: bool = false,
        dynamic_node_properties: Fields<'a>,
        capabilities: Symbols<'a>,
    }
}

composite! {
    /// The target of a link that controls transactions (4.5.1).
    Coordinator<'a> = COORDINATOR, "coordinator" {
        capabilities: Symbols<'a>,
    }
}

/// What an attach may have as its target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TargetKind<'a> {
    Node(Target<'a>),
    Coordinator(Coordinator<'a>),
}

impl<'a> Field<'a> for TargetKind<'a> {
    fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError> {
        match descriptor_of(value, field)? {
            Some(descriptor::COORDINATOR) => Field::from_value(value, field).map(Self::Coordinator),
            _ => Field::from_value(value, field).map(Self::Node),
        }
    }

    fn write(&self, writer: &mut Writer<'_>) {
        match self {
            Self::Node(target) => target.write(writer),
            Self::Coordinator(coordinator) => coordinator.write(writer),
        }
    }
}

choice! {
    /// What a terminus keeps across a restart (3.5.5).
    Durability: u32 {
        None = 0u32,
        Configuration = 1u32,
        UnsettledState = 2u32,
    }
}

choice! {
    /// When a terminus starts to expire (3.5.6).
    ExpiryPolicy: Symbol<'_> {
        SessionEnd = "session-end",
        LinkDetach = "link-detach",
        ConnectionClose = "connection-close",
        Never = "never",
    }
}

/// A source's filter set (3.5.8).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Filters<'a>(pub Fields<'a>);

/// One filter. Its descriptor says which: clients disagree about the names they file them under.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter<'a> {
    Selector(&'a str),
    NoLocal,
    Other(Value<'a>),
}

impl<'a> Filters<'a> {
    /// Each filter, with the name that the peer gave it.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Filter<'a>)> + use<'a> {
        self.0
            .iter()
            .filter_map(|(name, value)| Some((name, Filter::recognise(value)?)))
    }
}

impl<'a> Filter<'a> {
    /// `None` for null, which is no filter.
    pub fn recognise(value: Value<'a>) -> Option<Self> {
        let described = match value {
            Value::Null => return None,
            Value::Described(described) => described,
            _ => return Some(Self::Other(value)),
        };
        Some(match (described.descriptor.code(), described.value()) {
            (Some(descriptor::SELECTOR_FILTER), Ok(Value::String(text))) => Self::Selector(text),
            (Some(descriptor::NO_LOCAL_FILTER), _) => Self::NoLocal,
            _ => Self::Other(value),
        })
    }
}

impl<'a> Field<'a> for Filters<'a> {
    fn from_value(value: Value<'a>, field: &'static str) -> Result<Self, DecodeError> {
        Field::from_value(value, field).map(Self)
    }

    fn write(&self, writer: &mut Writer<'_>) {
        self.0.write(writer);
    }
}

impl<'a> Filters<'a> {
    /// Each is a name, a descriptor and a text. They are written to `encoded`, which must be empty.
    pub fn encode(encoded: &'a mut Vec<u8>, filters: &[(&str, u64, &str)]) -> Self {
        if filters.is_empty() {
            return Self::default();
        }
        super::Writer::new(encoded).map(|map| {
            for &(name, descriptor, text) in filters {
                map.value(Value::Symbol(name));
                map.described(descriptor, |filter| filter.value(Value::String(text)));
            }
        });
        let Ok(Value::Map(filters)) = super::Reader::new(encoded).value() else {
            unreachable!("it was written as a map");
        };
        Self(Fields::Encoded(filters))
    }
}
