//! What a consumer asks for, put as Qpid JMS puts it.

use freshmq::codec::amqp::*;

use super::{QUEUE, SUBSCRIBERS, TOPIC, receiver};

#[derive(Clone, Copy, Debug)]
pub struct Want<'a> {
    pub address: &'a str,
    /// Where its connection is, and that connection's container id.
    pub shard: usize,
    pub client: &'a str,
    name: &'a str,
    selector: Option<&'a str>,
    priority: Option<i32>,
    settle_mode: SenderSettleMode,
    node: Node,
    is_durable: bool,
    is_shared: bool,
    is_global: bool,
    is_no_local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Node {
    Consumed,
    Browsed,
    Created,
    /// The durable subscription of the link's name, whatever it is on.
    LookedUp,
}

pub const fn from(address: &str) -> Want<'_> {
    Want {
        address,
        shard: SUBSCRIBERS,
        client: "sim",
        name: "",
        selector: None,
        priority: None,
        settle_mode: SenderSettleMode::Unsettled,
        node: Node::Consumed,
        is_durable: false,
        is_shared: false,
        is_global: false,
        is_no_local: false,
    }
}

pub const DURABLE: Want<'_> = from(TOPIC).durable("audit");
pub const SHARED: Want<'_> = from(TOPIC).shared("audit");
pub const SHARED_DURABLE: Want<'_> = DURABLE.shared("audit");

/// Those whose consumers take turns.
pub const COMPETING: [Want<'_>; 3] = [from(QUEUE), SHARED, SHARED_DURABLE];
/// Those that keep their messages when the last consumer goes.
pub const LASTING: [Want<'_>; 3] = [from(QUEUE), DURABLE, SHARED_DURABLE];
pub const EVERY_KIND: [Want<'_>; 5] = [from(QUEUE), DURABLE, SHARED, SHARED_DURABLE, from(TOPIC)];

impl<'a> From<&'a str> for Want<'a> {
    fn from(address: &'a str) -> Self {
        from(address)
    }
}

impl<'a> Want<'a> {
    pub const fn on(self, shard: usize) -> Self {
        Self { shard, ..self }
    }

    pub const fn client(self, client: &'a str) -> Self {
        Self { client, ..self }
    }

    pub const fn selector(mut self, selector: &'a str) -> Self {
        self.selector = Some(selector);
        self
    }

    pub const fn priority(mut self, priority: i32) -> Self {
        self.priority = Some(priority);
        self
    }

    pub const fn presettled(mut self) -> Self {
        self.settle_mode = SenderSettleMode::Settled;
        self
    }

    pub const fn browsing(mut self) -> Self {
        self.node = Node::Browsed;
        self
    }

    /// A temporary queue of its own, in place of the address.
    pub const fn dynamic(mut self) -> Self {
        self.node = Node::Created;
        self
    }

    /// Gives only its name. Closing such a link is how JMS unsubscribes.
    pub const fn looked_up(mut self) -> Self {
        self.node = Node::LookedUp;
        self
    }

    pub const fn durable(mut self, name: &'a str) -> Self {
        (self.name, self.is_durable) = (name, true);
        self
    }

    pub const fn shared(mut self, name: &'a str) -> Self {
        (self.name, self.is_shared) = (name, true);
        self
    }

    /// As from a connection without a client id.
    pub const fn global(mut self) -> Self {
        self.is_global = true;
        self
    }

    pub const fn no_local(mut self) -> Self {
        self.is_no_local = true;
        self
    }

    pub fn outlives_consumers(&self) -> bool {
        self.is_durable || self.address.starts_with("queue://")
    }

    pub(super) fn as_attach(&self, then: impl FnOnce(&Attach<'_>)) {
        let filters = self.encode_filters();
        let Ok(Value::Map(filters)) = Reader::new(&filters).value() else {
            unreachable!("it was written as a map");
        };
        let capabilities = [(self.is_shared, "shared"), (self.is_global, "global")];
        let capabilities = capabilities.map(|(is_asked, name)| is_asked.then_some(name));
        let capabilities: Vec<_> = capabilities.into_iter().flatten().collect();
        let mut source = Source {
            address: (self.node != Node::Created).then_some(self.address),
            dynamic: self.node == Node::Created,
            distribution_mode: (self.node == Node::Browsed).then_some(Symbol("copy")),
            filters: Filters(Fields::Encoded(filters)),
            capabilities: Symbols::Slice(&capabilities),
            ..Source::default()
        };
        if self.is_durable {
            source.durable = Durability::UnsettledState;
            source.expiry_policy = ExpiryPolicy::Never;
        }
        let priority = self.priority.map(|own| ("priority", Value::Int(own)));
        then(&Attach {
            name: self.name,
            source: (self.node != Node::LookedUp).then_some(source),
            desired_capabilities: Symbols::Slice(&capabilities),
            properties: Fields::Slice(priority.as_slice()),
            ..receiver(self.address, self.settle_mode)
        });
    }

    fn encode_filters(&self) -> Vec<u8> {
        let filters = [
            (self.selector).map(|text| ("jms-selector", descriptor::SELECTOR_FILTER, text)),
            (self.is_no_local).then_some(("no-local", descriptor::NO_LOCAL_FILTER, "")),
        ];
        let mut encoded = Vec::new();
        Writer::new(&mut encoded).map(|map| {
            for (name, descriptor, text) in filters.into_iter().flatten() {
                map.value(Value::Symbol(name));
                map.described(descriptor, |filter| filter.value(Value::String(text)));
            }
        });
        encoded
    }
}
